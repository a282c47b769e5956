"""Columns of data that are too large to copy, and so are converted a block at a time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from derive.runtime.spec import Array


def _recycled(numbers: int) -> int:
    """Have the allocator reuse the buffers of temporaries of this size, from block to block.

    glibc returns freed memory to the system, and faults it in again at several times the cost of
    the arithmetic, until it has once seen a larger array freed. This one is never touched.
    """
    np.empty(16 * numbers)
    return numbers


BLOCK_NUMBERS = _recycled(131_072)  # with its temporaries, about what one core's cache holds
MOST_BLOCK_ROWS = 32_768


class Unbuilt(NDArrayOperatorsMixin):
    """Stands for an array, and builds it only for a use that needs every entry at once."""

    shape: tuple[int, ...]
    dtype = np.dtype(float)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Array, **options: Any
    ) -> Array:
        return getattr(ufunc, method)(*map(as_dense, inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


class Deferred(Unbuilt):
    """`source[kept].astype(dtype)`, where the source may also be sparse or a mapped file."""

    def __init__(self, source: Array, kept: Array, dtype: Any, mapped: bool) -> None:
        self.source, self.kept, self.dtype, self.mapped = source, kept, np.dtype(dtype), mapped
        self.shape = (source.shape[0] if kept is None else len(kept), *source.shape[1:])

    def __getitem__(self, rows: Any) -> Array:
        if not isinstance(rows, slice | np.ndarray):
            return np.asarray(self)[rows]
        part = self.stored(rows)
        return part.toarray() if is_sparse(part) else part

    def stored(self, rows: Any) -> Array:
        """Some rows, which are still sparse if the source is."""
        part = rows_at(self.source, rows if self.kept is None else self.kept[rows])
        return part.astype(self.dtype, copy=False)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self[:]


def as_dense(values: Array) -> Array:
    return np.asarray(values) if isinstance(values, Unbuilt) else values


def is_sparse(values: Any) -> bool:
    return hasattr(values, "tocsr")


def rows_at(values: Array, chosen: Array) -> Array:
    """`values[chosen]`, by the quickest way. A slice has no step."""
    is_list = isinstance(chosen, np.ndarray) and chosen.dtype.kind != "b"
    if is_list and type(values) is np.ndarray and values.flags.c_contiguous:
        return values.take(chosen, axis=0)
    if isinstance(chosen, slice) and is_sparse(values):  # SciPy would test every column index
        start, stop, _ = chosen.indices(values.shape[0])
        ends = values.indptr[start : stop + 1]
        stored = slice(ends[0], ends[-1])
        parts = values.data[stored], values.indices[stored], ends - ends[0]
        return type(values)(parts, (stop - start, values.shape[1]))
    return values[chosen]


def least_and_most(values: Array) -> tuple[Any, Any]:
    """As Python numbers, or NaN if there is one. Finding a place has far less fixed cost."""
    if values.size > 4096 or not values.flags.c_contiguous:
        return values.min().item(), values.max().item()
    return values.item(values.argmin()), values.item(values.argmax())


def spans_of(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def pieces_of(values: Array) -> Iterable[tuple[int, Array]]:
    """Each block of a column, with the number of its first row."""
    if type(values) is np.ndarray and values.size <= BLOCK_NUMBERS:
        return [(0, values)]
    length = values.shape[0]
    width = values.nnz // max(length, 1) if is_sparse(values) else np.prod(values.shape[1:])
    spans = spans_of(length, max(BLOCK_NUMBERS // max(int(width), 2), 1))
    return ((span.start, rows_at(values, span)) for span in spans)
