"""Starting values from the scale of the data, so that users never have to give any."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from derive.runtime.climb import Terrain
from derive.runtime.closed import apply_steps
from derive.runtime.design import as_dense
from derive.runtime.rows import Rows
from derive.runtime.spec import Array, Values

_PLAIN_SIZES = (0.02, 0.1, 0.3, 0.6, 1.0, 1.7, 3.0, 8.0, 30.0)
_FRACTIONS = np.array([0.5, 0.02, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.98])
_QUANTILES = np.array([0, 0.05, 0.25, 0.4, 0.5, 0.6, 0.75, 0.95, 1])
_SCREENING_ROWS = 200


def sample_of(rows: Rows, length: int, extremes: bool = False) -> Rows:
    """About `length` rows from all over the data, with those that bound the support if asked."""
    if rows.length <= 2 * length:
        return rows
    stride = rows.length / length
    # The jitter keeps a pattern in the order of the rows from matching the stride.
    jitter = np.arange(length) ** 2 * 0.6180339887498949 % 1
    chosen = ((np.arange(length) + jitter) * stride).astype(np.intp)
    if extremes:
        flat = [column for column in rows.columns.values() if column.ndim == 1]
        chosen = np.union1d(
            chosen, [pick(c) for c in flat for pick in (np.argmin, np.argmax)]
        ).astype(np.intp)
    return rows.subset(chosen)


def filled(values: Array, others: Array) -> Array:
    """`values`, with `others` in the entries that were not given."""
    chosen: Array = np.where(np.isnan(values), others, values)
    return chosen[()]


def plain_start(terrain: Terrain, given: Values) -> Values:
    """Zeros, ones and midpoints, with `given` values where there are some."""
    layout, (low, high, *_) = terrain.objective.layout, terrain.box
    inside = np.where(
        np.isfinite(low),
        low + np.maximum(1, np.abs(low)),
        np.minimum(0, high - np.maximum(1, np.abs(high))),
    )
    vector = np.where(np.isfinite(low + high), (low + high) / 2, np.nan_to_num(inside))
    values = layout.named(vector)
    for name, param in layout.params.items():
        if param.structure == "simplex":
            values[name][...] = 1 / layout.shapes[name][-1]
        elif param.structure == "positive_definite":
            values[name][...] = np.eye(layout.shapes[name][-1])
    for name, value in given.items():
        values[name] = filled(value, values[name])
    return values


def _landmarks(rows: Rows) -> tuple[Array, Array]:
    """Places among the data, and sizes that the data suggest for other quantities."""
    places: list[float] = []
    sizes: list[float] = []
    typical = []
    for name, column in rows.columns.items():
        if column.dtype.kind != "f" or name in rows.slopes:
            continue
        ordered = np.sort(column, axis=None)
        marks = ordered[(_QUANTILES * (len(ordered) - 1)).astype(int)]
        width = marks[-1] - marks[0]
        spread, size = (marks[6] - marks[2]) / 2 or width / 4, np.abs(ordered).mean()
        places += [
            *marks[1:-1],
            *(marks[0] - width * np.array([0.05, 1])),
            *(marks[-1] + width * np.array([0.05, 1])),
        ]
        own = [value for value in (spread, size, width) if value > 0]
        sizes += [value**power for value in own for power in (1, -1)]
        sizes += [value**power for value in own[:2] for power in (2, -2)]
        typical += own[1:2]
    sizes += [a / b for a, b in itertools.permutations(typical[:4], 2)]
    return np.array(places), np.array(sizes)


def _pool(low: float, high: float, places: Array, sizes: Array) -> Array:
    """Values worth trying for one entry, inside its range."""
    steps = np.concatenate([_PLAIN_SIZES, sizes])
    if np.isfinite(low + high):
        found = [low + (high - low) * _FRACTIONS, places, low + sizes]
    elif np.isfinite(low) or np.isfinite(high):
        found = [low + steps if np.isfinite(low) else high - steps, places]
    else:
        found = [[0.0], steps, -steps, places, np.log(sizes), np.log(places[places > 0])]
    pool = np.unique(np.concatenate(found))
    return pool[(pool > low) & (pool < high)]


class Starts:
    """Candidates for each parameter, and a seeded search among their combinations."""

    def __init__(self, terrain: Terrain, given: Values) -> None:
        objective, layout = terrain.objective, terrain.objective.layout
        rows = sample_of(objective.rows, _SCREENING_ROWS, extremes=True)
        self.terrain = Terrain(objective.on(rows), terrain.box, terrain.moving, terrain.steps)
        self.base = plain_start(terrain, given)
        self.random = np.random.default_rng(0)
        self._many = objective.on(rows.changed(many=True)) if self._can_batch() else None
        following = {name for step in terrain.steps for name in step.params}
        landmarks = _landmarks(rows)
        self.options: dict[str, Array] = {}
        for name, span in layout.spans.items():
            is_open = name not in given or np.isnan(given[name]).any()
            if is_open and name not in following and terrain.moving[span].any():
                pool = _pool(terrain.box.low[span.start], terrain.box.high[span.start], *landmarks)
                options = np.array(list(self._shaped(name, pool)))
                held = given.get(name, np.nan)
                held = np.where(layout.pinned[span].reshape(layout.shapes[name]), 0.0, held)
                self.options[name] = np.where(np.isnan(held), options, held)

    def _can_batch(self) -> bool:
        return self.terrain.objective.spec.is_scalar and not any(
            step.candidates or step.kind == "quantile" for step in self.terrain.steps
        )

    def _shaped(self, name: str, pool: Array) -> Iterator[Array]:
        """Candidates of the parameter's own shape."""
        objective = self.terrain.objective
        param, base, rows = objective.layout.params[name], self.base[name], objective.rows
        yield base
        design = next((c.name for c in objective.spec.data if name in c.coefficients), None)
        if design:
            yield from _coefficients(rows, design, pool, base.shape)
            return
        if param.structure == "entries":
            yield from (np.full(base.shape, value) for value in pool)
            if param.axes:  # entries that differ, as the components of a mixture must
                yield from self.random.choice(pool, (len(pool), *base.shape))
        for column in objective.spec.data:
            values = rows.columns[column.name]
            if (
                values.ndim == 2
                and column.axes[0] in param.axes[-1:]
                and column.name not in rows.slopes
            ):
                spread = np.where(values.var(axis=0) > 0, values.var(axis=0), 1.0)
                if param.structure == "positive_definite":
                    yield from (base * spread**power for power in (1, -1))
                elif param.structure == "entries":
                    for guess in (np.median(values, axis=0), spread, np.sqrt(spread), 1 / spread):
                        if param.within.holds(guess).all():
                            yield np.broadcast_to(guess, base.shape)

    def _heights(self, choices: Array) -> Array:
        """The objective for each row of choices among the options."""
        if self._many is None:
            points = [self.terrain.at(self._values(choice), 0) for choice in choices]
            return np.array([point.value if point else -np.inf for point in points])
        values = {name: np.full(len(choices), value) for name, value in self.base.items()}
        values |= self._values(choices.T, with_base=False)
        self._many.rows.order = 0
        return self._many.many(apply_steps(self._many, self.terrain.steps, values))

    def _values(self, choice: Array, with_base: bool = True) -> Values:
        chosen = {
            name: options[at]
            for (name, options), at in zip(self.options.items(), choice, strict=True)
        }
        return self.base | chosen if with_base else chosen

    def _improved(self, choice: Array, height: float) -> tuple[Array, float]:
        """Change one parameter at a time to its best option, until none changes."""
        unchanged = 0
        for slot, options in list(enumerate(self.options.values())) * 4:
            trials = np.tile(choice, (len(options), 1))
            trials[:, slot] = np.arange(len(options))
            heights = self._heights(trials)
            best = int(np.argmax(heights))
            unchanged = 1 if heights[best] > height else unchanged + 1
            if heights[best] > height:
                choice, height = trials[best], heights[best]
            if unchanged >= len(self.options):
                break
        return choice, height

    def __iter__(self) -> Iterator[Values]:
        """Feasible starts: improved ones, in turn with the best of the raw random draws."""
        if not self.options:
            yield self.base
            return
        counts = [len(options) for options in self.options.values()]
        draws = min(150 * len(counts) ** 2, 4000) if self._many else 10 * len(counts)
        choices = self.random.integers(counts, size=(draws, len(counts)))
        choices[0] = 0
        choices = np.unique(choices, axis=0)
        heights = self._heights(choices)
        order = np.argsort(-heights, kind="stable")
        feasible = max(int(np.isfinite(heights).sum()), 1)
        # Later starts come from ever further down the ranking, where other hills may be.
        ranks = [0, *dict.fromkeys(int(1.45**k) for k in range(60) if 1.45**k < feasible)]
        ranks += [rank for rank in range(min(len(order), 60)) if rank not in ranks]
        seen = set()
        for turn, rank in enumerate(ranks):
            raw = choices[order[rank]], heights[order[rank]]
            improved = self._improved(*raw) if turn % 2 == 0 or raw[1] == -np.inf else raw
            for choice, height in (improved, raw):
                if height > -np.inf and tuple(choice) not in seen:
                    seen.add(tuple(choice))
                    yield self._values(choice)
                    break


def _coefficients(rows: Rows, design: str, pool: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Constant predictors, and least-squares fits to each outcome and to its logarithm."""
    matrix = np.concatenate([as_dense(block.data[design]) for block in rows.blocks()])
    targets = [np.ones(len(matrix))]
    for column in rows.columns.values():
        if column.ndim == 1 and column.dtype.kind == "f":
            targets.append(column)
            if column.min() >= 0 and column.max() > 0:
                logs = np.log(np.maximum(column, column[column > 0].min() / 2))
                targets += [logs, -logs]
    scale = np.maximum(np.abs(matrix).max(axis=0), 1e-300)
    constant, *fitted = np.linalg.lstsq(matrix / scale, np.transpose(targets))[0].T / scale
    for guess in (*fitted, *(value * constant for value in pool)):
        yield np.broadcast_to(guess, shape)
