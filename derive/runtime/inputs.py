"""Checking the user's arrays, and naming the argument and row of whatever is wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from derive.runtime.errors import DataError
from derive.runtime.rows import Rows
from derive.runtime.spec import UNBOUNDED, Array, Bounds, Column, Spec

_WEIGHTS = Column("weights", Bounds(0, np.inf, "[)"))


@dataclass
class Dataset:
    """Checked rows, with what is needed to speak of them in the user's terms."""

    rows: Rows
    classes: dict[str, Array]  # the sorted labels of each column of labels
    settings: Mapping[str, Any]
    dropped: int = 0
    kept: Array = None  # the user's row numbers, where some rows were left out
    headers: dict[str, list[str]] = field(default_factory=dict)  # of matrices, where known


def read_data(
    spec: Spec,
    given: Mapping[str, Any],
    weights: Any,
    settings: Mapping[str, Any],
    missing: str = "raise",
    classes: Mapping[str, Array] | None = None,
) -> Dataset:
    """The columns in `given`, checked. Labels are read against `classes` where that has them."""
    if missing not in ("raise", "drop"):
        raise ValueError(f'missing is "raise" or "drop", not {missing!r}.')
    columns = [column for column in spec.data if column.name in given]
    labelled = {c.name for c in columns if c.structure == "label" or _is_binary_target(spec, c)}
    arrays = {c.name: _as_array(c, given[c.name], c.name in labelled) for c in columns}
    if weights is not None:
        weights = _as_array(_WEIGHTS, weights, False)
    length, weights = _common_length(arrays, weights)
    kept, dropped = _rows_to_keep(arrays, weights, missing)
    if kept is not None:
        arrays = {name: array[kept] for name, array in arrays.items()}
        length, weights = len(kept), None if weights is None else weights[kept]
    if length == 0:
        cause = "" if kept is None else " once those with weight 0 or a missing value are left out"
        raise DataError(f"{columns[0].name} has no rows{cause}.")
    found: dict[str, Array] = {}
    for column in columns:
        array = arrays[column.name]
        if column.name in labelled:
            known = (classes or {}).get(column.name)
            found[column.name], arrays[column.name] = _encode(column, array, kept, known)
        else:
            _check_values(column, array, kept)
    constants, sizes, slopes = _sizes(spec, arrays, found, settings)
    rows = Rows(arrays, weights, length, constants, sizes, slopes)
    if len(columns) == len(spec.data):
        for requirement in spec.requirements:
            if not (met := rows.each(requirement.holds)).all():
                row = int(np.argmin(met))
                shown = ", ".join(f"{n} = {a[row]:g}" for n, a in arrays.items() if a.ndim == 1)
                raise DataError(
                    f"{_row_name(row, kept).capitalize()} ({shown}) is outside the support, "
                    f"which needs {requirement.text}."
                )
    headers = {n: list(map(str, v.columns)) for n, v in given.items() if hasattr(v, "columns")}
    return Dataset(rows, found, settings, dropped, kept, headers)


def _is_binary_target(spec: Spec, column: Column) -> bool:
    found = spec.prediction
    return found is not None and found.kind == "binary" and found.target == column.name


def _row_name(row: int, kept: Array) -> str:
    return f"row {row if kept is None else kept[row]}"


def _as_array(column: Column, given: Any, labelled: bool) -> Array:
    """An array of the column's shape, with NaN or None for whatever is masked."""
    name = column.name
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise DataError(f"{name} is not a rectangular array: its rows differ in length.") from error
    if labelled and array.dtype.kind in "US" and isinstance(given, list | tuple):
        array = np.array(given, dtype=object)  # NumPy would turn a NaN among strings into "nan"
    if not labelled:
        array = _as_floats(name, array)
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        blank: Any = None if labelled else np.nan
        array = np.where(np.ma.getmaskarray(given), blank, array)
    wanted = 1 if labelled else 1 + len(column.axes)
    if array.ndim == 2 and wanted == 1 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim == 1 and wanted == 2:
        return array[:, None]
    if array.ndim != wanted and not (array.ndim == 0 and wanted == 1):
        needed = "one value for each row" if wanted == 1 else f"{wanted} dimensions, rows first"
        raise DataError(f"{name} has shape {array.shape}, but needs {needed}.")
    return array


def _as_floats(name: str, array: Array) -> Array:
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    if array.dtype.kind != "O" and array.size:
        what = "text" if array.dtype.kind in "US" else f"values of type {array.dtype}"
        raise DataError(
            f"{name} holds {what}, such as {array.flat[0]!s}, where numbers are needed."
        )
    floats = np.empty(array.shape)
    for place, value in np.ndenumerate(array):
        try:
            floats[place] = np.nan if _is_missing(value) else value + 0
        except (TypeError, ValueError, OverflowError) as error:
            where = f" in row {place[0]}" if place else ""
            raise DataError(f"{name} has {value!r}{where}, which is not a number.") from error
    return floats


def _is_missing(value: Any) -> bool:
    equal = value == value  # NaN and pandas' NA are not equal to themselves
    return value is None or not (isinstance(equal, bool | np.bool_) and equal)


def _common_length(arrays: dict[str, Array], weights: Array) -> tuple[int, Array]:
    """The number of rows, to which single values are stretched."""
    named = [*arrays.items(), *([] if weights is None else [("weights", weights)])]
    lengths = [(name, len(array)) for name, array in named if array.ndim]
    first, length = lengths[0] if lengths else ("", 1)
    for name, other in lengths:
        if other != length:
            raise DataError(f"{name} has {other} rows, but {first} has {length}.")
    for name, array in arrays.items():
        arrays[name] = array if array.ndim else np.full(length, array)
    return length, weights if weights is None or weights.ndim else np.full(length, weights)


def _missing_rows(array: Array) -> Array:
    if array.dtype.kind == "O":
        return np.fromiter(map(_is_missing, array), bool, len(array))
    return (array != array).reshape(len(array), -1).any(axis=1)


def _rows_to_keep(arrays: dict[str, Array], weights: Array, missing: str) -> tuple[Array, int]:
    """The rows that count, or None for all of them, and how many went for a missing value."""
    if (weights is None and missing == "raise") or not all(map(len, arrays.values())):
        return None, 0
    absent = np.zeros(len(next(iter(arrays.values()))), bool)
    if missing == "drop":
        for array in (*arrays.values(), *([] if weights is None else [weights])):
            absent |= _missing_rows(array)
    dropped = absent
    if weights is not None:
        _check_values(_WEIGHTS, np.where(absent, 0, weights) if absent.any() else weights, None)
        dropped, absent = absent & (weights != 0), absent | (weights == 0)
    return np.flatnonzero(~absent) if absent.any() else None, int(dropped.sum())


def _check_values(column: Column, array: Array, kept: Array) -> None:
    within = column.within
    if array.size == 0:
        return
    if within == UNBOUNDED and not column.integer:
        flat = array.ravel("K") if array.flags.forc else None
        if np.isfinite(array.sum() if flat is None else flat @ flat):
            return
    if within.holds(array.min()) and within.holds(array.max()):
        if column.integer and not np.array_equal(array, np.floor(array)):
            _refuse(column, array, array != np.floor(array), kept, "which is not a whole number")
    else:
        _refuse(column, array, ~within.holds(array), kept, f"which is outside its domain {within}")
    if column.structure == "simplex":
        _refuse(column, array, array == 0, kept, "but shares must be above 0")
        totals = array.sum(axis=-1)
        if (wrong := np.abs(totals - 1) > 1e-6).any():
            row = int(np.argmax(wrong))
            where = _row_name(row, kept)
            raise DataError(f"{column.name} totals {totals[row]:.9g} in {where}, but must total 1.")


def _refuse(column: Column, array: Array, wrong: Array, kept: Array, reason: str) -> None:
    if not wrong.any():
        return
    row, *rest = np.unravel_index(np.argmax(wrong), wrong.shape)
    value = array[row, *rest]
    where = _row_name(int(row), kept) + "".join(f", column {at}" for at in rest)
    if _is_missing(value):
        raise DataError(
            f"{column.name} has a missing value (NaN or masked) in {where}. "
            'Remove the row, or pass missing="drop".'
        )
    shown = repr(value.item() if isinstance(value, np.generic) else value)
    raise DataError(f"{column.name} has {shown.removesuffix('.0')} in {where}, {reason}.")


def _encode(column: Column, labels: Array, kept: Array, known: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    if labels.dtype.kind in "OfmM":
        _refuse(column, labels, _missing_rows(labels), kept, "")
    try:
        classes, codes = _factorise(labels)
    except TypeError as error:
        raise DataError(f"The labels in {column.name} cannot be sorted: {error}.") from error
    binary = column.structure != "label"
    if known is None and binary:
        known = _two_classes(column, labels, classes, kept)
    if known is not None and not np.array_equal(known, classes):
        places = {label: place for place, label in enumerate(known.tolist())}
        codes = np.array([places.get(label, -1) for label in classes.tolist()])[codes]
        _refuse(column, labels, codes < 0, kept, f"which is not among the classes {known.tolist()}")
        classes = known
    return classes, codes.astype(float) if binary else codes


def _factorise(labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind in "biuf" and 0 <= labels.min() <= labels.max() <= len(labels):
        codes = labels.astype(np.intp, copy=False)
        if labels.dtype.kind != "f" or np.array_equal(codes, labels):  # counting beats sorting
            present = np.bincount(codes) > 0
            classes = np.flatnonzero(present).astype(labels.dtype)
            return classes, codes if present.all() else (present.cumsum() - 1)[codes]
    if labels.dtype.kind == "O":
        places = {label: place for place, label in enumerate(sorted(set(labels)))}
        codes = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
        return np.array(list(places)), codes
    return np.unique(labels, return_inverse=True)


def _two_classes(column: Column, labels: Array, classes: Array, kept: Array) -> Array:
    """0 and 1, or any other two labels."""
    if classes.dtype.kind in "biuf":
        if classes[0] in (0, 1) and classes[-1] in (0, 1) and len(classes) <= 2:
            return np.arange(2).astype(classes.dtype)
        if len(classes) != 2 or (classes % 1).any():
            _refuse(column, labels, (labels != 0) & (labels != 1), kept, "but must be 0 or 1")
    if len(classes) != 2:
        shown = ", ".join(map(repr, classes[:5].tolist()))
        raise DataError(f"{column.name} needs two classes, but has {len(classes)}: {shown}.")
    return classes


def _sizes(
    spec: Spec,
    arrays: Mapping[str, Array],
    classes: Mapping[str, Array],
    settings: Mapping[str, Any],
) -> tuple[dict[str, Array], dict[str, int], dict[str, Array]]:
    """The constants, the length of each axis, and which columns of each design are slopes."""
    sizes: dict[str, int] = {}
    slopes = {}
    for column in spec.data:
        if column.name not in arrays or not column.axes:
            continue
        shape: Sequence[int] = arrays[column.name].shape[1:] or [len(classes[column.name])]
        if column.structure == "design":
            shape = [shape[0] + bool(settings["intercept"])]
            slopes[column.name] = (np.arange(shape[0]) >= settings["intercept"]).astype(float)
        for axis, size in zip(column.axes, shape, strict=True):
            expected = axis if isinstance(axis, int) else sizes.setdefault(axis, size)
            if size != expected or size == 0:
                unit = "classes" if column.name in classes else "columns"
                raise DataError(f"{column.name} has {size} {unit}, but needs {expected or 'some'}.")
    constants = {}
    for name in spec.constants:
        value = settings[name]
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise DataError(f"{name} must be a finite number, not {value!r}.")
        if value < 0 and spec.prior and spec.prior.strength == name:
            raise DataError(f"{name} must be 0 or more, not {value!r}.")
        if any(name in param.axes for param in spec.params):
            if value < 1 or float(value) % 1:
                raise DataError(f"{name} must be a whole number from 1 up, not {value!r}.")
            sizes[name] = int(value)
        constants[name] = np.float64(value)
    return constants, sizes, slopes
