"""Entries of parameters and columns of data, in the user's terms."""

from __future__ import annotations

from collections.abc import Iterable

from derive.runtime.data.inputs import Dataset
from derive.runtime.errors import DataError
from derive.runtime.layout import Layout
from derive.runtime.spec import Array, Spec

_MOST_LISTED = 8


def listed(items: Iterable[str]) -> str:
    words = list(dict.fromkeys(items))
    if len(words) > _MOST_LISTED:
        words = [*words[:_MOST_LISTED], f"{len(words) - _MOST_LISTED} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def position_name(spec: Spec, data: Dataset, axis: str | int, place: Array) -> tuple[str, str]:
    """A position along an axis as a short tag, and as a phrase for a sentence."""
    for column in spec.data:
        if axis not in column.axes:
            continue
        if column.name in data.classes:
            label = data.classes[column.name].tolist()[place]
            return str(label), f"class {label!r}"
        number = place - data.rows.has_intercept(column.name)
        if number < 0:
            return "intercept", "the intercept"
        if column.name in data.headers:
            header = data.headers[column.name][number]
            return header, f'column {number} ("{header}") of {column.name}'
        return str(place), f"column {number} of {column.name}"
    return str(place), f"component {place}"


def entry_name(layout: Layout, data: Dataset, entry: Array, explained: bool = False) -> str:
    """Such as `mu[setosa, 2]`, or when `explained`, `beta[2] (column 1 of X)`."""
    name, place = layout.owner(entry)
    if not place:
        return name
    pairs = zip(layout.params[name].axes, place, strict=True)
    tags, phrases = zip(*(position_name(layout.spec, data, *pair) for pair in pairs), strict=True)
    if explained:
        return f"{name}[{', '.join(map(str, place))}] ({', '.join(dict.fromkeys(phrases))})"
    return f"{name}[{', '.join(tags)}]"


def entry_called(layout: Layout, data: Dataset, text: str) -> tuple[str, tuple[int, ...]]:
    """The parameter and subscripts of the entry that `entry_name` calls `text`."""
    name = text.partition("[")[0]
    span = layout.spans.get(name, slice(0, 0))
    entries = {entry_name(layout, data, at): at for at in range(span.start, span.stop)}
    if text not in entries:
        known = listed(entries or layout.params)
        raise DataError(f"The model has no parameter or entry {text!r}. It has {known}.")
    return layout.owner(entries[text])


def with_remedy(spec: Spec, data: Dataset, advice: str) -> str:
    """`advice`, and the model's own penalty if it has one that is switched off."""
    strength = spec.prior.strength if spec.prior else ""
    if strength and not data.rows.constants[strength]:
        return f"{advice}, or pass {strength}= to penalise the fit."
    return f"{advice}."
