"""The objective's quadratic model about a point, and the steps that it proposes."""

from __future__ import annotations

import math
from functools import cached_property, lru_cache

import numpy as np

from derive.runtime.numeric.extended import Extended, rounded
from derive.runtime.numeric.linalg import matrix_inverse
from derive.runtime.search.chart import Chart
from derive.runtime.search.objective import Point
from derive.runtime.spec import EPSILON, Array

_DAMPINGS = 2.0 ** np.arange(-80, 0.5, 0.5)[:, None]  # as shares of one that is surely enough
_FLAT_BELOW = 3e-14  # a curvature that rounding alone could give, on a unit diagonal


class Bowl:
    """A quadratic in its principal axes, on scales taken from its diagonal, so it has no units.

    A step is `axes @ amounts`, and gains `pull @ amounts - curvature @ amounts**2 / 2`.
    """

    def __init__(self, gradient: Array, information: Array, diagonal: Array) -> None:
        self.scale = np.sqrt(np.abs(diagonal))
        shrink = 1 / (self.scale + (self.scale == 0))
        curvature, axes = _principal_axes(rounded(information) * shrink * shrink[:, None])
        axes *= shrink[:, None]
        self.least = float(curvature[0])
        flat_below = _FLAT_BELOW * len(curvature)
        if isinstance(information, Extended) and np.abs(curvature).min() < 1e-6:
            # A second round, along the first round's axes, resolves the extra digits.
            axes = axes / np.sqrt(np.maximum(np.abs(curvature), flat_below))
            curvature, directions = _principal_axes(rounded(axes.T @ information @ axes))
            axes = axes @ directions
        self.axes, self.curvature, self.pull = axes, curvature, rounded(gradient @ axes)
        self.is_peaked = bool(curvature[0] >= flat_below)
        self.is_saddle = bool(curvature[0] <= -flat_below)
        self.is_flat, self.stiffness = False, curvature
        if not self.is_peaked:
            flat = np.abs(curvature) < flat_below
            self.is_flat, self.stiffness = bool(flat.any()), np.abs(curvature).clip(flat_below)
            self.pull = np.where(flat & (np.abs(self.pull) < 1e-10), 0.0, self.pull)
        self._newton = self.pull / self.stiffness
        # Twice the gain that the model expects, which is in squared standard errors.
        self.decrement = float(self.pull @ self._newton)

    def amounts(self, radius: float = math.inf) -> Array:
        """Newton's step with each curvature made positive, damped to be within `radius`."""
        amounts = self._newton
        if self.is_saddle and self.decrement < 1e-6:  # the gradient alone will not leave it
            amounts = amounts.copy()
            amounts[0] = math.copysign(min(0.9 * radius, 0.5), self.pull[0])
        if radius == math.inf or amounts @ amounts <= radius * radius:
            return amounts
        damped = self.pull / (self.stiffness + _DAMPINGS * (np.linalg.norm(self.pull) / radius))
        return damped[np.argmax((damped * damped).sum(axis=1) <= radius * radius)]

    def gain(self, amounts: Array) -> float:
        return float(amounts @ (self.pull - self.curvature * amounts / 2))


def _principal_axes(matrix: Array) -> tuple[Array, Array]:
    return (matrix[0], np.ones((1, 1))) if len(matrix) == 1 else np.linalg.eigh(matrix)


class Quadratic(Bowl):
    """The model of the objective in a chart. It has no axes unless `is_finite`."""

    def __init__(self, point: Point, chart: Chart) -> None:
        self._point, self._tangent = point, chart.tangent
        self.slope, bend = chart.slopes(point.vector)
        gradient = self._tangent.of_vector(point.gradient)
        information = -self._tangent.of_matrix(point.hessian)
        if chart.is_curved:
            gradient = gradient * self.slope
            information = information * self.slope * self.slope[:, None]
            information = information - _identity(len(bend)) * (bend * gradient)
        self.gradient, self.information = rounded(gradient), rounded(information)
        self.is_finite = math.isfinite(self.gradient @ self.information.sum(axis=0) * 1e-300)
        if self.is_finite:
            super().__init__(gradient, information, self.information.diagonal())

    @cached_property
    def grain(self) -> float:
        """By how many standard errors the fit moves when each value's last digit does."""
        return EPSILON * float(
            np.abs(self._point.vector[self._tangent.own] / self.slope) @ self.scale
        )

    def covariance(self) -> Array:
        return (self.axes / self.stiffness) @ self.axes.T

    def profiled(self, following: Array, scales: Array) -> Bowl:
        """The model with the `following` entries at their best, so that no damping holds them.

        Far from the top, `scales` such as a residual variance only bend it, and are left out.
        """
        own = self._tangent.own
        led, free = following[own] & ~scales[own], ~following[own]
        response = np.eye(len(own))[:, free]
        if led.any():
            inverse = matrix_inverse(self.information[np.ix_(led, led)])
            response[led] = -inverse @ self.information[np.ix_(led, free)]
        information = response.T @ self.information @ response
        if not (free.any() and np.isfinite(information).all()):
            return self
        diagonal = np.maximum(np.abs(information.diagonal()), 1e-6 * self.scale[free] ** 2)
        bowl = Bowl(self.gradient @ response, information, diagonal)
        bowl.axes = response @ bowl.axes
        return bowl

    def drift(self, earlier: Quadratic) -> float:
        """The largest relative change in the curvature since an earlier point."""
        if self.least < 1e-9:  # float64 cannot carry the comparison; compare volumes instead
            return abs(self._log_volume() - earlier._log_volume())
        whitening = self.axes / np.sqrt(self.stiffness)
        change = earlier.information - self.information
        return float(np.abs(whitening.T @ change @ whitening).max())

    def _log_volume(self) -> float:
        return float(np.log(self.stiffness).sum() - 2 * np.linalg.slogdet(self.axes)[1])


_identity = lru_cache(maxsize=8)(np.eye)
