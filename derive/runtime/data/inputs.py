"""Checking the user's data, and naming the argument and row of whatever is wrong."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from derive.runtime.data.arguments import WEIGHTS, Arguments, holds_labels, read_arguments
from derive.runtime.data.columns import (
    BLOCK_NUMBERS,
    MOST_BLOCK_ROWS,
    is_sparse,
    least_and_most,
    pieces_of,
)
from derive.runtime.data.labels import encoded
from derive.runtime.data.rows import PendingCheck, Rows
from derive.runtime.data.tables import Cell, located
from derive.runtime.errors import DataError
from derive.runtime.spec import UNBOUNDED, Array, Column, Spec

_SHARES_TOLERANCE = 1e-6


@dataclass(eq=False, repr=False)
class Dataset:
    """Checked rows, with what is needed to speak of them in the user's terms."""

    rows: Rows
    classes: dict[str, Array]  # the sorted labels of each column of labels
    settings: Mapping[str, Any]
    dropped: int = 0
    kept: Array = None  # the user's row numbers, where some rows were left out
    headers: dict[str, list[str]] = field(default_factory=dict)  # of matrices, where known
    formula: Mapping[str, Any] | None = None  # how a formula made the columns, as JSON values


def read_data(
    spec: Spec,
    given: Mapping[str, Any],
    weights: Any,
    settings: Mapping[str, Any],
    missing: str = "raise",
    classes: Mapping[str, Array] | None = None,
    lazily: bool = False,
) -> Dataset:
    """The columns in `given`, checked. Labels are read against `classes` where that has them.

    With `lazily`, large columns are not copied, and their values are checked by the first pass.
    """
    found = read_arguments(spec, given, weights, missing)
    if found.length == 0:
        raise no_rows(next(iter(given)), found.kept is not None)
    return checked_data(spec, found, settings, classes or {}, lazily)


def no_rows(name: str, some_left_out: bool) -> DataError:
    cause = " once those with weight 0 or a missing value are left out" * some_left_out
    return DataError(f"{name} has no rows{cause}.")


def checked_data(
    spec: Spec,
    found: Arguments,
    settings: Mapping[str, Any],
    known: Mapping[str, Array],
    lazily: bool,
) -> Dataset:
    arrays, shapes, classes, measured, discrete = {}, {}, {}, [], True
    for column in spec.data:
        if (name := column.name) not in found.arrays:
            continue
        if holds_labels(spec, column):
            classes[name], arrays[name] = encoded(found, column, known.get(name), lazily)
        else:
            stays_sparse = column.coefficients and is_sparse(found.arrays[name])
            arrays[name] = (
                found.sparse_column(name) if stays_sparse else found.column(name, float, lazily)
            )
            discrete = discrete and column.integer and not column.axes
            measured.append(column)
        shapes[name] = arrays[name].shape[1:]
    weights = found.column(WEIGHTS, float, lazily) if WEIGHTS in found.arrays else None
    rows = Rows(arrays, weights, found.length, *sizes_of(spec, shapes, classes, settings))
    rows.discrete = discrete
    if found.length > MOST_BLOCK_ROWS:
        solved = {name for step in spec.closed_forms for name in step.params}
        rows.light = spec.reads_rows_once or solved.issuperset(spec.names)
    is_complete = len(arrays) == len(spec.data)
    if lazily and rows.length * rows.width > BLOCK_NUMBERS and not spec.requirements:
        rows.check = PendingCheck(
            partial(_accepts_all, measured), partial(_examine, found, measured, arrays)
        )
    else:
        _examine(found, measured, arrays)
    for requirement in spec.requirements if is_complete else ():
        if not (met := rows.each(requirement.holds)).all():
            raise _outside_support(found, int(np.argmin(met)), requirement.text)
    return Dataset(rows, classes, settings, found.dropped, found.kept, found.headers)


def _outside_support(found: Arguments, row: int, condition: str) -> DataError:
    row, reason = found.row_number(row), f"is outside the support, which needs {condition}"
    flat = {n: a[row] for n, a in found.arrays.items() if a.ndim == 1 and n != WEIGHTS}
    shown = ", ".join(f"{n} = {str(value).removesuffix('.0')}" for n, value in flat.items())
    return located(DataError(f"Row {row} ({shown}) {reason}."), Cell("", row, None, reason))


def _accepts(column: Column, values: Array) -> bool:
    """A quick test. It may reject values that are in order, but accepts none that is not."""
    within = column.within
    if type(values) is not np.ndarray:
        if not within.holds(0.0) or column.structure == "simplex":
            return False
        values = values.data
    if not values.size:
        return True
    if within == UNBOUNDED and values.flags.forc:
        flat = values.ravel("K")
        if not flat.dot(flat) < math.inf:  # a finite sum has checked its terms
            return False
    elif not all(map(within.holds, least_and_most(values))):
        return False
    if column.structure == "simplex":
        totals = values @ np.ones(values.shape[-1])
        return bool(values.min() > 0 and np.abs(totals - 1).max() <= _SHARES_TOLERANCE)
    return not (column.integer and np.count_nonzero(values != np.floor(values)))


def _accepts_all(columns: Sequence[Column], arrays: Mapping[str, Array]) -> bool:
    return all(_accepts(column, arrays[column.name]) for column in columns)


def _examine(found: Arguments, columns: Sequence[Column], arrays: Mapping[str, Array]) -> None:
    for column in columns:
        for at, piece in pieces_of(arrays[column.name]):
            if _accepts(column, piece):
                continue
            if is_sparse(piece):
                for row, dense in pieces_of(Arguments({"": piece}).column("")):
                    _find_fault(found, column, dense, at + row)
            else:
                _find_fault(found, column, piece, at)


def _find_fault(found: Arguments, column: Column, values: Array, at: int) -> None:
    name, within = column.name, column.within
    found.refuse_any(
        name, values, ~within.holds(values), f"which is outside its domain {within}", at
    )
    if column.integer:
        found.refuse_any(
            name, values, values != np.floor(values), "which is not a whole number", at
        )
    if column.structure == "simplex":
        found.refuse_any(name, values, values == 0, "but shares must be above 0", at)
        totals = values.sum(axis=-1)
        if (wrong := np.abs(totals - 1) > _SHARES_TOLERANCE).any():
            total, row = totals[np.argmax(wrong)], found.row_number(at + int(np.argmax(wrong)))
            raise located(
                DataError(f"{name} totals {total:.9g} in row {row}, but must total 1."),
                Cell(name, row, None, f"totals {total:.9g}, but must total 1"),
            )


def sizes_of(
    spec: Spec,
    shapes: Mapping[str, Sequence[int]],
    classes: Mapping[str, Array],
    settings: Mapping[str, Any],
) -> tuple[dict[str, Array], dict[str, int], dict[str, Array]]:
    """The constants, the length of each axis, and which columns of each design are slopes."""
    sizes: dict[str, int] = {}
    slopes = {}
    for column in spec.data:
        if column.name not in shapes or not column.axes:
            continue
        shape = shapes[column.name] or [len(classes[column.name])]
        if column.structure == "design":
            if (intercept := settings["intercept"]) not in (True, False):
                raise DataError(f"intercept must be True or False, not {intercept!r}.")
            intercept = bool(intercept)
            shape = [shape[0] + intercept]
            slopes[column.name] = np.array([0.0] * intercept + [1.0] * (shape[0] - intercept))
        for axis, size in zip(column.axes, shape, strict=True):
            expected = axis if isinstance(axis, int) else sizes.setdefault(axis, size)
            if size != expected or size == 0:
                unit = "classes" if column.name in classes else "columns"
                raise DataError(f"{column.name} has {size} {unit}, but needs {expected or 'some'}.")
    constants = {}
    for name in spec.constants:
        value = settings[name]
        if not isinstance(value, int | float | np.integer | np.floating) or not math.isfinite(
            value
        ):
            raise DataError(f"{name} must be a finite number, not {value!r}.")
        if value < 0 and spec.prior and spec.prior.strength == name:
            raise DataError(f"{name} must be 0 or more, not {value!r}.")
        if any(name in param.axes for param in spec.params):
            if value < 1 or float(value) % 1:
                raise DataError(f"{name} must be a whole number from 1 up, not {value!r}.")
            sizes[name] = int(value)
        constants[name] = np.float64(value)
    return constants, sizes, slopes
