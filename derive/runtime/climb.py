"""One climb by Newton's method within a trust region, and the verdict on where it ends."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from derive.runtime.chart import Box, Chart
from derive.runtime.closed import InadmissibleError, apply_steps
from derive.runtime.linalg import least_eigenvalue
from derive.runtime.objective import Objective, Point
from derive.runtime.quadratic import Quadratic
from derive.runtime.spec import EPSILON, Array, ClosedForm, Values

MOST_ITERATIONS = 400
_COARSEST_GRAIN = 0.03  # in standard errors; past it, float64 values cannot locate a maximum
_LONGEST_LOG_STEP = 4.0
_FURTHEST_LOG_TRAVEL = 230.0  # a factor of 1e100


class End(Enum):
    MAXIMUM = auto()
    EXACT = auto()  # a curve through every row
    RUNAWAY = auto()  # towards a finite supremum
    UNBOUNDED = auto()
    FLAT = auto()
    STUCK = auto()
    KNOWN = auto()  # it came close to a maximum that was already found


@dataclass(frozen=True)
class Terrain:
    """What is climbed: the entries that move, and the closed forms that follow them."""

    objective: Objective
    box: Box
    moving: Array
    steps: Sequence[ClosedForm] = ()

    def at(self, values: Values, order: int = 2) -> Point | None:
        """The point, or None outside the domain."""
        objective = self.objective
        objective.rows.order, objective.rows.doubtful = order, False
        try:
            values = apply_steps(objective, self.steps, values) if self.steps else values
        except InadmissibleError:
            return None
        for name, param in objective.layout.params.items():
            if param.structure == "simplex" and values[name].min() < 0:
                return None
            if param.structure == "positive_definite" and least_eigenvalue(values[name]).min() <= 0:
                return None
        point = Point(objective, values, order)
        if any(step.may_vanish and np.all(values[step.params[0]] == 0) for step in self.steps):
            point.value = point.loglik = math.inf
            return point
        return point if math.isfinite(point.value) else None


@dataclass(eq=False)
class Climb:
    terrain: Terrain
    end: End
    point: Point
    values: Values  # at a maximum, one step on from `point`
    trail: list[tuple[Array, float]]  # each iterate, and its log-likelihood
    model: Quadratic | None = None
    chart: Chart | None = None
    heading: Array = None  # for each entry, 1 or -1 if it was still on its way up or down
    doubtful: bool = False  # float64 may not have been enough
    on_edge: Array = None


def climb(terrain: Terrain, point: Point, known: Sequence[Climb] = ()) -> Climb:
    """Climb from `point`. A parameter that heads for a closed edge is put on it."""
    ascent = _Ascent(terrain, point).run(known)
    if ascent.end not in (End.RUNAWAY, End.STUCK, End.FLAT):
        return ascent
    box, layout = terrain.box, terrain.objective.layout
    down, up = (ascent.heading < 0) & box.closed_low, (ascent.heading > 0) & box.closed_high
    edge = down | up
    if not edge.any() or ascent.chart is None:
        return ascent
    tangent, vector = ascent.chart.tangent, ascent.point.vector
    target = np.where(down, box.low, np.where(up, box.high, vector))
    vector = np.where(edge, target, vector + tangent.expand((target - vector)[tangent.own]))
    held = Terrain(terrain.objective, box, terrain.moving & ~edge, terrain.steps)
    start = held.at(layout.named(vector))
    if start is None or start.value < ascent.point.value - max(start.noise, 1e-9):
        return ascent
    rest = climb(held, start)
    rest.trail = ascent.trail + rest.trail
    rest.on_edge = edge if rest.on_edge is None else edge | rest.on_edge
    return rest


class _Ascent:
    def __init__(self, terrain: Terrain, point: Point) -> None:
        self.terrain, self.point = terrain, point
        self.layout = terrain.objective.layout
        self.chart = Chart(self.layout, terrain.box, terrain.moving, point.vector)
        scales = [name for step in terrain.steps if step.may_vanish for name in step.params]
        self.apart = self.layout.mask(scales) if scales else None
        self.trail = [(point.vector, point.loglik)]
        self.strides: list[Array] = []
        self.gains: list[float] = []
        self.radius = math.inf
        self.model: Quadratic | None = None
        self.stiffest: Array = 0.0

    def run(self, known: Sequence[Climb]) -> Climb:
        if not len(self.chart.tangent.own):
            return self._ended(End.MAXIMUM)
        precise = self.terrain.objective.rows.precise
        negligible, fading = 1e-22 if precise else 1e-11, 0
        for _ in range(MOST_ITERATIONS // (4 if precise else 1)):
            if self.point.value == math.inf:
                return self._ended(End.EXACT)
            if any(_is_near(self.point, found) for found in known):
                return self._ended(End.KNOWN)
            earlier, model = self.model, Quadratic(self.point, self.chart, self.apart)
            if not model.is_finite:
                break
            self.model = model
            self.stiffest = np.maximum(self.stiffest, model.information.diagonal())
            if self._has_converged(model, earlier):
                return self._verified(model)
            fading = fading + 1 if model.decrement < negligible else 0
            if (
                fading >= (12 if model.is_saddle else 4)
                or self._is_lost(model)
                or not self._advance(model)
            ):
                break
        return self._unfinished()

    def _has_converged(self, model: Quadratic, earlier: Quadratic | None) -> bool:
        """The gain is small in a runaway too, but there the curvature keeps fading."""
        if model.grain > 1e-3 and not model.is_saddle and self.apart is not None:
            return model.decrement < 16 * model.grain**2
        small = model.decrement < max(1e-12, 16 * model.grain**2)
        small = small and model.grain < _COARSEST_GRAIN
        return small and model.is_peaked and earlier is not None and model.drift(earlier) < 1e-3

    def _is_lost(self, model: Quadratic) -> bool:
        """Whether a value has gone absurdly far, or rounding has swamped the objective."""
        travel = np.abs(np.log(model.slope / self.chart.slopes(self.trail[0][0])[0]))
        swamped = self.point.noise > 1e-2 and model.decrement < 1e3 * self.point.noise
        swamped = swamped or (model.grain > _COARSEST_GRAIN and self.apart is None)
        return bool(travel.max() > _FURTHEST_LOG_TRAVEL) or (swamped and len(self.gains) > 30)

    def _advance(self, model: Quadratic) -> bool:
        """Take one step that does not go down, if there is one."""
        point = self.point
        noise = point.noise + model.grain * math.sqrt(float(point.objective.rows.n))
        for attempt in range(40):
            amounts = model.amounts(self.radius)
            step = model.axes @ amounts
            length = math.sqrt(amounts @ amounts)
            longest = np.abs(step * self.chart.curved).max()
            if longest > _LONGEST_LOG_STEP:
                if model.flat.any() or attempt > 8:
                    shrink = _LONGEST_LOG_STEP / longest
                    amounts, step, length = amounts * shrink, step * shrink, length * shrink
                else:
                    self.radius = length * min(0.5, 4 * _LONGEST_LOG_STEP / longest)
                    continue
            expected, trial = model.gain(amounts), self._try(step, 2)
            gain = trial.value - point.value if trial else -math.inf
            if trial and gain >= 1e-4 * expected - noise:
                if gain > 1.2 * expected > 1 or (gain > 0 and not model.is_peaked):
                    trial, step = self._stretched(trial, step)
                agrees = gain >= 0.5 * expected - noise
                self.radius = max(self.radius, 4 * length) if agrees else length
                if agrees and model.is_peaked and expected < 0.1:
                    self.radius = math.inf
                self.point = trial
                self.trail.append((trial.vector, trial.loglik))
                self.strides.append(step)
                self.gains.append(trial.value - point.value)
                return True
            if not length > 0:
                break
            self.radius = length / (4 if gain > -1e3 * expected or attempt < 2 else 64)
        return False

    def _try(self, step: Array, order: int) -> Point | None:
        vector = self.chart.moved(self.point.vector, step)
        return self.terrain.at(self.layout.named(vector), order)

    def _stretched(self, trial: Point, step: Array) -> tuple[Point, Array]:
        """Double the step while that pays, as on the side of an exponential or a plateau."""
        best, factor = trial.value, 1.0
        while (
            factor < 1e3
            and np.abs(2 * factor * step * self.chart.curved).max() <= 2 * _LONGEST_LOG_STEP
        ):
            further = self._try(2 * factor * step, 0)
            if further is None or not further.value > best + max(
                1e-3 * (best - self.point.value), further.noise
            ):
                break
            best, factor = further.value, 2 * factor
        return (
            (trial, step) if factor == 1 else (self._try(factor * step, 2) or trial, factor * step)
        )

    def _verified(self, model: Quadratic) -> Climb:
        """Where the curvature has all but gone, check that the objective falls on both sides."""
        point, curved = self.point, self.chart.curved
        doubtful = point.objective.rows.doubtful
        covariance = model.covariance()
        variance = covariance.diagonal()
        suspects = (variance * self.stiffest > 1e9) | (curved & (variance > 1e3))
        for at in np.flatnonzero(suspects)[:6] if model.grain < 1e-3 else ():
            step = covariance[at] / math.sqrt(variance[at])
            step /= max(1.0, np.abs(step * curved).max())
            for side in (step, -step):
                probe = self._try(side, 0)
                if probe and probe.value > point.value - point.noise:
                    self.strides += [side] * 3
                    return self._unfinished()
        result = self._ended(End.MAXIMUM)
        result.values = self.layout.named(
            self.chart.moved(point.vector, model.axes @ model.amounts())
        )
        worst = EPSILON * point.magnitude * float((variance * curved).max())
        coarse = model.grain > 1e-9 * math.sqrt(float(point.objective.rows.n))
        result.doubtful = doubtful or coarse or worst > 1e-10 or model.least < 1e-8
        return result

    def _unfinished(self) -> Climb:
        heading = self._heading()
        settled = self.model is not None and self.model.decrement < max(
            1e-8, 100 * self.point.noise
        )
        recent = sum(self.gains[-3:])
        if heading.any():
            end = End.RUNAWAY if recent < 1e-3 else End.UNBOUNDED
            if not settled and len(self.gains) >= MOST_ITERATIONS:
                end = End.STUCK
        else:
            end = End.FLAT if settled and self.model and self.model.least < 1e-9 else End.STUCK
        result = self._ended(end)
        result.heading, result.doubtful = heading, True
        return result

    def _heading(self) -> Array:
        """The direction of each entry whose steps kept their sign and did not die away."""
        heading = np.zeros(self.layout.size)
        if len(self.strides) < 3:
            return heading
        own, curved = self.chart.tangent.own, self.chart.curved
        recent = np.array(self.strides[-3:])
        steady = np.abs(np.sign(recent).sum(axis=0)) == 3
        scale = np.where(curved, 1.0, np.abs(self.point.vector[own]))
        lasting = np.abs(recent[-1]) > np.maximum(0.2 * np.abs(recent[0]), 1e-3 * scale)
        # Rounding can stop a value that has already gone a very long way.
        travel = np.sum(self.strides, axis=0)
        far = curved & (np.abs(travel) > 18)
        heading[own] = np.where(steady & lasting, np.sign(recent[-1]), np.sign(travel) * far)
        return heading

    def _ended(self, end: End) -> Climb:
        point = self.point
        return Climb(self.terrain, end, point, point.values, self.trail, self.model, self.chart)


def _is_near(point: Point, found: Climb) -> bool:
    """Whether `point` is within half a standard error of a maximum."""
    if found.model is None or found.chart is None or found.on_edge is not None:
        return False
    offset = (point.vector - found.point.vector)[found.chart.tangent.own] / found.model.slope
    small = np.abs(offset * found.chart.curved).max() < 0.2
    return bool(small and offset @ found.model.information @ offset < 0.25)
