"""All the rows of a fit. Every pass over them is a sum over blocks that fit in cache."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.data.block import Block, ManyAtOnce, Merging
from derive.runtime.data.columns import (
    BLOCK_NUMBERS,
    MOST_BLOCK_ROWS,
    Deferred,
    is_sparse,
    least_and_most,
    rows_at,
    spans_of,
)
from derive.runtime.data.design import SparseCovariates, WithIntercept, as_dense
from derive.runtime.data.passes import folded_blocks, merged_sums
from derive.runtime.data.tally import tallied
from derive.runtime.numeric.extended import Extended, rounded
from derive.runtime.numeric.linalg import diagonal_of, least_eigenvalue, matrix_inverse
from derive.runtime.spec import EPSILON, Array, Sums

_FEWEST_BLOCK_ROWS = 1024  # with fewer, BLAS cannot reach its speed on a wide design
_MOST_SAMPLE_NUMBERS = 2**20
_GOLDEN_SHARE = 0.6180339887498949
_FEWEST_ROWS_TO_TALLY = 2000
_SMALL_SYSTEM_WORK = 2e5  # rows times squared columns, for which more digits cost next to nothing


class Basis(NamedTuple):
    """The design `(X - centre) @ whitening`, whose coefficients times `matrix` are the user's."""

    centre: Array
    whitening: Array
    matrix: Array


@dataclass(eq=False, repr=False)
class PendingCheck:
    """A check of the values that waits for the first pass, which has each block in cache."""

    accepts: Callable[[Mapping[str, Array]], bool]  # some rows of each column
    examine_all: Callable[[], None]  # raises the error that names the first wrong row
    is_due: bool = True

    def examine(self, columns: Mapping[str, Array]) -> None:
        if self.is_due and not self.accepts(columns):
            self.examine_all()
            self.is_due = False


@dataclass(eq=False, repr=False)
class Rows:
    """A large column may be sparse or `Deferred`; those of a sample are in the working types."""

    columns: Mapping[str, Array]
    weights: Array
    length: int
    constants: Mapping[str, Array]
    sizes: Mapping[str, int]
    slopes: Mapping[str, Array]  # for each design, 0 at its intercept if it has one, and else 1
    bases: Mapping[str, Basis] = field(default_factory=dict)
    precise: bool = False  # compute in extended precision
    many: bool = False  # parameters come as vectors of alternatives
    check: PendingCheck | None = None
    discrete: bool = False  # every column holds whole numbers, so rows are likely to repeat
    light: bool = False  # passes are few and make few temporaries, so blocks can be longer

    def __post_init__(self) -> None:
        self.order = 2  # the highest derivative that the next pass should prepare for
        self.rough = False  # the next pass may form the Hessian's large products in float32
        self.doubtful = False  # set when a formula finds that float64 may not be enough
        self._latest: dict[Callable[..., Sums], tuple[tuple[Array, ...], float, Any]] = {}
        self._hoisted: dict[tuple[int, int], dict[str, Array]] = {}
        self._only_block: Block | None = None
        self.width, self.is_plain = 0, True  # the numbers in a row; no column needs converting
        for column in self.columns.values():
            self.width += math.prod(column.shape[1:])
            self.is_plain &= type(column) is np.ndarray
        self.width = self.width or 1
        if self.weights is None and not self.precise:
            self.n = np.float64(self.length)

    def changed(self, **changes: Any) -> Rows:
        return dataclasses.replace(self, **changes)

    def finish_check(self) -> None:
        """Check the values now, if no pass has been through them all."""
        if self.check and self.check.is_due:
            self.check.examine_all()
        self.check = None

    def subset(self, chosen: Array) -> Rows:
        columns, weights = self._taken(chosen)
        length = next(iter(columns.values())).shape[0]
        return self.changed(columns=columns, weights=weights, length=length, check=None)

    def _taken(self, chosen: Array, as_stored: bool = False) -> tuple[dict[str, Array], Array]:
        if self.is_plain and type(chosen) is slice and chosen == slice(0, self.length):
            columns = dict(self.columns)
        else:
            columns = {
                name: c.stored(chosen)
                if as_stored and isinstance(c, Deferred)
                else rows_at(c, chosen)
                for name, c in self.columns.items()
            }
        if self.check:
            self.check.examine(columns)
        return columns, None if self.weights is None else self.weights[chosen]

    def sample(self, length: int, extremes: bool = False) -> Rows:
        """About `length` rows from all over the data, with those that bound the support if asked.

        They are all the rows if there are at most twice that many, and else few enough to keep in
        memory. They are the same whatever holds the data.
        """
        if self.length <= 2 * length:
            return self if self.is_plain and not self.check else self.subset(slice(None))
        if self._tally and self._tally.length <= 2 * length:
            return self._tally
        length = min(length, max(_MOST_SAMPLE_NUMBERS // self.width, 20 * self.width))
        # The jitter keeps a pattern in the order of the rows from matching the stride.
        jitter = np.arange(length, dtype=np.uint32) ** 2 * np.uint32(_GOLDEN_SHARE * 2**32)
        chosen = ((jitter * 2.0**-32 + np.arange(length)) * (self.length / length)).astype(np.intp)
        chosen = np.minimum(chosen, self.length - 1, out=chosen)
        if extremes:
            ends = np.array(self._extreme_rows, np.intp)
            places = chosen.searchsorted(ends)
            is_new = chosen.take(places, mode="clip") != ends
            chosen = np.insert(chosen, places[is_new], ends[is_new])
        return self.subset(chosen)

    @cached_property
    def _tally(self) -> Rows | None:
        """The distinct rows with their counts as weights, if they are few."""
        if not self.discrete or self.length < _FEWEST_ROWS_TO_TALLY:
            return None
        if (found := tallied(map(self._taken, self._spans()), self.length // 4)) is None:
            return None
        if self.check:
            self.check.is_due = False
        columns, weights = found
        return self.changed(
            columns=columns, weights=weights, length=len(weights), check=None, discrete=False
        )

    @cached_property
    def _extreme_rows(self) -> list[int]:
        return sorted({row for _, row in self.extremes().values()})

    def extremes(self) -> dict[tuple[str, int], tuple[float, int]]:
        """For each flat column and each sign, the least signed value and its first row."""
        found: dict[tuple[str, int], tuple[float, int]] = {}
        for name, column in self.columns.items():
            for span in spans_of(self.length, BLOCK_NUMBERS) if column.ndim == 1 else ():
                part = column[span]
                for sign, row in ((1, part.argmin()), (-1, part.argmax())):
                    own = (sign * float(part[row]), span.start + int(row))
                    found[name, sign] = min(found.get((name, sign), own), own)
        return found

    def is_slope(self, name: str) -> Array:
        return self.slopes[name]

    def is_sparse(self, name: str) -> bool:
        return is_sparse(self.columns[name])

    def has_intercept(self, name: str) -> bool:
        return name in self.slopes and not self.slopes[name][0]

    @cached_property
    def n(self) -> Array:
        if self.weights is None:
            return self.lifted(np.float64(self.length))
        return self.reduce(_total_weight).n

    def lifted(self, value: Array) -> Array:
        """`value` in the working precision."""
        return Extended.of(value) if self.precise else value

    def _spans(self, for_each_class: bool = False) -> list[slice]:
        """The rows of each block."""
        if self.length <= _FEWEST_BLOCK_ROWS and self.width <= _FEWEST_BLOCK_ROWS:
            return [slice(0, self.length)]
        width, most = self.width, max(MOST_BLOCK_ROWS, self.length // 8 * self.light)
        stored = [c.nnz // self.length for c in self.columns.values() if is_sparse(c)]
        if stored and not (self.bases or self.precise):
            width = sum(stored) // 8 + 1  # long blocks, since each builds a dense Gram matrix
        # Temporaries may have an axis of classes or components.
        own = {c.shape[-1] + self.has_intercept(n) for n, c in self.columns.items() if c.ndim > 1}
        classes = max((size for size in self.sizes.values() if size not in own), default=1)
        if for_each_class:
            width = max(width, 2 * classes)
        elif not (own or self.light):
            most //= classes
        fewest = min(_FEWEST_BLOCK_ROWS, 16 * BLOCK_NUMBERS // width + 1)
        return spans_of(self.length, max(min(BLOCK_NUMBERS // width, most), fewest))

    def blocks(self) -> Iterator[Block]:
        return map(self._block, self._spans())

    def _block(self, span: slice) -> Block:
        """A block in the working basis and precision, made afresh so that memory stays bounded."""
        data, weights = self._taken(span, as_stored=True)
        if self.slopes or self.precise or self.many or self.width > len(data) or not self.is_plain:
            data = {name: self._prepared(name, values) for name, values in data.items()}
        if self.precise and weights is not None:
            weights = Extended(weights)
        kind = ManyAtOnce if self.many else Block
        return kind(data, weights, span.stop - span.start, self.constants, self.sizes, self.slopes)

    def _prepared(self, name: str, values: Array) -> Array:
        if self.many:
            return values[:, None]
        if values.ndim > 1:
            if type(values) is not np.ndarray:
                values = SparseCovariates(values)
            if name in self.bases:
                values = (values - self.bases[name].centre) @ self.bases[name].whitening
            elif type(values) is np.ndarray and not values.flags.forc:
                values = values.copy("K" if name in self.slopes else "C")
            if self.has_intercept(name):
                values = WithIntercept(values)
        return Extended(as_dense(values)) if self.precise and values.dtype.kind == "f" else values

    def _fold(
        self, visit: Callable[[Block, slice], Any], merge: Callable[..., Any], spans: list[slice]
    ) -> Any:
        mapped = any(isinstance(c, Deferred) and c.mapped for c in self.columns.values())
        keeps_columns = not (mapped or self.precise)

        def on_block(number: int) -> Any:
            block = self._block(spans[number])
            if keeps_columns:
                block.hoisted = self._hoisted.setdefault(
                    (spans[number].start, spans[number].stop), {}
                )
            return visit(block, spans[number])

        result = folded_blocks(on_block, len(spans), merge)
        if self.check:
            self.check.is_due = False
        return result

    def totals(self, kernel: Callable[..., Sums], arguments: tuple[Array, ...], order: int) -> Any:
        """The kernel's sums up to an order, in a form that merges with those of other rows."""
        if self._only_block is None:
            if self.discrete and self._tally:
                return self._tally.totals(kernel, arguments, order)
            spans = self._spans()
            if len(spans) > 1 or not self.is_plain or self.check:
                return self._fold(
                    lambda b, _: self._staged(b, kernel, arguments, order), merged_sums, spans
                )
            self._only_block = block = self._block(spans[0])
            if self.slopes:  # on one block, building the intercept saves more calls than it costs
                block.data = {name: as_dense(values) for name, values in block.data.items()}
        return self._staged(self._only_block, kernel, arguments, order)

    def _staged(self, block: Block, kernel: Any, arguments: tuple[Array, ...], order: int) -> Any:
        sums: dict[str, Any] = {}
        block.rough = False
        for reached, stage in enumerate(kernel(block, *arguments)):
            sums |= stage
            if reached == order:
                break
            block.rough = self.rough and reached == 1  # the Hessian's sums come next
        return sums

    def reduce(self, kernel: Callable[..., Sums], *arguments: Array) -> Any:
        """The kernel's sums over all blocks. The latest are kept, to be asked for again."""
        order = self.order if arguments else 2
        quality = order - 0.5 * (self.rough and order == 2)
        if kernel in self._latest:
            earlier, reached, sums = self._latest[kernel]
            if reached >= quality and all(map(_is_same, arguments, earlier)):
                return sums
        totals = self.totals(kernel, arguments, order)
        for name, value in totals.items():
            if type(value) is Merging:
                totals[name] = value = value.finish(value.value)
            if self.precise:
                totals[name] = Extended.of(value)
        sums = SimpleNamespace(**totals)
        self._latest[kernel] = arguments, quality, sums
        return sums

    def each(self, formula: Callable[..., Array], *arguments: Array) -> Array:
        """The value of a formula for every row."""

        def values_in(block: Block) -> Array:
            values = np.asarray(rounded(formula(block, *arguments)))
            return values if values.ndim else np.full(block.length, values)

        spans = self._spans(for_each_class=True)
        if len(spans) == 1:
            return values_in(self._block(spans[0]))
        first = values_in(self._block(slice(0, 1)))
        result = np.empty((self.length, *first.shape[1:]), first.dtype)
        self._fold(lambda b, span: result.__setitem__(span, values_in(b)), lambda *_: None, spans)
        return result

    def resolved(self, squares: Array, beside: Array) -> Array:
        """A sum of squared residuals, which is 0 if it is only the rounding of `beside`."""
        if self.many:
            return squares
        if isinstance(squares, float) and isinstance(beside, float) and not self.precise:
            self.doubtful |= bool(squares < 1e-13 * beside)
            return squares
        sizes, scales = rounded(squares), rounded(beside)
        is_square = np.ndim(sizes) > 1 and sizes.shape[-1] == sizes.shape[-2]
        if is_square and (not np.count_nonzero(sizes != sizes.mT) or (sizes < 0).any()):
            sizes, scales = diagonal_of(sizes), diagonal_of(scales)
        if not self.precise:
            self.doubtful |= bool(np.count_nonzero(sizes < 1e-13 * scales))
            return squares
        return np.where(np.abs(rounded(squares)) < 1e-56 * np.abs(rounded(beside)), 0.0, squares)

    def solve(self, matrix: Array, side: Array) -> Array:
        """The solution of normal equations; NaN where they are singular."""
        inverse = matrix_inverse(matrix)
        solution = _applied(inverse, side)
        if self.precise or self.many:
            return solution
        solution = solution + _applied(inverse, side - _applied(matrix, solution))
        # The trace of the inverse on a unit diagonal bounds the least eigenvalue from both sides.
        low, high = least_and_most(diagonal_of(inverse) * diagonal_of(matrix))
        if not (low > 0 and high * matrix.shape[-1] < 1e6):
            self.doubtful |= bool(np.any(least_eigenvalue(matrix) < 1e-6))
        if self.length * self.width**2 <= _SMALL_SYSTEM_WORK:
            sizes = np.abs(solution)
            growth = _applied(np.abs(inverse), _applied(np.abs(matrix), sizes))
            self.doubtful |= bool(np.count_nonzero(growth > 1e-11 / EPSILON * sizes))
        return solution

    def solve_together(self, matrix: list[list[Array]], side: list[Array]) -> Array:
        """`solve` for scalar unknowns, which then run along the first axis."""
        if self.precise:
            return self.solve(Extended.of(matrix), Extended.of(side))
        flat = np.stack(np.broadcast_arrays(*itertools.chain(*matrix), *side), axis=-1)
        square = flat[..., : -len(side)].reshape(*flat.shape[:-1], len(side), len(side))
        return self.solve(square, flat[..., -len(side) :]).T


def _applied(matrix: Array, vector: Array) -> Array:
    if type(matrix) is type(vector) is np.ndarray and (matrix.ndim, vector.ndim) == (2, 1):
        return matrix.dot(vector)
    return (matrix * vector[..., None, :]).sum(-1)


def _total_weight(block: Block) -> Sums:
    yield {"n": block.count()}


def _is_same(first: Array, second: Array) -> bool:
    if first is second:
        return True
    if isinstance(first, float) and isinstance(second, float):
        return first == second
    return getattr(first, "shape", ()) == getattr(second, "shape", ()) and not np.count_nonzero(
        first != second
    )
