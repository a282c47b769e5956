"""Columns by name. Frames of pandas, Polars and Arrow all give a column as `frame[name]`.

Nothing more is asked of a frame here, so that a standalone estimator matches names too.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.errors import DataError
from derive.runtime.extensions import adapter
from derive.runtime.spec import Array

Headers = dict[str, list[str]]
_NAMELESS = (np.ndarray, list, tuple, int, float)


class Headed(NamedTuple):
    """An array whose columns have names: what an adapter passes for a data argument."""

    array: Array
    header: list[str]


class Cell(NamedTuple):
    """Where a `DataError` lies, so that a caller who knows the source can point into it."""

    argument: str
    row: int
    column: int | None  # None for the row as a whole
    reason: str


def located(error: DataError, cell: Cell) -> DataError:
    vars(error)["cell"] = cell
    return error


def frame_keys(values: Any) -> dict[str, Any] | None:
    """A frame's column names as text, each with its key; None for anything but a frame."""
    if isinstance(values, _NAMELESS):
        return None
    if isinstance(values, Mapping):
        return {str(key): key for key in values}
    # Asked of the type, because pandas answers any attribute that is the name of a column.
    for attribute in ("column_names", "columns"):
        if hasattr(type(values), attribute):
            names = list(getattr(values, attribute))
            keys = {str(key): key for key in names}
            if len(keys) < len(names):
                twice = next(key for key in keys if list(map(str, names)).count(key) > 1)
                raise DataError(f'The frame has two columns named "{twice}". Rename one.')
            return keys
    return None


def column_keys(frame: Any, names: Sequence[str], asker: str) -> list[Any]:
    keys = frame_keys(frame) or {}
    for name in names:
        if name not in keys:
            raise DataError(
                f'{asker} needs the column "{name}", but the frame has '
                f"{', '.join(list(keys)[:12]) or 'none'}{', ...' * (len(keys) > 12)}."
            )
    return [keys[name] for name in names]


def named_columns(frame: Any, names: Sequence[str], argument: str) -> Headed:
    """Those columns of a frame: a vector for one name, and else a matrix."""
    columns = [np.asarray(frame[key]) for key in column_keys(frame, names, argument)]
    if len(columns) == 1:
        return Headed(columns[0], list(names))
    if len({column.shape for column in columns}) != 1:
        raise DataError(f"{argument} needs columns of one length, and at least one of them.")
    for name, column in zip(names, columns, strict=True):
        odd = column.dtype.kind not in "biufO" and column.size
        if odd or (column.dtype.kind == "O" and any(isinstance(v, str) for v in column[:1])):
            raise DataError(
                f'Column "{name}" of {argument} holds values such as {str(column[0])!r}, where '
                f'numbers are needed. Leave it out, or code it in a formula: "y ~ C({name})".'
            )
    return Headed(np.array(columns).T, list(names))


def plain_columns(given: Mapping[str, Any]) -> tuple[dict[str, Any], Headers]:
    """The data arguments with frames turned into arrays, and the names that their columns had."""
    arrays, headers = dict(given), {}
    for argument, values in given.items():
        if type(values) is np.ndarray:
            continue
        if (keys := frame_keys(values)) is not None:
            kinds = list(getattr(values, "dtypes", ()))
            is_uniform = len(kinds) > 1 and all(kind is kinds[0] for kind in kinds)
            if is_uniform and isinstance(kinds[0], np.dtype) and kinds[0].kind in "biuf":
                values = Headed(np.asarray(values), list(keys))  # pandas need not copy these
            else:
                values = named_columns(values, list(keys), argument)
        if isinstance(values, Headed):
            arrays[argument], headers[argument] = values
        elif isinstance(name := getattr(values, "name", None), str) and name:
            headers[argument] = [name]
    return arrays, headers


def matched_columns(
    wanted: Sequence[str],
    data: Sequence[Any],
    named: Mapping[str, Any],
    headers: Headers,
    formula: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """New rows for the arguments in `wanted`, with a frame's columns matched to the fit's by name.

    One frame may stand for all the arguments.
    """
    if len(data) == 1 and not named and (keys := frame_keys(data[0])) is not None:
        if formula is not None:
            return adapter("formulas").new_rows(formula, data[0], wanted)
        if len(wanted) > 1 or wanted[0] in headers or wanted[0] in keys:
            return {a: named_columns(data[0], headers.get(a, [a]), a) for a in wanted}
    given = {**dict(zip(wanted, data, strict=False)), **named}
    if len(data) + len(named) != len(wanted) or set(given) != set(wanted):
        raise TypeError(f"Give {', '.join(wanted)}, or one frame that has their columns.")
    for argument, values in given.items():
        if argument in headers and frame_keys(values) is not None:
            given[argument] = named_columns(values, headers[argument], argument)
    return given
