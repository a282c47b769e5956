"""Pieces of mathematics, each held both as Unicode text and as LaTeX.

The LaTeX keeps to what pdflatex, GitHub and latex2mathml all understand.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto


class Binding(IntEnum):
    """How tightly a piece holds together, which decides where it needs brackets."""

    SUM = auto()
    OPEN = auto()  # ends in an operator, such as ∑ or log, that would take in a further factor
    QUOTIENT = auto()
    PRODUCT = auto()
    POWER = auto()
    ATOM = auto()


@dataclass(frozen=True)
class Math:
    text: str
    latex: str
    binding: Binding = Binding.ATOM
    terms: tuple[Math, ...] = ()  # of a sum, with their signs: where a long line may break

    def within(self, needed: Binding) -> Math:
        """This piece, in brackets unless it binds as tightly as `needed`."""
        if self.binding >= needed:
            return self
        if self.binding is Binding.QUOTIENT and needed is Binding.PRODUCT:
            return Math(f"({self.text})", self.latex)
        return fenced(self)


def form(text: str, latex: str, *parts: Math, binding: Binding = Binding.ATOM) -> Math:
    """Two patterns, with each %s filled by one of `parts`."""
    return Math(
        text % tuple(part.text for part in parts),
        latex % tuple(part.latex for part in parts),
        binding,
    )


def verbatim(text: str) -> Math:
    return Math(text, text)


def joined(parts: Iterable[Math], text: str = ", ", latex: str | None = None) -> Math:
    parts = list(parts)
    if len(parts) == 1:
        return parts[0]
    return Math(
        text.join(part.text for part in parts),
        (latex or text).join(part.latex for part in parts),
        Binding.SUM,
    )


_FENCES = {"()": ("(", ")"), "[]": ("[", "]"), "||": ("|", "|"), "‖‖": (r"\lVert ", r" \rVert")}
_TALL = re.compile(r"\\(frac|sum|prod|binom|begin)")


def fenced(inner: Math, pair: str = "()") -> Math:
    left, right = _FENCES[pair]
    if _TALL.search(inner.latex):
        left, right = rf"\left{left.strip()} ", rf" \right{right.strip()}"
    return Math(pair[0] + inner.text + pair[1], left + inner.latex + right)


def call(function: Math, *arguments: Math) -> Math:
    return form("%s%s", "%s%s", function, fenced(joined(arguments)))


def added(terms: Sequence[tuple[bool, Math]]) -> Math:
    """A sum of terms, each with whether it is subtracted."""
    if len(terms) == 1 and not terms[0][0]:
        return terms[0][1]
    (negative, first), *others = [(minus, term.within(Binding.OPEN)) for minus, term in terms]
    parts = [form("−%s", "-%s", first) if negative else first]
    parts += [form("− %s", "- %s", t) if minus else form("+ %s", "+ %s", t) for minus, t in others]
    return replace(joined(parts, " "), binding=Binding.SUM, terms=tuple(parts))


# Factors that need no space between them, as in 2πσ² or 2n.
_TOUCHING = re.compile(r"(\d+|π) [α-ω][^\x00-\x7f]*|\d+ [a-z][^\x00-\x7f]*")


def multiplied(factors: Sequence[Math]) -> Math:
    if len(factors) <= 1:
        return factors[0] if factors else verbatim("1")
    *others, last = factors
    is_open = last.binding is Binding.OPEN
    parts = [factor.within(Binding.PRODUCT) for factor in others]
    parts.append(last if is_open else last.within(Binding.PRODUCT))
    text, latex = parts[0].text, parts[0].latex
    for before, part in zip(parts, parts[1:], strict=False):
        if re.match(r"\d|\\frac\{\d", part.latex) and re.search(r"^\d+$", before.latex):
            latex += r" \cdot"
        elif any(re.match(r"(\\\w*hat\{)?\\mathrm", p.latex) for p in (before, part)):
            latex += r" \,"  # or two words would run together
        latex += " " + part.latex
        text += " " * (not _TOUCHING.fullmatch(f"{before.text} {part.text}")) + part.text
    return Math(text, latex, Binding.OPEN if is_open else Binding.PRODUCT)


def quotient(above: Math, below: Math) -> Math:
    top, bottom = above.within(Binding.PRODUCT).text, below.within(Binding.POWER).text
    line = " / " if " " in top or " " in bottom and len(top) > 2 else "/"
    return Math(top + line + bottom, rf"\frac{{{above.latex}}}{{{below.latex}}}", Binding.QUOTIENT)


_LOWERED = str.maketrans("0123456789aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ")
_RAISED = str.maketrans("0123456789−T", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ")


def _group(latex: str) -> str:
    return latex if re.fullmatch(r"[a-zA-Z0-9]|\\top", latex) else f"{{{latex}}}"


def raised(base: Math, exponent: Math) -> Math:
    base = base.within(Binding.ATOM)
    small = re.fullmatch(r"−?\d+|T", exponent.text)
    text = exponent.text.translate(_RAISED) if small else "^" + exponent.within(Binding.ATOM).text
    # A stacked fraction is too small to read in an exponent.
    flat = re.sub(
        r"^(-?)\\frac\{(\w+)\}\{(\w+|\\\w+|\\mathrm\{\w+\})\}$", r"\1\2/\3", exponent.latex
    )
    return Math(base.text + text, f"{base.latex}^{_group(flat)}", Binding.POWER)


def transposed(base: Math) -> Math:
    return raised(base, Math("T", r"\top"))


def inverted(base: Math) -> Math:
    return raised(base, Math("−1", "-1"))


def subscripted(base: Math, subscripts: Sequence[Math]) -> Math:
    if not subscripts:
        return base
    lowered = "".join(part.text for part in subscripts).translate(_LOWERED)
    short = all(len(part.text) == 1 for part in subscripts)
    latex = joined(subscripts, "" if short else ", ", " " if short else ", ").latex
    # Σₖ would pass for a sum.
    is_plain = not base.text.startswith("Σ") and "_" not in base.text
    if short and is_plain and not any(map(str.isascii, lowered)):
        text = base.text + lowered
    else:
        text = f"{base.text}[{joined(subscripts).text}]"
    return Math(text, f"{base.latex}_{_group(latex.replace(' ', '') if short else latex)}")


def big_operator(sign: str, letter: Math, size: Math) -> Math:
    """∑ or ∏, with `letter` running from 1 to `size`."""
    command = r"\sum" if sign == "∑" else r"\prod"
    text = subscripted(verbatim(sign), [letter]).text
    return Math(text, rf"{command}_{{{letter.latex}=1}}^{{{size.latex}}}")


def applied(operator: Math, body: Math) -> Math:
    return form("%s %s", "%s %s", operator, body.within(Binding.OPEN), binding=Binding.OPEN)


def tight(factors: list[Math]) -> Math:
    """A matrix product, with no spaces where its factors are single letters: XᵀWX."""
    product = multiplied(factors)
    if product.binding is Binding.OPEN or any(
        re.search("[a-zA-Z]{2}", factor.text) for factor in factors
    ):
        return product
    text = "".join(factor.within(Binding.PRODUCT).text for factor in factors)
    return Math(text, product.latex, Binding.PRODUCT)


def indicator(condition: Math) -> Math:
    return form("%s", r"\mathbf{1}%s", fenced(condition, "[]"))


def squared_norm(vector: Math) -> Math:
    return raised(fenced(vector, "‖‖"), verbatim("2"))


_GREEK_NAMES = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho
sigma tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""
GREEK = {
    name: unicodedata.lookup(
        f"GREEK {'CAPITAL' if name[0].isupper() else 'SMALL'} LETTER {name.replace('mbd', 'md')}"
    )
    for name in _GREEK_NAMES.split()
}
_ESCAPES = {
    **{letter: rf"\{name} " for name, letter in GREEK.items()},
    **{sign: "\\" + sign for sign in "#$%&_{} "},
    **{"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", "<": r"{<}", ">": r"{>}"},
    **dict.fromkeys("`'\"", r"\prime "),
}


def word(name: str) -> Math:
    """A name as it is spelt: italic if it is one letter, else upright, and never read as markup."""
    name = "".join(c if c.isprintable() else " " for c in name)
    latex = "".join(_ESCAPES.get(c, c if c.isascii() else rf"\text{{{c}}}") for c in name)
    is_letter = len(name) == 1 and name.isalpha()
    return Math(name, latex.strip() if is_letter else rf"\mathrm{{{latex}}}")


def letter_of(name: str) -> tuple[str, str]:
    """The letter that a name such as beta0, V_max or lambda_ stands for, and its subscript."""
    pattern = r"([^\W\d_]+)(?:_?([0-9]*)|_([a-zA-Z]{1,3}))"
    found = re.fullmatch(pattern, name.replace("lamda", "lambda"))
    if found and (found[1] in GREEK or len(found[1]) == 1):
        return GREEK.get(found[1], found[1]), found[2] or found[3] or ""
    return name, ""


def hatted(base: Math) -> Math:
    if len(base.text) == 1:
        return form("%s\N{COMBINING CIRCUMFLEX ACCENT}", r"\hat{%s}", base)
    return form("%s_hat", r"\widehat{%s}", base)


def barred(base: Math) -> Math:
    if len(base.text) == 1:
        return form("%s\N{COMBINING MACRON}", r"\bar{%s}", base)
    return form("mean(%s)", r"\overline{%s}", base)


def tilded(base: Math) -> Math:
    if len(base.text) == 1:
        return form("%s\N{COMBINING TILDE}", r"\tilde{%s}", base)
    return form("%s_pen", r"\widetilde{%s}", base)
