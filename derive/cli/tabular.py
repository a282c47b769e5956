"""What the commands that read a table share: their options, and their JSON."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from derive.adapters.files.source import Source

if TYPE_CHECKING:
    from derive.adapters.files.table import Table

FILE_HELP = "CSV, TSV, Parquet or xlsx; - for standard input"


def add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--missing", choices=["raise", "drop"], default="raise", help="rows that lack a value"
    )
    group.add_argument("--totals", choices=["drop", "keep"], help="rows that look like totals")
    group.add_argument("--header", type=int, metavar="N", help="the header's row; 0 for none")
    group.add_argument("--separator", type=_separator, metavar="CHARACTER", help=r"\t for a tab")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    group.add_argument("--encoding", type=_encoding, default="utf-8", help="UTF-8 by default")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook")
    group.add_argument(
        "--exact-labels", action="store_true", help="keep North and north apart, and NA as a label"
    )


def _separator(text: str) -> str:
    character = "\t" if text in (r"\t", "tab") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise argparse.ArgumentTypeError("give one character, such as ; or |")
    return character


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{name} is not an encoding; try cp1252") from None
    return name


def open_table(options: argparse.Namespace, expected: Iterable[str]) -> Table:
    from derive.adapters.files.reading import read_table  # late, so that --help needs no extra

    names = ("encoding", "separator", "decimal", "header", "sheet", "totals", "exact_labels")
    given = {name: getattr(options, name) for name in names}
    return read_table(Source(options.file, expected=tuple(expected), **given))


def print_json(record: Any) -> None:
    print(json.dumps(record, allow_nan=False))
