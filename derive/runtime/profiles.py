"""The likelihood of one entry, at its highest over the others, and the intervals that it gives."""

from __future__ import annotations

import math

import numpy as np

from derive.runtime.chart import Box
from derive.runtime.climb import climb
from derive.runtime.errors import ConvergenceError, FitError
from derive.runtime.estimate import Estimate
from derive.runtime.inputs import Dataset
from derive.runtime.layout import Tangent
from derive.runtime.levels import normal_reach
from derive.runtime.solver import Request, Solver
from derive.runtime.spec import Array
from derive.runtime.starts import plain_start
from derive.runtime.terrain import End, Terrain

_MOST_PROFILE_STEPS = 120
_FURTHEST_RATIO = 1e12  # of a distance to the first step, past which an interval has no end


class Profile:
    """Follows the ridge that runs through the estimate, with the prior if there is one."""

    def __init__(self, estimate: Estimate, data: Dataset, entry: int, covariance: Array) -> None:
        self.estimate, self.data, self.entry = estimate, data, entry
        layout = self.layout = estimate.layout
        name, place = layout.owner(entry)
        self.mirror = entry
        if layout.params[name].structure == "positive_definite":
            self.mirror = layout.places(name).mT[place]
        self.held = estimate.held.copy()
        self.held[[entry, self.mirror]] = True
        self.box = Box.of(layout, data.rows)
        peak = estimate.point_on(data, self.held)
        self.terrain = Terrain(peak.objective, self.box, ~self.held)
        self.top = math.inf if estimate.is_exact else peak.value
        self.centre = float(estimate.vector[entry])
        self.stderr = math.sqrt(abs(covariance[entry, entry]))
        self._ridge = {self.centre: estimate.vector}
        self._lean = np.nan_to_num(covariance[entry] / covariance[entry, entry])

    def height(self, value: float) -> float:
        """-inf where the value is impossible, and NaN where the maximum was not found."""
        if value == self.centre:
            return self.top
        spec = self.layout.spec
        is_smooth = not (self.estimate.irregular.any() or any(p.kinked for p in spec.params))
        height = self._climbed(value) if is_smooth else math.nan
        return self._searched(value) if math.isnan(height) else height

    def _starts(self, value: float) -> list[Array]:
        """Along the ridge as it has run so far, and straight from its nearest point."""
        nearest, *further = sorted(self._ridge, key=lambda known: abs(known - value))
        base, lean = self._ridge[nearest], self._lean
        if further:
            lean = (self._ridge[further[0]] - base) / (further[0] - nearest)
        return [self._admissible(start, value) for start in (base + lean * (value - nearest), base)]

    def _admissible(self, vector: Array, value: float) -> Array:
        """`vector` with the entry at `value`, the rest off their edges, and shares that total 1."""
        layout, (low, high, *_) = self.layout, self.box
        vector, inner = np.clip(vector, low, high), layout.flat(plain_start(self.terrain, {}))
        vector = np.where(
            (vector == low) | (vector == high), vector + 1e-3 * (inner - vector), vector
        )
        vector = np.where(self.held, self.estimate.vector, vector)
        vector[[self.entry, self.mirror]] = value
        held = layout.named(self.held)
        for name, shares in layout.named(vector).items():
            if layout.params[name].structure == "simplex":
                taken, free = (
                    np.sum(shares * m, -1, keepdims=True) for m in (held[name], ~held[name])
                )
                shares *= np.where(held[name], 1, (1 - taken) / free)
        return vector

    def _climbed(self, value: float) -> float:
        objective = self.terrain.objective
        starts = (objective.from_user(self.layout.named(start)) for start in self._starts(value))
        points = [point for point in map(self.terrain.at, starts) if point]
        if not points:
            return math.nan
        ending = climb(self.terrain, max(points, key=lambda point: point.value))
        if ending.end is End.MAXIMUM:
            self._ridge[value] = self.layout.flat(objective.for_user(ending.point.values))
        # In a runaway the height is a supremum, which serves as well.
        return math.nan if ending.end in (End.STUCK, End.UNFINISHED) else ending.point.value

    def _searched(self, value: float) -> float:
        """By the whole solver, which knows corners and edges and can find a start."""
        layout = self.layout
        start = self._starts(value)[1]
        fixed = self.estimate.held_values(self.held, start)
        try:
            return Solver(layout, self.data, Request({}, fixed)).solve().point.value
        except ConvergenceError:
            values = self.terrain.objective.from_user(layout.named(start))
            return math.nan if self.terrain.at(values, 0) else -math.inf
        except FitError:
            return math.nan

    def end(self, sign: int, level: float) -> float:
        """One end of the interval: where the profile has fallen enough, or the end of the range."""
        estimate, box, entry = self.estimate, self.box, self.entry
        if estimate.is_exact:
            return self.centre if self.stderr == 0 else math.nan
        if Tangent(self.layout, ~self.held).own.size == estimate.n_params:
            return self.centre  # the other shares of its simplex are held
        reach = normal_reach(level)
        if estimate.on_edge[entry] and estimate.irregular[entry]:
            # At an edge of the support, twice the fall is chi-square with two degrees of freedom.
            reach = math.sqrt(-2 * math.log1p(-level))
        limit = float((box.high if sign > 0 else box.low)[entry])
        is_closed = (box.closed_high if sign > 0 else box.closed_low)[entry]
        if limit == self.centre:
            return limit
        step = reach * self.stderr if self.stderr > 0 else 1e-3 * (abs(self.centre) or 1)
        inner, trial = (self.centre, -reach), self.centre + sign * step
        for _ in range(_MOST_PROFILE_STEPS):
            if sign * (limit - trial) <= 0:
                is_near = abs(limit - inner[0]) < 0.1 * abs(limit - self.centre)
                trial = limit if is_closed and is_near else limit + (inner[0] - limit) / 4
            excess = self._excess(trial, reach)
            if not excess < 0:
                return self._crossing(inner, (trial, excess), reach)
            distance = abs(trial - self.centre)
            is_level = abs(excess - inner[1]) < 1e-9 and excess > 1e-3 - reach
            if trial == limit or is_level or distance > _FURTHEST_RATIO * step:
                break
            # The signed root is nearly straight: aim a little past where it would cross.
            slope = (excess - inner[1]) / abs(trial - inner[0] or step)
            ahead = min(-1.3 * excess / slope, 3 * distance) if slope > 0 else 3 * distance
            inner, trial = (trial, excess), trial + sign * max(ahead, 0.02 * distance)
        return limit

    def _excess(self, value: float, reach: float) -> float:
        """How far the root of twice the fall is past `reach`."""
        return float(np.sqrt(2 * np.maximum(self.top - self.height(value), 0))) - reach

    def _crossing(
        self, inner: tuple[float, float], outer: tuple[float, float], reach: float
    ) -> float:
        """By the secant through the latest two points, or by halving where that will not do."""
        latest = [inner, outer]
        for turn in range(_MOST_PROFILE_STEPS):
            (a, at_a), (b, at_b) = latest[-2:]
            if abs(at_b) < 1e-8:
                return b
            trial = b - at_b * (b - a) / (at_b - at_a) if at_b != at_a else math.nan
            low, high = sorted((inner[0], outer[0]))
            if not low < trial < high or (turn > 8 and turn % 2):
                trial = (low + high) / 2
            if not low < trial < high or high - low < 1e-9 * abs(trial - self.centre):
                break
            latest.append((trial, self._excess(trial, reach)))
            inner, outer = (latest[-1], outer) if latest[-1][1] < 0 else (inner, latest[-1])
        return math.nan if math.isnan(outer[1]) else inner[0]
