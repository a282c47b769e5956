"""Between Arrow and NumPy. Arrow's own conversions import pandas, which takes longer than a fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from derive.adapters.optional import require
from derive.runtime.spec import Array

pa = require("pyarrow", "files")
pc = require("pyarrow.compute", "files")


def to_numpy(values: Any) -> Array:
    """A column of numbers or truth values, none of them null."""
    if values.type == pa.bool_():
        return to_numpy(values.cast(pa.uint8())).view(bool)
    return np.concatenate([np.from_dlpack(chunk) for chunk in values.chunks if len(chunk)])


def kept(values: Any, mask: Array) -> Any:
    if mask[: (count := np.count_nonzero(mask))].all():
        return values[:count]  # without a copy
    flags = pa.Array.from_buffers(pa.uint8(), len(mask), [None, pa.py_buffer(mask)])
    return values.filter(flags.cast(pa.bool_()))


def matches(texts: Any, pattern: str) -> Array:
    """Which of the texts match the whole pattern, in any letter case."""
    return to_numpy(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))
