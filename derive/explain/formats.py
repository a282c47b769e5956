"""A document as text, Markdown, LaTeX or HTML. Words stay words in each of them."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Callable

from markupsafe import Markup

from derive.algebra.typeset import GREEK, Math
from derive.explain.document import Document, Formula, Paragraph
from derive.explain.mathml import mathml
from derive.templating import render

_TEXT_WIDTH = 96
_TYPESET_WIDTH = 62  # in characters of the plain text, less those that typesetting drops


def _lines(formula: Formula, width: int, measure: Callable[[str], int] = len) -> list[list[Math]]:
    """A formula's pieces, line by line. Lines break before a relation, or else before a term."""

    def length(pieces: list[Math]) -> int:
        return sum(measure(piece.text) + 1 for piece in pieces)

    pieces = [formula.left, *(part for pair in formula.chain for part in pair)]
    if length(pieces) <= width:
        return [pieces]
    lines: list[list[Math]] = [[]]
    for relation, side in [(None, formula.left), *formula.chain]:
        if relation and (len(lines[-1]) > 1 or len(lines) > 1) and side.text != "0":
            lines.append([])
        first, *others = side.terms or [side]
        lines[-1] += [relation, first] if relation else [first]
        for term in others:
            indent = length([formula.left]) if relation and len(lines) > 1 else 0
            if length([*lines[-1], term]) + indent > width:
                lines.append([])
            lines[-1].append(term)
    return lines


def _typeset_length(text: str) -> int:
    return len(re.sub(r"[ ()/^\[\]]|_hat", "", text))


def _plain_formula(formula: Formula) -> str:
    relations = {relation for relation, _ in formula.chain}
    first, *others = _lines(formula, _TEXT_WIDTH - 4)
    indent = " " * (len(formula.left.text) + 1 if len(formula.left.text) < 40 else 2)
    lines = [" ".join(piece.text for piece in first)]
    for line in others:
        lines.append(indent + "  " * (line[0] not in relations) + " ".join(p.text for p in line))
    return textwrap.indent("\n".join(lines), "    ")


def _typeset_rows(formula: Formula) -> list[tuple[str, str]]:
    """Each line's LaTeX, before and after the point at which the lines align."""
    relations = {relation for relation, _ in formula.chain}
    rows = []
    for at, line in enumerate(_lines(formula, _TYPESET_WIDTH, _typeset_length)):
        before = line.pop(0).latex if at == 0 and line[0] == formula.left else ""
        indent = [r"\quad"] * (at > 0 and line[0] not in relations)
        rows.append((before, " ".join(indent + [piece.latex for piece in line])))
    return rows


def _typeset_formula(formula: Formula) -> str:
    rows = _typeset_rows(formula)
    if len(rows) == 1:
        return " ".join(rows[0]).strip()
    body = " \\\\\n".join(f"{before} &{after}".strip() for before, after in rows)
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"


def _prose(words: Callable[[str], str], math: Callable[[Math], str]) -> Callable[[Paragraph], str]:
    return lambda paragraph: "".join(
        words(part) if isinstance(part, str) else math(part) for part in paragraph.parts
    )


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def as_text(document: Document) -> str:
    prose = _prose(_printable, lambda math: math.text.replace(" ", "\N{NO-BREAK SPACE}"))

    def paragraph(block: Paragraph) -> str:
        wrapped = textwrap.fill(
            prose(block), _TEXT_WIDTH, break_long_words=False, break_on_hyphens=False
        )
        return wrapped.replace("\N{NO-BREAK SPACE}", " ")

    return _render("txt", document, words=_printable, prose=paragraph, formula=_plain_formula)


def markdown_words(text: str) -> str:
    # A backslash does not stop GitHub from reading two dollar signs as mathematics.
    escaped = re.sub(r"[\\`*\[\]<>&|~#]|(?<!\w)_|_(?![^\W_])|^[-+=]", r"\\\g<0>", _printable(text))
    return re.sub(r"^(\d+)([.)])", r"\1\\\2", escaped).replace("$", "<span>&#36;</span>")


def markdown_math(math: Math) -> str:
    """Inline mathematics, in GitHub's guarded form where Markdown would take a character."""
    return (
        f"$`{math.latex}`$"
        if re.search(r"\\\W|\W_|_\W|[*<>|\[]", math.latex)
        else f"${math.latex}$"
    )


def as_markdown(document: Document) -> str:
    prose = _prose(markdown_words, markdown_math)
    return _render("md", document, words=markdown_words, prose=prose, formula=_typeset_formula)


_LATEX_WORDS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{letter: rf"\ensuremath{{\{name}}}" for name, letter in GREEK.items()},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"[": "{[}", "]": "{]}", "`": r"\textasciigrave{}", "−": "--"},
}


def _for_pdflatex(text: str) -> str:
    """Characters that pdflatex has no glyph for, as their plain form or else their code point."""

    def substitute(found: re.Match[str]) -> str:
        letters = unicodedata.normalize("NFKD", found[0])
        plain = "".join(c for c in letters if not unicodedata.combining(c))
        return plain if plain.isascii() and plain.isalnum() else f"(U+{ord(found[0]):04X})"

    return re.sub(r"[^\x00-\xff–—‘’“”…]", substitute, text)


def _latex_words(text: str) -> str:
    return "".join(_LATEX_WORDS.get(c, c) for c in _printable(text))


def as_latex(document: Document) -> str:
    prose = _prose(_latex_words, lambda math: f"${math.latex}$")
    blocks = (block for section in document.sections for block in section.blocks)
    is_wide = any(_is_wide(block) for block in blocks if isinstance(block, Formula))
    helpers = {"words": _latex_words, "prose": prose, "formula": _typeset_formula}
    return _for_pdflatex(_render("tex", document, is_wide=is_wide, **helpers))


def _is_wide(formula: Formula) -> bool:
    """Whether one term, which has no place to break, may be wider than the page."""
    terms = (term for _, side in formula.chain for term in side.terms or [side])
    longest = max((_typeset_length(term.text) for term in terms), default=0)
    return _typeset_length(formula.left.text) + longest > _TYPESET_WIDTH


def _html_prose(paragraph: Paragraph) -> Markup:
    parts = (part if isinstance(part, str) else mathml(part.latex) for part in paragraph.parts)
    return Markup("").join(parts)


def _html_formula(formula: Formula) -> list[list[Markup]]:
    # The empty group gives a leading relation or sign its spacing.
    return [
        [mathml(before, True) if before else Markup(), mathml("{}" + after, True)]
        for before, after in _typeset_rows(formula)
    ]


def as_html(document: Document, code: str | None) -> str:
    """One page that needs no network, or without `code` a fragment for a notebook."""
    name = "html" if code is not None else "fragment.html"
    return _render(name, document, prose=_html_prose, formula=_html_formula, code=code)


def _render(suffix: str, document: Document, **helpers: object) -> str:
    # A comment names the model for `derive check`, where the name cannot break out of one.
    model = document.title if re.fullmatch(r"\w+", document.title, re.ASCII) else ""
    return render(f"derivation.{suffix}.jinja", document=document, model=model, **helpers)
