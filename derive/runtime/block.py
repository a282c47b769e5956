"""One block of rows, and the reductions over it whose results merge from block to block."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.design import as_dense, cross_product, times_rows
from derive.runtime.elementary import log_add_exp, logsumexp, one_hot
from derive.runtime.extended import Extended, rounded
from derive.runtime.linalg import contract
from derive.runtime.spec import Array

_MOST_CLASSES_FOR_ONE_HOT = 24


class Merging(NamedTuple):
    """A block's result that merges otherwise than by addition."""

    value: Any
    merge: Callable[[Any, Any], Any]
    finish: Callable[[Any], Array] = lambda value: value

    def __add__(self, other: Any) -> Merging:
        return self._replace(value=self.merge(self.value, other.value))


class Block:
    """Rows run along the first axis of every value, and every sum takes in the weights."""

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
        self._kept: dict[str, Array] = {}

    def is_slope(self, name: str) -> Array:
        return self.slopes[name]

    @property
    def row(self) -> Array:
        return np.arange(self.length)

    def once(self, name: str, compute: Callable[[], Array]) -> Array:
        """A column that no parameter changes, kept from one pass to the next."""
        if name not in self._kept:
            self._kept[name] = compute()
        return self._kept[name]

    def count(self) -> Array:
        return np.float64(self.length) if self.weights is None else self.weights.sum()

    def sum(self, values: Array) -> Array:
        if self.weights is None and values.ndim == 1:
            return values.sum()
        weights = np.ones(self.length) if self.weights is None else self.weights
        if values.ndim > 2:
            return times_rows(values, weights).sum(0)
        return cross_product(values, weights)

    def dot(self, first: Array, second: Array) -> Array:
        """The sum over rows of the elementwise product."""
        first = times_rows(first, self.weights)
        if first.ndim == 1:
            return first @ second
        letters = "ijklm"[: first.ndim]
        return contract(f"{letters},{letters}->{letters[1:]}", as_dense(first), as_dense(second))

    def cross(self, left: Array, right: Array, factor: Array = None) -> Array:
        """leftᵀ diag(factor) right."""
        weights = self.weights if factor is None else times_rows(factor, self.weights)
        return cross_product(left, right, weights)

    def contract(self, subscripts: str, *operands: Array) -> Array:
        """`np.einsum` over the rows too, as two halves that meet in one matrix product."""
        inputs, output = subscripts.split("->")
        pairs = list(zip(inputs.split(","), map(as_dense, operands), strict=True))
        sizes = {c: n for own, array in pairs for c, n in zip(own, array.shape[1:], strict=True)}
        halves: list[tuple[str, Array]] = [("", self.weights), ("", None)]
        for own, array in sorted(pairs, key=lambda pair: -len(pair[0])):
            widths = [np.prod([sizes[c] for c in {*own, *half}]) for half, _ in halves]
            side = int(np.argmin(widths))
            halves[side] = _row_product(*halves[side], own, array)
        (left, first), (right, second) = halves
        if second is None:
            right, second = "", np.ones(self.length)
        return contract(f"i{left},i{right}->{output}", first, second)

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


def _row_product(letters: str, first: Array, own: str, second: Array) -> tuple[str, Array]:
    if first is None:
        return own, second
    joint = "".join(dict.fromkeys(letters + own))

    def padded(array: Array, present: str) -> Array:
        turned = array.transpose(0, *(1 + present.index(c) for c in joint if c in present))
        return turned[(slice(None), *(slice(None) if c in present else None for c in joint))]

    return joint, padded(first, letters) * padded(second, own)


def _quantile_of(parts: list[tuple[Array, Array]], level: Array) -> Array:
    """The point with a share `level` of the weight below it; the middle of a tie."""
    values = np.concatenate([part for part, _ in parts])
    if parts[0][1] is None and np.ndim(level) == 0:
        return np.quantile(
            values, level, axis=0, method="averaged_inverted_cdf", overwrite_input=True
        )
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
        if self.classes > _MOST_CLASSES_FOR_ONE_HOT:
            return np.stack([self.sum(column) for column in as_dense(values).T], axis=1)
        return self.block.cross(one_hot(self.labels, self.classes), values)

    def dot(self, first: Array, second: Array) -> Array:
        return self.sum(first * second)

    def cross(self, *operands: Array) -> Array:
        return self._each("cross", *operands)

    def contract(self, subscripts: str, *operands: Array) -> Array:
        return self._each("contract", subscripts, *operands)

    def _each(self, method: str, *operands: Any) -> Array:
        order = np.argsort(self.labels, kind="stable")
        ends = np.bincount(self.labels, minlength=self.classes).cumsum()
        results = []
        for members in np.split(order, ends[:-1]):
            weights = None if self.block.weights is None else self.block.weights[members]
            taken = {
                id(item): item if isinstance(item, str) else item[members] for item in operands
            }
            within = Block({}, weights, len(members), {}, {}, {})
            results.append(getattr(within, method)(*(taken[id(item)] for item in operands)))
        return np.stack(results)


class ManyAtOnce(Block):
    """A block of scalar data, met by many values of the parameters along a second axis."""

    def sum(self, values: Array) -> Array:
        return values.sum(0) if self.weights is None else self.weights @ values

    def dot(self, first: Array, second: Array) -> Array:
        return self.sum(first * second)
