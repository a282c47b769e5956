"""A regression's residuals.

They are quantile residuals: each response's place in its own fitted distribution, as a normal
score. So they are standard normal under any model that is right, whatever its density.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import ndtri

from derive.adapters.plots.canvas import FITTED, GUIDE, OBSERVED, dots, panels, quantile_plot
from derive.adapters.plots.sample import Sample, edges_about, totals_one
from derive.adapters.roles import responses
from derive.runtime.spec import Array, Column


def draw_residuals(sample: Sample) -> Any:
    declared = responses(sample.spec)
    for column in sample.spec.data:
        if column.axes or (declared and column.name not in declared) or len(sample.spec.data) < 2:
            continue
        if found := _scores_and_medians(sample, column):
            return _draw(sample, column, *found)
    return None


def _scores_and_medians(sample: Sample, response: Column) -> tuple[Array, Array] | None:
    """None if the likelihood is not a density of that column, given the others."""
    others = {name: values[sample.shown] for name, values in sample.columns.items()}
    observed = others.pop(response.name)
    if sample.fit.estimate.is_exact and sample.spec.prediction:
        return np.zeros(len(observed)), observed
    edges = edges_about(response, observed, np.ptp(observed))
    below = sample.cumulative(response, edges, others)
    if not totals_one(below[:, -1]):
        return None
    below /= below[:, -1:]
    # A count has a whole step of the distribution function, so it takes a random place on it.
    places = observed + response.integer * sample.random.uniform(-0.5, 0.5, len(observed))
    shares = np.array(list(map(np.interp, places, edges, below)))
    medians = np.array([np.interp(0.5, row, at) for row, at in zip(below, edges, strict=True)])
    return ndtri(np.nan_to_num(shares, nan=0.5).clip(1e-12, 1 - 1e-12)), medians


def _draw(sample: Sample, response: Column, scores: Array, fitted: Array) -> Any:
    covariates = [column for column in sample.spec.data if column is not response]
    features, titles = sample.features(covariates)
    observed, prediction = sample.columns[response.name][sample.shown], sample.spec.prediction
    centre = "fitted median"
    if prediction and prediction.kind == "mean":
        given = {column.name: sample.columns[column.name][sample.shown] for column in covariates}
        fitted, centre = sample.evaluate(prediction.formula, given), "fitted mean"
    figure, (left, middle, right) = panels(3, sample.fit.model)
    along, title = (features[:, 0], titles[0]) if len(titles) == 1 else (fitted, centre)
    order = np.argsort(along)
    dots(left, along, observed, color=OBSERVED, label="observed")
    left.plot(along[order], fitted[order], color=FITTED, linewidth=1.2, label=centre)
    left.set(title="Fit", xlabel=title, ylabel=sample.title(response))
    left.legend(frameon=False)
    middle.axhline(0, color=GUIDE, linewidth=1)
    dots(middle, fitted, scores, color=OBSERVED)
    middle.set(title="Residuals", xlabel=centre, ylabel="quantile residual")
    order = np.argsort(scores)
    weights = sample.weights[sample.shown][order]
    normal = ndtri((weights.cumsum() - weights / 2) / weights.sum())
    quantile_plot(right, normal, scores[order], ("normal quantile", "quantile residual"))
    return figure
