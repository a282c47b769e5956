"""Telling arrays from batches and Dask collections, and reading each without a copy."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from derive.runtime.data.arguments import WEIGHTS, plain_arguments
from derive.runtime.data.batches import (
    Batch,
    Elsewhere,
    Merge,
    Reader,
    StreamedRows,
    Survey,
    Visit,
    merged_unless_none,
)
from derive.runtime.data.inputs import Dataset, checked_data, no_rows, read_data, sizes_of
from derive.runtime.data.labels import sorted_labels, two_classes
from derive.runtime.data.passes import large_job
from derive.runtime.data.tables import frame_keys, named_columns
from derive.runtime.errors import DataError
from derive.runtime.extensions import adapter
from derive.runtime.spec import Array, Spec


class Batches:
    """The user's source: an iterable, or a function that returns one."""

    noun = "batch"

    def __init__(self, source: Any, names: Sequence[str]) -> None:
        self.source, self.names, self.count = source, names, 0

    def __iter__(self) -> Iterator[Batch]:
        return map(self._named, self.source() if callable(self.source) else self.source)

    def fold(self, visit: Visit, merge: Merge) -> Any:
        """`visit` of each batch and its number, merged in order. None stands for no result."""
        with large_job() as job:
            results = job.counted(itertools.starmap(visit, enumerate(self)), self.count)
            total = reduce(partial(merged_unless_none, merge), results, None)
            self.count = job.done
            return total

    def _named(self, batch: Any) -> Batch:
        names, keys = self.names, frame_keys(batch)
        if keys is not None and (names[1:] or names[0] in keys or isinstance(batch, Mapping)):
            wanted = {name: name for name in names}
            if "weights" in keys and "weights" not in names:
                wanted[WEIGHTS] = "weights"
            if isinstance(batch, Mapping) and set(names) <= set(batch):
                return {key: batch[name] for key, name in wanted.items()}
            return {key: named_columns(batch, [name], "A batch") for key, name in wanted.items()}
        if not names[1:] and not (isinstance(batch, tuple) and len(batch) == 1):
            if isinstance(batch, tuple) and batch and np.ndim(batch[0]):
                raise self._wrong_form(batch)
            return {names[0]: batch}
        if not isinstance(batch, tuple | list) or len(batch) != len(names):
            raise self._wrong_form(batch)
        return dict(zip(names, batch, strict=True))

    def _wrong_form(self, batch: Any) -> DataError:
        size = f" of {len(batch)} items" if isinstance(batch, tuple | list) else ""
        return DataError(
            f"A batch is a {type(batch).__name__}{size}, but needs to be ({', '.join(self.names)}),"
            ' or a mapping with those names and, if there are any, "weights".'
        )


def read_batches(
    spec: Spec,
    source: Any,
    settings: Mapping[str, Any],
    missing: str,
    known: Mapping[str, Array] | None,
) -> Dataset:
    reader = Reader(spec, settings, missing, source.noun, {})
    survey = source.fold(partial(reader.located, reader.survey), Survey.joined)
    if survey is None or not survey.lengths:
        raise no_rows("The source of batches", bool(survey and survey.dropped))
    columns = [column for column in spec.data if column.name in survey.shapes]
    classes = dict(known or {})
    for column in columns:
        if column.name in survey.labels and column.name not in classes:
            try:
                labels = sorted_labels(list(survey.labels[column.name]))
            except TypeError as error:
                raise DataError(
                    f"The labels in {column.name} cannot be sorted: {error}."
                ) from error
            is_binary = column.structure != "label"
            classes[column.name] = two_classes(column.name, labels) if is_binary else labels
    length = sum(survey.lengths.values())
    sizes = sizes_of(spec, survey.shapes, classes, settings)
    rows = StreamedRows({}, None, length, *sizes, source=source, survey=survey)
    rows.reader = reader._replace(classes=classes)
    # The columns gather themselves from `rows`, which no later change of basis affects.
    gathered = {
        c.name: Elsewhere(
            rows, c.name, survey.shapes[c.name], np.intp if c.structure == "label" else float
        )
        for c in columns
    }
    weights = Elsewhere(rows, WEIGHTS, (), float) if survey.weighted else None
    return Dataset(
        rows.changed(columns=gathered, weights=weights),
        classes,
        settings,
        survey.dropped,
        None,
        survey.headers,
    )


def require_data(given: Mapping[str, Any]) -> None:
    if absent := [name for name, values in given.items() if values is None]:
        raise TypeError(f"No data were given for {', '.join(absent)}.")


def _is_source(first: Any, alone: bool) -> bool:
    """Whether the only argument that was given stands for batches, and not for one column."""
    if hasattr(first, "__array__") or hasattr(first, "shape") or frame_keys(first) is not None:
        return False
    if isinstance(first, Sequence):
        return not alone and len(first) > 0 and isinstance(first[0], tuple | Mapping)
    return callable(first) or (
        isinstance(first, Iterable) and not isinstance(first, set | frozenset | MappingView)
    )


def read_any(
    spec: Spec,
    given: Mapping[str, Any],
    weights: Any,
    settings: Mapping[str, Any],
    missing: str = "raise",
    classes: Mapping[str, Array] | None = None,
    batches: Any = None,
) -> Dataset:
    """`read_data` for arrays, batches and Dask collections alike, without copying them."""
    if (
        batches is weights is None
        and missing == "raise"
        and (found := plain_arguments(spec, given))
    ):
        return checked_data(spec, found, settings, classes or {}, lazily=True)
    first, *others = given.values()
    if (
        batches is None
        and all(values is None for values in others)
        and _is_source(first, not others)
    ):
        batches, first = first, None
    if batches is not None:
        if any(values is not None for values in (first, weights, *others)):
            raise TypeError(
                "Batches hold all the data and any weights, so give nothing beside them."
            )
        if isinstance(batches, Iterator):
            raise DataError(
                "An iterator can be read only once, and a fit reads its data several times. Pass "
                "a function that returns the batches, or collect single values in a list."
            )
        return read_batches(spec, Batches(batches, list(given)), settings, missing, classes)
    require_data(given)
    if any(hasattr(type(values), "__dask_graph__") for values in (first, weights, *others)):
        chunks = adapter("dask").Chunks(given if weights is None else {**given, WEIGHTS: weights})
        return read_batches(spec, chunks, settings, missing, classes)
    return read_data(spec, given, weights, settings, missing, classes, lazily=True)
