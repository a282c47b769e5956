"""Newton's method on a few parameters in plain floats, for as long as all goes well.

On small data, calls into NumPy cost more than the likelihood itself. At the first sign of
trouble, the careful climb takes over from the point reached.
"""

from __future__ import annotations

import math

import numpy as np

from derive.runtime.search.objective import Point, Summit
from derive.runtime.search.terrain import Climb, End, Terrain
from derive.runtime.spec import EPSILON

_MOST_ENTRIES, _MOST_STEPS = 7, 12
_LONGEST_LOG_STRIDE = 2.0
_LEAST_PIVOT = 1e-5  # on a unit diagonal


def sprint(terrain: Terrain, point: Point, tolerance: float) -> Climb:
    """A maximum, or an unfinished climb."""
    ending = Climb(terrain, End.UNFINISHED, point, [(point.vector, point.loglik)])
    lows, highs = terrain.box.low.tolist(), terrain.box.high.tolist()
    entries = [at for at, moves in enumerate(terrain.moving.tolist()) if moves]
    if not 0 < len(entries) <= _MOST_ENTRIES or terrain.layout.constrained:
        return ending
    if point.objective.rows.precise or point.value == math.inf:
        return ending
    n = float(point.objective.rows.n)
    # On many rows, standard errors may wait for a pass of their own.
    is_large, earlier = point.objective.rows.length > 20_000, 0.0
    before: list[float] = []
    allowed = max(1e-20 * n, 0.1 * tolerance**3)  # squared standard errors
    for _ in range(_MOST_STEPS):
        values, score, hessian = (
            point.vector.tolist(),
            point.gradient.tolist(),
            point.hessian.tolist(),
        )
        # A value above a lower end moves by its logarithm; an upper end only has to be kept to.
        slopes = [values[at] - lows[at] if lows[at] > -math.inf else 1.0 for at in entries]
        curved = [lows[at] > -math.inf for at in entries]
        pairs = list(zip(entries, slopes, strict=True))
        gradient = [score[at] * slope for at, slope in pairs]
        information = [[-hessian[i][j] * s * t for j, t in pairs] for i, s in pairs]
        diagonal = []
        for k, row in enumerate(information):
            row[k] -= gradient[k] * curved[k]
            diagonal.append(row[k])
        step, least = _solved(information, gradient, diagonal)
        if not least > _LEAST_PIVOT:
            break
        decrement = sum(map(float.__mul__, step, gradient))
        longest = max(abs(move) * bends for move, bends in zip(step, curved, strict=True))
        length = min(1.0, _LONGEST_LOG_STRIDE / (longest + 1e-300))
        # Only at a regular maximum does each step shrink to about the square of the last.
        drift = decrement / earlier if earlier else 1.0
        arrived = drift < max(tolerance, 1e-3 * is_large) and decrement * drift**2 < allowed
        # A curvature that is only rounding can feign that, but it does not stay the same.
        if arrived and any(abs(a / b - 1) > 0.1 for a, b in zip(diagonal, before, strict=True)):
            break
        if not arrived and 0.1 * earlier < decrement < 1e-3 and earlier:
            break
        for _ in range(4):
            moved = values.copy()
            for (at, slope), move, bends in zip(pairs, step, curved, strict=True):
                moved[at] += slope * math.expm1(length * move) if bends else length * move
            inside = all(lows[at] < moved[at] < highs[at] for at in entries)
            if inside and arrived:
                sizes = [abs(values[at] / slope) for at, slope in pairs]
                if not _may_need_more_digits(point, diagonal, least, curved, sizes):
                    ending.end, ending.point = (
                        End.MAXIMUM,
                        Summit(point, np.array(moved), decrement, drift),
                    )
                return ending
            trial = terrain.at_vector(np.array(moved)) if inside else None
            if trial and point.value - point.noise < trial.value < math.inf:
                break
            length /= 3
        else:
            break
        earlier, before = decrement if length == 1 else 0.0, diagonal
        ending.point = point = trial
        ending.trail.append((point.vector, point.loglik))
    return ending


def _solved(
    matrix: list[list[float]], side: list[float], diagonal: list[float]
) -> tuple[list[float], float]:
    """The solution by elimination in place, and the least pivot as a share of its diagonal."""
    size, least, side = len(side), 1.0, side.copy()
    for k, row in enumerate(matrix):
        if not 0 < row[k] < math.inf:
            return side, 0.0
        least = min(least, row[k] / diagonal[k])
        for i in range(k + 1, size):
            share, target = row[i] / row[k], matrix[i]
            side[i] -= share * side[k]
            for j in range(i, size):
                target[j] -= share * row[j]
    for k in reversed(range(size)):
        side[k] = (side[k] - sum(matrix[k][j] * side[j] for j in range(k + 1, size))) / matrix[k][k]
    return side, least


def _may_need_more_digits(
    point: Point, diagonal: list[float], least: float, curved: list[bool], sizes: list[float]
) -> bool:
    """The careful climb's tests of rounding, on the safe side."""
    rows = point.objective.rows
    variance = max(bends / (entry * least) for entry, bends in zip(diagonal, curved, strict=True))
    grain = EPSILON * sum(
        size * math.sqrt(entry) for size, entry in zip(sizes, diagonal, strict=True)
    )
    coarse = grain > 1e-9 * math.sqrt(rows.n)
    return rows.doubtful or coarse or variance > 1e3 or EPSILON * point.magnitude * variance > 1e-10
