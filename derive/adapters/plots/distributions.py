"""A fitted distribution over its data."""

from __future__ import annotations

from typing import Any

import numpy as np

from derive.adapters.plots.canvas import (
    FITTED,
    OBSERVED,
    dots,
    literal,
    mesh,
    panels,
    quantile_plot,
)
from derive.adapters.plots.sample import Sample, edges_about, totals_one
from derive.adapters.roles import is_matrix
from derive.runtime.spec import Array, Column

_MOST_BARS = 80
_MOST_QUANTILES = 400


def _quantiles(values: Array, weights: Array, shares: Array) -> Array:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def draw_distribution(sample: Sample) -> Any:
    column, *others = sample.spec.data
    values = sample.columns[column.name]
    if others or values.size != len(values):
        return None
    values, weights = values.ravel(), sample.weights
    if column.structure == "label" or column.within.high - column.within.low == column.integer == 1:
        figure, (left,) = panels(1, sample.fit.model)
        names = sample.data.classes.get(column.name, np.arange(2))
        _bars(left, sample, column, np.arange(len(names)))
        left.set_xticks(range(len(names)), map(literal, names), rotation=90 * (len(names) > 8))
        return figure
    count = int(np.clip(weights.sum(), len(values), None).clip(max=_MOST_QUANTILES))
    shares = (np.arange(count) + 0.5) / count
    observed = _quantiles(values, weights, shares)
    edges, below = _distribution_function(sample, column, observed)
    figure, (left, right) = panels(2, sample.fit.model)
    if column.integer and np.ptp(values) < _MOST_BARS:
        _bars(left, sample, column, np.arange(values.min(), values.max() + 1))
    else:
        _histogram(left, sample, column, 1 if totals_one(below[-1]) else 1 / below[-1])
    expected = np.interp(shares, below / below[-1], edges)
    expected = expected.round() if column.integer else expected
    quantile_plot(right, expected, observed, ("fitted quantile", sample.title(column)))
    if observed[0] > 0 and expected[0] > 0 and observed[-1] > 30 * np.median(observed):
        right.set(xscale="log", yscale="log")
    return figure


def _distribution_function(sample: Sample, column: Column, observed: Array) -> tuple[Array, Array]:
    """By numerical integration. One that does not total one is held to the range of the data."""
    anchors = np.quantile(observed, np.linspace(0, 1, 21), method="nearest")
    edges = np.unique(edges_about(column, anchors, np.ptp(observed)))
    below = sample.cumulative(column, edges[None], {})[0]
    if not totals_one(below[-1]):
        values, margin = sample.columns[column.name], column.integer / 2
        edges = edges[(edges >= values.min() - margin) & (edges <= values.max() + margin)]
        below = sample.cumulative(column, edges[None], {})[0]
    return edges, below


def _bars(panel: Any, sample: Sample, column: Column, places: Array) -> None:
    values = sample.columns[column.name]
    counts = np.bincount((values.ravel() - places[0]).astype(int), sample.weights, len(places))
    chances = sample.density(
        {column.name: places.astype(values.dtype).reshape(-1, *values.shape[1:])}
    )
    panel.bar(places, counts / counts.sum(), color=OBSERVED, alpha=0.45, label="observed")
    panel.plot(places, chances, "o", color=FITTED, markersize=4, label="fitted")
    panel.set(xlabel=sample.title(column), ylabel="probability")
    panel.locator_params(axis="x", integer=True)
    panel.legend(frameon=False)


def _histogram(panel: Any, sample: Sample, column: Column, scale: float) -> None:
    values, weights = sample.columns[column.name], sample.weights
    low, first, third, high = _quantiles(values.ravel(), weights, [0, 0.25, 0.75, 1])
    reach = 4 * (third - first) or high - low  # a long tail would leave the rest in one bar
    low, high = max(low, first - reach), min(high, third + reach)
    bins = np.linspace(low, high, int(np.clip(3 * weights.sum() ** (1 / 3), 6, 60)) + 1)
    if column.integer:
        width = np.ceil(bins[1] - bins[0])
        bins = np.arange(np.floor(low), high + width + 1, width) - 0.5
    counts, _ = np.histogram(values.ravel(), bins, weights=weights)
    heights = counts / weights.sum() / np.diff(bins)
    panel.stairs(heights, bins, fill=True, color=OBSERVED, alpha=0.45, label="observed")
    grid = np.linspace(low, high, 400)
    grid = grid.round() if column.integer else grid
    curve = scale * sample.density({column.name: grid.reshape(-1, *values.shape[1:])})
    panel.plot(grid, curve, color=FITTED, label="fitted" if scale == 1 else "fitted, rescaled")
    beyond = weights[(values.ravel() < low) | (values.ravel() > high)].sum()
    panel.set(
        xlabel=sample.title(column) + f" ({beyond:g} beyond the axis)" * bool(beyond),
        ylabel="density",
        ylim=(0, 1.08 * np.clip(curve.max(), heights.max(), 2 * heights.max())),
    )
    panel.legend(frameon=False)


def draw_points(sample: Sample) -> Any:
    """Rows of several numbers: two of them, with the density's contours where there are no more."""
    data, spec = sample.spec.data, sample.spec
    joint = len(data) == 1 and is_matrix(data[0]) or len(spec.response) == len(data) > 1
    if not joint or any(column.structure == "label" for column in data):
        return None
    points, titles = sample.features(data)
    across, up = sample.chosen_pair(titles) or (0, len(titles) > 1)
    heights = np.log(sample.density(sample.arguments(data, points)))
    figure, (panel,) = panels(1, sample.fit.model)
    marks = dots(panel, points[:, across], points[:, int(up)], c=heights, alpha=0.9)
    figure.colorbar(marks, label="fitted log-density of the row")
    if len(titles) == 2 and not any(c.integer or c.structure == "simplex" for c in data):
        x, y = mesh(panel)
        grid = np.empty((x.size, 2))
        grid[:, across], grid[:, int(up)] = x.ravel(), y.ravel()
        density = sample.density(sample.arguments(data, grid)).reshape(x.shape)
        levels = np.unique(np.exp(np.quantile(heights, [0.05, 0.25, 0.5, 0.75])))
        panel.contour(x, y, density, levels, colors=FITTED, linewidths=1)
    panel.set(xlabel=titles[across], ylabel=titles[up])
    return figure


def draw_survival(sample: Sample) -> Any:
    """For a time and a flag, at one value of which the likelihood is the chance to last longer."""
    if len(sample.spec.data) != 2 or any(column.axes for column in sample.spec.data):
        return None
    time, flag = sorted(sample.spec.data, key=lambda column: column.integer)
    times, flags = sample.columns[time.name], sample.columns[flag.name]
    if time.integer or not flag.integer or flag.within[:2] != (0, 1):
        return None
    first = max(time.within.low, times.min() - 10 * np.ptp(times))
    grid = np.linspace(first + 1e-12 * (times.min() - first), times.min(), 100)
    grid = np.concatenate([grid, np.linspace(times.min(), times.max(), 300)])
    for censored in (0.0, 1.0):
        curve = sample.density({time.name: grid, flag.name: np.full(len(grid), censored)})
        if totals_one(curve[0]) and np.all(np.diff(curve) <= 1e-12):
            break
    else:
        return None
    moments, codes = np.unique(times, return_inverse=True)
    ended = np.bincount(codes, sample.weights * (flags != censored))
    at_risk = np.bincount(codes, sample.weights)[::-1].cumsum()[::-1]
    lasting = np.cumprod(1 - ended / at_risk)
    start = max(first, times.min() - np.ptp(times) / 10)
    figure, (panel,) = panels(1, sample.fit.model)
    panel.step([start, *moments], [1, *lasting], where="post", label="Kaplan-Meier")
    panel.plot(grid[grid >= start], curve[grid >= start], color=FITTED, label="fitted")
    panel.set(xlabel=sample.title(time), ylabel="chance to last longer", ylim=(0, 1.03))
    panel.legend(frameon=False)
    return figure
