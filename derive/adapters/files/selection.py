"""The rows and columns of a table that a fit or a prediction uses."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from derive.adapters.files.source import TableError
from derive.adapters.files.table import Table, names_of
from derive.adapters.roles import is_matrix
from derive.runtime.data.arguments import holds_labels
from derive.runtime.data.tables import Headed, Headers
from derive.runtime.errors import DataError
from derive.runtime.spec import Array, Spec

WEIGHTS, GROUPS = "--weights", "--by"


@dataclass
class Selection:
    table: Table  # of the complete rows
    columns: Headers  # for each argument, option and variable of a formula
    dropped: Array  # which of the original rows lacked a value

    @classmethod
    def of(cls, table: Table, columns: Headers, missing: str) -> Selection:
        dropped = table.incomplete(itertools.chain(*columns.values()), missing == "drop")
        return cls(table.without(dropped), columns, dropped)

    def arguments(self, spec: Spec, as_text: Collection[str] = ()) -> dict[str, Headed]:
        """The model's data, for each argument that has columns."""
        found = {}
        for column in spec.data:
            fields = [self.table[name] for name in self.columns.get(column.name, ())]
            if not fields:
                continue
            if is_matrix(column):
                values = np.array([field.numbers() for field in fields]).T
            elif len(fields) > 1:
                raise TableError(f"{column.name} takes one column, not {names_of(fields)}.")
            elif holds_labels(spec, column):
                values = fields[0].labels(column.name in as_text)
            else:
                values = fields[0].numbers()
            found[column.name] = Headed(values, [field.name for field in fields])
        return found

    def weights(self) -> Array:
        return self.table[self.columns[WEIGHTS][0]].numbers() if WEIGHTS in self.columns else None

    def groups(self) -> Array:
        first, *others = (self.table[name].labels() for name in self.columns[GROUPS])
        for labels in others:
            first = np.strings.add(np.strings.add(first.astype(str), ", "), labels.astype(str))
        return first

    def variables(self) -> list[str]:
        return [names[0] for key, names in self.columns.items() if key == variable(names[0])]

    def worded_variables(self, spec: Spec) -> list[str]:
        """Those that hold categories. Yes and no are numbers where the model has a flag to fill."""
        has_flag = any(c.integer and not holds_labels(spec, c) for c in spec.data)
        fields = {name: self.table[name] for name in self.variables()}
        return [n for n, f in fields.items() if not (f.is_numeric or (has_flag and f.is_yes_or_no))]

    def frame(self, categorical: Collection[str]) -> dict[str, Array]:
        """The variables of a formula, as categories or else as numbers."""
        found = {}
        for name in self.variables():
            field = self.table[name]
            if name in categorical:
                found[name] = field.labels(as_text=True).astype(object)
            else:
                numbers = field.numbers()
                found[name] = numbers.astype(np.int64) if field.is_whole else numbers
        return found

    @contextmanager
    def naming_cells(self) -> Iterator[None]:
        """Restates a `DataError` about an array's entry as one about the file's cell."""
        try:
            yield
        except DataError as error:
            if (cell := getattr(error, "cell", None)) is None:
                raise
            table, reason = self.table, cell.reason or "which is not a number"
            keys = (cell.argument, variable(cell.argument), f"--{cell.argument}")
            names = next((self.columns[key] for key in keys if key in self.columns), [])
            if names and cell.column is not None:
                raise table[names[cell.column]].fault(cell.row, f", {reason}.") from error
            names = names or list(itertools.chain(*self.columns.values()))
            shown = ", ".join(f"{name} = {table[name].text(cell.row)}" for name in names[:8])
            where = f"{table.source}, row {table.rows[cell.row]} ({shown})"
            subject = "" if cell.column is None else f" gives {cell.argument} a value"
            raise DataError(f"{where}{subject} {reason}.") from error


def variable(name: str) -> str:
    """The key of a formula's variable, which may share its name with an argument."""
    return f"~{name}"
