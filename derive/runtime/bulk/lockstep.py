"""Newton's method for many groups at once. It vouches only for plain, well-conditioned maxima.

Every array here has the entries of the parameters along its first axis and the groups last.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from derive.runtime.bulk.segments import Segments, stacked_inverse
from derive.runtime.layout import Layout
from derive.runtime.search.closed import usable_steps
from derive.runtime.spec import EPSILON, Array, Spec, Values

_MOST_LOCKSTEPS = 60
_FIRST_STARTS, _FEWEST_GROUPS_TO_JUDGE = 6, 100
_LONGEST_LOCKSTEP = 2.0  # in logarithms


class Peaks(NamedTuple):
    """Where each group ended, and whether that is a verified maximum."""

    vector: Array
    stderr: Array
    loglik: Array
    value: Array  # with the prior
    verified: Array


class _Slopes(NamedTuple):
    vector: Array
    loglik: Array
    value: Array  # -inf outside the domain
    magnitude: Array  # of the terms that add up to the value
    gradient: Array
    information: Array


class Lockstep:
    """One model's way to a maximum: the entries that closed forms give, and those that move."""

    def __init__(self, layout: Layout, fixed: Values, has_prior: bool) -> None:
        self.layout, self.fixed = layout, fixed
        self.spec: Spec = layout.spec
        self.prior = self.spec.prior if has_prior else None
        forms = self.spec.closed_forms
        # A regression's closed forms are written in matrix products, which do not broadcast.
        unusable = [n for s in forms if s.candidates or not self.spec.is_scalar for n in s.params]
        self.steps = usable_steps(forms, {*fixed, *unusable})
        self.solved = layout.mask(name for step in self.steps for name in step.params)
        self.moving = ~self.solved & ~layout.mask(fixed)
        self.irregular = layout.mask(n for s in self.steps if s.kind != "root" for n in s.params)
        self.regular = (self.solved | self.moving) & ~self.irregular
        self.on_edge = any(step.kind == "edge" for step in self.steps)
        self.is_global = self.spec.is_global and not (fixed and forms)
        self.is_global &= not any(step.candidates for step in forms)
        ranges = [param.within for param in self.spec.params]
        self.low, self.high = (layout.spread(r[end] for r in ranges)[:, None] for end in (0, 1))
        self.curved = np.isfinite(self.low) | np.isfinite(self.high)

    @property
    def applies(self) -> bool:
        """Whether the generated code broadcasts over groups, and what moves is smooth."""
        spec = self.spec
        vectors = {name for column in spec.data for name in column.coefficients}
        broadcasts = all(not column.axes or column.coefficients for column in spec.data) and all(
            len(param.axes) == (param.name in vectors) for param in spec.params
        )
        kinked = self.layout.mask(param.name for param in spec.params if param.kinked)
        follows_edge = self.moving.any() and any(s.needs and s.kind != "root" for s in self.steps)
        partly_fixed = any(np.isnan(value).any() for value in self.fixed.values())
        broadcasts = broadcasts and not spec.has_series
        return broadcasts and not (
            (kinked & self.moving).any() or follows_edge or partly_fixed or (vectors and self.prior)
        )

    def plain_start(self, groups: int) -> Array:
        low, high = self.low, self.high
        inside = np.where(np.isfinite(low), low + 1.0, np.minimum(high - 1.0, 0.0))
        vector = np.where(np.isfinite(low + high), (low + high) / 2, inside)
        held = self.layout.mask(self.fixed)[:, None]
        return np.where(held, self.layout.flat(self.fixed)[:, None], vector).repeat(groups, axis=1)

    def at(self, rows: Segments, vector: Array, order: int) -> _Slopes:
        """The objective at `vector`, whose solved entries are replaced. `order` is 0 or 2."""
        layout, vector = self.layout, vector.copy()
        values = {n: vector[s if layout.shapes[n] else s.start] for n, s in layout.spans.items()}
        rows.order = 0
        for step in self.steps:
            result = step.estimate(rows, *(values[name] for name in step.needs))
            for name, root in zip(
                step.params, result if step.params[1:] else [result], strict=True
            ):
                values[name][...] = root
        rows.order = order
        parts = [self.spec.derivatives, *([self.prior.derivatives] if self.prior else [])]
        stages = [part(rows, *values.values()) for part in parts]
        terms, zero = [next(stage) for stage in stages], np.zeros(len(rows))
        loglik = sum(terms[0], zero)
        value = sum(terms[1], loglik) if self.prior else loglik
        inside = ((vector > self.low) & (vector < self.high))[self.solved | self.moving].all(axis=0)
        value = np.where(inside & np.isfinite(value), value, -np.inf)
        if not order:
            return _Slopes(vector, loglik, value, None, None, None)
        magnitude = sum((np.abs(term) for part in terms for term in part), zero)
        gradient, information = np.zeros(vector.shape), np.zeros((layout.size, *vector.shape))
        for stage in stages:
            for name, entry in next(stage).items():
                gradient[layout.spans[name]] += entry
            for (first, second, *_), entry in next(stage).items():
                down, across = layout.spans[first], layout.spans[second]
                is_column = layout.shapes[first] and np.ndim(entry) == 2
                information[down, across] -= entry[:, None] if is_column else entry
                information[across, down] = information[down, across].swapaxes(0, 1)
        return _Slopes(vector, loglik, value, magnitude, gradient, information)

    def _distances(self, vector: Array) -> tuple[Array, Array, Array]:
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        above = np.where(has_low, vector - self.low, 1.0)
        below = np.where(has_high, self.high - vector, 1.0)
        return above, below, np.where(has_low & has_high, self.high - self.low, 1.0)

    def _moved(self, vector: Array, step: Array) -> Array:
        """`vector` after a step in logarithms of distances from one end, or logits between two."""
        above, below, span = self._distances(vector)
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        growth = np.expm1(np.where(has_low, step, -step) * self.curved)
        change = np.where(has_low, above, -1.0) * below * growth
        change /= np.where(has_low & has_high, span + above * growth, 1.0)
        return vector + np.where(self.curved, change, step)

    def _direction(self, point: _Slopes) -> tuple[Array, Array]:
        """A step that goes up the profile of the moving entries, and twice its expected gain."""
        moving, solved = self.moving, self.solved & self.regular
        information = point.information[moving][:, moving]
        if solved.any():
            coupling = point.information[moving][:, solved]
            inverse = stacked_inverse(point.information[solved][:, solved])[0]
            information = information - np.einsum("asg,stg,btg->abg", coupling, inverse, coupling)
        above, below, span = self._distances(point.vector)
        slope = (above * below / span)[moving]
        bend = ((np.isfinite(self.low) * below - np.isfinite(self.high) * above) / span)[moving]
        gradient = point.gradient[moving] * slope
        information = information * slope * slope[:, None]
        information[np.diag_indices(len(slope))] -= gradient * bend
        step = np.zeros(point.vector.shape)
        step[moving] = (stacked_inverse(information)[0] * gradient).sum(axis=1)
        gain = (step[moving] * gradient).sum(axis=0)
        longest = np.abs(step * self.curved).max(axis=0)
        return step * np.minimum(1, _LONGEST_LOCKSTEP / longest), gain

    def _ascended(self, rows: Segments, point: _Slopes) -> _Slopes:
        """Each group where its gain has become negligible, or where the iterations ran out."""
        ended = _Slopes(*(part.copy() for part in point))
        places, share = np.arange(len(rows)), np.ones(len(rows))
        for _ in range(_MOST_LOCKSTEPS):
            step, gain = self._direction(point)
            going = (gain > 1e-14 * rows.n) & (share > 1e-9) & np.isfinite(point.value)
            if not going.any():
                break
            if 2 * going.sum() < len(going):
                _store(ended, places, point)
                point = _Slopes(*(part[..., going] for part in point))
                rows, places, share = rows.subset(going), places[going], share[going]
                step, going = step[:, going], going[going]
            trial = self.at(rows, self._moved(point.vector, step * share), 2)
            better = going & (trial.value >= point.value - 8 * EPSILON * point.magnitude)
            point = _Slopes(*(np.where(better, *pair) for pair in zip(trial, point, strict=True)))
            share = np.where(better, np.minimum(1, 8 * share), share / 4)
        _store(ended, places, point)
        return ended

    def _covariance(self, point: _Slopes) -> tuple[Array, Array]:
        if not self.regular.any():
            return point.information[:0, :0], np.ones(len(point.value))
        return stacked_inverse(point.information[self.regular][:, self.regular])

    def peaks(self, rows: Segments, start: Array) -> Peaks:
        """Climb from `start`, then verify the end by one more step."""
        regular, point = self.regular, self.at(rows, start, 2)
        stiffest = np.abs(np.diagonal(point.information).T[regular])
        if self.moving.any():
            before = self._ascended(rows, point)
            rows.doubtful[:] = False
            point = self.at(rows, self._moved(before.vector, self._direction(before)[0]), 2)
        covariance, least = self._covariance(point)
        variance = np.diagonal(covariance).T
        verified = np.isfinite(point.value) & (least > 1e-6) & ~rows.doubtful
        verified &= point.magnitude < 1e5 * np.maximum(np.abs(point.value), rows.n)
        if self.moving.any():
            gradient = point.gradient[regular]
            verified &= np.einsum("ag,abg,bg->g", gradient, covariance, gradient) < 1e-22 * rows.n
            # The gain is small in a runaway too, but there the curvature keeps fading.
            drift = np.abs(np.diagonal(self._covariance(before)[0]).T / variance - 1)
            verified &= ((drift < 1e-4) & (variance * stiffest < 1e8)).all(axis=0)
            above, below, span = self._distances(point.vector)
            relative = variance * (self.curved * span / (above * below))[regular] ** 2
            verified &= (relative * EPSILON * point.magnitude < 1e-11).all(axis=0)
        stderr = np.full(start.shape, np.nan)
        stderr[regular] = np.sqrt(variance)
        return Peaks(point.vector, stderr, point.loglik, point.value, verified)


def _store(whole: tuple[Array, ...], places: Array, part: tuple[Array, ...]) -> None:
    for target, values in zip(whole, part, strict=True):
        target[..., places] = values


def lockstep_maxima(solver: Lockstep, rows: Segments) -> Peaks:
    """Where a maximum need not be global, it counts only if climbs from far apart agree on it."""
    start = solver.plain_start(len(rows))
    if not solver.moving.any():
        return solver.peaks(rows, start)
    if solver.is_global:
        peaks = solver.peaks(rows, start)
        if (left := ~peaks.verified).any():
            rest = rows.subset(left)
            _store(peaks, left, solver.peaks(rest, next(_group_starts(solver, rest))))
        return peaks
    ends = (solver.peaks(rows, start) for start in _group_starts(solver, rows))
    first = list(itertools.islice(ends, _FIRST_STARTS))
    best, is_disputed = _agreed(solver, first)
    # Where one group has several hills, the others may have hills that these starts missed.
    if is_disputed or len(rows) < _FEWEST_GROUPS_TO_JUDGE:
        best, _ = _agreed(solver, [*first, *ends])
    return best


def _agreed(solver: Lockstep, ends: list[Peaks]) -> tuple[Peaks, bool]:
    """Each group's highest end, verified if it has no rival, and whether any group has one."""
    every = Peaks(*map(np.array, zip(*ends, strict=True)))
    top = np.where(every.verified, every.value, -np.inf).argmax(axis=0)
    best = Peaks(*(part[top, ..., np.arange(len(top))].T for part in every))
    gaps = np.abs(every.vector - best.vector) / best.stderr
    same = every.verified & (gaps[:, solver.regular] < 1e-6).all(axis=1)
    rival = ~same & (every.verified | (every.value > best.value + 1e-7))
    is_disputed = bool((every.verified & ~same).any())
    return best._replace(verified=(same.sum(axis=0) >= 3) & ~rival.any(axis=0)), is_disputed


def _group_starts(solver: Lockstep, rows: Segments) -> Iterator[Array]:
    """The best combination of each group's own landmarks, then ever poorer random ones."""
    base, random = solver.plain_start(len(rows)), np.random.default_rng(0)
    pools = list(_group_pools(solver, rows))

    def height(vector: Array) -> Array:
        return solver.at(rows, vector, 0).value

    draws = np.repeat(base[None], 40 * len(pools), axis=0)
    for span, pool in pools:
        draws[1:, span] = pool[np.resize(random.permutation(len(pool)), len(draws) - 1)]
    heights = np.array([height(draw) for draw in draws])
    ranking, groups = np.argsort(-heights, axis=0, kind="stable"), np.arange(len(rows))
    best, highest = draws[ranking[0], :, groups].T, heights.max(axis=0)
    for span, pool in pools * min(len(pools), 2):
        for option in pool:
            trial = best.copy()
            trial[span] = option
            reached = height(trial)
            best, highest = np.where(reached > highest, trial, best), np.maximum(reached, highest)
    yield best
    feasible = np.isfinite(heights).sum(axis=0)
    for share in (0.05, 0.1, 0.2, 0.3, 0.5, *np.linspace(0, 0.85, 18)):
        yield draws[ranking[(share * feasible).astype(int), groups], :, groups].T


def _group_pools(solver: Lockstep, rows: Segments) -> Iterator[tuple[slice, Array]]:
    """For each parameter that moves, the values worth trying in each group."""
    ones, places, sizes, targets = np.ones(len(rows)), [], [], []
    for column in (column for column in rows.columns.values() if column.ndim == 1):
        ordered = column[rows.sorting(column)]
        marks = [
            ordered[rows.starts + (level * (rows.lengths - 1)).astype(int)]
            for level in (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1, 0.4, 0.65)
        ]
        places += marks
        own = [(marks[4] - marks[2]) / 2, rows.sum(np.abs(column)) / rows.n]
        sizes += [size**power for size in own for power in (1, -1, 2)]
        logs = np.log(np.abs(column) + rows.spread(own[1]) / 100)
        targets += [column, logs, -logs]
    sizes += [ones * size for size in (0.1, 0.3, 1, 3, 10)]
    for name, span in solver.layout.spans.items():
        low, high = solver.low[span.start], solver.high[span.start]
        design = next((c.name for c in solver.spec.data if name in c.coefficients), None)
        if not solver.moving[span].any():
            continue
        if design:
            covariates = rows.data[design]
            inverse = stacked_inverse(np.asarray(rows.cross(covariates, covariates)))[0]
            constant, *fitted = (
                (inverse * rows.cross(covariates, t)).sum(1) for t in [1, *targets]
            )
            yield span, np.array([*fitted, *(constant * value for value in (0, -1, 1, *places))])
            continue
        if np.isfinite(low + high):
            pool = [low + (high - low) * ones * share for share in np.linspace(0.05, 0.95, 7)]
        elif np.isfinite(low) or np.isfinite(high):
            pool = [low + size if np.isfinite(low) else high - size for size in sizes]
        else:
            pool = [0 * ones, *places, *sizes, *(-size for size in sizes), *np.log(sizes[:4])]
        yield span, np.array(pool)[:, None]
