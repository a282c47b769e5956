"""One block of rows, and the reductions over it whose results merge from block to block."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.data.columns import BLOCK_NUMBERS, rows_at, spans_of
from derive.runtime.data.design import (
    Covariates,
    as_dense,
    cross_product,
    over_rows,
    times_rows,
    unit_weights,
)
from derive.runtime.numeric.elementary import log_add_exp, logsumexp
from derive.runtime.numeric.extended import Extended, rounded
from derive.runtime.numeric.linalg import contract
from derive.runtime.spec import Array

_MOST_CLASSES_FOR_ONE_HOT = 24
_RUN_ROWS = 128
_MOST_ROWS_FOR_DOT = 2048  # to here, BLAS's many running sums are as accurate as a pairwise one


class Merging(NamedTuple):
    """A block's result that merges otherwise than by addition."""

    value: Any
    merge: Callable[[Any, Any], Any]
    finish: Callable[[Any], Array] = lambda value: value

    def __add__(self, other: Any) -> Merging:
        return self._replace(value=self.merge(self.value, other.value))


class Block:
    """Rows run along the first axis of every value, and every sum takes in the weights."""

    rough = False  # six digits are enough for the large products

    def __init__(
        self,
        data: Mapping[str, Array],
        weights: Array,
        length: int,
        constants: Mapping[str, Array],
        sizes: Mapping[str, int],
        slopes: Mapping[str, Array],
    ) -> None:
        self.data, self.weights, self.length = data, weights, length
        self.constants, self.sizes, self.slopes = constants, sizes, slopes
        self.hoisted: dict[str, Array] = {}

    def is_slope(self, name: str) -> Array:
        return self.slopes[name]

    @property
    def row(self) -> Array:
        return np.arange(self.length)

    def once(self, name: str, compute: Callable[[], Array]) -> Array:
        """A column that no parameter changes, kept from one pass to the next."""
        if name not in self.hoisted:
            self.hoisted[name] = compute()
        return self.hoisted[name]

    def count(self) -> Array:
        return np.float64(self.length) if self.weights is None else self.weights.sum()

    def sum(self, values: Array) -> Array:
        if self.weights is None and values.ndim == 1:
            return _total_of(values)
        weights = unit_weights(self.length) if self.weights is None else self.weights
        if values.ndim > 2:
            return times_rows(values, weights).sum(0)
        return cross_product(values, weights)

    def dot(self, first: Array, second: Array) -> Array:
        """The sum over rows of the elementwise product."""
        if self.weights is not None:
            first = times_rows(first, self.weights)
        if first.ndim == 1:
            return over_rows(first, second)
        letters = "ijklm"[: first.ndim]
        return contract(f"{letters},{letters}->{letters[1:]}", as_dense(first), as_dense(second))

    def cross(self, left: Array, right: Array, factor: Array = None) -> Array:
        """leftᵀ diag(factor) right."""
        weights = self.weights if factor is None else times_rows(factor, self.weights)
        return cross_product(left, right, weights, self.rough)

    def contract(self, subscripts: str, *operands: Array) -> Array:
        """`np.einsum` over the rows too, as two halves that meet in one matrix product."""
        inputs, output = subscripts.split("->")
        pairs = sorted(zip(inputs.split(","), operands, strict=True), key=lambda p: -len(p[0]))
        sizes = {c: n for own, array in pairs for c, n in zip(own, array.shape[1:], strict=True)}
        halves: tuple[list[tuple[str, Array]], ...] = ([], [])

        def width(half: list[tuple[str, Array]], more: str = "") -> int:
            return math.prod(sizes[c] for c in {*more, *"".join(own for own, _ in half)})

        for own, array in pairs:
            min(halves, key=lambda half: width(half, own)).append((own, array))
        if self.weights is not None or not halves[1]:
            halves[1].insert(
                0, ("", np.ones(self.length) if self.weights is None else self.weights)
            )
        # The same operands under other letters make a symmetric product, which is half the work.
        first_ids, second_ids = ([id(array) for _, array in half] for half in halves)
        letters = [[c for own, _ in half for c in own] for half in halves]
        is_square = first_ids == second_ids and len({*letters[0], *letters[1]}) == len(
            letters[0] + letters[1]
        )
        total = np.zeros([sizes[c] for c in output])
        dtype = np.float32 if self.rough and self.length > _MOST_ROWS_FOR_DOT else float
        for span in spans_of(self.length, max(BLOCK_NUMBERS // max(map(width, halves)), 256)):
            left, first = _row_product(halves[0], span, dtype)
            right, second = (
                ("".join(letters[1]), first) if is_square else _row_product(halves[1], span, dtype)
            )
            total = total + contract(f"{left}i,{right}i->{output}", first, second)
        return total

    def by_class(self, labels: Array, classes: int) -> ByClass:
        return ByClass(self, labels, classes)

    def min(self, values: Array) -> Merging:
        return Merging(rounded(values).min(axis=0), np.minimum)

    def max(self, values: Array) -> Merging:
        return Merging(rounded(values).max(axis=0), np.maximum)

    def logsumexp(self, values: Array) -> Merging:
        if self.weights is not None:
            values = (values.T + np.log(self.weights)).T
        return Merging(logsumexp(values.transpose(*range(1, values.ndim), 0)), log_add_exp)

    def quantile(self, values: Array, level: Array, weights: Array = None) -> Merging:
        if weights is None or np.ndim(weights) == 0:
            weights = self.weights
        else:
            weights = times_rows(weights, self.weights)
        parts = [(rounded(values), rounded(weights))]
        return Merging(parts, list.__add__, lambda found: _quantile_of(found, rounded(level)))


def _total_of(values: Array) -> Array:
    """Twice as quick as `sum`, and as accurate, since BLAS adds up only short runs."""
    if type(values) is not np.ndarray or not values.flags.c_contiguous:
        return values.sum()
    if len(values) <= _MOST_ROWS_FOR_DOT:
        return values.dot(unit_weights(len(values)))
    whole = len(values) - len(values) % _RUN_ROWS
    runs = values[:whole].reshape(-1, _RUN_ROWS).dot(unit_weights(_RUN_ROWS))
    return runs.sum() + values[whole:].sum()


def _row_product(factors: list[tuple[str, Array]], span: slice, dtype: Any) -> tuple[str, Array]:
    """Some rows of a product, along its last axis, where NumPy's loops are quick."""
    joint = "".join(dict.fromkeys("".join(own for own, _ in factors)))
    product, dense = None, {id(array): as_dense(array[span]) for _, array in factors}
    for own, array in factors:
        turned = dense[id(array)].transpose(*(1 + own.index(c) for c in joint if c in own), 0)
        if type(turned) is np.ndarray:
            turned = np.ascontiguousarray(turned, dtype)
        padded = turned[tuple(slice(None) if c in own else None for c in joint)]
        product = padded if product is None else product * padded
    return joint, product


def _quantile_of(parts: list[tuple[Array, Array]], level: Array) -> Array:
    """The point with a share `level` of the weight below it; the middle of a tie."""
    values = np.concatenate([part for part, _ in parts])
    if all(weights is None for _, weights in parts) and np.ndim(level) == 0:
        target = level * len(values)
        at = min(int(target * (1 + 1e-14)), len(values) - 1)
        values.partition(at, axis=0)
        lower = values[:at].max(axis=0) if at >= max(target * (1 - 1e-14), 1) else values[at]
        return lower + (values[at] - lower) / 2
    weights = np.concatenate([np.ones(p.shape) if w is None else w for p, w in parts])
    values, weights = np.broadcast_arrays(values, weights)
    order = np.argsort(values, axis=0)
    values = np.take_along_axis(values, order, 0)
    running = np.take_along_axis(weights, order, 0).cumsum(axis=0)
    target = level * running[-1]
    ends = [(running >= target * slack).argmax(axis=0) for slack in (1 - 1e-14, 1 + 1e-14)]
    lower, upper = (np.take_along_axis(values, end[None], 0)[0] for end in ends)
    return lower + (upper - lower) / 2


class ByClass:
    """The sums of a block within each class, with the classes along the first axis."""

    def __init__(self, block: Block, labels: Array, classes: int) -> None:
        self.block, self.labels, self.classes = block, labels, classes

    def count(self) -> Array:
        if isinstance(self.block.weights, Extended):
            return self._each("count")
        return np.bincount(self.labels, self.block.weights, self.classes).astype(float)

    def sum(self, values: Array) -> Array:
        if isinstance(values, Extended) or values.ndim > 2:
            return self._each("sum", values)
        if values.ndim == 1:
            return np.bincount(self.labels, times_rows(values, self.block.weights), self.classes)
        if self.classes <= _MOST_CLASSES_FOR_ONE_HOT or isinstance(values, Covariates):
            return cross_product(self._members(), values)
        width = values.shape[1]
        cells = np.arange(self.classes * width).reshape(-1, width).take(self.labels, axis=0)
        values = times_rows(values, self.block.weights)
        return np.bincount(cells.ravel(), values.ravel(), self.classes * width).reshape(-1, width)

    def _members(self) -> Array:
        """Each row's weight in each class."""
        members = (self.labels == np.arange(self.classes)[:, None]).astype(float)
        return (members if self.block.weights is None else members * self.block.weights).T

    def dot(self, first: Array, second: Array) -> Array:
        return self.sum(first * second)

    def cross(self, *operands: Array) -> Array:
        values = operands[0]
        if len(operands) > 2 or operands[1] is not values or type(values) is not np.ndarray:
            return self._each("cross", *operands)
        if self.block.weights is not None:
            values = times_rows(values, np.sqrt(self.block.weights))
        order, spans = self._sorted()
        ordered = rows_at(values, order)
        parts = (ordered[span] for span in spans)
        return np.array([part.T.dot(part) for part in parts])

    def contract(self, subscripts: str, *operands: Array) -> Array:
        return self._each("contract", subscripts, *operands)

    def _sorted(self) -> tuple[Array, list[slice]]:
        """The rows in the order of their classes, and where each class lies in that order."""
        narrow = self.labels.astype(np.min_scalar_type(self.classes))  # NumPy sorts it by counting
        ends = np.bincount(self.labels, minlength=self.classes).cumsum().tolist()
        return narrow.argsort(kind="stable"), list(map(slice, [0, *ends], ends))

    def _each(self, method: str, *operands: Any) -> Array:
        order, spans = self._sorted()
        arrays = {id(item): item for item in operands if not isinstance(item, str)}
        ordered = {key: rows_at(array, order) for key, array in arrays.items()}
        weights, results = self.block.weights, []
        for span in spans:
            own = None if weights is None else weights[order[span]]
            taken = {key: array[span] for key, array in ordered.items()}
            within = Block({}, own, span.stop - span.start, {}, {}, {})
            results.append(getattr(within, method)(*(taken.get(id(o), o) for o in operands)))
        return np.stack(results)


class ManyAtOnce(Block):
    """A block of scalar data, met by many values of the parameters along a second axis."""

    def sum(self, values: Array) -> Array:
        return values.sum(0) if self.weights is None else self.weights @ values

    def dot(self, first: Array, second: Array) -> Array:
        return self.sum(first * second)
