"""Putting the entries that a climb was pressing outwards on the edge that stops them."""

from __future__ import annotations

import numpy as np

from derive.runtime.search.terrain import Climb, End
from derive.runtime.spec import Array

_MOST_ENTRIES_TO_PROBE = 60
_NEAR = 1e-4  # of a value


def closed_edges(ending: Climb) -> tuple[Array, Array] | None:
    """The entries that were heading for a closed end, and the point with them on it."""
    if ending.heading is None or ending.chart is None or ending.end is End.UNBOUNDED:
        return None
    box, tangent, vector = ending.terrain.box, ending.chart.tangent, ending.point.vector
    down, up = (ending.heading < 0) & box.closed_low, (ending.heading > 0) & box.closed_high
    edge = (down | up) & ~ending.terrain.following
    if not edge.any():
        return None
    target = np.where(edge, np.where(down, box.low, box.high), vector)
    return edge, np.where(edge, target, vector + tangent.expand((target - vector)[tangent.own]))


def support_walls(ending: Climb) -> tuple[Array, Array] | None:
    """The same for entries that the support stops, if no other entry could move the wall."""
    terrain, vector = ending.terrain, ending.point.vector.copy()
    entries = np.flatnonzero(terrain.searched)
    if ending.end not in (End.STUCK, End.UNFINISHED) or len(entries) > _MOST_ENTRIES_TO_PROBE:
        return None
    if terrain.layout.constrained or terrain.objective.rows.precise:
        return None
    nudges = np.diag(np.nan_to_num(_NEAR * np.abs(vector) * np.sign(ending.point.gradient)))

    def is_possible(move: Array) -> bool:
        return terrain.at_vector(vector + move, 0) is not None

    blocked = [entry for entry in entries if not is_possible(nudges[entry])]
    for entry in blocked:
        inside, outside = 0.0, 1.0
        for _ in range(45):
            middle = (inside + outside) / 2
            inside, outside = (
                (middle, outside) if is_possible(middle * nudges[entry]) else (inside, middle)
            )
        vector += inside * nudges[entry]
        wall, inward = (terrain.at_vector(vector - s * nudges[entry], 0) for s in (0, 1e-5))
        if not (wall and inward and wall.value < inward.value + 0.1):
            return None  # the density diverges there
        others = [side * nudges[other] for other in entries if other != entry for side in (1, -1)]
        if any(is_possible(1e-6 * nudges[entry] + other) for other in others):
            return None
    return (np.isin(np.arange(len(vector)), blocked), vector) if blocked else None
