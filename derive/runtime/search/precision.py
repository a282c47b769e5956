"""When to turn to extended precision, and carrying a climb on in it."""

from __future__ import annotations

import numpy as np

from derive.runtime.data.rows import Rows
from derive.runtime.search.climb import climb
from derive.runtime.search.endings import concluded
from derive.runtime.search.terrain import Climb, End

# Products of rows and squared columns, up to which extended precision costs next to nothing,
# and up to which it is worth its cost where float64 is known to fall short.
CHEAP_WORK, AFFORDABLE_WORK = 2e5, 5e7
_MOST_ROWS_TO_FOLLOW = 5000  # with more, a runaway is confirmed by a few steps, not to its end


def work_of(rows: Rows) -> int:
    return rows.length * rows.width**2


def with_more_digits(ending: Climb, rows: Rows) -> Climb:
    """The same climb, carried on in extended precision where that could change its end."""
    point, objective = ending.point, ending.terrain.objective
    if ending.at_corner is not None or not (ending.doubtful or point.cancels):
        return ending
    swamped = point.noise > 1e-9 * max(abs(point.value), 1) or point.cancels
    if work_of(rows) > (AFFORDABLE_WORK if swamped else CHEAP_WORK):
        return ending
    is_long_runaway = ending.end is End.RUNAWAY and rows.length > _MOST_ROWS_TO_FOLLOW
    if is_long_runaway and abs(point.value) < 1e-6:
        return ending  # every row is already certain, so nothing can turn the climb back
    terrain = ending.terrain.on(rows.changed(precise=True))
    trail = [(objective.mapped(vector), height) for vector, height in ending.trail]
    # The last iterates of a climb that failed may have been led by rounding.
    kept = len(trail) - 1 if ending.is_peak or is_long_runaway else max(len(trail) - 5, 0)
    start = terrain.at_vector(np.where(terrain.moving, trail[kept][0], trail[-1][0]))
    if start is None:
        return ending
    if is_long_runaway and _keeps_going(climb(terrain, start, iterations=3), ending):
        return ending
    further = concluded(climb(terrain, start, iterations=60))
    undecided = further.end in (End.STUCK, End.FLAT, End.UNFINISHED)
    if ending.is_peak and undecided and not point.cancels:
        return ending
    # What looked flat is a runaway only if more digits find more height.
    is_ridge = ending.end is End.FLAT and further.point.value < point.value + 10 * point.noise
    if not (ending.is_peak or further.is_peak) and (undecided or is_ridge):
        return ending
    if further.heading is not None and not further.heading.any() and ending.heading is not None:
        further.heading = ending.heading
    further.trail = trail[:kept] + further.trail
    if ending.on_edge is not None:
        further.on_edge = ending.on_edge
    return further


def _keeps_going(further: Climb, runaway: Climb) -> bool:
    if further.end is not End.UNFINISHED:
        return False
    strides = np.diff([vector for vector, _ in further.trail], axis=0)[:, runaway.heading != 0]
    sizes = np.abs(strides / further.point.vector[runaway.heading != 0])
    is_outwards = (np.sign(strides[-1]) == runaway.heading[runaway.heading != 0]).all()
    return bool(is_outwards and (sizes[-1] > 0.5 * sizes[-2]).all())
