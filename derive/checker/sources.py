"""Finding the formulas, the prose around them and the sections in a file of notes."""

from __future__ import annotations

import bisect
import json
import re
from dataclasses import dataclass, field

MAX_CHARACTERS, MAX_LINE = 1_000_000, 1_000


class NotesError(OSError):
    """A file that cannot be read as notes."""


@dataclass(frozen=True)
class Formula:
    text: str
    line: int
    display: bool
    before: str  # the prose since the previous formula


@dataclass
class Section:
    line: int
    model: str = ""  # named by a comment
    prose: str = ""  # with its inline formulas
    formulas: list[Formula] = field(default_factory=list)


@dataclass(frozen=True)
class Macro:
    arity: int
    body: str


@dataclass(frozen=True)
class Notes:
    sections: list[Section]
    macros: dict[str, Macro]


_DISPLAYS = "equation|align|alignat|flalign|aligned|eqnarray|gather|multline|displaymath|math|split"
_INSIDE = r"(?:\\.|[^\\$\n]|\n(?![ \t]*\n))"
_PIECES = re.compile(
    rf"""
      (?P<fence>^[ \t>]*(?P<ticks>```+|~~~+)[ \t]*\{{?(?P<language>\w*)[^\n]*\n
        (?P<fenced>.*?)(?:^[ \t>]*(?P=ticks)|\Z))
    | \$`(?P<quoted>[^`]+)`\$
    | (?P<code>(?<!`)`[^`\n$]+`(?!`)|\\begin\{{(?P<verbatim>verbatim|lstlisting|comment)\}}
        .*?(?:\\end\{{(?P=verbatim)\}}|\Z))
    | <!--(?P<comment>.*?)(?:-->|\Z)
    | ^[ \t]*%(?P<remark>[^\n]*)
    | (?P<escape>\\[$%]|\\\\(?:\[[\d.]+\w\w\])?)
    | \$\$(?P<dollars>.*?)(?:\$\$|\Z)
    | \\\[(?P<brackets>.*?)(?:\\\]|\Z)
    | \\begin\{{(?P<name>(?:{_DISPLAYS})\*?)\}}(?:\{{\d\}})?
        (?P<environment>.*?)(?:\\end\{{(?P=name)\}}|\Z)
    | \\\((?P<parentheses>.*?)(?:\\\)|\Z)
    | \$(?!\d[^$\\\n]*[A-Za-z]{{2}}[^$\\\n]*[ (]\$|\d[\d.,]*[ ][a-z]{{2,}}[ ,.])  # not a price
        (?P<dollar>{_INSIDE}+)\$
    | (?P<heading>^(?=\#{{1,6}}[ ]|[ \t]*\\(?:(?:sub)*section|chapter|paragraph)\b
        |[-=*_]{{3,}}[ \t]*$)|(?<=\n\n)(?=[A-Z][^\n]{{0,70}}(?<![.:,;?])\n\n(?!\$\$|\\|```)))
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_DISPLAYED = ("fenced", "dollars", "brackets", "environment")
_INLINE = ("quoted", "parentheses", "dollar")
_MODEL_COMMENT = re.compile(r"\s*(?:derive\W+)?model\s*[:=]\s*(\w+)\s*", re.IGNORECASE)
_DEFINITION = re.compile(
    r"\\(?P<how>(?:re|provide|new)*command|DeclareMathOperator|def)\*?\s*\{?(?P<name>\\[A-Za-z]+)"
    r"\}?\s*(?:\[(?P<arity>\d)\]|(?P<slots>(?:#\d)*))\s*(?=\{)"
)
_BARE_EQUATION = re.compile(r"[ \t]*(?:[-*•] )?(?!\\|<|.*://|.*\]\()([^=`#]*=[^`]*)")
_WORDS = re.compile(r"(?<![\\\w])[A-Za-z]{2,} +[A-Za-z]{2,} +[A-Za-z]{2,}\b|^\s*[A-Z][a-z]+\b")


def read_notes(text: str, latex: bool = False) -> Notes:
    """The sections of a text whose lines end in \\n. In `latex`, any % starts a comment."""
    if len(text) > MAX_CHARACTERS:
        raise NotesError(f"The notes are over {MAX_CHARACTERS:,} characters long. Split them.")
    if latex:
        text = re.sub(r"(?m)^([ \t]*[^%\s](?:\\.|[^%\\\n])*)(?<!\\)%.*", r"\1", text)
    text, macros = _without_macros(text)
    text = text if latex else _with_bare_equations_marked(text)
    ends = [match.start() for match in re.finditer("\n", text)]
    sections, position, before = [Section(1)], 0, ""
    for match in _PIECES.finditer(text):
        prose, position = text[position : match.start()], match.end()
        before += prose
        sections[-1].prose += prose
        named = _MODEL_COMMENT.fullmatch(match["comment"] or match["remark"] or "")
        if named or match["heading"] is not None:
            if sections[-1].formulas:
                sections.append(Section(bisect.bisect_left(ends, match.start()) + 1))
            sections[-1].model = named[1] if named else sections[-1].model
        kind = next((name for name in _DISPLAYED + _INLINE if match[name]), None)
        if kind is None or (kind == "fenced" and match["language"] not in ("math", "latex", "tex")):
            continue
        line = bisect.bisect_left(ends, match.start(kind)) + 1
        body = re.sub(r"(?m)(?<=\n)[ \t]*>(?= )", "", match[kind])  # inside a block quotation
        alone = not re.search(r"\w\w", before.rpartition("\n")[2]) and (
            "\n" in before or not sections[-1].formulas
        )
        alone = alone and text[position : position + 80].partition("\n")[0].strip(" .,") == ""
        _add(sections[-1], Formula(body, line, kind in _DISPLAYED or alone, before))
        sections[-1].prose += f" ${body}$ " if kind in _INLINE else "\n"
        before = ""
    sections[-1].prose += text[position:]
    return Notes([section for section in sections if section.formulas], macros)


def _with_bare_equations_marked(text: str) -> str:
    """Put dollars round each line that is an equation in plain text, as `L = p^k * (1-p)`."""
    masked = _PIECES.sub(lambda piece: re.sub(r".", "`", piece[0]), text).split("\n")
    lines = text.split("\n")
    for at, line in enumerate(masked):
        found = len(line) < MAX_LINE and _BARE_EQUATION.fullmatch(line)
        if found and not _WORDS.search(found[1]) and re.search(r"[-+*/^(_]|bar", found[1]):
            lines[at] = f"$${found[1]}$$"
    return "\n".join(lines)


def _add(section: Section, formula: Formula) -> None:
    """Add a formula, or the rest of one that was typed in pieces, as in `$a$ = $b$ $- c$`."""
    gap, last = formula.before.strip(" "), section.formulas[-1:]
    joined = gap in ("=", "+", "-") or (not gap and formula.text.lstrip()[:1] in "+-")
    if last and joined and not formula.display:
        text = f"{last[0].text} {gap} {formula.text}"
        section.formulas[-1] = Formula(text, last[0].line, last[0].display, last[0].before)
    else:
        section.formulas.append(formula)


def _without_macros(text: str) -> tuple[str, dict[str, Macro]]:
    macros, kept, position = {}, [], 0
    while match := _DEFINITION.search(text, position):
        end, depth = match.end(), 0
        for brace in re.compile(r"\\.|[{}]|\Z").finditer(text, end):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            end = brace.end()
            if not depth:
                break
        body = text[match.end() + 1 : end - 1].replace("\n", " ")
        if match["how"] == "DeclareMathOperator":
            body = rf"\operatorname{{{body}}}"
        macros[match["name"]] = Macro(int(match["arity"] or len(match["slots"]) // 2), body)
        kept += [text[position : match.start()], " ", "\n" * text.count("\n", match.start(), end)]
        position = end
    return "".join(kept) + text[position:], macros


def notebook_text(raw: str) -> tuple[str, list[int]]:
    """A notebook's Markdown cells as one text, and the file's line for each of its lines."""
    try:
        cells = [cell for cell in json.loads(raw)["cells"] if cell["cell_type"] == "markdown"]
        sources = ["".join(cell["source"]) for cell in cells]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise NotesError(f"This is not a Jupyter notebook: {error!r}.") from error
    lines, places, position, line = [], [], 0, 1
    for source in sources:
        for piece in [*source.split("\n"), ""]:
            spellings = (json.dumps(piece, ensure_ascii=a)[1:-1] for a in (False, True))
            found = next((at for s in spellings if (at := raw.find(s, position)) >= 0), position)
            line += raw.count("\n", position, found)
            position = found
            lines.append(piece)
            places.append(line)
    return "\n".join(lines), places
