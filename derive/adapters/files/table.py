"""The columns of a file, found by name."""

from __future__ import annotations

import dataclasses
import difflib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from derive.adapters.files.arrow import kept, pc, to_numpy
from derive.adapters.files.field import Field, sample_of
from derive.adapters.files.source import Source, TableError, folded, quoted
from derive.adapters.files.spelling import is_number, proven_marks
from derive.runtime.data.wording import listed
from derive.runtime.spec import Array


@dataclass
class Table:
    source: Source
    fields: list[Field]

    @classmethod
    def of(
        cls,
        source: Source,
        names: list[str],
        columns: list[Any],
        rows: Array,
        separator: str | None,
    ) -> Table:
        """`separator` is None for a file that stores numbers as numbers."""
        if not len(rows) or not columns:
            raise TableError(f"{source} has no rows of data.")
        names = [" ".join(name.split()) for name in names] + [""] * len(columns)
        marks = [source.decimal or "."] * len(columns)
        if separator and not source.decimal:
            marks = _decimal_marks(list(map(sample_of, columns)), separator)
        each = zip(names, columns, marks, strict=False)
        return cls(source, [Field(name, cells, rows, source, mark) for name, cells, mark in each])

    @property
    def rows(self) -> Array:
        return self.fields[0].rows

    def without(self, gone: Array) -> Table:
        if gone.all():
            raise TableError(f"{self.source} has no rows of data.")
        if not gone.any():
            return self
        rows = self.rows[~gone]
        fields = [dataclasses.replace(f, raw=kept(f.raw, ~gone), rows=rows) for f in self.fields]
        return Table(self.source, fields)

    def without_empty_rows(self) -> Table:
        empty = np.ones(len(self.rows), bool)
        for field in self.fields:
            if empty.any():
                empty &= to_numpy(pc.binary_length(field.cells)) == 0
        inner = empty & (np.arange(len(empty)) < len(empty) - empty[::-1].argmin())
        if len(self.fields) == 1 and inner.any():  # where they may be missing values
            self.source.note(f"left out as empty: {rows_of(self.rows[inner])}.")
        return self.without(empty)

    @cached_property
    def _by_name(self) -> dict[str, list[Field]]:
        found = defaultdict(list)
        for field in self.fields:
            found[folded(field.name)].append(field)
        return found

    def matching(self, name: str) -> list[Field]:
        alike = self._by_name.get(folded(name), [])
        return [field for field in alike if field.name == name] or alike

    def __getitem__(self, name: str) -> Field:
        found = self.matching(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise TableError(f"{self.source} has {len(found)} columns named {quoted(name)}.")
        names = {folded(field.name): field.name for field in self.fields}
        close = difflib.get_close_matches(folded(name), names, n=1)
        hint = f" Did you mean {quoted(names[close[0]])}?" if close else ""
        raise TableError(
            f"{self.source} has no column {quoted(name)}, only {names_of(self.fields)}.{hint}"
        )

    def names_in(self, text: str) -> list[str]:
        """The columns in a list such as `a,b,c`. A name may itself have commas in it."""
        parts, names = text.split(","), []
        while parts:
            ends = (
                n for n in range(min(len(parts), 8), 1, -1) if self.matching(",".join(parts[:n]))
            )
            end = next(ends, 1)
            names.append(self[",".join(parts[:end])].name)
            del parts[:end]
        return names

    def incomplete(self, names: Iterable[str], drop: bool) -> Array:
        """The rows that lack a value in those columns: an error unless they are to be dropped."""
        gone = np.zeros(len(self.rows), bool)
        for field in map(self.__getitem__, names):
            if field.missing.all() or (field.missing.any() and not drop):
                at = field.missing.argmax()
                cause = ", which means a missing value" * bool(field.text(at))
                advice = "Fill it in, or leave out such rows with --missing drop."
                raise field.fault(
                    at, f"{cause}. {'The column has no values.' if field.missing.all() else advice}"
                )
            gone |= field.missing
        if gone.any():
            self.source.note(f"left out for a missing value: {rows_of(self.rows[gone])}.")
        return gone


def rows_of(numbers: Array) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(map(str, numbers))}"


def names_of(fields: Iterable[Field]) -> str:
    return listed(quoted(field.name) for field in fields if field.name) or "unnamed ones"


def _decimal_marks(samples: Sequence[list[str]], separator: str) -> list[Any]:
    """Each column's mark: by its own cells, else by the other columns', else by custom."""
    proven = list(map(proven_marks, samples))
    shared = {marks[0] for marks in proven if marks}
    if separator == ",":
        shared.discard(",")  # a quoted cell such as "1,2" says nothing of the other columns
    fallback = shared.pop() if len(shared) == 1 else None
    return [
        marks[0] if marks else fallback or _customary_mark(sample, separator)
        for marks, sample in zip(proven, samples, strict=True)
    ]


def _customary_mark(sample: list[str], separator: str) -> str | None:
    """For a column whose marks all have three digits after them, as 1.234 and 1,234 have."""
    numbers = list(filter(is_number, sample))
    points, commas = (sum(mark in cell for cell in numbers) for mark in ".,")
    if separator != ";":
        return None if commas else "."
    if points + commas == len(numbers) and not (points and commas):
        return "," if commas else "."
    return None if points or commas else "."
