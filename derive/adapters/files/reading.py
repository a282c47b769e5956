"""CSV, Parquet and xlsx files, each read into the same table."""

from __future__ import annotations

import csv
import io
import itertools
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from derive.adapters.files.arrow import pa
from derive.adapters.files.header import (
    TOP_ROWS,
    Top,
    find_header,
    find_separator,
    split_top,
    usual_width,
)
from derive.adapters.files.source import Source, TableError, quoted
from derive.adapters.files.spelling import is_number
from derive.adapters.files.table import Table
from derive.adapters.files.totals import without_totals
from derive.adapters.optional import require
from derive.runtime.spec import Array

_CSV_BLOCK_BYTES = 1 << 21  # Arrow cannot read a row that is longer than a block


def read_table(source: Source) -> Table:
    """The rows of data, without titles, empty rows and totals."""
    content = sys.stdin.buffer.read() if source.path == "-" else Path(source.path).read_bytes()
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise TableError(f"{source} is an old or encrypted workbook. Save it as .xlsx or CSV.")
    reader = {b"PAR1": _parquet, b"PK\x03\x04": _workbook}.get(content[:4], _delimited)
    try:
        table = reader(content, source)
    except UnicodeError as error:
        raise TableError(
            f"{source} is not {source.encoding} text. Name its encoding, such as "
            "--encoding cp1252 or --encoding utf-16, or save it as UTF-8."
        ) from error
    except (pa.ArrowException, csv.Error) as error:
        raise TableError(f"{source} cannot be read as a table: {error}") from error
    return without_totals(table.without_empty_rows())


def _parquet(content: bytes, source: Source) -> Table:
    stored = require("pyarrow.parquet", "files").ParquetFile(pa.BufferReader(content)).read()
    names, columns = [], []
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        if not pa.types.is_nested(column.type):
            names.append(name)
            is_float = pa.types.is_floating(column.type)
            # As text, a float64 loses no digit, and every kind of file shares one path.
            text = (column.cast(pa.float64()) if is_float else column).cast(pa.string())
            columns.append(text.fill_null("") if text.null_count else text)
    return Table.of(source, names, columns, np.arange(stored.num_rows) + 1, separator=None)


def _workbook(content: bytes, source: Source) -> Table:
    openpyxl = require("openpyxl", "files")
    sheets = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record them wrongly
                if any(cell is not None for row in sheet.values for cell in row):
                    sheets[sheet.title] = sheet
            name = source.sheet or min(sheets, key=lambda n: _is_cover(sheets[n]), default="")
            cells = list(sheets[name].values) if name in sheets else []
    except Exception as error:  # a damaged archive raises errors of many types
        raise TableError(f"{source} cannot be read as an xlsx workbook: {error}") from error
    others = ", ".join(map(quoted, sheets))
    if sheets and name not in sheets:
        raise TableError(f"{source} has no sheet {quoted(name)} with data, only {others}.")
    if len(sheets) > 1 and not source.sheet:
        source.note(f"reading {quoted(name)} of the sheets {others}. Choose with --sheet.")
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in cells]
    header = find_header(rows[:TOP_ROWS], source)
    columns = [pa.chunked_array([column]) for column in itertools.zip_longest(*rows, fillvalue="")]
    return _below(header, rows, columns, np.arange(len(rows)) + 1, source, separator=None)


def _is_cover(sheet: Any) -> bool:
    top = itertools.islice(sheet.values, TOP_ROWS)
    return not any(is_number(str(cell)) for row in top for cell in row)


def _delimited(content: bytes, source: Source) -> Table:
    text = io.TextIOWrapper(io.BytesIO(content), source.encoding, newline="")
    lines = [line.removeprefix("\ufeff") for line in itertools.islice(text, 10 * TOP_ROWS)]
    separator = source.separator or find_separator(lines)
    top = split_top(lines, separator)
    header = find_header(top, source)
    width, _ = usual_width(top[header:] if any(map(any, top[header:])) else top)
    columns, numbers = _cells(content, source, separator, header, width)
    if len(numbers) and "\n" in columns[-1][-1].as_py() and b'"' not in content[-8:]:
        raise TableError(f"{source}: a quotation mark in row {numbers[-1]} is never closed.")
    return _below(header, top, columns, numbers, source, separator)


def _cells(
    content: bytes, source: Source, separator: str, header: int, width: int
) -> tuple[list[Any], Array]:
    """The columns of the rows that have the usual width, and those rows' numbers."""
    reader, names = require("pyarrow.csv", "files"), list(map(str, range(width)))
    skipped = []

    def on_other_width(row: Any) -> str:
        skipped.append(row)
        is_blank = not row.text.replace(separator, "").replace('"', "").strip()
        return "skip" if row.number <= header or is_blank else "error"

    def parse(handler: Any) -> Any:
        return reader.read_csv(
            pa.BufferReader(content),
            reader.ReadOptions(
                column_names=names,
                encoding=source.encoding,
                block_size=max(_CSV_BLOCK_BYTES, 1000 * width),
                use_threads=handler is None,  # only with one thread does Arrow number the rows
            ),
            reader.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            reader.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    try:
        parsed = parse(None)
    except pa.ArrowInvalid:
        content.decode(source.encoding)  # which says so, if that is the fault
        try:
            parsed = parse(on_other_width)
        except pa.ArrowInvalid:
            if not skipped or on_other_width(row := skipped[-1]) == "skip":
                raise
            raise TableError(
                f"{source}: row {row.number} has {row.actual_columns} "
                f"cell{'s' * (row.actual_columns > 1)} where the others have {width}: "
                f"{quoted(row.text)}. Correct or remove it."
            ) from None
    numbers = np.arange(1, parsed.num_rows + len(skipped) + 1)
    return parsed.columns, np.delete(numbers, [row.number - 1 for row in skipped])


def _below(
    header: int, top: Top, columns: list[Any], numbers: Array, source: Source, separator: str | None
) -> Table:
    """The table under the header. `numbers` are the rows' numbers in the file."""
    if any(map(any, top[: max(header - 1, 0)])):
        source.note(f"the header is row {header}, and what stands above it is left out.")
    names = top[header - 1] if header else [f"c{at + 1}" for at in range(len(columns))]
    # Under a short header, the names may as well belong to the last columns as to the first.
    is_short = separator and any(cell for row in top[header:] for cell in row[len(names) :])
    if is_short or any(names[len(columns) :]):
        raise TableError(
            f"{source}: the header in row {header} has {len(names)} cells, but rows below it have "
            f"{len(columns)}. Give every column a name."
        )
    first = int(np.searchsorted(numbers, header, side="right"))
    cells = [column[first:] for column in columns]
    return Table.of(source, names, cells, numbers[first:], separator)
