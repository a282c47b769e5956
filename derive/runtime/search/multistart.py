"""The search for the highest regular maximum: many starts on a sample, then all the rows."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from derive.runtime.search.climb import MOST_ITERATIONS, climb
from derive.runtime.search.closed import solved_by
from derive.runtime.search.corners import climb_with_corners, has_corners
from derive.runtime.search.endings import concluded
from derive.runtime.search.mixture import em_starts, is_spurious
from derive.runtime.search.objective import Point
from derive.runtime.search.polish import polish
from derive.runtime.search.starts import Starts, off_edges, plain_start
from derive.runtime.search.terrain import Climb, End, Terrain
from derive.runtime.spec import Values

_SAMPLE_ROWS = 2000
_MOST_NUMBERS_TO_LOAD = 2**23
_UNLIKELY = 1e4  # minus the log-density of a typical row
_WIDE = 64  # entries, from which a sample's Hessians are formed in single precision
_ROUGH = 1e-2  # the tolerance on a sample, whose maximum is only a start
_PATIENT_ITERATIONS = 300
_TRIAL_ITERATIONS = 50  # for each start; only the most promising climbs go on from there


def search(terrain: Terrain, given: Values, is_global: bool) -> Climb | None:
    """The best end of the climbs, or None if no start has a finite likelihood."""
    rows, layout = terrain.objective.rows, terrain.layout
    length = max(_SAMPLE_ROWS, 40 * layout.size)
    if rows.length > 2 * length and not (layout.spec.reads_rows_once and is_global):
        lengths = [length] + [rows.length // 16] * (rows.length > 64 * length)
        first, *later = (_sampled(terrain, count, not is_global) for count in lengths)
        ends = _Search(first, given, is_global, _ROUGH).run()
        for larger in later:
            ends = _carried_over(larger, ends, _ROUGH)
        best = _best(_carried_over(terrain, ends), given)
        if best and (best.is_peak or best.end is End.RUNAWAY or is_global):
            return best
    elif not rows.is_plain and rows.length <= min(2 * length, _MOST_NUMBERS_TO_LOAD / rows.width):
        terrain = terrain.on(rows.sample(length))
    return _best(_Search(terrain, given, is_global).run(), given)


def _sampled(terrain: Terrain, length: int, extremes: bool) -> Terrain:
    rows = terrain.objective.rows
    sample = rows.sample(length, extremes)
    if terrain.objective.prior:  # the sample must weigh against it as all the rows do
        weights = np.ones(sample.length) if sample.weights is None else sample.weights
        sample = sample.changed(weights=weights * (rows.n / sample.n))
    sample = sample.changed()
    sample.rough = not extremes and terrain.layout.size >= _WIDE  # it only gives a start
    return terrain.on(sample)


def _carried_over(terrain: Terrain, rough: list[Climb], tolerance: float = 1e-6) -> list[Climb]:
    """The climbs on more rows, from the best maxima of a sample."""
    ends: list[Climb] = []
    if (
        (best := _best(rough, {}))
        and not best.is_peak
        and (start := terrain.at_vector(best.trail[0][0]))
    ):
        # More rows may give a maximum where the sample had none, so that climb is made afresh.
        ends.append(_any_climb(terrain, start, [], MOST_ITERATIONS, tolerance))
    if not has_corners(terrain):
        # This close to the top, a closed form would only cost another pass over the rows.
        kept = [step for step in terrain.steps if step.kind != "root" or step.may_vanish]
        terrain = dataclasses.replace(terrain, steps=kept)
    for peak in _rivals(rough):
        if tolerance != _ROUGH and (polished := polish(terrain, peak)):
            ends.append(polished)
        elif start := terrain.at(off_edges(terrain, peak.point.values)):
            ends.append(_any_climb(terrain, start, ends, MOST_ITERATIONS, tolerance, scan=True))
    return ends


def _rivals(rough: list[Climb]) -> list[Climb]:
    """The distinct maxima that are close enough on a sample for it to have ranked them wrongly."""
    peaks = sorted((end for end in rough if end.is_peak), key=lambda end: -end.point.value)
    if not peaks:
        return []
    rows = peaks[0].point.objective.rows
    lowest = peaks[0].point.value - 3 * float(rows.n) / math.sqrt(min(rows.length, rows.n))
    distinct = {round(end.point.value, 1): end for end in peaks if end.point.value >= lowest}
    return list(distinct.values())[:4]


def _any_climb(
    terrain: Terrain,
    point: Point,
    earlier: list[Climb],
    iterations: int,
    tolerance: float,
    scan: bool = False,
) -> Climb:
    if has_corners(terrain):
        return climb_with_corners(terrain, point, scan)
    known = [end for end in earlier if end.end is End.MAXIMUM]
    return climb(terrain, point, known, iterations, tolerance)


class _Search:
    """Climbs from one start after another, for longer the more their ends disagree."""

    def __init__(self, terrain: Terrain, given: Values, is_global: bool, tolerance: float = 1e-6):
        self.terrain, self.given, self.is_global = terrain, given, is_global
        self.tolerance = tolerance
        self.has_corners = has_corners(terrain)
        self.ends: list[Climb] = []

    def run(self) -> list[Climb]:
        terrain, spec = self.terrain, self.terrain.objective.spec
        if self.given and _has_start(terrain, self.given):
            self._from_given()
        elif self.is_global:
            self._from_plain()
        if self._is_enough():
            return self.ends
        given = terrain.layout.flat(plain_start(terrain, self.given))
        held = terrain.layout.named(np.where(terrain.moving, np.nan, given))
        if spec.mixture and spec.mixture.updates:
            starts = em_starts(terrain, spec.mixture, plain_start(terrain, held))
            self._from_each(off_edges(terrain, start) for start in starts)
        if not spec.mixture or not any(end.is_peak for end in self.ends):
            self._from_own_starts(Starts(terrain, held))
        self._finish_the_promising()
        if self.has_corners and (best := _best(self.ends, self.given)):
            self.ends.append(climb_with_corners(terrain, best.point, scan=not self.is_global))
        return self.ends

    def _from_given(self) -> None:
        """From the user's start, completed where it is partial."""
        terrain = self.terrain
        for completed in itertools.islice(Starts(terrain, self.given), 1):
            start = off_edges(terrain, completed)
            if not self.is_global and self.given.keys() & solved_by(terrain.steps):
                # Replacing the user's values by their formulas could lead to another hill.
                scales = [step for step in terrain.steps if step.may_vanish]
                self._from(dataclasses.replace(terrain, steps=scales), start, _PATIENT_ITERATIONS)
            self._from(terrain, start, MOST_ITERATIONS)

    def _from_plain(self) -> None:
        """From zeros and ones, unless they are so unlikely that the data are on another scale."""
        terrain = self.terrain
        point = terrain.at(plain_start(terrain, self.given))
        if point and point.value > -_UNLIKELY * terrain.objective.rows.n:
            self.ends.append(self._climb(terrain, point, MOST_ITERATIONS))

    def _from(self, terrain: Terrain, start: Values, iterations: int) -> None:
        if point := terrain.at(start):
            self.ends.append(self._climb(terrain, point, iterations))

    def _climb(self, terrain: Terrain, point: Point, iterations: int) -> Climb:
        return _any_climb(terrain, point, self.ends, iterations, self.tolerance)

    def _from_each(self, starts: Iterable[Values]) -> None:
        for start in starts:
            self._from(
                self.terrain, start, MOST_ITERATIONS if self.is_global else _TRIAL_ITERATIONS
            )
            if self._is_enough():
                break

    def _from_own_starts(self, starts: Starts) -> None:
        self._from_each(self._unexplained(starts))
        if self.is_global or self.has_corners or (self._agree() and self.ends[0].is_peak):
            return
        # There are several hills, so look around the highest for a higher one.
        for _ in range(6):
            before = _best(self.ends, self.given)
            for start in starts.around(before.point.values) if before else ():
                self._from(self.terrain, start, _TRIAL_ITERATIONS)
            after = _best(self.ends, self.given)
            if not (before and after and after.point.value > before.point.value + 1e-3):
                break

    def _unexplained(self, starts: Starts) -> Iterator[Values]:
        """The starts, until all the rest are seen to lie on the slopes of the one maximum found."""
        for start in starts:
            yield start
            top = self.ends[0] if len(self.ends) == 1 and not self.has_corners else None
            is_interior = top and top.end is End.MAXIMUM and top.on_edge is None
            if top and is_interior and starts.all_rise_to(top.point.values):
                return

    def _finish_the_promising(self) -> None:
        unfinished = [end for end in self.ends if end.end is End.UNFINISHED]
        for end in sorted(unfinished, key=lambda end: -end.point.value)[:3]:
            peak = max((e.point.value for e in self.ends if e.is_peak), default=-math.inf)
            limit = max((e.point.value for e in self.ends if e.end is End.RUNAWAY), default=peak)
            if end.point.value > (limit if limit > peak else peak - 2):
                further = concluded(self._climb(end.terrain, end.point, MOST_ITERATIONS // 2))
                further.trail = end.trail[:-1] + further.trail
                self.ends[self.ends.index(end)] = further

    def _agree(self) -> bool:
        distinct = [end for end in self.ends if end.end is not End.KNOWN]
        heights = [end.point.value for end in distinct]
        return len({end.end for end in distinct}) == 1 and max(heights) - min(heights) < 1e-4

    def _is_enough(self) -> bool:
        ends = self.ends
        if not ends or ends[-1].end is End.EXACT:
            return bool(ends)
        if self.is_global:
            return ends[-1].is_peak or ends[-1].end is End.RUNAWAY or len(ends) >= 3
        dimension = min(int(self.terrain.searched.sum()), 8)
        if self.has_corners:
            return len(ends) >= 3 + dimension // 2
        most = 10 + 4 * dimension
        hills = {round(end.point.value, 2) for end in ends if end.is_peak}
        if not hills:
            return len(ends) >= (8 if self._agree() else most)
        # A regression has many entries, but its hills differ in few of them.
        scalars = sum(not shape for shape in self.terrain.layout.shapes.values())
        least = (
            6 if self.terrain.layout.spec.mixture else 3 + 2 * max(min(scalars, dimension) - 2, 0)
        )
        failures = sum(not (end.is_peak or end.end is End.KNOWN) for end in ends)
        return len(ends) >= min(least + 8 * (len(hills) - 1) + failures, most)


def _best(ends: list[Climb], given: Values) -> Climb | None:
    """The highest maximum, unless a higher finite supremum is approached and never reached."""
    if len(ends) < 2:
        return ends[0] if ends else None
    mixture = ends[0].terrain.objective.spec.mixture
    peaks = [end for end in ends if end.is_peak]
    if mixture and peaks[1:] and (sound := [e for e in peaks if not is_spurious(e, mixture)]):
        peaks = sound
    limits = [end for end in ends if end.end in (End.RUNAWAY, End.FLAT)]
    unbounded = [end for end in ends if end.end is End.UNBOUNDED]
    if not peaks and (unbounded or not limits):
        highest = max(unbounded + limits or ends, key=lambda end: end.point.value)
        if highest not in limits:
            return highest
    if len(peaks + limits) == 1:
        return (peaks + limits)[0]
    # Rounding must not decide: it inflates the objective in the far reaches of a runaway.
    top = max(peaks + limits, key=lambda end: end.point.value - (end in limits) * end.slack)
    if top.end is End.EXACT:
        return top
    tied = [end for end in peaks if end.point.value >= top.point.value - top.slack]
    if not tied:
        return _clearest([e for e in limits if e.point.value >= top.point.value - top.slack - 1e-4])
    if tied[0].at_corner is not None:
        return max(tied, key=lambda end: end.point.value)
    if tied[0] is ends[0] and _has_start(ends[0].terrain, given):
        return tied[0]
    return min(tied, key=lambda end: _preference(end, given))


def _has_start(terrain: Terrain, given: Values) -> bool:
    return any(terrain.searched[terrain.layout.spans[name]].any() for name in given)


def _clearest(limits: list[Climb]) -> Climb:
    """Of ends at the same height, one that was seen to run away: a start may be far out already."""
    runaways = [end for end in limits if end.end is End.RUNAWAY]
    if 3 * len(runaways) < len(limits):
        return next(end for end in limits if end.end is End.FLAT)
    return min(runaways, key=lambda end: np.abs(end.heading).sum())


def _preference(end: Climb, given: Values) -> tuple[float, ...]:
    """Among equal maxima: the nearest to the user's start, the slowest wave, positive values."""
    values, params = end.point.values, end.terrain.layout.spec.params
    gaps = [abs(values[name] - v) / (abs(values[name]) + abs(v)) for name, v in given.items()]
    speeds = [p.frequency[2] * np.log(abs(values[p.name])) for p in params if p.frequency]
    negatives = sum(np.sum(value < 0) for value in values.values())
    return round(sum(map(np.nansum, gaps)), 4), round(sum(speeds), 4), negatives
