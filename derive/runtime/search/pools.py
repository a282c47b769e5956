"""Values worth trying for a parameter, from the scale of the data."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from derive.runtime.data.design import as_dense
from derive.runtime.data.rows import Rows
from derive.runtime.spec import Array, Parameter, Spec

_PLAIN_SIZES = [0.02, 0.1, 0.3, 0.6, 1.0, 1.7, 3.0, 8.0, 30.0]
_FRACTIONS = [0.5, 0.02, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.98]
_MOST_FREQUENCIES = 2000
_QUANTILES = np.array([0, 0.05, 0.25, 0.4, 0.5, 0.6, 0.75, 0.95, 1])


class Landmarks(NamedTuple):
    places: list[float]  # among the data, and just beyond them
    sizes: list[float]  # spreads and magnitudes, their squares, inverses and ratios

    @classmethod
    def of(cls, rows: Rows) -> Landmarks:
        places, sizes, typical = [], [], []
        for name, column in rows.columns.items():
            if column.dtype.kind != "f" or name in rows.slopes:
                continue
            ordered = np.sort(column[np.isfinite(column)])  # a censoring limit may be infinite
            if not len(ordered):
                continue
            low, *marks, high = ordered[(_QUANTILES * (len(ordered) - 1)).astype(int)].tolist()
            width, size = high - low, float(np.abs(ordered).sum()) / len(ordered)
            spread = (marks[5] - marks[1]) / 2 or width / 4
            places += [*marks, low - width / 20, low - width, high + width / 20, high + width]
            own = [value for value in (spread, size, width) if 1e-150 < value < 1e150]
            sizes += [value**power for value in own for power in (1, -1)]
            sizes += [value**power for value in own[:2] for power in (2, -2)]
            typical += own[1:2]
        sizes += [a / b for a, b in itertools.permutations(typical[:4], 2)]
        return cls(places, sizes)

    def pool(self, low: float, high: float, turn: int) -> Array:
        """Sorted values inside a range. Each `turn` gives others, so no two parameters tie."""
        steps = [step * (1 + 0.037 * turn) for step in _PLAIN_SIZES + self.sizes]
        if low > -math.inf and high < math.inf:
            found = [low + (high - low) * share for share in _FRACTIONS]
            found += [low + size for size in self.sizes]
        elif low > -math.inf or high < math.inf:
            found = [low + step if high == math.inf else high - step for step in steps]
        else:
            logs = [math.log(value) for value in self.sizes + self.places[:7] if value > 0]
            found = [*steps, *(-step for step in steps), *logs]
        return np.array(sorted({value for value in found + self.places if low < value < high}))


def frequency_pool(rows: Rows, param: Parameter) -> Array:
    """From a quarter of a cycle over the whole column to one for every two of its values."""
    assert param.frequency
    name, factor, power = param.frequency
    times = np.unique(rows.sample(_MOST_FREQUENCIES).columns[name])
    cycles = np.arange(1, min(2 * len(times), _MOST_FREQUENCIES)) / 4
    values = np.sort((2 * np.pi * cycles / (np.ptp(times) * abs(factor))) ** power)
    return values[param.within.holds(values)]


def array_options(
    spec: Spec, rows: Rows, param: Parameter, pool: Array, base: Array
) -> Iterator[Array]:
    """Candidates in the shape of an array parameter."""
    yield base
    if design := next((c.name for c in spec.data if param.name in c.coefficients), None):
        yield from (
            np.broadcast_to(guess, base.shape) for guess in _coefficients(rows, design, pool)
        )
        return
    if param.structure == "entries":
        yield from (np.full(base.shape, value) for value in pool)
        # Entries that differ, as the components of a mixture must.
        yield from np.random.default_rng(len(pool)).choice(pool, (len(pool), *base.shape))
    for column in spec.data:
        values = rows.columns[column.name]
        if values.ndim != 2 or column.axes[0] not in param.axes[-1:] or column.name in rows.slopes:
            continue
        spread = np.where(values.var(axis=0) > 0, values.var(axis=0), 1.0)
        if param.structure == "positive_definite":
            yield from (base * spread**power for power in (1, -1))
        elif param.structure == "entries":
            for guess in (np.median(values, axis=0), spread, np.sqrt(spread), 1 / spread):
                if param.within.holds(guess).all():
                    yield np.broadcast_to(guess, base.shape)


def _coefficients(rows: Rows, design: str, pool: Array) -> Iterator[Array]:
    """Least-squares fits to each outcome and to its logarithm, and constant predictors."""
    matrix = np.concatenate([as_dense(block.data[design]) for block in rows.blocks()])
    targets = [np.ones(len(matrix))]
    for column in rows.columns.values():
        if column.ndim == 1 and column.dtype.kind == "f" and np.isfinite(column).all():
            targets.append(column)
            if column.min() >= 0 and column.max() > 0:
                logs = np.log(np.maximum(column, column[column > 0].min() / 2))
                targets += [logs, -logs]
    scale = np.maximum(np.abs(matrix).max(axis=0), 1e-300)
    constant, *fitted = np.linalg.lstsq(matrix / scale, np.transpose(targets))[0].T / scale
    yield from fitted
    yield from (value * constant for value in pool)
