"""A table under a few lines of text, for a terminal and for a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

_CELL_STYLE = "padding: 0.2em 0.6em; text-align: "


class Report(str):
    """Text that shows as itself at a prompt, and as a table in a notebook."""

    markup: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.markup


def tabulated(
    heading: Sequence[str], columns: Mapping[str, Sequence[str]], notes: Sequence[str] = ()
) -> Report:
    """The first column, and one with no title, hold words; the others hold numbers."""
    from html import escape  # late, as it is slow to import

    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    sides = ["left" if at == 0 or not title else "right" for at, title in enumerate(columns)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    pad: dict[str, Any] = {"left": str.ljust, "right": str.rjust}
    lines, markup = [], []
    for at, row in enumerate(rows):
        cells, tag = list(zip(row, sides, widths, strict=True)), "td" if at else "th"
        lines.append("  ".join(pad[side](cell, width) for cell, side, width in cells).rstrip())
        marked = (f'<{tag} style="{_CELL_STYLE}{s}">{escape(c)}</{tag}>' for c, s, _ in cells)
        markup.append(f"<tr>{''.join(marked)}</tr>")
    report = Report("\n\n".join(filter(None, map("\n".join, (heading, lines, notes)))))
    above, below = ("<br>".join(map(escape, part)) for part in (heading, notes))
    # The classes keep a notebook from typesetting a column's name that has dollar signs in it.
    report.markup = (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{above}</p><table><thead>{markup[0]}'
        f"</thead><tbody>{''.join(markup[1:])}</tbody></table><p>{below}</p></div>"
    )
    return report
