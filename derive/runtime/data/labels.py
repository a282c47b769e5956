"""Class labels of any sortable type, and each row's place among them."""

from __future__ import annotations

import numpy as np

from derive.runtime.data.arguments import Arguments, is_missing, missing_rows
from derive.runtime.data.columns import least_and_most, pieces_of
from derive.runtime.errors import DataError
from derive.runtime.spec import Array, Column

_MOST_COUNTED = 2**16  # the largest label for which counting beats sorting
_GLANCE_ROWS = 2048


def _labels_in(found: Arguments, name: str, lazily: bool = True) -> Array:
    return found.column(name, found.arrays[name].dtype, lazily)


def distinct_labels(found: Arguments, name: str) -> Array:
    """Sorted. Raises the error for one that is missing."""
    labels = _labels_in(found, name)
    if labels.dtype.kind in "biuf" and (counted := _counted_labels(labels)) is not None:
        return counted.astype(labels.dtype)
    try:
        if labels.dtype.kind in "OT":
            distinct = list(set(labels[:]))
            if not any(map(is_missing, distinct)):
                return sorted_labels(distinct)
        else:
            classes = np.unique(np.concatenate([np.unique(part) for _, part in pieces_of(labels)]))
            if not is_missing(classes[-1]):  # NaN is sorted last
                return classes
    except TypeError as error:
        raise DataError(f"The labels in {name} cannot be sorted: {error}.") from error
    raise found.fault(name, None, int(np.argmax(missing_rows(labels[:]))), (), "")


def sorted_labels(labels: list[object]) -> Array:
    """In NumPy's own type, where that changes none of them."""
    ordered = sorted(labels)  # type: ignore[type-var]
    if all(isinstance(label, str | bytes | int | float | np.generic) for label in ordered):
        plain = np.array(ordered)
        if plain.tolist() == ordered:
            return plain
    return np.fromiter(ordered, object, len(ordered))


def _counted_labels(labels: Array) -> Array:
    """The labels that occur if all are small whole numbers, and else None."""
    present = np.zeros(0, bool)
    for _, piece in pieces_of(labels):
        low, high = least_and_most(piece)
        if not 0 <= low <= high < _MOST_COUNTED:
            return None
        if piece.dtype.kind == "f" and np.count_nonzero(piece != np.floor(piece)):
            return None
        if len(piece) == len(labels) and high - low <= 1:
            return np.arange(int(low), int(high) + 1)
        if high < len(present) and present.all():
            continue
        size = max(int(high) + 1, len(present))
        if len(piece) == len(labels) <= _GLANCE_ROWS:
            return np.bincount(piece.astype(np.intp, copy=False)).nonzero()[0]
        for part in (piece[:_GLANCE_ROWS], piece[_GLANCE_ROWS:]):
            seen = np.bincount(part.astype(np.intp, copy=False), minlength=size) > 0
            seen[: len(present)] |= present
            if (present := seen).all():
                break
    return present.nonzero()[0]


def two_classes(name: str, classes: Array, found: Arguments | None = None) -> Array:
    """0 and 1, or any other two labels."""
    if classes.dtype.kind in "biuf":
        if len(classes) <= 2 and set(classes.tolist()) <= {0, 1}:
            return np.arange(2).astype(classes.dtype)
        if len(classes) != 2 or (classes % 1).any():
            wrong = classes[(classes != 0) & (classes != 1)]
            if found is None:
                raise DataError(f"{name} has {wrong[0]:g}, but must be 0 or 1.")
            _refuse_labels(found, name, wrong, "but must be 0 or 1")
    if len(classes) != 2:
        shown = ", ".join(map(repr, classes[:5].tolist()))
        raise DataError(f"{name} needs two classes, but has {len(classes)}: {shown}.")
    return classes


def _refuse_labels(found: Arguments, name: str, wrong: Array, reason: str) -> None:
    for at, piece in pieces_of(_labels_in(found, name)):
        found.refuse_any(name, piece, np.isin(piece, wrong), reason, at)


def encoded(found: Arguments, column: Column, known: Array, lazily: bool) -> tuple[Array, Array]:
    """The sorted classes, which are those `known` if there are any, and each row's place."""
    name, is_binary = column.name, column.structure != "label"
    classes = distinct_labels(found, name)
    if known is None:
        known = two_classes(name, classes, found) if is_binary else classes
    own, dtype = classes.tolist(), float if is_binary else np.intp
    places = {label: place for place, label in enumerate(known.tolist())}
    order = [places.get(label, -1) for label in own]
    if -1 in order:
        reason = f"which is not among the classes {known.tolist()}"
        _refuse_labels(found, name, classes[np.array(order) < 0], reason)
    if order == own and found.arrays[name].dtype.kind in "biuf":
        return known, found.column(name, dtype, lazily)
    labels, lookup = _labels_in(found, name), np.array(order, np.min_scalar_type(len(known)))
    if labels.dtype.kind in "OT":
        codes = np.fromiter(map(places.__getitem__, labels[:]), lookup.dtype, len(labels))
    else:
        codes = np.concatenate([lookup[classes.searchsorted(p)] for _, p in pieces_of(labels)])
    return known, Arguments({name: codes}).column(name, dtype, lazily)
