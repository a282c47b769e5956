"""Counting repeated rows of whole numbers, so that a pass meets each distinct row once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from derive.runtime.data.columns import least_and_most
from derive.runtime.spec import Array

_MOST_CELLS = 2**15


def tallied(
    blocks: Iterable[tuple[Mapping[str, Array], Array]], most: int
) -> tuple[dict[str, Array], Array] | None:
    """The distinct rows and their total weights, or None unless a table of `most` cells has them.

    Each block is its columns and its weights, which are positive or None.
    """
    counts: Array = None
    shape: tuple[int, ...] = ()
    for columns, weights in blocks:
        ranges = [least_and_most(column) for column in columns.values() if column.ndim == 1]
        if len(ranges) < len(columns) or not all(0 <= low <= high < most for low, high in ranges):
            return None
        needed = tuple(int(high) + 1 for _, high in ranges)
        earlier, shape = shape, tuple(map(max, needed, shape or needed))
        if math.prod(shape) > min(most, _MOST_CELLS):
            return None
        first, *others = (column.astype(np.intp, copy=False) for column in columns.values())
        for column, size in zip(others, shape[1:], strict=True):
            first = first * size + column
        table = np.bincount(first, weights, math.prod(shape)).reshape(shape).astype(float)
        if earlier:
            table[tuple(map(slice, earlier))] += counts
        counts = table
    cells = counts.nonzero()
    distinct = {n: at.astype(c.dtype) for (n, c), at in zip(columns.items(), cells, strict=True)}
    return distinct, counts[cells]
