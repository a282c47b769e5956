"""The objective's quadratic model about a point, and the steps that it proposes."""

from __future__ import annotations

import math

import numpy as np

from derive.runtime.chart import Chart
from derive.runtime.extended import Extended, rounded
from derive.runtime.linalg import unit_diagonal
from derive.runtime.objective import Point
from derive.runtime.spec import EPSILON, Array

_DAMPINGS = 2.0 ** np.arange(-80, 0.5, 0.5)[:, None]  # as shares of one that is surely enough
_FLAT_BELOW = 3e-14  # a curvature that rounding alone could give, on a unit diagonal


class Quadratic:
    """The model in its principal axes, on scales taken from the Hessian, so it has no units.

    A step is `axes @ amounts`, and gains `pull @ amounts - curvature @ amounts**2 / 2`.
    """

    is_peaked: bool

    def __init__(self, point: Point, chart: Chart, apart: Array = None) -> None:
        tangent = chart.tangent
        self.slope, bend = chart.slopes(point.vector)
        gradient = tangent.of_vector(point.gradient) * self.slope
        information = -tangent.of_matrix(point.hessian) * self.slope * self.slope[:, None]
        if chart.curved.any():
            information = information - np.eye(len(bend)) * (bend * gradient)
        self.gradient, self.information = rounded(gradient), rounded(information)
        self.is_finite = bool(np.isfinite(self.information.sum() + self.gradient.sum()))
        if not self.is_finite:
            return
        self._decompose(gradient, information)
        if apart is not None and not self.is_peaked:
            # Far from the top, a scale that is solved for at each step only bends the model.
            alone = apart[tangent.own]
            self._decompose(gradient, information * (alone == alone[:, None]))
            self.is_peaked = False
        size = np.abs(point.vector[tangent.own] / self.slope)
        # Moving each value by its last digit moves the fit by this many standard errors.
        self.grain = EPSILON * float(size @ np.sqrt(np.abs(self.information.diagonal())))

    def _decompose(self, gradient: Array, information: Array) -> None:
        scaled, scale = unit_diagonal(rounded(information))
        curvature, directions = np.linalg.eigh(scaled)
        axes = directions / scale[:, None]
        self.least = float(curvature[0])
        flat_below = _FLAT_BELOW * len(curvature)
        if isinstance(information, Extended) and np.abs(curvature).min() < 1e-6:
            # A second round, along the first round's axes, resolves the extra digits.
            axes = axes / np.sqrt(np.maximum(np.abs(curvature), flat_below))
            curvature, directions = np.linalg.eigh(rounded(axes.T @ information @ axes))
            axes = axes @ directions
        self.axes, self.curvature, self.pull = axes, curvature, rounded(gradient @ axes)
        self.flat = np.abs(curvature) < flat_below
        self.is_peaked = bool(curvature[0] >= flat_below)
        self.is_saddle = bool(curvature[0] <= -flat_below)
        self._stiffness = np.maximum(np.abs(curvature), flat_below)
        # Twice the gain that the model expects, which is in squared standard errors.
        self.decrement = float(self.pull @ (self.pull / self._stiffness))

    def amounts(self, radius: float = math.inf) -> Array:
        """Newton's step with each curvature made positive, damped to be within `radius`."""
        pull = np.where(self.flat & (np.abs(self.pull) < 1e-10), 0.0, self.pull)
        amounts = pull / self._stiffness
        if self.is_saddle and self.decrement < 1e-6:  # the gradient alone will not leave it
            amounts[0] = math.copysign(min(radius, 0.5), self.pull[0])
        if amounts @ amounts <= radius * radius:
            return amounts
        damped = pull / (self._stiffness + _DAMPINGS * (np.linalg.norm(pull) / radius))
        return damped[np.argmax((damped * damped).sum(axis=1) <= radius * radius)]

    def gain(self, amounts: Array) -> float:
        return float(amounts @ (self.pull - self.curvature * amounts / 2))

    def covariance(self) -> Array:
        return (self.axes / self._stiffness) @ self.axes.T

    def drift(self, earlier: Quadratic) -> float:
        """The largest relative change in the curvature since an earlier point."""
        if self.least < 1e-9:  # float64 cannot carry the comparison; compare volumes instead
            return abs(self._log_volume() - earlier._log_volume())
        whitening = self.axes / np.sqrt(self._stiffness)
        return float(
            np.abs(whitening.T @ (earlier.information - self.information) @ whitening).max()
        )

    def _log_volume(self) -> float:
        return float(np.log(self._stiffness).sum() - 2 * np.linalg.slogdet(self.axes)[1])
