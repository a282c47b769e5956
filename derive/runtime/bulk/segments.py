"""Many groups of rows laid end to end, on which generated code gives one result for each group.

The groups run along the last axis of every parameter and every sum, where they broadcast.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from derive.runtime.spec import Array, Sums, Values


class _Covariates:
    """A design, with a column in each row of `array`, whose rows meet their own coefficients."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __matmul__(self, coefficients: Array) -> Array:
        return np.einsum("ji,ji->i", self.array, coefficients)


class _Matrices(np.ndarray):
    """One matrix for each group. Transposing leaves the groups where they are."""

    @property
    def T(self) -> Array:
        return self.swapaxes(0, 1)


class Segments:
    """Stands for both the `Rows` and their one `Block`. No group may be empty."""

    def __init__(
        self, columns: Values, weights: Array, lengths: Array, constants: Mapping[str, Array]
    ) -> None:
        self.columns, self.weights, self.lengths = columns, weights, lengths
        self.constants, self.starts = constants, lengths.cumsum() - lengths
        self.data = {n: _Covariates(c) if c.ndim > 1 else c for n, c in columns.items()}
        self.n = lengths.astype(float) if weights is None else self._totals(weights)
        self.order = 2
        self.doubtful = np.zeros(len(lengths), bool)
        self._kept: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.lengths)

    def subset(self, chosen: Array) -> Segments:
        """The groups that a mask picks."""
        rows = np.flatnonzero(self.spread(chosen))
        columns = {name: column.take(rows, axis=-1) for name, column in self.columns.items()}
        weights = None if self.weights is None else self.weights[rows]
        return Segments(columns, weights, self.lengths[chosen], self.constants)

    def spread(self, values: Array) -> Array:
        """Each group's value, for each of its rows."""
        return np.repeat(values, self.lengths, axis=-1) if np.ndim(values) else values

    def sorting(self, values: Array) -> Array:
        """The order that sorts `values` within each group."""
        order = np.argsort(values)
        groups = self.spread(np.arange(len(self), dtype=np.min_scalar_type(len(self))))
        return order[np.argsort(groups[order], kind="stable")]

    def reduce(self, kernel: Callable[..., Sums], *arguments: Array) -> Any:
        if kernel in self._kept:
            return self._kept[kernel]
        stages = itertools.islice(kernel(self, *map(self.spread, arguments)), self.order + 1)
        sums = SimpleNamespace(**{name: v for stage in stages for name, v in stage.items()})
        if not arguments:
            self._kept[kernel] = sums
        return sums

    def resolved(self, squares: Array, beside: Array) -> Array:
        self.doubtful |= ~(np.abs(squares) > 1e-12 * np.abs(beside))
        return squares

    def solve_together(self, matrix: list[list[Array]], side: list[Array]) -> Array:
        entries = np.broadcast_arrays(self.n, *itertools.chain(*matrix), *side)[1:]
        square = np.reshape(entries[: -len(side)], (len(side), len(side), -1))
        inverse, least = stacked_inverse(square)
        self.doubtful |= ~(np.abs(least) > 1e-5)
        solution = (inverse * entries[-len(side) :]).sum(axis=1)
        return solution * np.sign(square[0, 0])

    def once(self, name: str, compute: Callable[[], Array]) -> Array:
        if name not in self._kept:
            self._kept[name] = compute()
        return self._kept[name]

    def _totals(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1)

    def count(self) -> Array:
        return self.n

    def sum(self, values: Array) -> Array:
        values = values.array if isinstance(values, _Covariates) else values
        return self._totals(values if self.weights is None else values * self.weights)

    def dot(self, first: Array, second: Array) -> Array:
        return self.sum(first * second)

    def cross(self, left: _Covariates, right: Array, factor: Array = 1.0) -> Array:
        if not isinstance(right, _Covariates):
            return self.sum(left.array * right)
        rows = [self.sum(right.array * (column * factor)) for column in left.array]
        return np.array(rows).view(_Matrices)

    def min(self, values: Array) -> Array:
        return np.minimum.reduceat(values, self.starts)

    def max(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def logsumexp(self, values: Array) -> Array:
        shift = self.max(values)
        return shift + np.log(self.sum(np.exp(values - self.spread(shift))))

    def quantile(self, values: Array, level: Array, weights: Array = 1.0) -> Array:
        """Exact where the running weights are; a near tie is left to the single fit."""
        weights = np.ones(len(values)) * weights * (1.0 if self.weights is None else self.weights)
        order = self.sorting(values)
        values, weights = values[order], weights[order]
        running = weights.cumsum()
        slack = 1e-11 * running[-1]
        running -= self.spread(running[self.starts] - weights[self.starts])
        excess = running - level * self.spread(self._totals(weights))
        ties = (np.abs(excess) < slack) & ((excess != 0) | (weights % 1 != 0).any())
        self.doubtful |= np.logical_or.reduceat(ties, self.starts)
        lower, upper = (
            values[self.starts + np.minimum(self._totals(below * 1), self.lengths - 1)]
            for below in (excess < 0, excess <= 0)
        )
        return lower + (upper - lower) / 2


def stacked_inverse(matrices: Array) -> tuple[Array, Array]:
    """The inverse of each symmetric matrix with its eigenvalues made positive, and the least one.

    Eigenvalues are those of the matrix scaled to a unit diagonal, so that they have no units.
    """
    scale = np.sqrt(np.abs(np.diagonal(matrices))).T
    scales = scale * scale[:, None]
    scaled = np.moveaxis(matrices / scales, -1, 0)
    finite = np.isfinite(scaled).all(axis=(1, 2))
    curvatures, axes = np.linalg.eigh(np.where(finite[:, None, None], scaled, 0.0))
    inverse = axes / np.maximum(np.abs(curvatures), 1e-12)[:, None, :] @ axes.mT
    return np.moveaxis(inverse, 0, -1) / scales, np.where(finite, curvatures[:, 0], np.nan)
