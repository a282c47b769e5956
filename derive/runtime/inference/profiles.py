"""The likelihood of one entry, at its highest over the others, and the intervals that it gives."""

from __future__ import annotations

import math

import numpy as np

from derive.runtime.data.inputs import Dataset
from derive.runtime.errors import FitError, NoSupportError
from derive.runtime.inference.estimate import Estimate
from derive.runtime.inference.levels import normal_reach
from derive.runtime.layout import Tangent
from derive.runtime.numeric.linalg import least_eigenvalue
from derive.runtime.search.chart import Box
from derive.runtime.search.climb import climb
from derive.runtime.search.solver import Request, Solver
from derive.runtime.search.starts import plain_start
from derive.runtime.search.terrain import Climb, End, Terrain
from derive.runtime.spec import Array

_MOST_PROFILE_STEPS = 120
_MOST_FAILURES = 4  # of the maximisation, in the search for one end
_FURTHEST_RATIO = 1e12  # of two distances, past which an interval runs to the end of the range
_SETTLED = (End.MAXIMUM, End.RUNAWAY, End.FLAT)  # a runaway's supremum serves as a maximum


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
        self.is_smooth = not (estimate.irregular.any() or any(p.kinked for p in layout.spec.params))
        self._noise = 0.0  # of the latest height
        self._ridge = {self.centre: estimate.vector}
        self._lean = np.nan_to_num(covariance[entry] / covariance[entry, entry])

    def height(self, value: float, enough: float = math.inf) -> float:
        """-inf where the value is impossible, and NaN where the maximum was not found.

        A climb that fails still bounds the height from below, which serves if it is `enough`.
        """
        if value == self.centre:
            return self.top
        ending = None if self.estimate.irregular.any() else self._climbed(value)
        if ending is None:
            return self._searched(value)
        reached = ending.point.value
        if ending.end is End.UNBOUNDED:
            return math.inf
        if self.is_smooth and (ending.end in _SETTLED or reached > enough):
            return reached
        if self.layout.spec.mixture:
            return math.nan  # a fresh search would only swap the components
        # Between corners there are many small hills, and either way may find the higher.
        return (np.fmax if ending.end in _SETTLED else np.maximum)(self._searched(value), reached)

    def _starts(self, value: float) -> list[Array]:
        """Along the ridge as it has run so far, and straight from its nearest point."""
        nearest, *further = sorted(self._ridge, key=lambda known: abs(known - value))
        base, lean = self._ridge[nearest], self._lean
        if further:
            lean = (self._ridge[further[0]] - base) / (further[0] - nearest)
        return [self._admissible(start, value) for start in (base + lean * (value - nearest), base)]

    def _admissible(self, vector: Array, value: float) -> Array:
        """`vector` with the entry at `value`, the rest off their edges, and constraints met."""
        layout, (low, high, *_) = self.layout, self.box
        vector, inner = np.clip(vector, low, high), layout.flat(plain_start(self.terrain, {}))
        vector = np.where(
            (vector == low) | (vector == high), vector + 1e-3 * (inner - vector), vector
        )
        vector = np.where(self.held, self.estimate.vector, vector)
        vector[[self.entry, self.mirror]] = value
        held = layout.named(self.held)
        for name, values in layout.named(vector).items():
            if layout.params[name].structure == "simplex":
                _share_out(values, held[name])
            elif layout.params[name].structure == "positive_definite":
                _make_definite(values, held[name])
        return vector

    def _climbed(self, value: float) -> Climb | None:
        objective = self.terrain.objective
        starts = (objective.from_user(self.layout.named(start)) for start in self._starts(value))
        points = [point for point in map(self.terrain.at, starts) if point]
        if not points:
            return None
        ending = climb(self.terrain, max(points, key=lambda point: point.value))
        self._noise = ending.point.noise
        if ending.end is End.MAXIMUM:
            self._ridge[value] = self.layout.flat(objective.for_user(ending.point.values))
        return ending

    def _searched(self, value: float) -> float:
        """By the whole solver, which knows corners and edges and can find a start."""
        start, estimate = self._starts(value)[1], self.estimate
        fixed = estimate.held_values(self.held, start)
        unwanted = self.layout.named(self.held | estimate.on_edge)  # no search can start on an edge
        free = {n: v for n, v in self.layout.named(start).items() if not unwanted[n].any()}
        try:
            return Solver(self.layout, self.data, Request(free, fixed)).solve().point.value
        except NoSupportError:
            return -math.inf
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
            distance, rise = abs(trial - self.centre), excess - inner[1]
            # With corners or jumps, a level stretch says nothing of what lies beyond it.
            has_levelled = self.is_smooth and abs(rise) < 1e-4 * min(-excess, reach + excess)
            is_far = distance > _FURTHEST_RATIO * min(step, abs(limit - trial))
            if has_levelled or is_far:
                break
            # The signed root is nearly straight: aim a little past where it would cross.
            slope = rise / abs(trial - inner[0] or step)
            ahead = min(-1.3 * excess / slope, 3 * distance) if slope > 0 else 3 * distance
            inner, trial = (trial, excess), trial + sign * max(ahead, 0.02 * distance)
        return limit

    def _excess(self, value: float, reach: float) -> float:
        """How far the root of twice the fall is past `reach`."""
        height = self.height(value, enough=self.top - reach**2 / 2)
        return float(np.sqrt(2 * np.maximum(self.top - height, 0))) - reach

    def _crossing(
        self, inner: tuple[float, float], outer: tuple[float, float], reach: float
    ) -> float:
        """By the secant through the latest two points, or by halving where that will not do."""
        latest = [inner, outer]
        for turn in range(_MOST_PROFILE_STEPS):
            (a, at_a), (b, at_b) = latest[-2:]
            if abs(at_b) < 1e-8 + min(self._noise, 1e-3):
                return b
            trial = b - at_b * (b - a) / (at_b - at_a) if at_b != at_a else math.nan
            low, high = sorted((inner[0], outer[0]))
            if not low < trial < high or (turn > 8 and turn % 2):
                trial = (low + high) / 2
            if not low < trial < high or high - low < 1e-9 * abs(trial - self.centre):
                break
            if math.isnan(outer[1]) and sum(math.isnan(e) for _, e in latest) > _MOST_FAILURES:
                break
            latest.append((trial, self._excess(trial, reach)))
            inner, outer = (latest[-1], outer) if latest[-1][1] < 0 else (inner, latest[-1])
        # The ends close in on a jump in the likelihood, or on where the maximisation fails.
        failed = math.isnan(outer[1]) and inner[1] < -1e-3
        collapsed = abs(inner[0] - self.centre) < 1e-6 * self.stderr and math.isfinite(outer[1])
        return math.nan if failed or collapsed else inner[0]


def _share_out(shares: Array, held: Array) -> None:
    """Scale the free shares, in place, to take what the held ones leave."""
    taken, free = (np.sum(shares * part, -1, keepdims=True) for part in (held, ~held))
    shares *= np.where(held, 1, (1 - taken) / free)


def _make_definite(matrices: Array, held: Array) -> None:
    """Grow the free variances and shrink the free covariances, in place, as far as needed."""
    factors = np.where(held, 1, np.where(np.eye(matrices.shape[-1]), 1.5, 0.5))
    for _ in range(60):
        faulty = least_eigenvalue(matrices) <= 0
        if not faulty.any():
            break
        matrices *= np.where(faulty[..., None, None], factors, 1)
