"""Finding the separator and the header among the first rows of a file."""

from __future__ import annotations

import csv
import itertools
from collections import Counter

from derive.adapters.files.source import Source, TableError, folded, quoted
from derive.adapters.files.spelling import MISSING, is_number, spelt

TOP_ROWS = 100
NO_SEPARATOR = "\x1f"  # for a file of one column
Top = list[list[str]]
Numbered = dict[int, list[str]]


def split_top(lines: list[str], separator: str) -> Top:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    return [[cell.strip() for cell in row] for row in itertools.islice(rows, TOP_ROWS)]


def usual_width(top: Top) -> tuple[int, int]:
    """How many cells most rows have, the last rows deciding a tie, and how many rows have them."""
    widths = Counter(len(row) for row in reversed(top) if any(row))
    return widths.most_common(1)[0] if widths else (1, 0)


def find_separator(lines: list[str]) -> str:
    """The one that splits most rows alike."""
    scores = {NO_SEPARATOR: 0}
    for separator in "\t;|,":
        top = [row for row in split_top(lines, separator) if any(row)]
        width, count = usual_width(top)
        # Under a header that it does not split, a comma between digits is a decimal comma.
        split = [separator.join(row) for row in top if len(row) > 1]
        if width > 1 and (len(top[0]) > 1 or not all(map(is_number, split))):
            scores[separator] = count
    if len(scores) == 1 and _is_spaced(split_top(lines, " ")):
        return " "
    return max(scores, key=scores.__getitem__)


def _is_spaced(top: Top) -> bool:
    """Labels and titles have spaces too, so every row must split alike, and into numbers."""
    rows = [row for row in top if any(row)]
    return len(set(map(len, rows))) == 1 and len(rows[0]) > 1 and all(map(is_number, rows[-1]))


def find_header(top: Top, source: Source) -> int:
    """The header's row, from 1; 0 where the file begins with its data."""
    if not (filled := {number: row for number, row in enumerate(top, 1) if any(row)}):
        raise TableError(f"{source} is empty.")
    if source.header is not None:
        if source.header and source.header not in filled:
            raise TableError(f"{source} has no header in row {source.header}.")
        return source.header
    full = _full_rows(filled)
    expected = {folded(name) for name in source.expected}
    for number, row in full.items():
        if expected & set(map(folded, row)) and (number == min(full) or not _has_number(row)):
            return number
    worded = list(itertools.takewhile(lambda number: not _has_number(full[number]), full))
    if not worded:
        return _without_header(filled, source)
    return _under_titles(worded, full, filled, source)


def _under_titles(worded: list[int], full: Numbered, filled: Numbered, source: Source) -> int:
    """The header among the `worded` rows: in a narrow table, a title fills the width too."""
    has_numbers = len(worded) < len(full)
    apart = [
        number
        for number in worded[1:]
        if number - 1 not in filled and not any(spelt(c, MISSING) for c in full[number] if c)
    ]
    if apart and has_numbers:
        return apart[-1]
    if apart[:1] == [worded[0] + 2]:
        raise TableError(
            f"{source}: the header may be row {worded[0]} or row {apart[0]}. Say which: --header N."
        )
    (first, *others), last = full[worded[0]], full[worded[-1]][0]
    is_name = spelt(last, r"[^\W\d].*") and not spelt(last, MISSING)
    is_title = not others and spelt(first, r"#.*|.*[ =].*")
    return worded[-1] if has_numbers and is_title and is_name else worded[0]


def _has_number(row: list[str]) -> bool:
    return any(map(is_number, row))


def _full_rows(filled: Numbered) -> Numbered:
    """The rows with a cell over every column in use, but for a first column of row names."""
    lower = list(filled.values())[len(filled) // 2 :]
    counts = Counter(at for row in lower for at, cell in enumerate(row) if cell)
    in_use = {at for at, count in counts.items() if 2 * count > len(lower)}
    needed = in_use - {0} or in_use
    return {n: row for n, row in filled.items() if all(any(row[at : at + 1]) for at in needed)}


def _without_header(filled: Numbered, source: Source) -> int:
    (number, first), *others = filled.items()
    below = [row for _, row in others]
    # Whole numbers over fractions, or numbers that count up, are as likely names: years, say.
    whole = all(cell.isdecimal() for cell in first)
    over_fractions = len(below) > 2 and not any(row[-1].isdecimal() for row in below)
    counting = whole and len(first) > 1 and {int(c) - at for at, c in enumerate(first)}
    named = whole and (over_fractions or (counting and len(counting) == 1))
    if all(map(is_number, filter(None, first))) and not named:
        source.note("no header, so the columns are c1, c2 and so on.")
        return 0
    raise TableError(
        f"{source}: no row clearly names every column. Row {number} is "
        f"{quoted(', '.join(first))}. Give the header's row with --header N, or --header 0 if "
        "there is none."
    )
