"""Rows that sum up other rows, and so are not data."""

from __future__ import annotations

import numpy as np

from derive.adapters.files.arrow import kept, matches, pa
from derive.adapters.files.field import Field
from derive.adapters.files.source import TableError, quoted
from derive.adapters.files.table import Table, rows_of
from derive.runtime.spec import Array

_TOTAL = r"(?:grand|sub)?[ -]?totals?|totale|totaal|sum|summe|suma|som|gesamt|итого|合計|合计|总计"
_ONLY_TOTAL = rf"[^\pL\pN]*(?:{_TOTAL})[^\pL\pN]*"
# These can be categories too, so they count only where no other row has them.
_WITH_TOTAL = r"(?:.*[^\pL])?(?:(?:sub)?totals?|sum|summe|gesamt)(?:[^\pL].*)?"
_STATISTIC = r"(?:mean|average|avg|median|overall|all|count|sd|std|st\.? ?dev)[.:]?"
_SUSPECT = f"{_ONLY_TOTAL}|{_WITH_TOTAL}|{_STATISTIC}"
_LAST_ROWS = 5
_FEWEST_TERMS = 3


def without_totals(table: Table) -> Table:
    """Leaves out a row that is both named a total and is one. A doubtful row is an error."""
    source = table.source
    if source.totals == "keep":
        return table
    named, summing = _named_rows(table), _summing_rows(table)
    gone = np.zeros(len(table.rows), bool)
    gone[[*named, *summing]] = True
    doubtful = sorted(named.keys() ^ summing.keys())
    if doubtful and source.totals != "drop":
        at = doubtful[0]
        field = (named | summing)[at]
        raise TableError(
            f"{source}, row {table.rows[at]} looks like a row of totals: column "
            f"{quoted(field.name)} holds {quoted(field.text(at))}"
            f"{', the sum of the other rows' * (at in summing)}. "
            "Leave it out with --totals drop, or count it as data with --totals keep."
        )
    if gone.any():
        source.note(f"left out as totals: {rows_of(table.rows[gone])}.")
    return table.without(gone)


def _named_rows(table: Table) -> dict[int, Field]:
    found: dict[int, Field] = {}
    if not any(field.is_numeric for field in table.fields):
        return found
    for field in table.fields:
        if field.is_numeric and not np.isnan(field.readable).any():
            continue
        if not matches(pa.chunked_array([field.cells.unique()]), _SUSPECT).any():
            continue
        suspect = matches(field.cells, _SUSPECT)
        places, cells = np.flatnonzero(suspect), kept(field.cells, suspect)
        _, codes, counts = np.unique(cells.to_pylist(), return_inverse=True, return_counts=True)
        # Text further along a row is a remark, unless it closes the table.
        leading = field is table.fields[0] and ~matches(cells, _STATISTIC)
        closing = places >= len(table.rows) - _LAST_ROWS
        chosen = matches(cells, _ONLY_TOTAL) | ((counts[codes] == 1) & (leading | closing))
        found |= dict.fromkeys(places[chosen].tolist(), field)
    return found


def _summing_rows(table: Table) -> dict[int, Field]:
    """The first or the last row, where it is the sum of the others."""
    found = {}
    numeric = [field for field in table.fields if field.is_numeric]
    for at, others in ((0, slice(1, None)), (len(table.rows) - 1, slice(-1))):
        filled = [field for field in numeric if np.isfinite(field.readable[at])]
        sums = [field for field in filled if _is_sum(field.readable[at], field.readable[others])]
        # One column in several can add up by chance, the more easily the smaller its numbers.
        if sums and (2 * len(sums) > len(filled) or (at and abs(sums[0].readable[at]) > 20)):
            found[at] = sums[0]
    return found


def _is_sum(total: float, terms: Array) -> bool:
    with np.errstate(all="ignore"):
        gap = abs(terms.sum(where=terms == terms) - total)
    if not gap < 1e-3 * abs(total) or np.count_nonzero(np.nan_to_num(terms)) < _FEWEST_TERMS:
        return False
    # Cells are often rounded after the total was taken, which whole numbers cannot have been.
    return gap == 0 or bool(np.any(np.nan_to_num(terms) % 1))
