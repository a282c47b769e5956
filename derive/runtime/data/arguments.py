"""From whatever the user passed to arrays of one length, and the rows of them that count."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from derive.runtime.data.columns import MOST_BLOCK_ROWS, Deferred, is_sparse, pieces_of, rows_at
from derive.runtime.data.tables import Cell, Headers, located, plain_columns
from derive.runtime.errors import DataError
from derive.runtime.spec import Array, Bounds, Column, Spec

WEIGHTS = "weights="  # the key of the frequency weights, since a data argument may have their name
_WEIGHTS_COLUMN = Column(WEIGHTS, Bounds(0, np.inf, "[)"))


@dataclass(eq=False, repr=False)
class Arguments:
    """The data in the types that they came in, and not copied."""

    arrays: dict[str, Array]  # the weights too, if there are some
    headers: Headers = field(default_factory=dict)
    length: int = 0  # of the rows that count
    kept: Array = None  # their numbers, where some were left out
    dropped: int = 0  # for a missing value
    mapped: bool = False  # some array is a file mapped to memory

    def column(self, name: str, dtype: Any = float, lazily: bool = True) -> Array:
        """The rows that count. With `lazily`, many are converted only as they are used."""
        array = self.arrays[name]
        is_whole = type(array) is np.ndarray and self.kept is None
        if is_whole and (
            array.size <= MOST_BLOCK_ROWS or (array.dtype == dtype and not self.mapped)
        ):
            return array.astype(dtype, copy=False)
        column = Deferred(array, self.kept, dtype, self.mapped)
        return column if lazily and np.prod(column.shape) > MOST_BLOCK_ROWS else column[:]

    def sparse_column(self, name: str) -> Array:
        array = self.arrays[name].astype(float, copy=False)
        return array if self.kept is None else rows_at(array, self.kept)

    def row_number(self, row: int) -> int:
        """Among the user's rows."""
        return int(row if self.kept is None else self.kept[row])

    def title(self, name: str) -> str:
        header = self.headers.get(name, [])
        is_renamed = len(header) == 1 and header[0] != name
        return f'{name} ("{header[0]}")' if is_renamed else name_of(name)

    def fault(self, name: str, value: Any, row: int, place: Any, reason: str) -> DataError:
        """The error for one value, at `place` within the row."""
        row, header = self.row_number(row), self.headers.get(name, [])
        where = f"row {row}" + "".join(f", column {at}" for at in place)
        if len(header) > 1:
            where += f' ("{header[place[0]]}")'
        if is_missing(value):
            reason = ""
            message = (
                f"{self.title(name)} has a missing value (NaN or masked) in {where}. "
                'Remove the row, or pass missing="drop".'
            )
        else:
            shown = repr(value.item() if isinstance(value, np.generic) else value)
            message = f"{self.title(name)} has {shown.removesuffix('.0')} in {where}, {reason}."
        column = int(place[0]) if len(place) else 0
        return located(DataError(message), Cell(name_of(name), row, column, reason))

    def refuse_any(self, name: str, values: Array, wrong: Array, reason: str, at: int = 0) -> None:
        """Raise the error for the first of the `values` that is `wrong`. They begin at row `at`."""
        if wrong.any():
            row, *place = np.unravel_index(np.argmax(wrong), wrong.shape)
            raise self.fault(name, values[row, *place], at + int(row), place, reason)


def name_of(key: str) -> str:
    return "weights" if key == WEIGHTS else key


def holds_labels(spec: Spec, column: Column) -> bool:
    """Class labels, or the outcome of a binary regression, which may be any two labels."""
    found = spec.prediction
    is_outcome = found is not None and found.kind == "binary" and found.target == column.name
    return column.structure == "label" or is_outcome


def plain_arguments(spec: Spec, given: Mapping[str, Any]) -> Arguments | None:
    """The usual case at the least cost: NumPy arrays of numbers, each of the right shape."""
    length = 0
    for column in spec.data:
        array = given.get(column.name)
        wanted = 1 if column.structure == "label" else 1 + len(column.axes)
        if type(array) is np.ndarray and array.ndim == wanted and array.dtype.kind in "biuf":
            if not len(array) or len(array) != (length := length or len(array)):
                return None
        elif column.name in given:
            return None
    return Arguments(dict(given), {}, length)


def read_arguments(spec: Spec, given: Mapping[str, Any], weights: Any, missing: str) -> Arguments:
    if missing not in ("raise", "drop"):
        raise ValueError(f'missing is "raise" or "drop", not {missing!r}.')
    given, headers = plain_columns(given)
    found = Arguments({}, headers)
    named = [(column, given[column.name]) for column in spec.data if column.name in given]
    for column, values in named if weights is None else [*named, (_WEIGHTS_COLUMN, weights)]:
        found.arrays[column.name] = _as_array(found, column, values, holds_labels(spec, column))
        found.mapped |= isinstance(values, np.memmap)
    found.length = _common_length(found.arrays)
    if found.length and (weights is not None or missing == "drop"):
        _leave_out_rows(found, missing)
    return found


def _as_array(found: Arguments, column: Column, given: Any, labelled: bool) -> Array:
    """An array of the column's shape, with NaN or None for whatever is masked."""
    name, wanted = column.name, 1 if labelled else 1 + len(column.axes)
    if type(given) is np.ndarray:
        array = given
    elif is_sparse(given):
        array = _as_sparse(given) if wanted == given.ndim == 2 else given.toarray()
    else:
        try:
            array = np.asarray(given)
        except ValueError as error:
            raise DataError(
                f"{name_of(name)} is not a rectangular array: its rows differ in length. "
                "If they are batches, pass them as batches=."
            ) from error
        if array.dtype.kind in "US" and isinstance(given, list | tuple):
            array = np.array(given, dtype=object)  # NumPy turns all that is beside text into text
        if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
            blank: Any = np.nan if array.dtype.kind in "biuf" and not labelled else None
            array = np.where(np.ma.getmaskarray(given), blank, array)
    if array.ndim != wanted:
        if array.ndim == 2 and wanted == 1 and array.shape[1] == 1:
            array = array[:, 0]
        elif array.ndim == 1 and wanted == 2:
            array = array[:, None]
        elif array.ndim or wanted > 1:
            needed = "one value for each row" if wanted == 1 else f"{wanted} dimensions, rows first"
            raise DataError(f"{name_of(name)} has shape {array.shape}, but needs {needed}.")
    return array if labelled or array.dtype.kind in "biuf" else _as_floats(found, name, array)


def _as_sparse(matrix: Array) -> Array:
    """By rows, and with no entry stored twice."""
    by_rows = matrix.tocsr()
    if not by_rows.has_canonical_format:
        by_rows = by_rows.copy()  # SciPy tidies in place
        by_rows.sum_duplicates()
    return by_rows


def _as_floats(found: Arguments, name: str, array: Array) -> Array:
    if array.dtype.kind != "O" and array.size:
        what = "text" if array.dtype.kind in "UST" else f"values of type {array.dtype}"
        example = (array.data if is_sparse(array) else array.ravel())[0]
        raise DataError(
            f"{found.title(name)} holds {what}, such as {example!s}, where numbers are needed."
        )
    if set(map(type, array.flat)) <= {float, bool}:
        return array.astype(float)
    floats = np.empty(array.shape)
    for place, value in np.ndenumerate(array):
        try:
            floats[place] = np.nan if is_missing(value) else _real_number(value)
        except (TypeError, ValueError, OverflowError):
            if not place:
                raise DataError(
                    f"{name_of(name)} is a {type(value).__name__}, not an array or a list."
                ) from None
            reason = (
                "which is text, not a number" if isinstance(value, str) else "which is not a number"
            )
            raise found.fault(name, value, place[0], place[1:], reason) from None
    return floats


def _real_number(value: Any) -> float:
    if isinstance(value, str | bytes | np.complexfloating):  # `float` would take these
        raise TypeError
    return float(value)


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked:
        return True
    equal = operator.eq(value, value)  # false for NaN, and NA for pandas' NA
    return not equal if isinstance(equal, bool | np.bool_) else equal is value


def _common_length(arrays: dict[str, Array]) -> int:
    """The number of rows, to which single values are stretched."""
    lengths = [(name, array.shape[0]) for name, array in arrays.items() if array.ndim]
    first, length = lengths[0] if lengths else ("", 1)
    for name, other in lengths[1:]:
        if other != length:
            raise DataError(f"{name_of(name)} has {other} rows, but {first} has {length}.")
    if len(lengths) < len(arrays):
        arrays |= {n: np.broadcast_to(a, length) for n, a in arrays.items() if not a.ndim}
    return length


def missing_rows(array: Array) -> Array:
    if is_sparse(array):
        absent = np.zeros(array.shape[0], bool)
        absent[np.searchsorted(array.indptr, np.flatnonzero(np.isnan(array.data)), "right") - 1] = 1
        return absent
    if array.dtype.kind in "OT":
        return np.fromiter(map(is_missing, array), bool, len(array))
    others = tuple(range(1, array.ndim))
    return np.concatenate([np.isnan(piece).any(axis=others) for _, piece in pieces_of(array)])


def _leave_out_rows(found: Arguments, missing: str) -> None:
    """Those of weight 0, whatever else they hold, and if asked those with a missing value."""
    weights = found.arrays.get(WEIGHTS)
    if missing == "raise" and 0 < weights.min() <= weights.max() < np.inf:  # type: ignore[union-attr]
        return
    absent = np.zeros(found.length, bool)
    for array in found.arrays.values() if missing == "drop" else ():
        if array.dtype.kind not in "biuUS":
            absent |= missing_rows(array)
    found.dropped = int(np.count_nonzero(absent if weights is None else absent & (weights != 0)))
    if weights is not None:
        wrong = ~(_WEIGHTS_COLUMN.within.holds(weights) | absent)
        found.refuse_any(
            WEIGHTS, weights, wrong, f"which is outside its domain {_WEIGHTS_COLUMN.within}"
        )
        absent |= weights == 0
    if absent.any():
        narrow = np.int32 if found.length < 2**31 else np.intp
        parts = [(at + np.flatnonzero(~piece)).astype(narrow) for at, piece in pieces_of(absent)]
        found.kept = np.concatenate(parts)
        found.length = len(found.kept)
