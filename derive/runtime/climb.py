"""One climb by Newton's method within a trust region, and the verdict on where it ends."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from derive.runtime.chart import Chart
from derive.runtime.edges import closed_edges, support_walls
from derive.runtime.objective import Point, Summit
from derive.runtime.quadratic import Bowl, Quadratic
from derive.runtime.spec import EPSILON, Array
from derive.runtime.sprint import sprint
from derive.runtime.terrain import Climb, End, Terrain

MOST_ITERATIONS = 1000
_COARSEST_GRAIN = 0.03  # in standard errors; past it, float64 values cannot locate a maximum
_LONGEST_LOG_STEP = 4.0
_FURTHEST_LOG_TRAVEL = 230.0  # a factor of 1e100


def climb(
    terrain: Terrain,
    point: Point,
    known: Sequence[Climb] = (),
    iterations: int = MOST_ITERATIONS,
    tolerance: float = 1e-6,
) -> Climb:
    """Climb from `point`. A parameter that presses against an edge is put on it."""
    begun = sprint(terrain, point, tolerance)
    if begun.is_peak:
        return begun
    ascent = _Ascent(begun, tolerance).run(known, iterations)
    found = None if ascent.is_peak else closed_edges(ascent) or support_walls(ascent)
    if found is None:
        return ascent
    edge, vector = found
    held = terrain.holding(edge)
    start = held.at_vector(vector)
    if start is None or start.value < ascent.point.value - max(start.noise, 1e-9):
        return ascent
    rest = climb(held, start, (), iterations, tolerance)
    rest.trail = ascent.trail + rest.trail
    rest.on_edge = edge if rest.on_edge is None else edge | rest.on_edge
    return rest


def concluded(ending: Climb) -> Climb:
    """A climb that ran out of iterations is a runaway if it was still creeping outwards."""
    chart, model = ending.chart, ending.model
    if ending.end is not End.UNFINISHED or not (chart and model) or model.decrement > 1e-2:
        return ending
    own, quarter = chart.tangent.own, len(ending.trail) // 4
    marks = [vector for vector, _ in ending.trail[::-quarter][3::-1]]
    distances = np.array([np.where(chart.curved, chart.slopes(v)[0], v[own]) for v in marks])
    growth = np.log(np.abs(distances[1:] / distances[:-1]))
    outwards = (growth > 0.02).all(axis=0) | (chart.curved & (growth < -0.02).all(axis=0))
    if outwards.any():
        ending.heading = np.zeros(len(marks[0]))
        ending.heading[own] = np.sign(marks[-1] - marks[0])[own] * outwards
        ending.end = (
            End.RUNAWAY if ending.trail[-1][1] - ending.trail[-quarter][1] < 0.1 else End.UNBOUNDED
        )
    return ending


class _Ascent:
    def __init__(self, begun: Climb, tolerance: float) -> None:
        terrain, point = begun.terrain, begun.point
        self.terrain, self.point, self.tolerance = terrain, point, tolerance
        self.chart = Chart(terrain.layout, terrain.box, terrain.moving, point.vector)
        self.may_fit_exactly = any(step.may_vanish for step in terrain.steps)
        self.root_n = math.sqrt(float(point.objective.rows.n))
        self.trail = begun.trail
        self.strides: list[Array] = []
        self.gains: list[float] = []
        self.hopes: list[float] = []  # the decrement before each stride
        self.scales: list[Array] = []
        self.radius, self.drift = math.inf, 1e-6
        self.is_steady = True  # the curvature was much the same at the last two points
        self.model: Quadratic | None = None

    def run(self, known: Sequence[Climb], iterations: int) -> Climb:
        if not len(self.chart.tangent.own):
            return self._ended(End.MAXIMUM)
        negligible, fading = 1e-22 if self.point.objective.rows.precise else 1e-11, 0
        for iteration in range(iterations):
            if self.point.value == math.inf:
                return self._ended(End.EXACT)
            if any(found.is_near(self.point) for found in known):
                return self._ended(End.KNOWN)
            earlier, model = self.model, Quadratic(self.point, self.chart)
            if not model.is_finite:
                return self._abandoned()
            self.model = model
            self.scales.append(model.scale)
            if self._has_converged(model, earlier):
                return self._verified(model)
            fading = fading + 1 if model.decrement < negligible else 0
            faded = fading >= (12 if model.is_saddle else 4)
            if faded or (iteration > 12 and self._is_lost(model)) or not self._advance(model):
                return self._abandoned()
        return self._ended(End.UNFINISHED)

    def _has_converged(self, model: Quadratic, earlier: Quadratic | None) -> bool:
        """The gain is small in a runaway too, but there the curvature keeps fading."""
        if self.may_fit_exactly and model.grain > 1e-3:
            return model.decrement < 16 * model.grain**2
        if earlier is None or not model.is_peaked or model.decrement > max(self.tolerance, 0.02):
            return False
        if model.grain > _COARSEST_GRAIN:
            return False
        floor = max(1e-6 * self.tolerance, 16 * model.grain**2)
        if model.decrement > max(self.tolerance, floor):
            return False
        drift = model.drift(earlier)
        self.is_steady = drift < 0.1
        if model.decrement < floor and (drift < 1e-3 or self._is_motionless(model)):
            return True
        # The curvature changes in proportion to the step, so this is what the last one adds.
        self.drift = drift * math.sqrt(model.decrement / (earlier.decrement + 1e-300))
        return self.is_steady and self.drift < 0.3 * self.tolerance

    def _is_motionless(self, model: Quadratic) -> bool:
        return bool((np.abs(model.axes @ model.amounts()) <= 1e-11 * self._sizes()).all())

    def _sizes(self) -> Array:
        """The change in each coordinate that would change its value by about its own size."""
        return np.where(self.chart.curved, 1.0, np.abs(self.point.vector[self.chart.tangent.own]))

    def _is_lost(self, model: Quadratic) -> bool:
        """Whether a value has gone absurdly far, or rounding has swamped the objective."""
        travel = np.abs(np.log(model.slope / self.chart.slopes(self.trail[0][0])[0]))
        noise = self.point.noise
        swamped = noise > 1e-3 and model.decrement < 1e3 * noise
        swamped = swamped or (noise > 1e-9 and abs(sum(self.gains[-10:])) < noise)
        swamped = swamped or self._is_at_a_pole(model)
        return bool(travel.max() > _FURTHEST_LOG_TRAVEL) or swamped

    def _is_at_a_pole(self, model: Quadratic) -> bool:
        """Whether the curvature has exploded, and not just because the point is far off."""
        is_near = model.decrement < 1e3 * max(model.grain, self.root_n) ** 2
        return model.grain > _COARSEST_GRAIN and is_near and not self.may_fit_exactly

    def _advance(self, model: Quadratic) -> bool:
        """Take one step that does not go down, if there is one."""
        point, terrain = self.point, self.terrain
        bowl: Bowl = model
        for attempt in range(40):
            if bowl is model and terrain.steps and (self.radius < math.inf or not model.is_peaked):
                bowl = model.profiled(terrain.following, terrain.scales)
            if not (self.strides or attempt or bowl.is_peaked):
                # Begin near the gradient's own path, which stays on the hill of the start.
                self.radius = 4 * np.linalg.norm(bowl.pull) / bowl.stiffness.max() + 0.5
            amounts = self._within_reach(bowl)
            step, length = bowl.axes @ amounts, math.sqrt(amounts @ amounts)
            expected, trial = bowl.gain(amounts), self._try(step, 2)
            gain = trial.value - point.value if trial else -math.inf
            if trial and trial.noise > max(0.01, 2 * point.noise, gain):
                gain = -math.inf  # rounding could have made it up
                if point.noise > 1e-3:
                    return False
            agrees = gain >= 0.5 * expected
            noise = 0.0 if agrees else point.noise + model.grain * self.root_n
            if trial and gain >= 1e-4 * expected - noise:
                # The model was too timid: far from the top, or its curvature is only rounding.
                is_timid = gain > 1.25 * expected > 1 or gain > 1.9 * expected > point.noise
                if is_timid or (gain > 0 and not bowl.is_peaked):
                    trial, step = self._stretched(trial, step)
                agrees = gain >= 0.5 * expected - noise
                self.radius = max(self.radius, 3 * length) if agrees else length / 2
                if agrees and model.is_peaked and model.decrement < 0.2:
                    self.radius = math.inf
                self.point = trial
                self.trail.append((trial.vector, trial.loglik))
                self.strides.append(step)
                self.gains.append(trial.value - point.value)
                self.hopes.append(model.decrement)
                return True
            if not length > 0:
                break
            self.radius = length / (4 if gain > -1e3 * expected or attempt < 2 else 64)
        return False

    def _within_reach(self, bowl: Bowl) -> Array:
        """The step's amounts, damped further until no logarithm moves too far."""
        radius = self.radius
        for attempt in range(9):
            amounts = bowl.amounts(radius)
            excess = (
                self.chart.is_curved and self.chart.longest(bowl.axes @ amounts) / _LONGEST_LOG_STEP
            )
            if excess <= 1:
                return amounts
            if bowl.is_flat or len(amounts) == 1 or attempt == 8:
                break
            radius = math.sqrt(amounts @ amounts) * min(0.5, 4 / excess)
        return amounts / excess

    def _try(self, step: Array, order: int) -> Point | None:
        return self.terrain.at_vector(self.chart.moved(self.point.vector, step), order)

    def _stretched(self, trial: Point, step: Array) -> tuple[Point, Array]:
        """Double the step while that pays, as on the side of an exponential or a plateau."""
        best, factor = trial.value, 1.0
        while factor < 1e8 and factor * self.chart.longest(step) <= _LONGEST_LOG_STEP:
            further = self._try(2 * factor * step, 0)
            worthwhile = 1e-3 * (best - self.point.value)
            if further is None or not further.value > best + max(worthwhile, further.noise):
                break
            best, factor = further.value, 2 * factor
        if factor > 1 and (further := self._try(factor * step, 2)):
            return further, factor * step
        return trial, step

    def _verified(self, model: Quadratic) -> Climb:
        """Where the curvature is tiny or erratic, check that the objective falls on both sides."""
        point, chart = self.point, self.chart
        doubtful = point.objective.rows.doubtful
        variance = model.axes**2 @ (1 / model.stiffness)
        stiffest = np.max(self.scales, axis=0) ** 2
        suspects = (
            (variance * stiffest > 1e9) | (variance * chart.curved > 1e3) | (not self.is_steady)
        )
        suspects &= self.terrain.searched[chart.tangent.own]  # a closed form would undo the probe
        if suspects.any() and model.grain < 1e-3:
            covariance = model.covariance()
            for at in np.flatnonzero(suspects)[:6]:
                step = covariance[at] / math.sqrt(variance[at])
                step /= max(1.0, chart.longest(step))
                for side in (step, -step):
                    probe = self._try(side, 0)
                    if probe and probe.value > point.value - point.noise:
                        self.strides += [side] * 3
                        self.hopes += [model.decrement] * 3
                        return self._abandoned()
        if (
            model.least < 1e-12
            and model.grain < 1e-3
            and not self._is_curved_beyond_rounding(model)
        ):
            return self._ended(End.FLAT)
        last = chart.moved(point.vector, model.axes @ model.amounts())
        if model.grain < 1e-3:
            self.point = Summit(point, last, model.decrement, self.drift)
        result = self._ended(End.MAXIMUM)
        worst = EPSILON * point.magnitude * chart.longest(variance)
        coarse = model.grain > 1e-9 * self.root_n
        result.doubtful = doubtful or coarse or worst > 1e-10 or model.least < 1e-8
        return result

    def _is_curved_beyond_rounding(self, model: Quadratic) -> bool:
        """A point one rounding off a curved ridge looks like a very weak maximum."""
        values = self.point.vector[self.chart.tangent.own]
        nudge = 4 * EPSILON * np.abs(values / model.slope) * np.sign(model.axes[:, -1])
        for side in (nudge, -nudge):
            beside = self._try(side, 2)
            other = beside and Quadratic(beside, self.chart)
            if not (other and other.is_finite and other.is_peaked and other.drift(model) < 0.5):
                return False
        return True

    def _abandoned(self) -> Climb:
        heading, model = self._heading(), self.model
        if heading.any():
            end = End.RUNAWAY if sum(self.gains[-3:]) < 1e-3 else End.UNBOUNDED
        elif model and self._is_at_a_pole(model):
            end = End.UNBOUNDED
        elif model and model.decrement < (
            max(1e-8, 100 * self.point.noise) if model.least < 1e-9 else 1e-11
        ):
            end = End.FLAT
        else:
            end = End.STUCK
        result = self._ended(end)
        result.heading, result.doubtful = heading, True
        return result

    def _heading(self) -> Array:
        """The direction of each entry whose steps kept their sign and did not die away."""
        heading = np.zeros(self.terrain.layout.size)
        if len(self.trail) == 1:
            return heading
        lasting = self._lasting(len(self.strides))
        for last in range(len(self.strides) - 1, max(len(self.strides) - 10, 2), -1):
            # The very last steps may have been stilled by rounding, with nothing left to gain.
            if not lasting.any() and sum(self.gains[last - 3 :]) < 1e-6:
                lasting = self._lasting(last)
        # Rounding can stop a value that has already gone a very long way.
        own = self.chart.tangent.own
        before, after = (vector[own] for vector in (self.trail[0][0], self.point.vector))
        slopes = [self.chart.slopes(vector)[0] for vector in (self.trail[0][0], self.point.vector)]
        far = ~(np.abs(np.log(slopes[1] / slopes[0])) < 16)
        heading[own] = np.where(lasting != 0, lasting, np.sign(after - before) * far)
        return heading

    def _lasting(self, last: int) -> Array:
        """The same for the three strides before `last`. Converging onto a ridge does not count."""
        if last < 3 or self.hopes[last - 1] < 1e-3 * self.hopes[last - 3]:
            return np.zeros(len(self.chart.curved))
        steps = np.array(self.strides[last - 3 : last])
        steady = np.abs(np.sign(steps).sum(axis=0)) == 3
        long = np.abs(steps[-1]) > np.maximum(0.2 * np.abs(steps[0]), 1e-3 * self._sizes())
        return np.sign(steps[-1]) * (steady & long)

    def _ended(self, end: End) -> Climb:
        return Climb(self.terrain, end, self.point, self.trail, self.model, self.chart)
