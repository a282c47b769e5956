"""Values of parameters as a user gives them, checked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Dataset
from derive.runtime.data.wording import entry_called
from derive.runtime.errors import DataError
from derive.runtime.layout import Layout
from derive.runtime.numeric.linalg import least_eigenvalue
from derive.runtime.spec import Values


def by_position(layout: Layout, data: Dataset, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` with subscripts for the entries that it calls by their names in the summary."""
    placed: dict[str, Any] = {}
    for key, value in given.items():
        name = str(key)
        if name not in layout.params and "[" in name:
            name, place = entry_called(layout, data, name)
            value = {place: value}
        if isinstance(value, Mapping):
            value = placed.get(name, {}) | {
                entry_called(layout, data, f"{name}[{at}]")[1] if isinstance(at, str) else at: entry
                for at, entry in value.items()
            }
        placed[name] = value
    return placed


def read_values(layout: Layout, given: Mapping[str, Any], argument: str) -> Values:
    """Values of parameters, checked. A mapping gives some entries of an array; the rest are NaN."""
    values = {}
    for key, value in given.items():
        name = str(key)
        if name not in layout.params:
            raise DataError(
                f"{argument} has {name!r}, but the parameters are {', '.join(layout.params)}."
            )
        param, array = layout.params[name], np.full(layout.shapes[name], np.nan)
        try:
            for place, entry in value.items() if isinstance(value, Mapping) else [(..., value)]:
                array[place] = entry
        except (ValueError, TypeError, IndexError) as error:
            wanted = f"an array of shape {array.shape}" if array.shape else "one number"
            raise DataError(f"{argument}[{name!r}] must be {wanted}.") from error
        if param.structure == "positive_definite":
            array = np.where(np.isnan(array), array.mT, array)  # an entry stands for its mirror too
        fault = ""
        if not (param.within.holds(array) | (np.isnan(array) & bool(array.ndim))).all():
            fault = f"is outside its domain {param.within}"
        elif param.structure == "simplex" and (np.abs(array.sum(axis=-1) - 1) > 1e-9).any():
            fault = "does not total 1"
        elif param.structure == "positive_definite" and not (
            np.allclose(array, array.mT, atol=0, equal_nan=True)
            and ((least_eigenvalue(np.nan_to_num(array)) > 0) | np.isnan(array).any((-2, -1))).all()
        ):
            fault = "is not symmetric and positive definite"
        if fault:
            raise DataError(f"{argument}[{name!r}] {fault}.")
        values[name] = array[()]
    return values
