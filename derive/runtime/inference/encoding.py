"""Numbers and class labels in strict JSON, which has no NaN, no infinity and no dates."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np

from derive.runtime.spec import Array

_MOMENTS: dict[str, Any] = {
    "datetime": datetime.datetime,  # before date, which it is a kind of
    "date": datetime.date,
    "time": datetime.time,
}


def numbers_to_json(values: Array) -> Any:
    """NaN becomes null and infinity "inf", both of which NumPy reads back as floats."""
    values = np.asarray(values, float)
    cells = values.astype(object)
    cells[np.isnan(values)], cells[values == np.inf], cells[values == -np.inf] = None, "inf", "-inf"
    return cells.tolist()


def labels_to_json(labels: Array) -> dict[str, Any]:
    plain = labels.view(np.int64) if labels.dtype.kind in "mM" else labels
    return {"dtype": labels.dtype.str, "labels": list(map(_label_to_json, plain.tolist()))}


def labels_from_json(record: dict[str, Any]) -> Array:
    labels = list(map(_label_from_json, record["labels"]))
    dtype = np.dtype(record["dtype"])
    # Text is as wide as its labels, whatever width the file claims.
    return np.array(labels, dtype.kind) if dtype.kind in "US" else np.fromiter(labels, dtype)


def _label_to_json(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if type(label) in (bool, int, str) or (type(label) is float and np.isfinite(label)):
        return label
    if isinstance(label, tuple):
        return list(map(_label_to_json, label))
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    for tag, kind in _MOMENTS.items():
        if isinstance(label, kind):
            return {tag: label.isoformat()}
    if isinstance(label, int | str):  # a member of an enumeration, which equals its value
        return label
    if (tag := type(label).__name__) in ("Decimal", "Fraction", "float"):
        return {tag: str(label)}
    raise TypeError(
        f"The class label {label!r} is a {tag}, which JSON cannot hold. "
        "Fit with labels that are text, numbers or dates, or pickle the fit."
    )


def _label_from_json(label: Any) -> Any:
    from decimal import Decimal  # late, as they are slow to import
    from fractions import Fraction

    if isinstance(label, list):
        return tuple(map(_label_from_json, label))
    if not isinstance(label, dict):
        return label
    ((tag, text),) = label.items()
    readers: dict[str, Any] = {"bytes": bytes.fromhex, "Decimal": Decimal, "Fraction": Fraction}
    readers |= {"float": float} | {name: kind.fromisoformat for name, kind in _MOMENTS.items()}
    return readers[tag](text)
