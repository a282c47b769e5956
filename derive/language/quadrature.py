"""The total of a density over a grid, with an honest bound on its error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from derive.runtime.spec import Array

_REACH = 4.4  # of the double-exponential variable: the nodes then span 1e-28 to 1e28


class Side(NamedTuple):
    """The nodes along one variable. `cut` says which ends stop short of the true end."""

    nodes: Array
    weights: Array
    step: float  # 0 for a sum over whole numbers
    cut: tuple[bool, bool] = (True, True)


class Total(NamedTuple):
    log: float
    error: float  # relative


def whole_numbers(low: float, high: float, count: int) -> Side:
    first = math.ceil(low) if low > -math.inf else min(high, count // 2) - count
    nodes = np.arange(first, min(high, first + count) + 0.5)
    return Side(nodes, np.ones(len(nodes)), 0, (low == -math.inf, high > first + count))


def continuum(low: float, high: float, count: int) -> Side:
    """Nodes that crowd towards each end, so that poles and heavy tails are integrated well."""
    t, step = np.linspace(-_REACH, _REACH, count, retstep=True)
    u, weights = np.pi / 2 * np.sinh(t), np.pi / 2 * np.cosh(t) * step
    if math.isfinite(low) and math.isfinite(high):
        share = 1 / (1 + np.exp(-u))
        nodes, weights = (
            low + (high - low) * share,
            weights * (high - low) * share / (1 + np.exp(u)),
        )
    elif math.isfinite(low) or math.isfinite(high):
        nodes, weights = (
            low + np.exp(u) if low > -math.inf else high - np.exp(u),
            weights * np.exp(u),
        )
    else:
        nodes, weights = np.sinh(u), weights * np.cosh(u)
    inside = (nodes > low) & (nodes < high)
    return Side(nodes[inside], weights[inside], step)


def total_of(log_density: Array, sides: Sequence[Side]) -> Total | None:
    """None where the density is undefined or infinite in a place that could matter."""
    logs = log_density + sum(np.log(w) for w in np.ix_(*(side.weights for side in sides)))
    undefined = ~(logs < math.inf)
    peak = np.max(logs, where=~undefined, initial=-math.inf)
    if not -1e30 < peak < 1e30:
        return None
    terms = np.where(undefined, 0.0, np.exp(logs - peak))
    total, error = terms.sum(), 0.0
    for axis, side in enumerate(sides):
        along, gaps = np.moveaxis(terms, axis, 0), np.moveaxis(undefined, axis, 0)
        # Overflow far out in a tail is harmless. Next to any mass it marks invalid parameters.
        if (along[1:] * gaps[:-1]).sum() + (along[:-1] * gaps[1:]).sum() > 1e-30:
            return None
        reach = 1 / side.step if side.step else len(along)
        error += reach * sum(along[end].sum() for end in (0, -1) if side.cut[end])
        if side.step:
            error += max(abs(skip * along[::skip].sum() - total) for skip in (2, 3))
    return Total(peak + math.log(total), error / total)
