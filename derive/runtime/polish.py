"""From the maximum of a sample to that of all the rows, with as few Hessians as will do."""

from __future__ import annotations

import math

from derive.runtime.climb import climb
from derive.runtime.objective import Summit
from derive.runtime.quadratic import Quadratic
from derive.runtime.terrain import Climb, End, Terrain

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
    trail, length, contraction, height = [], math.inf, 0.0, -math.inf
    for turn in range(15):
        refresh = turn == 1 or (turn > 2 and contraction > 0.15)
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
        gradient = chart.tangent.of_vector(point.gradient) * chart.slopes(point.vector)[0]
        step = covariance @ gradient
        previous, length, height = length, math.sqrt(step @ gradient), point.value
        contraction, vector = length / previous, chart.moved(point.vector, step)
        if (
            turn > 1
            and contraction < 0.15
            and length * contraction < _TOLERANCE * math.sqrt(rows.n)
        ):
            summit = Summit(point, vector, length**2, math.inf)
            return Climb(terrain, End.MAXIMUM, summit, trail, model, chart)
        if turn > 1 and contraction > 0.5:
            break
    start = terrain.at_vector(trail[-1][0])
    return climb(terrain, start) if start else None
