"""Which columns of a table stand for each of a model's data arguments."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence

import numpy as np

from derive.adapters.files.field import Field
from derive.adapters.files.source import TableError, folded
from derive.adapters.files.spelling import spelt
from derive.adapters.files.table import Table, names_of
from derive.adapters.roles import is_matrix
from derive.runtime.data.arguments import holds_labels
from derive.runtime.data.tables import Headers
from derive.runtime.spec import Column, Spec

_ROW_NAMES = r"|id|.*[ _.]id|index|rownames|unnamed: \d+|__index_level_\d+__"
_MOST_TRIED = 10_000


def variables_of(table: Table) -> list[Field]:
    """The columns that may be used without being named: all but those that name the rows."""
    return [field for field in table.fields if not spelt(folded(field.name), _ROW_NAMES)]


def choose_columns(
    spec: Spec, table: Table, named: Headers, settled: Collection[str], taken: Sequence[str]
) -> Headers:
    """`named`, and columns for every argument that is not `settled`, where only one choice fits."""
    chosen = dict(named)
    unnamed = [c for c in spec.data if c.name not in named and c.name not in settled]
    used = {table[name] for name in itertools.chain(taken, *named.values())}
    for column in unnamed:
        same = [field for field in table.matching(column.name) if field not in used]
        if same and not is_matrix(column):
            chosen[column.name] = [table[column.name].name]
            used.update(same)
    free = [field for field in variables_of(table) if field not in used]
    vectors = [c for c in unnamed if c.name not in chosen and not is_matrix(c)]
    for column, field in zip(vectors, _only_choice(spec, table, vectors, free), strict=True):
        chosen[column.name] = [field.name]
        free.remove(field)
    if matrices := [column.name for column in unnamed if is_matrix(column)]:
        numeric = [field for field in free if field.is_numeric or field.is_yes_or_no]
        if len(matrices) > 1 or not numeric:
            raise _unclear(table, matrices, "no one choice of columns fits", free)
        chosen[matrices[0]] = [field.name for field in numeric]
        used = {table[name] for name in itertools.chain(taken, *chosen.values())}
        if left := [field for field in table.fields if field not in used and field.name]:
            table.source.note(f"{matrices[0]} leaves out {names_of(left)}.")
    return {column.name: chosen[column.name] for column in spec.data if column.name in chosen}


def _only_choice(
    spec: Spec, table: Table, vectors: list[Column], free: list[Field]
) -> Sequence[Field]:
    options = [[field for field in free if _suits(spec, c, field)] for c in vectors]
    # With nothing that suits, the one column of numbers is meant, and its fit will say why not.
    options = [found or [field for field in free if field.is_numeric] or free for found in options]
    tried = list(itertools.islice(itertools.product(*options), _MOST_TRIED))
    fitting = [fields for fields in tried if len(set(fields)) == len(fields)]
    if len(fitting) == 1 and len(tried) < _MOST_TRIED:
        return fitting[0]
    cause = "more than one choice of columns fits" if fitting else "no choice of columns fits"
    candidates = list(itertools.chain(*options)) if fitting else table.fields
    raise _unclear(table, [column.name for column in vectors], cause, candidates)


def _unclear(table: Table, arguments: list[str], cause: str, fields: list[Field]) -> TableError:
    example = " ".join(f"{name}=COLUMN" for name in arguments)
    return TableError(
        f"{table.source}: {cause} {' and '.join(arguments)}. "
        f"Add {example}, choosing from {names_of(fields or table.fields)}."
    )


def _suits(spec: Spec, column: Column, field: Field) -> bool:
    """By most of the cells, so that one bad cell is reported and never changes the choice."""
    if not (field.is_numeric or field.is_yes_or_no):
        distinct = len(set(map(folded, field.sample)))
        repeats = 0 < distinct < len(field.sample)
        return (
            holds_labels(spec, column) and repeats and (column.structure == "label" or distinct < 4)
        )
    values = field.readable[~np.isnan(field.readable)]
    fits = column.within.holds(values)
    if column.integer or column.structure == "label":
        fits &= values == np.floor(values)
    if column.structure == "label" and 2 * len(np.unique(values)) > len(values):
        return False
    return 4 * fits.sum() >= 3 * len(values)


def formula_columns(formula: str, table: Table, named: Headers, taken: Sequence[str]) -> list[str]:
    """The columns that a formula uses, spelt as it spells them."""
    from derive.adapters.terms import parse_formula

    used = {table[name] for name in itertools.chain(taken, *named.values())}
    free = [field for field in variables_of(table) if field not in used]
    terms = parse_formula(formula, [])
    written = {table[name]: name for name in terms.left_columns + terms.right_columns}
    terms = parse_formula(formula, [written.get(field, field.name) for field in free])
    return list(dict.fromkeys(terms.left_columns + terms.right_columns))
