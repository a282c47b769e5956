"""A seeded choice of starting values, so that users never have to give any."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from derive.runtime.search.closed import apply_steps
from derive.runtime.search.pools import Landmarks, array_options, frequency_pool
from derive.runtime.search.terrain import Terrain
from derive.runtime.spec import Array, Values

_SCREENING_ROWS = 100
_LINE_POINTS = 800
_PLANE_POINTS, _MOST_PAIRS = 800, 15
_LADDER = 4  # an array's first options are guesses from the data, and the rest are in order
_PATH = np.linspace(0, 1, 6)[:, None]


def filled(values: Array, others: Array) -> Array:
    """`values`, with `others` in the entries that were not given."""
    chosen: Array = np.where(np.isnan(values), others, values)
    return chosen[()]


def _inner_value(low: float, high: float) -> float:
    if high == math.inf:
        return 0.0 if low == -math.inf else low + max(1, abs(low))
    return min(0, high - max(1, abs(high))) if low == -math.inf else (low + high) / 2


def plain_start(terrain: Terrain, given: Values) -> Values:
    """Zeros, ones and midpoints, with `given` values where there are some."""
    layout, box, values = terrain.layout, terrain.box, {}
    for name, param in layout.params.items():
        shape, first = layout.shapes[name], layout.spans[name].start
        value: Array = np.float64(_inner_value(box.low[first], box.high[first]))
        if param.structure == "positive_definite":
            value = np.eye(shape[-1])
        elif param.structure == "simplex":
            taken = given.get(name, np.full(shape, np.nan))
            value = (1 - np.nansum(taken, -1, keepdims=True)) / np.isnan(taken).sum(
                -1, keepdims=True
            )
        value = np.broadcast_to(value, shape).copy() if shape else value
        values[name] = filled(given[name], value) if name in given else value
    return values


def off_edges(terrain: Terrain, values: Values) -> Values:
    """`values`, with any that is not strictly inside its range moved a little way in."""
    layout, box = terrain.layout, terrain.box
    vector = layout.flat(values)
    outside = terrain.moving & ((vector <= box.low) | (vector >= box.high))
    if not outside.any():
        return values
    inner, vector = layout.flat(plain_start(terrain, {})), np.clip(vector, box.low, box.high)
    shifted = layout.mask(name for name, span in layout.spans.items() if outside[span].any())
    return layout.named(
        np.where(shifted & terrain.moving, vector + 1e-3 * (inner - vector), vector)
    )


@lru_cache(maxsize=32)
def _uniform_draws(count: int, dimension: int) -> Array:
    return np.random.default_rng(0).random((count, dimension))


class Starts:
    """Options for each parameter, and a search among their combinations on a few of the rows."""

    def __init__(self, terrain: Terrain, given: Values) -> None:
        layout, spec = terrain.layout, terrain.layout.spec
        length = max(_SCREENING_ROWS, 10 * int(terrain.moving.sum()))
        rows = terrain.objective.rows.sample(length, extremes=True)
        self.terrain, self.base = terrain.on(rows), plain_start(terrain, given)
        one_by_one = any(step.candidates or step.kind == "quantile" for step in terrain.steps)
        batched = spec.is_scalar and not one_by_one
        self._many = terrain.objective.on(rows.changed(many=True)) if batched else None
        landmarks = Landmarks.of(rows)
        self.options: dict[str, Array] = {}
        for turn, (name, span) in enumerate(layout.spans.items()):
            held = given.get(name, np.nan)
            if not (np.isnan(held).any() and terrain.searched[span].any()):
                continue
            options = landmarks.pool(
                terrain.box.low[span.start], terrain.box.high[span.start], turn
            )
            if layout.params[name].frequency:
                options = frequency_pool(terrain.objective.rows, layout.params[name])
            if shape := layout.shapes[name]:
                shaped = list(
                    array_options(spec, rows, layout.params[name], options, self.base[name])
                )
                options = filled(np.where(layout.pinned[span].reshape(shape), 0.0, held), shaped)
            self.options[name] = options if len(options) else np.array([self.base[name]])

    def _heights(self, alternatives: Values, base: Values) -> Array:
        """The objective at each alternative, along the first axis, with the rest at `base`."""
        count = len(next(iter(alternatives.values())))
        if self._many is None:
            each = (base | {n: v[at] for n, v in alternatives.items()} for at in range(count))
            points = [self.terrain.at(values, 0) for values in each]
            return np.array([point.value - point.noise if point else -np.inf for point in points])
        values = {name: np.full(count, value) for name, value in base.items()} | alternatives
        self._many.rows.order = 0
        return self._many.many(apply_steps(self._many, self.terrain.steps, values))

    def _chosen(self, choice: Array) -> Values:
        """The options that `choice` numbers, one for each parameter along its first axis."""
        return {name: self.options[name][at] for name, at in zip(self.options, choice, strict=True)}

    def _along_options(self, name: str, base: Values) -> Array:
        """The height at each option. One at a time, only those near the best of a few are tried."""
        options = self.options[name]
        if self._many or self.terrain.layout.params[name].kinked:
            return self._heights({name: options}, base)
        heights, places = np.full(len(options), -np.inf), np.arange(len(options))
        first = (places % _LADDER == 0) | (places < 2 * _LADDER * (options.ndim > 1))
        heights[first] = self._heights({name: options[first]}, base)
        near = np.abs(places - np.argmax(heights)) < _LADDER if heights.max() > -np.inf else True
        if (second := near & ~first).any():
            heights[second] = self._heights({name: options[second]}, base)
        return heights

    def _improved(self, choice: Array, height: float) -> tuple[Array, float]:
        """Change one parameter at a time to its best option, until none changes."""
        choice, unchanged = choice.copy(), 0
        for slot, name in list(enumerate(self.options)) * 4:
            heights = self._along_options(name, self.base | self._chosen(choice))
            best = int(np.argmax(heights))
            unchanged += 1
            if heights[best] > height and best != choice[slot]:
                choice[slot], height, unchanged = best, heights[best], 1
            if unchanged >= len(self.options):
                break
        return choice, height

    @cached_property
    def _ranked(self) -> tuple[Array, Array]:
        """Random combinations and their heights, the highest first."""
        counts = [len(options) for options in self.options.values()]
        if len(counts) == 1:
            choices = np.arange(counts[0])[:, None]
        else:
            draws = min(16 * len(counts) ** 3, 4000) if self._many else 4 * len(counts)
            choices = (_uniform_draws(draws, len(counts)) * counts).astype(int)
            choices[0] *= self._many is not None  # the first option of an array is the plain one
        heights = self._heights(self._chosen(choices.T), self.base)
        order = np.argsort(-heights, kind="stable")
        return choices[order], heights[order]

    def _spread_ranks(self) -> list[int]:
        """Ever further down the ranking, where other hills may be."""
        feasible = max(int(np.count_nonzero(self._ranked[1] > -np.inf)), 1)
        return list(dict.fromkeys(int(1.4**k) - 1 for k in range(int(math.log(feasible, 1.4)) + 1)))

    def __iter__(self) -> Iterator[Values]:
        """Feasible starts: improved ones, in turn with raw random draws."""
        if not self.options:
            yield self.base
            return
        choices, heights = self._ranked
        ranks = self._spread_ranks()
        ranks += [rank for rank in range(min(len(choices), 60)) if rank not in ranks]
        seen = set()
        for turn, rank in enumerate(ranks):
            raw = choices[rank], heights[rank]
            # Improving is dear without a batch, and early on it leads to the same start again.
            is_due = turn % 2 == 0 and (turn != 2 or self._many is not None)
            improves = len(self.options) > 1 and (is_due or raw[1] == -np.inf)
            for choice, height in (self._improved(*raw) if improves else raw, raw):
                if height > -np.inf and tuple(choice) not in seen:
                    seen.add(tuple(choice))
                    yield self.base | self._chosen(choice)
                    break

    def all_rise_to(self, top: Values) -> bool:
        """Whether no valley lies between `top` and any of the other starts.

        That stands in for climbing from each, where one or two dimensions are sampled densely.
        """
        waves = any(param.frequency for param in self.terrain.layout.params.values())
        if self._many is None or waves or not 0 < len(self.options) <= 2:
            return False
        choices, heights = self._ranked
        ranks = (
            np.flatnonzero(heights > -np.inf) if len(self.options) == 1 else self._spread_ranks()
        )
        paths = {}
        for name, starts in self._chosen(choices[ranks].T).items():
            if top[name] > 0 and self.options[name][0] > 0:
                paths[name] = (starts * (top[name] / starts) ** _PATH).ravel()
            else:
                paths[name] = (starts + (top[name] - starts) * _PATH).ravel()
        along = self._heights(paths, self.base).reshape(len(_PATH), -1)
        rims = np.minimum(np.maximum.accumulate(along), np.maximum.accumulate(along[::-1])[::-1])
        return not (along < rims - 1e-6 * (1 + np.abs(rims))).any()

    def around(self, top: Values) -> Iterator[Values]:
        """Starts that share most values with `top`, but lie on other hills."""
        if self._many is not None:
            for name in self.options:
                yield from self._along_line(name, top)
            for pair in list(itertools.combinations(self.options, 2))[:_MOST_PAIRS]:
                yield from self._across_plane(pair, top)

    def _along_line(self, name: str, top: Values) -> Iterator[Values]:
        pool = self.options[name]
        shares = np.linspace(0, 1, -(-_LINE_POINTS // len(pool)), endpoint=False)
        line = (pool[:-1, None] + np.diff(pool)[:, None] * shares).ravel()
        nearby = top[name] * np.geomspace(0.1, 10, 401)
        line = np.unique([*line, *nearby[(nearby > pool[0]) & (nearby < pool[-1])], top[name]])
        heights = self._heights({name: line}, top)
        peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
        peaks = peaks[np.abs(peaks - np.searchsorted(line, top[name])) > 1]
        for peak in peaks[np.argsort(-heights[peaks])[:3]]:
            yield top | {name: line[peak]}

    def _across_plane(self, pair: tuple[str, ...], top: Values) -> Iterator[Values]:
        pools = [self.options[name] for name in pair]
        places = (_uniform_draws(_PLANE_POINTS, 2) * [len(pool) - 1 for pool in pools]).T
        grid, elsewhere = {}, np.ones(_PLANE_POINTS, bool)
        for name, pool, place in zip(pair, pools, places, strict=True):
            grid[name] = np.interp(place, np.arange(len(pool)), pool)
            elsewhere &= np.abs(place - np.interp(top[name], pool, np.arange(len(pool)))) > 1
        heights = np.where(elsewhere, self._heights(grid, top), -np.inf)
        if heights.max() > -np.inf:
            yield top | {name: values[np.argmax(heights)] for name, values in grid.items()}
