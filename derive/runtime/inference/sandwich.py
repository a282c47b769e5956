"""Standard errors that hold when the model is wrong: H⁻¹ (Σ sᵢ sᵢᵀ) H⁻¹, over the rows' scores."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from derive.runtime.data.block import Block
from derive.runtime.data.inputs import Dataset
from derive.runtime.errors import DataError, FitError
from derive.runtime.inference.covariance import Information, in_user_basis
from derive.runtime.inference.estimate import Estimate
from derive.runtime.inference.slopes import Stencil
from derive.runtime.layout import Tangent
from derive.runtime.numeric.extended import rounded
from derive.runtime.search.chart import Box
from derive.runtime.search.objective import Objective
from derive.runtime.spec import Array

_MOST_ENTRIES_FOR_SANDWICH = 1000


def sandwich_covariance(estimate: Estimate, data: Dataset, cluster: Any = None) -> Array:
    """Of every entry. Rows with one label in `cluster` may depend on one another."""
    layout, regular = estimate.layout, estimate.regular
    if layout.size > _MOST_ENTRIES_FOR_SANDWICH:
        raise FitError(
            f"Sandwich errors are limited to {_MOST_ENTRIES_FOR_SANDWICH} parameter entries, "
            f"and this fit has {layout.size}. Use fewer columns or classes."
        )
    codes = None if cluster is None else _cluster_codes(cluster, data)
    point = estimate.point_on(data, estimate.held, 2, rebased=True)  # the products are in float64
    bread = Information(estimate, point).working_covariance
    tangent = Tangent(layout, regular)
    if not estimate.is_exact and len(tangent.own):
        stencil = Stencil(point.vector, bread, tangent, Box.of(layout, data.rows))
        side = bread[:, tangent.own]
        bread = side @ _score_scatter(point.objective, stencil, codes) @ side.T
    return in_user_basis(point, bread, regular)


def _score_scatter(objective: Objective, stencil: Stencil, codes: Array) -> Array:
    """About the mean score, which is 0 unless a prior pulls the estimate away."""
    size, start = len(stencil.own), 0
    scatter, total = np.zeros((size, size)), np.zeros(size)
    by_cluster = np.zeros((0 if codes is None else codes.max() + 1, size + 1))
    for block in objective.rows.blocks():
        scores = stencil.slopes(partial(_row_log_densities, objective, block)).T
        weights = np.ones(block.length) if block.weights is None else rounded(block.weights)
        weighted = scores * weights[:, None]
        scatter += scores.T @ weighted
        total += weighted.sum(axis=0)
        if codes is not None:
            members = codes[start : start + block.length]
            np.add.at(by_cluster, members, np.column_stack([weights, weighted]))
        start += block.length
    mean = total / float(objective.rows.n)
    if codes is None:
        return scatter - np.outer(total, mean)
    centred = by_cluster[:, 1:] - by_cluster[:, :1] * mean
    return centred.T @ centred


def _row_log_densities(objective: Objective, block: Block, vector: Array) -> Array:
    values = map(objective.rows.lifted, objective.layout.named(vector).values())
    return np.broadcast_to(rounded(objective.spec.log_density(block, *values)), block.length)


def _cluster_codes(cluster: Any, data: Dataset) -> Array:
    labels, length = np.asarray(cluster), data.rows.length
    if data.kept is not None and labels.ndim == 1 and len(labels) > max(data.kept[-1], length):
        labels = labels[data.kept]
    if labels.shape != (length,):
        raise DataError(f"cluster has shape {labels.shape}, but needs a label for each row.")
    try:
        clusters, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise DataError("cluster has a missing label, or labels of mixed types.") from error
    if (clusters != clusters).any():
        raise DataError("cluster has a missing label. Give every row a cluster.")
    if len(clusters) < 2:
        raise DataError("cluster has one label, but needs several.")
    return codes
