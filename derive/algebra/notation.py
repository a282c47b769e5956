"""The IR as one line of Unicode mathematics."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Mapping

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.ir import Element, Graph, Index, Kind, free_indices
from derive.algebra.layout import fraction, signed_terms
from derive.algebra.sums import is_class_count

_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_SUBSCRIPTS = str.maketrans("0123456789aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ")
_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_RELATIONS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥"}
_FUNCTIONS = {
    sp.loggamma: "log Γ",
    sp.gamma: "Γ",
    fn.Softplus: "softplus",
    fn.Expit: "expit",
    fn.Ndtr: "Φ",
    fn.LogNdtr: "log Φ",
}
_ROW_REDUCTIONS = {Kind.ROW_SUM: "Σᵢ ", Kind.ROW_MIN: "minᵢ ", Kind.ROW_MAX: "maxᵢ "}


def greek(name: str) -> str:
    """A name with a spelt-out Greek letter as that letter, and sigma2 as σ²."""
    stem = name.rstrip("0123456789")
    case = "CAPITAL" if stem[:1].isupper() else "SMALL"
    try:
        letter = unicodedata.lookup(f"GREEK {case} LETTER {stem.upper().replace('MBD', 'MD')}")
    except KeyError:
        return name
    return letter + ("²" if name == "sigma2" else name[len(stem) :].translate(_SUBSCRIPTS))


class Notation:
    """Prints expressions; `named` gives a definition's name, or None to have it written out."""

    def __init__(self, graph: Graph, named: Callable[[Element], str | None] = lambda _: None):
        self.graph, self.named = graph, named
        self.letters: dict[Index, str] = {}

    def equation(self, left: Callable[[Notation], str], right: Expr) -> str:
        self.letters = {}
        return f"{left(self)} = {self.text(right)}"

    def text(self, expr: Expr, within: int = _SUM) -> str:
        for index in free_indices(expr):
            self._letter(index)
        text, strength = self._printed(expr)
        return f"({text})" if strength < within else text

    def subscripted(self, name: str, indices: tuple[Index, ...], per_row: bool = False) -> str:
        letters = ["i"] * per_row + [self._letter(index) for index in indices]
        lowered = "".join(letters).translate(_SUBSCRIPTS)
        if all(len(letter) == 1 for letter in letters) and not any(map(str.isascii, lowered)):
            return name + lowered
        return f"{name}[{', '.join(letters)}]"

    def _letter(self, index: Index) -> str:
        if not index.runs:
            return index.label + "ᵢ" if index.label else str(index.number)
        if index not in self.letters:
            preferred = "jlmrstuv" if index.axis.letter == "j" else "khpsmrtuv"
            taken = set(self.letters.values())
            self.letters[index] = next((c for c in preferred if c not in taken), "x")
        return self.letters[index]

    def _printed(self, expr: Expr) -> tuple[str, int]:
        if isinstance(expr, Element):
            return self._element(expr)
        if expr.is_Add:
            terms = [
                ("−" if minus else "+", self.text(t, _PRODUCT)) for minus, t in signed_terms(expr)
            ]
            first = terms[0][0].strip("+") + terms[0][1]
            return " ".join([first, *(" ".join(term) for term in terms[1:])]), _SUM
        if (
            expr.is_Mul
            or (expr.is_Pow and expr.exp.is_negative and expr.exp.is_Number)
            or (expr.is_Rational and not (expr.is_Integer and expr >= 0))
        ):
            return self._product(expr)
        if expr.is_Pow:
            if expr.exp == sp.S.Half:
                return "√" + self.text(expr.base, _ATOM), _POWER
            power = self.text(expr.exp, _ATOM)
            raised = power.translate(_SUPERSCRIPTS) if expr.exp.is_Integer else "^" + power
            return self.text(expr.base, _ATOM) + raised, _POWER
        if expr.is_Relational:
            relation = _RELATIONS.get(expr.rel_op, expr.rel_op)
            return f"{self.text(expr.lhs)} {relation} {self.text(expr.rhs)}", _SUM
        if isinstance(expr, sp.And | sp.Or):
            return f" {type(expr).__name__.lower()} ".join(map(self.text, expr.args)), _SUM
        if expr.is_Atom:
            return ("π" if expr is sp.pi else str(float(expr) if expr.is_Float else expr)), _ATOM
        return self._function(expr)

    def _product(self, expr: Expr) -> tuple[str, int]:
        negative, above, below = fraction(expr)
        text = " ".join(self.text(factor, _PRODUCT) for factor in above) or "1"
        if below:
            under = " ".join(self.text(factor, _POWER) for factor in below)
            text += f" / ({under})" if len(below) > 1 else f" / {under}"
        return "−" * negative + text, _SUM if negative else _PRODUCT

    def _function(self, expr: Expr) -> tuple[str, int]:
        if isinstance(expr, fn.Magnitude | sp.Abs):
            return f"|{self.text(expr.args[0])}|", _ATOM
        if isinstance(expr, sp.polygamma):
            return f"ψ{'′' * int(expr.args[0])}({self.text(expr.args[1])})", _ATOM
        if isinstance(expr, fn.Special) and type(expr) not in (*_FUNCTIONS, fn.Partial):
            return self._printed(expr.plain())
        name = _FUNCTIONS.get(type(expr), type(expr).__name__.replace("Tuple", ""))
        return f"{name}({', '.join(map(self.text, expr.args))})", _ATOM

    def _element(self, element: Element) -> tuple[str, int]:
        tensor = element.tensor
        if element == self.graph.count:
            return "n", _ATOM
        if is_class_count(element):
            return self.subscripted("n", element.indices), _ATOM
        if tensor.kind is Kind.DELTA:
            return "[{} = {}]".format(*map(self._letter, element.indices)), _ATOM
        if tensor.kind is Kind.SLOPE:
            return self.subscripted("is_slope", element.indices), _ATOM
        name = greek(tensor.name) if tensor.body is None else self.named(element)
        if name:
            text = self.subscripted(name, element.indices, tensor.per_row)
            return text, _POWER if "²" in text else _ATOM
        return self.definition(element)

    def definition(self, element: Element) -> tuple[str, int]:
        """What a definition stands for, and how tightly that text binds."""
        kind = element.tensor.kind
        body, bound = self.graph.opened(element)
        outer: Mapping[Index, str] = dict(self.letters)
        over = self.subscripted("Σ", bound) if bound else "Σᵢ"
        if kind is Kind.LET:
            return self._printed(body)
        if kind is Kind.INDICATOR:
            result = f"[{self.text(body)}]", _ATOM
        elif kind in (Kind.LOGSUMEXP, Kind.ROW_LOGSUMEXP):
            result = f"log {over} exp({self.text(body)})", _PRODUCT
        elif kind is Kind.LOGDET:
            result = f"log det({self.text(body)})", _ATOM
        elif kind is Kind.INVERSE:
            result = f"({self.text(body)})⁻¹", _ATOM
        elif kind is Kind.ROW_QUANTILE:
            level = "median" if body[2] == sp.S.Half else f"quantile[{self.text(body[2])}]"
            result = f"{level}({self.text(body[0])})", _ATOM
        else:
            result = _ROW_REDUCTIONS.get(kind, over + " ") + self.text(body, _PRODUCT), _PRODUCT
        self.letters = dict(outer)
        return result
