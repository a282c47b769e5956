"""The likelihood itself: its profiles, and the path by which it was climbed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import chdtri

from derive.adapters.plots.canvas import FITTED, GUIDE, OBSERVED, literal, panels
from derive.runtime.data.wording import entry_name
from derive.runtime.errors import FitError
from derive.runtime.inference.fit import Fit
from derive.runtime.inference.intervals import Target, chosen_entries
from derive.runtime.inference.summary import listed_entries

_MOST_PANELS = 9


def _entries(fit: Fit, params: Iterable[Target] | None) -> list[int]:
    """Those asked for, or else the first few that are free."""
    estimate = fit.estimate
    chosen = chosen_entries(estimate, params).values()
    entries = np.concatenate([np.ravel(places) for places in chosen])
    free = entries[np.isin(entries, listed_entries(estimate)) & ~estimate.held[entries]]
    if not len(free):
        raise FitError("Every parameter to draw is held fixed.")
    return free[: _MOST_PANELS if params is None else None].tolist()


def _name(fit: Fit, entry: int) -> str:
    return literal(entry_name(fit.estimate.layout, fit.schema, entry))


def draw_profiles(
    fit: Fit, params: Iterable[Target] | None = None, level: float = 0.95, data: Any = None
) -> Any:
    entries, estimate = _entries(fit, params), fit.estimate
    curves = []
    for entry in entries:
        name, place = estimate.layout.owner(entry)
        curves.append(fit.profile((name, *place) if place else name, data=data))
    cutoff, errors = chdtri(1, 1 - level) / 2, estimate.layout.flat(fit.stderr)
    figure, axes = panels(len(entries), f"{fit.model}: profile likelihood")
    for panel, entry, (values, heights) in zip(axes, entries, curves, strict=True):
        panel.plot(values, heights - estimate.height, color=OBSERVED, label="profile")
        if np.isfinite(errors[entry]):
            parabola = -(((values - estimate.vector[entry]) / errors[entry]) ** 2) / 2
            panel.plot(values, parabola, ":", color=FITTED, label="Wald")
        panel.axhline(-cutoff, color=GUIDE, linewidth=1, label=f"{100 * level:g}% interval")
        panel.set(xlabel=_name(fit, entry), ylim=(-2.2 * cutoff, 0.2))
    axes[0].set_ylabel("log-likelihood, less its maximum")
    axes[0].legend(frameon=False, loc="lower center")
    return figure


def draw_trace(fit: Fit, params: Iterable[Target] | None = None) -> Any:
    entries = _entries(fit, params)
    path = np.array([fit.estimate.layout.flat(iterate.params) for iterate in fit.trace])
    figure, (left, right) = panels(2, f"{fit.model}: iterations")
    left.plot([iterate.loglik for iterate in fit.trace], "o-", color=OBSERVED, markersize=4)
    left.set(xlabel="iteration", ylabel="log-likelihood")
    for entry in entries:
        right.plot(path[:, entry], "o-", markersize=3, label=_name(fit, entry))
    right.set(xlabel="iteration", ylabel="value")
    right.legend(fontsize="small")
    for panel in (left, right):
        panel.locator_params(axis="x", integer=True, min_n_ticks=1)
    return figure
