"""Rows that are read a batch at a time on every pass, here or on other machines."""

from __future__ import annotations

import copy
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.data.arguments import WEIGHTS, Arguments, holds_labels, read_arguments
from derive.runtime.data.block import Block, Merging
from derive.runtime.data.columns import Unbuilt, is_sparse, pieces_of
from derive.runtime.data.inputs import checked_data
from derive.runtime.data.labels import distinct_labels
from derive.runtime.data.passes import merged_sums
from derive.runtime.data.rows import Rows
from derive.runtime.errors import DataError
from derive.runtime.spec import Array, Spec, Sums

Batch = dict[str, Any]  # each data argument, and perhaps the weights
Visit = Callable[[int, Batch], Any]
Merge = Callable[[Any, Any], Any]
_SAME_ROWS_NEEDED = "A fit reads them several times, and needs the same rows each time."


def merged_unless_none(merge: Merge, first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else merge(first, second)


class Survey(NamedTuple):
    """What the first pass finds out."""

    lengths: dict[int, int]  # by the batch's number
    dropped: int
    shapes: dict[str, tuple[int, ...]]
    labels: dict[str, set[Any]]
    headers: dict[str, list[str]]
    sparse: set[str]
    weighted: bool
    checksum: float

    def joined(self, other: Survey) -> Survey:
        if not (self.shapes and other.shapes):
            return (self if self.shapes else other)._replace(dropped=self.dropped + other.dropped)
        where = f"in part {min(other.lengths)} of the data"
        for name, shape in self.shapes.items():
            if shape != other.shapes[name]:
                raise DataError(
                    f"{name} has {other.shapes[name][0]} columns {where}, not {shape[0]}."
                )
            if self.headers.get(name) != other.headers.get(name) and shape:
                raise DataError(f"{name} has other columns, or another order of them, {where}.")
        return self._replace(
            lengths=operator.ior(self.lengths, other.lengths),
            weighted=self.weighted or other.weighted,
            dropped=self.dropped + other.dropped,
            labels={name: own | other.labels[name] for name, own in self.labels.items()},
            checksum=self.checksum + other.checksum,
        )


class Reader(NamedTuple):
    """Turns one batch into rows. It travels to the workers, so it holds no data."""

    spec: Spec
    settings: Mapping[str, Any]
    missing: str
    noun: str
    classes: Mapping[str, Array]

    def _arguments(self, batch: Batch) -> Arguments:
        given = {name: values for name, values in batch.items() if name != WEIGHTS}
        return read_arguments(self.spec, given, batch.get(WEIGHTS), self.missing)

    def located(self, visit: Visit, number: int, batch: Batch) -> Any:
        try:
            with np.errstate(all="ignore"):
                return visit(number, batch)
        except DataError as error:
            raise DataError(f"In {self.noun} {number}: {error}") from None

    def survey(self, number: int, batch: Batch) -> Survey:
        found = self._arguments(batch)
        if not found.length:
            return Survey({}, found.dropped, {}, {}, {}, set(), False, 0.0)
        columns = [column for column in self.spec.data if column.name in batch]
        labelled = [column.name for column in columns if holds_labels(self.spec, column)]
        return Survey(
            {number: found.length},
            found.dropped,
            {column.name: found.arrays[column.name].shape[1:] for column in columns},
            {name: set(distinct_labels(found, name).tolist()) for name in labelled},
            found.headers,
            {name for name, array in found.arrays.items() if is_sparse(array)},
            WEIGHTS in found.arrays,
            _checksum(found),
        )

    def applied(
        self, task: Callable[[int, Rows], Any], changes: Any, number: int, batch: Batch
    ) -> tuple[int, float, Any] | None:
        found = self._arguments(batch)
        if not found.length:
            return None
        rows = checked_data(self.spec, found, self.settings, self.classes, lazily=True).rows
        *fields, rough = changes
        rows.sizes, rows.bases, rows.precise = fields
        rows.rough = rough
        return found.length, _checksum(found), task(number, rows)


def _checksum(found: Arguments) -> float:
    """Of one column of each argument: enough to notice a source that draws new rows."""
    total = 0.0
    for array in found.arrays.values():
        if not is_sparse(array) and array.dtype.kind in "biuf" and array.size:
            for _, piece in pieces_of(array[(slice(None), *[0] * (array.ndim - 1))]):
                values = piece.astype(float)
                if not (squares := values.dot(values)) < math.inf:
                    values = values[np.isfinite(values)]
                    squares = values.dot(values)
                total += squares
    return total


class Elsewhere(Unbuilt):
    """A column of batches. Only code that cannot work by blocks makes it gather its rows."""

    def __init__(self, rows: StreamedRows, name: str, shape: tuple[int, ...], dtype: Any) -> None:
        self.rows, self.name, self.dtype = rows, name, np.dtype(dtype)
        self.shape = (rows.length, *shape)

    def __getitem__(self, key: Any) -> Array:
        return np.asarray(self)[key]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self.rows.each(partial(_column_of, self.name))


def _column_of(name: str, block: Block) -> Array:
    if name == WEIGHTS:
        return 1.0 if block.weights is None else block.weights
    values = block.data[name]
    return values.columns if name in block.slopes and not block.slopes[name][0] else values


@dataclass(eq=False, repr=False)
class StreamedRows(Rows):
    source: Any = None  # `Batches`, or anything else with its `fold` and its iteration
    reader: Any = None
    survey: Any = None

    def _over_batches(
        self, task: Callable[[int, Rows], Any], merge: Merge, raw: bool = False
    ) -> Any:
        changes = (self.sizes, {} if raw else self.bases, self.precise and not raw, self.rough)
        # The reader is unpickled first, and brings a model compiled in memory, with its kernels.
        visit = partial(self.reader.located, partial(self.reader.applied, task, changes))
        length, checksum, result = (
            self.source.fold(visit, partial(_merged_counts, merge)) or [0] * 3
        )
        if length != self.length:
            raise DataError(
                f"The batches had {self.length} rows at first, and then {length}. "
                + _SAME_ROWS_NEEDED
            )
        if not math.isclose(checksum, self.survey.checksum, rel_tol=1e-11):
            raise DataError(f"The values in the batches have changed. {_SAME_ROWS_NEEDED}")
        return result

    def is_sparse(self, name: str) -> bool:
        return name in self.survey.sparse

    def totals(self, kernel: Callable[..., Sums], arguments: tuple[Array, ...], order: int) -> Any:
        return self._over_batches(partial(_batch_totals, kernel, arguments, order), merged_sums)

    def each(self, formula: Callable[..., Array], *arguments: Array) -> Array:
        parts = self._over_batches(partial(_batch_values, formula, arguments), operator.ior)
        return np.concatenate(list(parts.values()))

    def blocks(self) -> Iterator[Block]:
        changes = (self.sizes, self.bases, self.precise, False)
        for number, batch in enumerate(self.source):
            if found := self.reader.applied(lambda _, rows: rows, changes, number, batch):
                yield from found[-1].blocks()

    @cached_property
    def _starts(self) -> dict[int, int]:
        lengths = self.survey.lengths
        return dict(zip(lengths, itertools.accumulate(lengths.values(), initial=0), strict=False))

    def extremes(self) -> dict[tuple[str, int], tuple[float, int]]:
        return self._over_batches(partial(_batch_extremes, self._starts), _least_of_each, raw=True)

    def subset(self, chosen: Array) -> Rows:
        """`chosen` is a slice, or row numbers in rising order."""
        if isinstance(chosen, slice):
            chosen = np.arange(*chosen.indices(self.length))
        edges = np.searchsorted(chosen, [*self._starts.values(), self.length])
        wanted = {
            number: (self.survey.lengths[number], chosen[low:high] - start)
            for (number, start), low, high in zip(
                self._starts.items(), edges, edges[1:], strict=False
            )
        }
        parts = self._over_batches(partial(_batch_rows, wanted), operator.ior, raw=True).values()
        columns = {name: _joined_rows([own[name] for own, _, _ in parts]) for name in self.columns}
        weights = np.concatenate([np.ones(n) if own is None else own for _, own, n in parts])
        is_weighted = any(own is not None for _, own, _ in parts)
        return Rows(
            columns,
            weights if is_weighted else None,
            len(chosen),
            self.constants,
            self.sizes,
            self.slopes,
            self.bases,
            self.precise,
        )


def _merged_counts(merge: Merge, first: Any, second: Any) -> Any:
    return first[0] + second[0], first[1] + second[1], merge(first[2], second[2])


def _batch_totals(kernel: Any, arguments: Any, order: int, _: int, rows: Rows) -> Any:
    # A quantile holds on to its column, and a source may reuse the buffer under that.
    totals = rows.totals(kernel, arguments, order)
    return {n: copy.deepcopy(v) if type(v) is Merging else v for n, v in totals.items()}


def _batch_values(formula: Any, arguments: Any, number: int, rows: Rows) -> dict[int, Array]:
    return {number: np.array(rows.each(formula, *arguments))}  # a source may reuse its buffer


def _batch_extremes(starts: Mapping[int, int], number: int, rows: Rows) -> Any:
    start = starts.get(number, 0)
    return {key: (value, start + row) for key, (value, row) in rows.extremes().items()}


def _least_of_each(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return {key: min(value, second[key]) for key, value in first.items()}


def _batch_rows(wanted: Mapping[int, tuple[int, Array]], number: int, rows: Rows) -> Any:
    length, chosen = wanted.get(number, (0, None))
    if rows.length != length:
        raise DataError(f"There were {length} rows, and now {rows.length}. {_SAME_ROWS_NEEDED}")
    part = rows.subset(chosen)
    return {number: (part.columns, part.weights, part.length)}


def _joined_rows(parts: list[Array]) -> Array:
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    sparse = sys.modules["scipy.sparse"]  # loaded by whoever made the parts
    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
