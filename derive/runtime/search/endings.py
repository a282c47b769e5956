"""What a walk has come to: a maximum, a runaway, a pole or a ridge."""

from __future__ import annotations

import math

import numpy as np

from derive.runtime.search.objective import Summit
from derive.runtime.search.quadratic import Quadratic
from derive.runtime.search.terrain import Climb, End
from derive.runtime.search.walk import Stride, Walk
from derive.runtime.spec import EPSILON, Array

# In standard errors. Past the first, the last digits of the values shape the curvature; past the
# second, float64 values cannot locate a maximum.
FINE_GRAIN, COARSEST_GRAIN = 1e-3, 0.03
_FURTHEST_LOG_TRAVEL = 230.0  # a factor of 1e100


def verified(walk: Walk, model: Quadratic, drift: float) -> Climb:
    """The maximum, one last step on, unless a closer look shows that it is none.

    `drift` is the relative change in the curvature that this step will bring; inf if erratic.
    """
    point, chart = walk.point, walk.chart
    doubtful = point.objective.rows.doubtful
    variance = model.axes**2 @ (1 / model.stiffness)
    if model.grain < FINE_GRAIN:
        faded = (variance * walk.stiffest**2 > 1e9) | (variance * chart.curved > 1e3)
        # A closed form would undo a probe of its parameter.
        suspects = (faded | (drift == math.inf)) & walk.terrain.searched[chart.tangent.own]
        if not all(_falls_both_ways(walk, model, at) for at in np.flatnonzero(suspects)[:6]):
            return abandoned(walk)
        if model.least < 1e-12 and not _is_curved_beyond_rounding(walk, model):
            return walk.ended(End.FLAT)
        last = chart.moved(point.vector, model.axes @ model.amounts())
        walk.point = Summit(point, last, model.decrement, min(drift, 1e-6))
    result = walk.ended(End.MAXIMUM)
    worst = EPSILON * point.magnitude * chart.longest(variance)
    coarse = model.grain > 1e-9 * walk.root_n
    result.doubtful = doubtful or coarse or worst > 1e-10 or model.least < 1e-8
    return result


def _falls_both_ways(walk: Walk, model: Quadratic, at: int) -> bool:
    """Whether the objective is lower a standard error away along one coordinate's profile."""
    step = model.axes @ (model.axes[at] / model.stiffness)
    step /= math.sqrt(step[at])
    step /= max(1.0, walk.chart.longest(step))
    floor = walk.point.value - walk.point.noise
    level = [s for s in (step, -step) if (probe := walk.beside(s, 0)) and probe.value > floor]
    if len(level) == 1:  # as good as three more strides that way
        walk.strides += [Stride(level[0], 0.0, model.decrement)] * 3
    return not level


def _is_curved_beyond_rounding(walk: Walk, model: Quadratic) -> bool:
    """A point one rounding off a curved ridge looks like a very weak maximum."""
    values = walk.point.vector[walk.chart.tangent.own]
    nudge = 4 * EPSILON * np.abs(values / model.slope) * np.sign(model.axes[:, -1])
    for side in (nudge, -nudge):
        beside = walk.beside(side, 2)
        other = beside and Quadratic(beside, walk.chart)
        if not (other and other.is_finite and other.is_peaked and other.drift(model) < 0.5):
            return False
    return True


def is_lost(walk: Walk, model: Quadratic) -> bool:
    """Whether a value has gone absurdly far, or rounding has swamped the objective."""
    noise = walk.point.noise
    swamped = noise > 1e-3 and model.decrement < 1e3 * noise
    stalled = noise > 1e-9 and abs(walk.gain_of_last(10)) < noise
    too_far = _log_travel(walk).max() > _FURTHEST_LOG_TRAVEL
    return swamped or stalled or too_far or _is_at_a_pole(walk, model) or _touching(walk).any()


def _touching(walk: Walk) -> Array:
    """The coordinates whose values differ from an end of their range only in the last digits."""
    distance = walk.chart.slopes(walk.point.vector)[0]
    values = np.abs(walk.point.vector[walk.chart.tangent.own])
    return walk.chart.curved & (distance < 1e3 * EPSILON * values)


def _log_travel(walk: Walk) -> Array:
    first, last = (walk.chart.slopes(vector)[0] for vector in (walk.trail[0][0], walk.point.vector))
    return np.abs(np.log(last / first))


def _is_at_a_pole(walk: Walk, model: Quadratic) -> bool:
    """Whether the curvature has exploded, and not just because the point is far off."""
    is_near = model.decrement < 1e3 * max(model.grain, walk.root_n) ** 2
    return model.grain > COARSEST_GRAIN and is_near and not walk.may_fit_exactly


def abandoned(walk: Walk) -> Climb:
    """The end of a walk that reached no maximum."""
    own, model, end = walk.chart.tangent.own, walk.model, End.STUCK
    heading = np.zeros(walk.terrain.layout.size)
    heading[own] = _heading(walk)
    if heading.any():
        # Beside a pole, each further factor of e gains as much as the last.
        rate = walk.chart.longest(model.gradient * heading[own]) if model else 0.0
        is_bounded = walk.gain_of_last(3) < 1e-3 and rate < 1e-2 + 100 * walk.point.noise
        end = End.RUNAWAY if is_bounded else End.UNBOUNDED
    elif model and _is_at_a_pole(walk, model):
        end = End.UNBOUNDED
    elif model:
        negligible = max(1e-8, 100 * walk.point.noise) if model.least < 1e-9 else 1e-11
        end = End.FLAT if model.decrement < negligible else End.STUCK
    result = walk.ended(end)
    result.heading, result.doubtful = heading, True
    return result


def _heading(walk: Walk) -> Array:
    """The direction of each coordinate whose steps kept their sign and did not die away."""
    count = len(walk.strides)
    lasting = np.zeros(len(walk.chart.curved))
    for last in range(count, max(count - 10, 2), -1):
        # The very last steps may have been stilled by rounding, with nothing left to gain.
        if not lasting.any() and (last == count or walk.gain_of_last(count - last + 3) < 1e-6):
            lasting = _lasting(walk.strides[last - 3 : last], walk.sizes())
    # A value with no end to its range can only run away outwards.
    lasting *= walk.chart.curved | (lasting * walk.point.vector[walk.chart.tangent.own] > 0)
    # Rounding can also stop a value that has already gone a very long way.
    is_far = ~(_log_travel(walk) < 16) | _touching(walk)
    moved = (walk.point.vector - walk.trail[0][0])[walk.chart.tangent.own]
    return np.where(lasting != 0, lasting, np.sign(moved) * is_far)


def _lasting(strides: list[Stride], sizes: Array) -> Array:
    steps = np.array([stride.step for stride in strides])
    steady = np.abs(np.sign(steps).sum(axis=0)) == len(steps)
    long = np.abs(steps[-1]) > np.maximum(0.2 * np.abs(steps[0]), 1e-3 * sizes)
    # Steps can last while converging onto a ridge too, but then the gain collapses.
    slowly = strides[-1].decrement >= 1e-3 * strides[0].decrement
    return np.sign(steps[-1]) * (steady & long & slowly)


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
        is_bounded = ending.trail[-1][1] - ending.trail[-quarter][1] < 0.1
        ending.end = End.RUNAWAY if is_bounded else End.UNBOUNDED
    return ending
