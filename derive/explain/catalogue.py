"""Many models at a glance: the list for a terminal, and the catalogue page."""

from __future__ import annotations

from collections.abc import Sequence

from derive.explain.formats import markdown_math, markdown_words
from derive.explain.narrate import Narrator
from derive.templating import render


def listing(narrators: Sequence[Narrator]) -> str:
    return render("estimators.txt.jinja", narrators=narrators)


def catalogue(narrators: Sequence[Narrator], folder: str) -> str:
    """`folder` is the path from the page to the estimators and their derivations."""
    return render(
        "catalogue.md.jinja",
        narrators=narrators,
        folder=folder,
        words=markdown_words,
        math=markdown_math,
    )
