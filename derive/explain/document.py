"""A derivation as a document, before any choice of format."""

from __future__ import annotations

from dataclasses import dataclass, field

from derive.algebra.typeset import Math

EQUALS = Math("=", "=")
BECOMES = Math("←", r"\leftarrow")


@dataclass(frozen=True)
class Paragraph:
    parts: tuple[str | Math, ...]  # a string is always text, never markup


@dataclass(frozen=True)
class Formula:
    """A left side, and each relation with the side that follows it."""

    left: Math
    chain: tuple[tuple[Math, Math], ...] = ()
    is_result: bool = False


@dataclass
class Section:
    title: str
    blocks: list[Paragraph | Formula] = field(default_factory=list)


@dataclass(frozen=True)
class Document:
    title: str
    summary: str
    sections: list[Section]
