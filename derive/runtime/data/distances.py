"""Squared distances from each row to each class's centre, by matrix products.

Multiplying out (x − μ)² is quick, but cancels where a row is near a centre and both are far from
the origin. So it is done about a point among the centres, and what still cancels is done again.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from derive.runtime.data.design import as_dense
from derive.runtime.numeric.extended import Extended
from derive.runtime.spec import Array

_MOST_CANCELLATION = 1e3


def remembered(function: Callable[..., Any], *arrays: Array) -> Any:
    """`function(*arrays)`, worked out once and not again for every block of rows."""
    if _is_precise(*arrays):
        return function(*arrays)
    plain = (np.asarray(array, float) for array in arrays)
    return _recalled(function, *((array.shape, array.tobytes()) for array in plain))


@lru_cache(maxsize=6)
def _recalled(function: Callable[..., Any], *keys: tuple[tuple[int, ...], bytes]) -> Any:
    return function(*(np.frombuffer(content).reshape(shape) for shape, content in keys))


def _is_precise(*arrays: Array) -> bool:
    return any(isinstance(array, Extended) for array in arrays)


def mahalanobis_distances(points: Array, centres: Array, metric: Array) -> Array:
    """(x − μₖ)ᵀ Aₖ (x − μₖ) for each row and class. The classes may share one matrix."""
    precise = _is_precise(points, centres, metric)
    # With a row in each column, NumPy's inner loops are long.
    columns = as_dense(points).T if precise else np.ascontiguousarray(as_dense(points).T)
    distances = []
    for k in range(len(centres)):
        residual = columns - centres[k][:, None]
        scaled = (metric[k] if metric.ndim > 2 else metric) @ residual
        distances.append(
            (residual * scaled).sum(0) if precise else np.einsum("ji,ji->i", residual, scaled)
        )
    return np.stack(distances).T


def squared_distances(points: Array, centres: Array, weights: Array = 1.0) -> Array:
    """Σⱼ wₖⱼ (xⱼ − μₖⱼ)² for each row and class."""
    points = as_dense(points)
    if _is_precise(points, centres, weights):
        return ((points[:, None, :] - centres) ** 2 * weights).sum(-1)
    pivot, weights, slopes, heights = remembered(_multiplied_out, centres, weights)
    shifted = points if pivot is None else points - pivot
    distances = weights @ (shifted * shifted).T
    distances += slopes @ shifted.T
    distances += heights
    least = np.abs(heights) / _MOST_CANCELLATION
    for k in np.flatnonzero(~(distances.min(axis=1) >= least[:, 0])):
        near = np.flatnonzero(~(distances[k] >= least[k]))
        distances[k, near] = (points[near] - centres[k]) ** 2 @ weights[k]
    return distances.T


def _multiplied_out(centres: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    weights = np.broadcast_to(weights, centres.shape).copy()
    pivot = centres.mean(axis=0)
    if (weights * centres**2).sum() < 30 * (weights * (centres - pivot) ** 2).sum():
        pivot = None  # the origin is about as near
    offsets = centres if pivot is None else centres - pivot
    return pivot, weights, -2 * weights * offsets, (weights * offsets**2).sum(1, keepdims=True)


def relative_distances(points: Array, centres: Array, metric: Array = 1.0) -> Array:
    """Distances in a shared metric, less an amount for each row that is the same for all classes.

    The term in x² is gone, so a row far from every class keeps the differences between them.
    """
    points = as_dense(points)
    pivot, slopes, heights, is_accurate = remembered(_discriminants, centres, metric)
    distances = slopes @ (points if pivot is None else points - pivot).T
    distances += heights
    if not is_accurate:
        for _ in range(2):  # the first guess at the nearest class may be a near miss
            nearest = distances.argmin(axis=0)
            for k in np.unique(nearest):
                rows = np.flatnonzero(nearest == k)
                slopes, heights = _linear_about(centres[k], centres, metric)
                distances[:, rows] = slopes @ (points[rows] - centres[k]).T + heights
    return distances.T


def _linear_about(pivot: Array, centres: Array, metric: Array) -> tuple[Array, Array]:
    offsets = centres - pivot
    scaled = offsets @ (metric + metric.T) / 2 if np.ndim(metric) > 1 else offsets * metric
    return -2 * scaled, (scaled * offsets).sum(axis=1, keepdims=True)


def _discriminants(centres: Array, metric: Array) -> tuple[Array, Array, Array, bool]:
    """A pivot, the linear functions about it, and whether they tell the closest classes apart."""
    pivot = centres.mean(axis=0)
    slopes, heights = _linear_about(pivot, centres, metric)
    apart = heights + heights.T + slopes @ (centres - pivot).T
    np.fill_diagonal(apart, np.inf)
    allowed = 10 * _MOST_CANCELLATION * apart.min()
    if (np.abs(slopes) @ np.abs(pivot) + heights[:, 0]).max() < allowed / 10:
        return None, slopes, heights - (slopes @ pivot)[:, None], True
    return pivot, slopes, heights, bool(heights.max() <= allowed)
