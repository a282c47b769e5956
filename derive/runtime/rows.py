"""All the rows of a fit. Every pass over them is a sum over blocks that fit in cache."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from derive.runtime.block import Block, ManyAtOnce, Merging
from derive.runtime.design import WithIntercept, as_dense
from derive.runtime.extended import Extended, rounded
from derive.runtime.linalg import diagonal_of, least_eigenvalue, matrix_inverse
from derive.runtime.spec import Array, Sums

BLOCK_NUMBERS = 32_768
_FEWEST_BLOCK_ROWS = 1024  # with fewer, BLAS cannot reach its speed on a wide design


@dataclass(frozen=True)
class Basis:
    """The design `(X - centre) @ whitening`, whose coefficients times `matrix` are the user's."""

    centre: Array
    whitening: Array
    matrix: Array


@dataclass(eq=False)
class Rows:
    columns: Mapping[str, Array]
    weights: Array
    length: int
    constants: Mapping[str, Array]
    sizes: Mapping[str, int]
    slopes: Mapping[str, Array]  # for each design, 0 at its intercept if it has one, and else 1
    bases: Mapping[str, Basis] = field(default_factory=dict)
    precise: bool = False  # compute in extended precision
    many: bool = False  # parameters come as vectors of alternatives

    def __post_init__(self) -> None:
        self.order = 2  # the highest derivative that the next pass should prepare for
        self.doubtful = False  # set when a formula finds that float64 may not be enough
        self._latest: dict[Callable[..., Sums], tuple[tuple[Array, ...], int, Any]] = {}

    def changed(self, **changes: Any) -> Rows:
        return dataclasses.replace(self, **changes)

    def subset(self, chosen: Array) -> Rows:
        columns = {name: column[chosen] for name, column in self.columns.items()}
        weights = None if self.weights is None else self.weights[chosen]
        return self.changed(
            columns=columns, weights=weights, length=len(next(iter(columns.values())))
        )

    def is_slope(self, name: str) -> Array:
        return self.slopes[name]

    def has_intercept(self, name: str) -> bool:
        return name in self.slopes and not self.slopes[name][0]

    @cached_property
    def width(self) -> int:
        return max(sum(column[:1].size for column in self.columns.values()), 1)

    @cached_property
    def n(self) -> Array:
        total = np.float64(self.length) if self.weights is None else self.lifted(self.weights).sum()
        return self.lifted(total)

    def lifted(self, value: Array) -> Array:
        """`value` in the working precision."""
        return Extended.of(value) if self.precise else value

    def blocks(self) -> Iterator[Block]:
        if not (self.bases or self.precise):
            return iter(self._views)
        return map(self._converted, self._views)

    @cached_property
    def _views(self) -> list[Block]:
        step = max(BLOCK_NUMBERS // self.width, _FEWEST_BLOCK_ROWS)
        views = []
        for start in range(0, self.length, step):
            part = slice(start, start + step)
            data = {name: self._view(name, column[part]) for name, column in self.columns.items()}
            weights = None if self.weights is None else self.weights[part]
            views.append(self._block(data, weights, min(step, self.length - start)))
        return views

    def _block(self, data: Mapping[str, Array], weights: Array, length: int) -> Block:
        kind = ManyAtOnce if self.many else Block
        return kind(data, weights, length, self.constants, self.sizes, self.slopes)

    def _view(self, name: str, values: Array) -> Array:
        if self.many:
            return values[:, None]
        return WithIntercept(values) if self.has_intercept(name) else values

    def _converted(self, view: Block) -> Block:
        """A block in the working basis and precision, made afresh so that memory stays bounded."""
        data = dict(view.data)
        for name, basis in self.bases.items():
            raw = data[name].columns if self.has_intercept(name) else data[name]
            data[name] = self._view(name, (raw - basis.centre) @ basis.whitening)
        if not self.precise:
            return self._block(data, view.weights, view.length)
        for name, values in data.items():
            values = as_dense(values)
            data[name] = Extended(values) if values.dtype.kind == "f" else values
        weights = None if view.weights is None else Extended(view.weights)
        return self._block(data, weights, view.length)

    def reduce(self, kernel: Callable[..., Sums], *arguments: Array) -> Any:
        """The kernel's sums over all blocks. The latest are kept, to be asked for again."""
        order = self.order if arguments else 2
        if kernel in self._latest:
            earlier, reached, sums = self._latest[kernel]
            if reached >= order and all(map(_is_same, arguments, earlier)):
                return sums
        totals: dict[str, Any] = {}
        for block in self.blocks():
            for stage in itertools.islice(kernel(block, *arguments), order + 1):
                for name, value in stage.items():
                    totals[name] = totals[name] + value if name in totals else value
        for name, value in totals.items():
            value = value.finish(value.value) if isinstance(value, Merging) else value
            totals[name] = self.lifted(value)
        sums = SimpleNamespace(**totals)
        self._latest[kernel] = arguments, order, sums
        return sums

    def each(self, formula: Callable[..., Array], *arguments: Array) -> Array:
        """The value of a formula for every row."""
        parts = []
        for block in self.blocks():
            values = np.asarray(rounded(formula(block, *arguments)))
            parts.append(values if values.ndim else np.full(block.length, values))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def resolved(self, squares: Array, beside: Array) -> Array:
        """A sum of squared residuals, which is 0 if it is only the rounding of `beside`."""
        if self.many:
            return squares
        sizes, scales = rounded(squares), rounded(beside)
        if np.any(sizes < 0) or (np.ndim(sizes) > 1 and np.array_equal(sizes, sizes.mT)):
            sizes, scales = diagonal_of(sizes), diagonal_of(scales)
        if not self.precise:
            self.doubtful |= bool(np.any(sizes < 1e-13 * scales))
            return squares
        return np.where(np.abs(rounded(squares)) < 1e-56 * np.abs(rounded(beside)), 0.0, squares)

    def solve(self, matrix: Array, side: Array) -> Array:
        """The solution of normal equations; NaN where they are singular."""
        if not self.precise and not self.many:
            self.doubtful |= bool(np.any(least_eigenvalue(matrix) < 1e-6))
        return (matrix_inverse(matrix) * side[..., None, :]).sum(-1)

    def solve_together(self, matrix: list[list[Array]], side: list[Array]) -> Array:
        """`solve` for scalar unknowns, which then run along the first axis."""
        if self.precise:
            return self.solve(Extended.of(matrix), Extended.of(side))
        flat = np.stack(np.broadcast_arrays(*itertools.chain(*matrix), *side), axis=-1)
        square = flat[..., : -len(side)].reshape(*flat.shape[:-1], len(side), len(side))
        return self.solve(square, flat[..., -len(side) :]).T


def _is_same(first: Array, second: Array) -> bool:
    if first is second:
        return True
    return np.shape(first) == np.shape(second) and bool(np.all(first == second))
