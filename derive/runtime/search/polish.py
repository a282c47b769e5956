"""From the maximum of a sample to that of all the rows, with as few Hessians as will do."""

from __future__ import annotations

import math

from derive.runtime.search.climb import climb
from derive.runtime.search.objective import Summit
from derive.runtime.search.quadratic import Quadratic
from derive.runtime.search.terrain import Climb, End, Terrain

_FEWEST_ENTRIES = 8  # with fewer, a Hessian costs little more than a gradient
_TOLERANCE = 1e-10  # relative to the spread of one row's contribution


def polish(terrain: Terrain, rough: Climb) -> Climb | None:
    """Newton steps on an old Hessian, for as long as each is far shorter than the one before.

    Only a regular maximum can give that, since in a runaway the steps hardly shrink.
    """
    model, chart, vector = rough.model, rough.chart, rough.point.vector
    if not (model and chart) or rough.doubtful or len(model.scale) < _FEWEST_ENTRIES:
        return None
    if rough.on_edge is not None or rough.at_corner is not None:
        return None
    rows = terrain.objective.rows
    # The sample's Hessian, scaled up to all the rows, takes the first step.
    covariance = model.covariance() * float(rough.point.objective.rows.n) / float(rows.n)
    # The error of that Hessian, and so the rate at which steps shrink on it.
    contraction = 2 * math.sqrt(len(model.scale) / rough.point.objective.rows.length)
    trail, length, height, root_n = [], math.inf, -math.inf, math.sqrt(rows.n)
    on_own_hessian = 0  # steps taken since all the rows gave one
    for turn in range(15):
        # A Hessian is worth its cost so near the top that it will serve to the end.
        is_near = turn > 2 or length * contraction < 0.02 * root_n
        refresh = is_near and (not on_own_hessian or (on_own_hessian > 1 and contraction > 0.15))
        rows.rough = True  # it only steers, so single precision will do
        point = terrain.at_vector(vector, 2 if refresh else 1)
        rows.rough = False
        if point is None or point.value < height - point.noise:
            return None
        trail.append((point.vector, point.loglik))
        if refresh:
            model = Quadratic(point, chart)
            if not (model.is_finite and model.is_peaked):
                break
            covariance = model.covariance()
        gradient = chart.gradient_at(point)
        step = covariance @ gradient
        previous, length, height = length, math.sqrt(step @ gradient), point.value
        vector = chart.moved(point.vector, step)
        contraction = length / previous if turn else contraction
        on_own_hessian = 1 if refresh else on_own_hessian + bool(on_own_hessian)
        if on_own_hessian > 1 and contraction < 0.15 and length * contraction < _TOLERANCE * root_n:
            summit = Summit(point, vector, length**2, math.inf)
            return Climb(terrain, End.MAXIMUM, summit, trail, model, chart)
        if on_own_hessian > 1 and contraction > 0.5:
            break
    start = terrain.at_vector(trail[-1][0])
    return climb(terrain, start) if start else None
