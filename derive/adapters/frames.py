"""Frames of pandas, Polars and Arrow, through narwhals."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from derive.adapters.optional import require
from derive.runtime.errors import DataError

_BACKENDS = ("pandas", "polars", "pyarrow")


def to_frame(columns: Mapping[str, Any], backend: str | None) -> Any:
    """By default of the first kind that is imported, or else installed."""
    narwhals = require("narwhals", "frames")
    usable = [name for name in _BACKENDS if sys.modules.get(name)]
    backend = backend or next(iter(usable or filter(importlib.util.find_spec, _BACKENDS)), "pandas")
    backend = {"arrow": "pyarrow"}.get(backend, backend)
    if backend not in _BACKENDS:
        raise ValueError(f"backend is one of {', '.join(_BACKENDS)}, not {backend!r}.")
    frame = narwhals.from_dict(columns, backend=importlib.import_module(backend)).to_native()
    return frame.set_index(next(iter(columns))) if backend == "pandas" else frame


def to_pandas(frame: Any, keys: Sequence[Any]) -> Any:
    """Those columns, with rows numbered from 0. Ordered categories keep their order."""
    pandas, narwhals = require("pandas", "frames"), require("narwhals", "frames")
    if isinstance(frame, Mapping):
        frame = pandas.DataFrame({key: frame[key] for key in keys})
    if isinstance(frame, pandas.DataFrame):
        return frame[list(keys)].reset_index(drop=True).rename(columns=str)
    if not narwhals.dependencies.is_into_dataframe(frame):
        raise DataError(
            "A formula needs a frame in memory. Call .compute() or .collect() first, or pass the "
            "columns instead: fit(frame[[...]], frame[...])."
        )
    frame = narwhals.from_native(frame, eager_only=True)
    columns = {key: frame[key].to_numpy() for key in keys}
    for key in keys:
        if (kind := frame.schema[key]) == narwhals.Enum:
            columns[key] = pandas.Categorical(columns[key], categories=kind.categories)
    return pandas.DataFrame(columns, index=range(len(frame)))
