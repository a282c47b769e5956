"""One careful climb by Newton's method, to a maximum or to the reason why there is none."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from derive.runtime.search.edges import closed_edges, support_walls
from derive.runtime.search.endings import COARSEST_GRAIN, FINE_GRAIN, abandoned, is_lost, verified
from derive.runtime.search.objective import Point
from derive.runtime.search.quadratic import Quadratic
from derive.runtime.search.sprint import sprint
from derive.runtime.search.terrain import Climb, End, Terrain
from derive.runtime.search.walk import Walk

MOST_ITERATIONS = 1000


def climb(
    terrain: Terrain,
    point: Point,
    known: Sequence[Climb] = (),
    iterations: int = MOST_ITERATIONS,
    tolerance: float = 1e-6,
) -> Climb:
    """Climb from `point`. A parameter that presses against an edge is put on it."""
    begun = sprint(terrain, point, tolerance)
    ascent = begun if begun.is_peak else _ascend(Walk(begun), known, iterations, tolerance)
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


def _ascend(walk: Walk, known: Sequence[Climb], iterations: int, tolerance: float) -> Climb:
    if not len(walk.chart.tangent.own):
        return walk.ended(End.MAXIMUM)
    negligible, fading = 1e-22 if walk.point.objective.rows.precise else 1e-11, 0
    for iteration in range(iterations):
        if walk.point.value == math.inf:
            return walk.ended(End.EXACT)
        if any(found.is_near(walk.point) for found in known):
            return walk.ended(End.KNOWN)
        earlier, model = walk.model, Quadratic(walk.point, walk.chart)
        if not model.is_finite:
            return abandoned(walk)
        walk.model, walk.stiffest = model, np.maximum(walk.stiffest, model.scale)
        if (drift := _drift_if_converged(walk, model, earlier, tolerance)) is not None:
            return verified(walk, model, drift)
        fading = fading + 1 if model.decrement < negligible else 0
        faded = fading >= (12 if model.is_saddle else 4)
        if faded or (iteration > 12 and is_lost(walk, model)) or not walk.advance(model):
            return abandoned(walk)
    return walk.ended(End.UNFINISHED)


def _drift_if_converged(
    walk: Walk, model: Quadratic, earlier: Quadratic | None, tolerance: float
) -> float | None:
    """How much the last step will change the curvature, once that step is all that is left.

    The gain is small in a runaway too, but there the curvature keeps fading.
    """
    rounding = 16 * model.grain**2
    if walk.may_fit_exactly and model.grain > FINE_GRAIN:
        return 0.0 if model.decrement < rounding else None
    if earlier is None or not model.is_peaked or model.grain > COARSEST_GRAIN:
        return None
    if model.decrement > max(tolerance, rounding):
        return None
    drift = model.drift(earlier)
    # The curvature changes in proportion to the step.
    to_come = drift * math.sqrt(model.decrement / (earlier.decrement + 1e-300))
    if model.decrement < max(1e-6 * tolerance, rounding):
        is_motionless = (np.abs(model.axes @ model.amounts()) <= 1e-11 * walk.sizes()).all()
        if drift < 1e-3 or is_motionless:
            return to_come if drift < 0.1 else math.inf
    return to_come if drift < 0.1 and to_come < 0.3 * tolerance else None
