"""Where a table came from, and what the user has said about reading it."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass


class TableError(ValueError):
    """A file cannot be read as one table, or the columns to use are not clear."""


@dataclass(frozen=True)
class Source:
    path: str  # "-" for standard input
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None  # the header's row from 1, or 0 for none
    sheet: str | None = None
    totals: str | None = None  # "drop" or "keep"
    exact_labels: bool = False
    expected: Sequence[str] = ()  # columns that the user has named, which show where the header is

    def __str__(self) -> str:
        return "standard input" if self.path == "-" else self.path

    def note(self, text: str) -> None:
        """Tells the user of a choice that was made for them."""
        print(f"{self}: {text}", file=sys.stderr)


def folded(name: str) -> str:
    """A name without the differences of case and spacing that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def quoted(text: str) -> str:
    """Short, and safe to print whatever it holds."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:60])
    return f'"{shown}{"..." * (len(text) > 60)}"'
