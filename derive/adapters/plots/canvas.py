"""What the plots share: their layout, colours and labels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from derive.adapters.optional import require
from derive.runtime.spec import Array

OBSERVED, FITTED, GUIDE = "C0", "C3", "0.55"
_PANELS_ACROSS = 3


def panels(count: int, title: str) -> tuple[Any, list[Any]]:
    across = 2 if count == 4 else min(count, _PANELS_ACROSS)
    down = math.ceil(count / across)
    size = (max(4.4 * across, 5.5), (3.9 if down == 1 else 3.1) * down)
    figure = require("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")
    figure.suptitle(literal(title))
    axes = [figure.add_subplot(down, across, at + 1) for at in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.locator_params(axis="x", nbins=6)
    return figure, axes


def literal(text: object) -> str:
    """matplotlib would typeset what stands between dollar signs."""
    return str(text).replace("$", r"\$")


def dots(panel: Any, x: Array, y: Array, **style: Any) -> Any:
    many = len(x) > 500
    style = {"s": 7 if many else 16, "alpha": 0.5 if many else 0.8, "linewidths": 0} | style
    return panel.scatter(x, y, **style)


def mesh(panel: Any) -> tuple[Array, Array]:
    """A grid over all that the panel shows."""
    ends = panel.get_xlim(), panel.get_ylim()
    x, y = np.meshgrid(*(np.linspace(low, high, 200) for low, high in ends))
    return x, y


def quantile_plot(panel: Any, expected: Array, observed: Array, labels: tuple[str, str]) -> None:
    dots(panel, expected, observed, color=OBSERVED)
    ends = [min(expected.min(), observed.min()), max(expected.max(), observed.max())]
    panel.plot(ends, ends, color=FITTED, linewidth=1)
    panel.set(title="Q-Q", xlabel=labels[0], ylabel=labels[1])
