"""Uphill steps within a trust region, and the record of them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from derive.runtime.search.chart import Chart
from derive.runtime.search.objective import Point
from derive.runtime.search.quadratic import Bowl, Quadratic
from derive.runtime.search.terrain import Climb, End
from derive.runtime.spec import Array

_LONGEST_LOG_STEP = 4.0


class Stride(NamedTuple):
    step: Array
    gain: float
    decrement: float  # of the model that proposed it


class Walk:
    """Carries on from where `begun` stopped."""

    def __init__(self, begun: Climb) -> None:
        self.terrain, self.point, self.trail = begun.terrain, begun.point, begun.trail
        terrain = self.terrain
        self.chart = Chart(terrain.layout, terrain.box, terrain.moving, self.point.vector)
        self.root_n = math.sqrt(float(self.point.objective.rows.n))
        self.may_fit_exactly = any(step.may_vanish for step in terrain.steps)
        self.strides: list[Stride] = []
        self.model: Quadratic | None = None
        self.stiffest: Array = 0.0  # for each coordinate, the root of its greatest curvature
        self._radius = math.inf

    def ended(self, end: End) -> Climb:
        return Climb(self.terrain, end, self.point, self.trail, self.model, self.chart)

    def beside(self, step: Array, order: int) -> Point | None:
        return self.terrain.at_vector(self.chart.moved(self.point.vector, step), order)

    def sizes(self) -> Array:
        """The change in each coordinate that would change its value by about its own size."""
        return np.where(self.chart.curved, 1.0, np.abs(self.point.vector[self.chart.tangent.own]))

    def gain_of_last(self, count: int) -> float:
        return sum(stride.gain for stride in self.strides[-count:])

    def advance(self, model: Quadratic) -> bool:
        """Take one step that does not go down, if there is one."""
        point, terrain = self.point, self.terrain
        bowl: Bowl = model
        for attempt in range(40):
            is_damped = self._radius < math.inf or not model.is_peaked
            if bowl is model and terrain.steps and is_damped and model.decrement > 1e-12:
                bowl = model.profiled(terrain.following, terrain.scales)
            if not (self.strides or attempt or bowl.is_peaked):
                # Begin near the gradient's own path, which stays on the hill of the start.
                self._radius = 4 * np.linalg.norm(bowl.pull) / bowl.stiffness.max() + 0.5
            amounts = self._within_reach(bowl)
            step, length = bowl.axes @ amounts, math.sqrt(amounts @ amounts)
            expected, trial = bowl.gain(amounts), self.beside(step, 2)
            gain = trial.value - point.value if trial else -math.inf
            if trial and trial.noise > max(0.01, 2 * point.noise, gain):
                gain = -math.inf  # rounding could have made it up
                if point.noise > 1e-3:
                    return False
            noise = point.noise + model.grain * self.root_n
            if trial and gain >= 1e-4 * expected - noise:
                # The model was too timid: far from the top, or its curvature is only rounding.
                is_timid = gain > 1.25 * expected > 1 or gain > 1.9 * expected > point.noise
                if is_timid or (gain > 0 and not bowl.is_peaked):
                    trial, step = self._stretched(trial, step)
                self._resize(model, length, agrees=gain >= 0.5 * expected - noise)
                self.point = trial
                self.trail.append((trial.vector, trial.loglik))
                self.strides.append(Stride(step, trial.value - point.value, model.decrement))
                return True
            if not length > 0:
                break
            self._radius = length / (4 if gain > -1e3 * expected or attempt < 2 else 64)
        return False

    def _resize(self, model: Quadratic, length: float, agrees: bool) -> None:
        if agrees and model.is_peaked and model.decrement < 0.2:
            self._radius = math.inf
        else:
            self._radius = max(self._radius, 3 * length) if agrees else length / 2

    def _within_reach(self, bowl: Bowl) -> Array:
        """The step's amounts, damped further until no logarithm moves too far."""
        radius = self._radius
        for _ in range(9):
            amounts = bowl.amounts(radius)
            excess = self.chart.longest(bowl.axes @ amounts) / _LONGEST_LOG_STEP
            if excess <= 1 or bowl.is_flat or len(amounts) == 1:
                break
            radius = math.sqrt(amounts @ amounts) * min(0.5, 4 / excess)
        return amounts / max(excess, 1)

    def _stretched(self, trial: Point, step: Array) -> tuple[Point, Array]:
        """Double the step while that pays, as on the side of an exponential or a plateau."""
        best, factor = trial.value, 1.0
        while factor < 1e8 and factor * self.chart.longest(step) <= _LONGEST_LOG_STEP:
            further = self.beside(2 * factor * step, 0)
            worthwhile = 1e-3 * (best - self.point.value)
            if further is None or not further.value > best + max(worthwhile, further.noise):
                break
            best, factor = further.value, 2 * factor
        if factor > 1 and (further := self.beside(factor * step, 2)):
            return further, factor * step
        return trial, step
