"""Telling whether two fits explain the same values, with no need to keep the rows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from derive.runtime.data.design import SparseCovariates, as_dense
from derive.runtime.data.inputs import Dataset
from derive.runtime.spec import Array, Spec

_MIXERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9], np.uint64)


class Digest(NamedTuple):
    """Totals of a hash of each value of one data argument."""

    argument: str
    discrete: bool
    anywhere: float  # the same in any order of the rows, and for weights as for repeated rows
    in_place: float


def digests_of(spec: Spec, data: Dataset) -> list[Digest]:
    """Of the response or, where none is declared, of every argument that might be it."""
    columns = [c for c in spec.data if c.name in spec.response]
    columns = columns or [c for c in spec.data if c.structure != "design"]
    totals, start = np.zeros((len(columns), 2)), 0
    for block in data.rows.blocks():
        places = _hashed(np.arange(start, start + block.length))
        weights = np.ones(block.length) if block.weights is None else block.weights
        for total, column in zip(totals, columns, strict=True):
            hashes = _row_hashes(block.data[column.name])
            total += weights @ hashes, (weights * places) @ hashes
        start += block.length
    return [
        Digest(column.name, column.integer or column.structure == "label", *total)
        for column, total in zip(columns, totals.tolist(), strict=True)
    ]


def digests_agree(first: Digest, second: Digest, ordered: bool) -> bool:
    pairs = [(first.anywhere, second.anywhere), *[(first.in_place, second.in_place)] * ordered]
    return all(math.isclose(*pair, rel_tol=1e-11) for pair in pairs)


def _row_hashes(values: Array) -> Array:
    if not isinstance(values, SparseCovariates):
        return _hashed(as_dense(values)).reshape(values.shape[0], -1).sum(axis=1)
    stored = values.columns.astype(float)
    stored.sum_duplicates()
    stored.data = _hashed(stored.data) - 1  # 0 hashes to 1
    return stored @ np.ones(values.shape[1]) + values.shape[1]


def _hashed(values: Array) -> Array:
    """Numbers between 1 and 2 that bear no relation to `values`, but for equal ones."""
    bits = (np.asarray(values, float) + 0.0).view(np.uint64)  # the sum turns -0 into 0
    for mixer in _MIXERS:
        bits = (bits ^ (bits >> 32)) * mixer
    return 1 + (bits >> 11) * 2.0**-53
