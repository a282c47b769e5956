"""Standard errors of functions of the parameters, by the delta method."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from derive.runtime.inference.estimate import Estimate, public_values
from derive.runtime.inference.levels import central_level, wald_interval
from derive.runtime.inference.slopes import Stencil
from derive.runtime.layout import Tangent
from derive.runtime.search.chart import Box
from derive.runtime.spec import Array, Values

_LEAST_SHARE = 2e-7  # at which rounding moves a variance by about 1%


class Derived(NamedTuple):
    """A function of the estimates. `cov` runs over the entries of `value`, flattened."""

    value: Array
    stderr: Array
    loadings: Array  # one row for each entry, whose products are the covariances

    @property
    def cov(self) -> Array:
        return self.loadings @ self.loadings.T

    def conf_int(self, level: float = 0.95) -> tuple[Array, Array]:
        return wald_interval(self.value, self.stderr, central_level(level, "both"))

    def __repr__(self) -> str:
        return f"Derived(value={self.value!r}, stderr={self.stderr!r})"


def delta_method(
    estimate: Estimate, covariance: Array, function: Callable[[Values], Array]
) -> Derived:
    layout, centre = estimate.layout, estimate.vector

    def at(vector: Array) -> Array:
        return np.asarray(function(layout.named(vector.copy())), float)

    value, (low, high) = at(centre), estimate.ranges
    known = estimate.regular & np.isfinite(covariance.diagonal())
    tangent = Tangent(layout, known & (covariance.diagonal() > 0))
    loadings = np.zeros((value.size, 1))
    if len(tangent.own):
        stencil = Stencil(centre, covariance, tangent, Box(low, high, False, False), step=1e-3)
        slopes = stencil.slopes(at).T
        loadings = slopes @ stencil.root
        # Where the terms cancel, the rounding of the covariance can be all that is left.
        uncancelled = np.abs(slopes) @ np.sqrt(covariance.diagonal()[tangent.own])
        loadings[np.linalg.norm(loadings, axis=1) < _LEAST_SHARE * uncancelled] = np.nan
    # A value that moves with an entry that has no standard error has none itself.
    for entry in np.flatnonzero(~known & ~estimate.held):
        moved = centre.copy()
        inward = -1 if centre[entry] == high[entry] else 1
        moved[entry] += inward * 1e-6 * (abs(centre[entry]) or 1)
        loadings[np.ravel(at(moved) != value)] = np.nan
    stderr = np.linalg.norm(loadings, axis=1).reshape(value.shape)
    return Derived(**public_values({"value": value, "stderr": stderr}), loadings=loadings)
