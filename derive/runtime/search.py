"""The search for the highest regular maximum: many starts on a sample, then all the rows."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from derive.runtime.climb import Climb, End, Terrain, climb
from derive.runtime.mixture import em_starts, is_spurious
from derive.runtime.spec import Values
from derive.runtime.starts import Starts, plain_start, sample_of

_SAMPLE_ROWS = 2000
_AGREEING_STARTS = 4  # enough, if every start so far has led to the same maximum


def search(terrain: Terrain, given: Values, is_global: bool) -> Climb | None:
    """The best end of the climbs, or None if no start has a finite likelihood."""
    rows = terrain.objective.rows
    length = max(_SAMPLE_ROWS, 40 * int(terrain.moving.sum()), rows.length // 32 * is_global)
    sample = sample_of(rows, length, extremes=not is_global)
    if sample is not rows:
        rough = dataclasses.replace(terrain, objective=terrain.objective.on(sample))
        ends = _explore(rough, _starts(rough, given, is_global), is_global)
        maxima = sorted(filter(_is_peak, ends), key=lambda end: -end.point.value)
        # A sample can rank two maxima wrongly only if they are close on it.
        margin = 3 * np.sqrt(float(sample.n))
        rivals = [end.values for end in maxima if end.point.value > maxima[0].point.value - margin]
        best = _best(_explore(terrain, (_off_edges(terrain, v) for v in rivals[:4]), False), given)
        if best and (_is_peak(best) or is_global):
            return best
    return _best(_explore(terrain, _starts(terrain, given, is_global), is_global), given)


def _off_edges(terrain: Terrain, values: Values) -> Values:
    """`values`, with any that is not strictly inside its range moved a little way in."""
    layout, box = terrain.objective.layout, terrain.box
    vector = layout.flat(values)
    outside = terrain.moving & ((vector <= box.low) | (vector >= box.high))
    if not outside.any():
        return values
    inner, vector = layout.flat(plain_start(terrain, {})), np.clip(vector, box.low, box.high)
    names = [name for name, span in layout.spans.items() if outside[span].any()]
    return layout.named(
        np.where(layout.mask(names) & terrain.moving, vector + 1e-3 * (inner - vector), vector)
    )


def _starts(terrain: Terrain, given: Values, is_global: bool) -> Iterator[Values]:
    """The user's start first, completed where it is partial, and then the search's own."""
    layout, mixture = terrain.objective.layout, terrain.objective.spec.mixture
    held = {
        name: np.where(terrain.moving[layout.spans[name]].reshape(np.shape(value)), np.nan, value)[
            ()
        ]
        for name, value in given.items()
        if not terrain.moving[layout.spans[name]].all()
    }
    if is_global and (terrain.steps or not terrain.objective.spec.closed_forms):
        yield _off_edges(terrain, plain_start(terrain, given))
    if any(terrain.moving[layout.spans[name]].any() for name in given):
        yield from (
            _off_edges(terrain, start) for start in itertools.islice(Starts(terrain, given), 1)
        )
    if mixture and mixture.updates:
        yield from em_starts(terrain, mixture, plain_start(terrain, held))
    else:
        yield from Starts(terrain, held)


def _is_peak(end: Climb) -> bool:
    return end.end in (End.MAXIMUM, End.EXACT)


def _explore(terrain: Terrain, starts: Iterable[Values], is_global: bool) -> list[Climb]:
    following = terrain.objective.layout.mask(n for step in terrain.steps for n in step.params)
    dimension = min(int((terrain.moving & ~following).sum()), 8)
    ends: list[Climb] = []
    for start in starts:
        if point := terrain.at(start):
            ends.append(climb(terrain, point, [end for end in ends if end.end is End.MAXIMUM]))
            if ends[-1].end is End.EXACT or _is_enough(ends, dimension, is_global):
                break
    return ends


def _is_enough(ends: list[Climb], dimension: int, is_global: bool) -> bool:
    if is_global:
        return ends[-1].end is not End.STUCK or len(ends) >= 4
    distinct = [end for end in ends if end.end is not End.KNOWN]
    heights = [end.point.value for end in distinct]
    agree = len({end.end for end in distinct}) == 1 and np.ptp(heights) < 1e-6
    if agree and distinct[0].terrain.objective.spec.mixture is None:
        return len(ends) >= _AGREEING_STARTS + 2 * max(dimension - 2, 0)
    return len(ends) >= (10 if agree else 10 + 5 * dimension)


def _best(ends: list[Climb], given: Values) -> Climb | None:
    """The highest maximum, unless a higher finite supremum is approached and never reached."""
    if not ends:
        return None
    mixture = ends[0].terrain.objective.spec.mixture
    peaks = list(filter(_is_peak, ends))
    if mixture and (sound := [end for end in peaks if not is_spurious(end, mixture)]):
        peaks = sound
    limits = [end for end in ends if end.end in (End.RUNAWAY, End.FLAT)]
    if not peaks and not limits:
        unbounded = [end for end in ends if end.end is End.UNBOUNDED]
        return max(unbounded or ends, key=lambda end: end.point.value)
    # Rounding must not decide: it inflates the objective in the far reaches of a runaway.
    top = max(peaks + limits, key=lambda end: end.point.value - (end in limits) * _slack(end))
    if top.end is End.EXACT:
        return top
    tied = [end for end in peaks if end.point.value >= top.point.value - _slack(top)]
    if not tied:
        return top
    if tied[0] is ends[0] or not given:
        return tied[0]
    return min(tied, key=lambda end: _distance(end.values, given))


def _slack(end: Climb) -> float:
    grain = end.model.grain if end.model else 0.0
    return 1e-7 + 10 * end.point.noise + grain * float(np.sqrt(float(end.point.objective.rows.n)))


def _distance(values: Values, given: Values) -> float:
    gaps = (abs(values[n] - v) / (abs(values[n]) + abs(v)) for n, v in given.items())
    return float(sum(np.nansum(gap) for gap in gaps))
