"""Scalar expressions as people write them: the order of terms, fractions, powers and functions."""

from __future__ import annotations

from dataclasses import replace
from enum import IntEnum, auto

import sympy as sp
from sympy import Add, Expr, Mul
from sympy.functions.special.bessel import BesselBase

from derive.algebra import functions as fn
from derive.algebra import typeset as ts
from derive.algebra.ir import Element, Index, Kind, elements, has_data, is_kind
from derive.algebra.layout import fraction, is_negative, oriented, signed_terms
from derive.algebra.symbols import Symbols
from derive.algebra.typeset import Binding, Math

Shape = tuple[Index, ...]  # the indices that stand for the rows and columns of a matrix


class Place(IntEnum):
    """The order of the factors in a product. From `LONG_FUNCTION` on they follow a fraction."""

    NUMBER = auto()
    COUNT = auto()
    SYMBOL = auto()
    OTHER = auto()
    EXPONENTIAL = auto()
    LONG_FUNCTION = auto()
    LOGARITHM = auto()
    OPERATOR = auto()


class Det(fn.Special):
    """A determinant, from its logarithm."""

    def plain(self) -> Expr:
        return sp.exp(self.args[0])


class NormalDensity(fn.Special):
    def plain(self) -> Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)


_RELATIONS = {
    "==": ("=", "="),
    "!=": ("≠", r"\ne"),
    "<=": ("≤", r"\le"),
    ">=": ("≥", r"\ge"),
}
_OPERATORS = {"exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "min", "max"}
_OPERATORS |= {"arcsin", "arccos", "arctan"}
# A function's letter, and its name for when the model uses that letter itself.
_LETTERS = {
    sp.gamma: ("Γ", "Gamma"),
    sp.lowergamma: ("γ", "lowergamma"),
    sp.uppergamma: ("Γ", "uppergamma"),
    sp.polygamma: ("ψ", "digamma"),
    sp.zeta: ("ζ", "Zeta"),
    sp.beta: ("B", "Beta"),
    sp.besseli: ("I", "BesselI"),
    sp.besselj: ("J", "BesselJ"),
    sp.besselk: ("K", "BesselK"),
    sp.bessely: ("Y", "BesselY"),
    fn.Ndtr: ("Φ", "cdf"),
    NormalDensity: ("φ", "pdf"),
}
_LOGS: dict[type, type] = {sp.loggamma: sp.gamma, fn.LogNdtr: fn.Ndtr}
_BY_NAME = (fn.Softplus, fn.Expit, fn.Sign)
_CONSTANTS = {sp.pi: Math("π", r"\pi"), sp.oo: Math("∞", r"\infty"), sp.E: Math("e", "e")}
_LARGEST = 1.79e308
_LONGEST_EXPONENT = 12  # characters; past this, exp(...) reads better than a superscript


def related(left: Math, relation: str, right: Math) -> Math:
    text, latex = _RELATIONS.get(relation, (relation, relation))
    return ts.form(f"%s {text} %s", f"%s {latex} %s", left, right, binding=Binding.SUM)


def logarithm(argument: Math) -> Math:
    return ts.form("log %s", r"\log %s", argument, binding=Binding.OPEN)


class ScalarPrinter:
    """Prints all but the elements of tensors, which a subclass knows."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols

    def element(self, element: Element, power: Expr = 1) -> Math:
        raise NotImplementedError

    def is_operator(self, factor: Expr) -> bool:
        """Whether `factor` is written as a sum or other operator, and so has to come last."""
        raise NotImplementedError

    def term(self, expr: Expr, shape: Shape) -> Math:
        return self.product(expr)

    def printed(self, expr: Expr, shape: Shape = ()) -> Math:
        if expr.is_Add and not shape and (halved := self._over_one_number(expr)):
            return halved
        if not isinstance(expr, Expr) or expr.is_Number and not expr.is_finite:
            return self._factor(expr)
        terms = [(minus, self.term(term, shape)) for minus, term in self._ordered(expr)]
        return ts.added(terms)

    def _ordered(self, expr: Expr) -> list[tuple[bool, Expr]]:
        """Added terms lead, a number follows symbols as in x + 1, and sums come last."""
        terms = signed_terms(expr)
        simple = all(not term.atoms(sp.Function, sp.Pow) for _, term in terms)
        return sorted(
            terms,
            key=lambda pair: (
                pair[0],
                simple and pair[1].is_Number and not any(is_kind(t, Kind.LET) for _, t in terms),
                simple and not is_kind(pair[1], Kind.DATA),
                any(is_kind(element, Kind.CONSTANT) for element in elements(pair[1])),
                any(map(self.is_operator, elements(pair[1]))),
                len(pair[1].atoms(Add)),
            ),
        )

    def _over_one_number(self, expr: Expr) -> Math | None:
        """1/2 + ν/2 as (ν + 1)/2."""
        content, rest = expr.primitive()
        if content.q == 1 or not all(term.as_coeff_Mul()[1].is_Atom for term in rest.args):
            return None
        if any(map(self.is_operator, elements(rest))):
            return None
        return self.printed(Mul(content, rest, evaluate=False))

    def product(self, expr: Expr, tail: Math | None = None) -> Math:
        """A fraction. A matrix `tail`, and sums and logarithms where they can, stand after it."""
        negative, *sides = fraction(expr)
        above, below = _under_one_root(*_balanced(*sides))
        if len(above) == len(below) == 1 and _is_root(above[0]) and _is_root(below[0]):
            above, below = [_root(above[0].base / below[0].base)], []
        above.sort(key=self._place)
        below.sort(key=self._place)
        after: list[Expr] = []
        if not any(map(self._is_heavy, below)):
            after = [factor for factor in above if self._place(factor) >= Place.LONG_FUNCTION]
        trailing = self._factors(after, closed=tail is not None) + ([tail] if tail else [])
        leading = self._factors(above[: len(above) - len(after)], closed=bool(trailing))
        if below:
            leading = [ts.quotient(ts.multiplied(leading), ts.multiplied(self._factors(below)))]
        product = ts.multiplied(leading + trailing)
        return ts.added([(negative, product)])

    def _is_heavy(self, divisor: Expr) -> bool:
        has_operator = any(map(self.is_operator, elements(divisor)))
        return has_operator or divisor.has(sp.exp) or self._place(divisor) >= Place.LONG_FUNCTION

    def _place(self, factor: Expr) -> Place:
        if self.is_operator(factor):
            return Place.OPERATOR
        if isinstance(factor, sp.log | sp.loggamma | fn.LogNdtr | fn.Log1p | sp.polygamma):
            return Place.LOGARITHM
        if _is_long_exponential(factor) or is_kind(factor, Kind.LOGDET):
            return Place.LONG_FUNCTION
        if isinstance(factor, sp.exp):
            return Place.EXPONENTIAL
        if factor.is_Number:
            return Place.NUMBER
        if isinstance(factor, sp.binomial) or is_kind(factor, Kind.INDICATOR, Kind.DELTA):
            return Place.COUNT
        base = factor.base if factor.is_Pow and factor.exp.is_Integer else factor
        return Place.SYMBOL if base.is_Atom and not has_data(base) else Place.OTHER

    def _factors(self, factors: list[Expr], closed: bool = False) -> list[Math]:
        last = -1 if closed else len(factors) - 1
        return [self._factor(factor, at != last) for at, factor in enumerate(factors)]

    def _factor(self, expr: Expr, closed: bool = False) -> Math:
        if isinstance(expr, Element):
            return self.element(expr)
        if expr.is_Add or expr.is_Mul or expr.is_Rational and not expr.is_Integer:
            return self.printed(expr)
        if expr.is_Pow:
            return self._power(*expr.args)
        if expr.is_Relational:
            expr = expr.reversed if has_data(expr.rhs) and not has_data(expr.lhs) else expr
            if expr.rhs.is_Number and expr.rhs >= _LARGEST:  # how a model tests for infinity
                relation = "=" if expr.rel_op in (">", ">=") else "<"
                return related(self.printed(expr.lhs), relation, _CONSTANTS[sp.oo])
            return related(self.printed(expr.lhs), expr.rel_op, self.printed(expr.rhs))
        if isinstance(expr, sp.And | sp.Or):
            word = type(expr).__name__.lower()
            parts = [(self.printed(part), part.is_Relational) for part in expr.args]
            fenced = (part if bare else ts.fenced(part) for part, bare in parts)
            return ts.joined(fenced, f" {word} ", rf" \text{{ {word} }} ")
        if expr in _CONSTANTS:
            return _CONSTANTS[expr]
        if expr is sp.S.NegativeInfinity:
            return ts.added([(True, _CONSTANTS[sp.oo])])
        if expr.is_Number and expr.is_finite:
            return _number(expr)
        return ts.word(str(expr)) if expr.is_Atom else self._function(expr, closed)

    def _power(self, base: Expr, exponent: Expr) -> Math:
        if isinstance(base, Element) and exponent.is_Integer and exponent > 0:
            return self.element(base, int(exponent))
        if (
            is_kind(base, Kind.PARAM)
            and (2 * exponent).is_Integer
            and exponent > 0
            and self.symbols.is_square(base.tensor.name)
        ):
            return self.element(base, exponent)
        if exponent == sp.S.Half:
            inner = self.printed(base)
            root = "√" + inner.within(Binding.ATOM).text
            return Math(root, rf"\sqrt{{{inner.latex}}}", Binding.POWER)
        inner = self.printed(oriented(base) if exponent.is_even else base)
        return ts.raised(inner, self.printed(exponent))

    def _function(self, expr: Expr, closed: bool) -> Math:
        function, first = type(expr), expr.args[0]
        if function in _LOGS:
            return self._logarithm(_LOGS[function](first, evaluate=False), closed)
        if function in (sp.log, fn.FlooredLog):
            return self._logarithm(first, closed)
        if function in (fn.Magnitude, sp.Abs):
            return ts.fenced(self.printed(oriented(first)), "||")
        if isinstance(expr, sp.Piecewise):
            return self._cases(expr)
        if function is fn.Partial:
            return self._partial(expr)
        if function is Det:
            determinant = self.printed(first)
            bare = (determinant.text.removeprefix("log "), determinant.latex.removeprefix(r"\log "))
            return Math(*bare, Binding.OPEN)
        if isinstance(expr, fn.Special) and function not in (*_BY_NAME, *_LETTERS):
            return self._factor(expr.plain(), closed)
        return self._call(function, [self.printed(argument) for argument in expr.args])

    def _call(self, function: type, arguments: list[Math]) -> Math:
        first = arguments[0]
        is_short = len(first.text) <= _LONGEST_EXPONENT and r"\frac" not in first.latex
        if function is sp.exp and is_short and "e" not in self.symbols.taken:
            return Math(f"exp({first.text})", f"e^{{{first.latex}}}", Binding.POWER)
        if function is sp.factorial:
            return ts.form("%s!", "%s!", first.within(Binding.ATOM), binding=Binding.POWER)
        if function is sp.binomial:
            return ts.form("C(%s, %s)", r"\binom{%s}{%s}", *arguments)
        name = self.function_name(function)
        if function is sp.polygamma:
            primes = int(first.text) if first.text in ("0", "1", "2") else None
            if primes is None:
                return ts.call(ts.raised(name, ts.fenced(first)), arguments[1])
            return ts.call(ts.form("%s" + "′" * primes, "%s" + "'" * primes, name), arguments[1])
        if issubclass(function, BesselBase):
            return ts.call(ts.subscripted(name, [first]), *arguments[1:])
        return ts.call(name, *arguments)

    def function_name(self, function: type) -> Math:
        if function in _LETTERS:
            return ts.word(self.symbols.spare(*_LETTERS[function]))
        name = function.__name__.lower()
        name = "arc" + name[1:] if name in ("asin", "acos", "atan") else name
        return Math(name, "\\" + name) if name in _OPERATORS else ts.word(name)

    def _logarithm(self, argument: Expr, closed: bool) -> Math:
        inner = self.printed(argument)
        if isinstance(argument, sp.Function) and inner.binding is Binding.ATOM:
            return logarithm(inner)
        if not closed and (inner.binding is Binding.ATOM or self.is_operator(argument)):
            return logarithm(inner)
        return ts.call(Math("log", r"\log"), inner)

    def _cases(self, piecewise: Expr) -> Math:
        cases = [
            ts.form("%s otherwise", r"%s & \text{otherwise}", self.printed(value))
            if condition is sp.true
            else ts.form("%s if %s", r"%s & \text{if } %s", *map(self.printed, (value, condition)))
            for value, condition in (pair.args for pair in piecewise.args)
            if value is not sp.nan
        ]
        return ts.form("{%s}", r"\begin{cases} %s \end{cases}", ts.joined(cases, "; ", r" \\ "))

    def _partial(self, expr: fn.Partial) -> Math:
        _, orders, *arguments = expr.args
        places, over = [], []
        for at, order in enumerate(orders):
            if order:
                slot = sp.Symbol(self.symbols.spare(*"tsuvτω"[2 * at :]))
                places.append(related(self.printed(slot), "=", self.printed(arguments[at])))
                over.append(ts.form("∂%s", r"\partial %s", self.printed(slot**order)))
                arguments[at] = slot
        top = Math("∂", r"\partial")
        top = ts.raised(top, ts.verbatim(str(sum(orders)))) if sum(orders) > 1 else top
        inner = self.printed(expr.function(*arguments))
        derivative = ts.multiplied([ts.quotient(top, ts.joined(over, " ")), inner])
        return ts.subscripted(ts.fenced(derivative, "[]"), places)


def evaluated(inner: Math, place: Math) -> Math:
    return ts.form("%s at %s", r"\left. %s \right|_{%s}", inner, place, binding=Binding.OPEN)


def _is_long_exponential(factor: Expr) -> bool:
    if not isinstance(factor, sp.exp):
        return False
    (exponent,) = factor.args
    return (
        len(elements(exponent)) > 2
        or bool(exponent.atoms(sp.Pow, sp.Function))
        or bool(fraction(exponent)[2])
    )


def _number(number: Expr) -> Math:
    text = str(float(number) if number.is_Float else number)
    mantissa, _, exponent = text.partition("e")
    if not exponent:
        return ts.verbatim(text)
    scientific = Math(text, rf"{mantissa} \cdot 10^{{{int(exponent)}}}")
    return replace(scientific, binding=Binding.PRODUCT)


def _balanced(above: list[Expr], below: list[Expr]) -> tuple[list[Expr], list[Expr]]:
    """A fraction with no fractions in its brackets, and with (2π)^(−d/2) below its line."""
    number = sp.S.One
    sides: tuple[list[Expr], list[Expr]] = ([], [])
    for side, factors in enumerate((above, below)):
        for factor in factors:
            content, rest = sp.S.One, factor
            base, power = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
            if base.is_Add:
                content, rest = (part**power for part in base.primitive())
            if factor.is_Rational:
                content, rest = factor, sp.S.One
            number *= content ** (-1 if side else 1)
            if rest.is_Pow and is_negative(rest.exp) and not has_data(rest.base):
                is_ratio = bool(fraction(rest.base)[2])
                base = 1 / rest.base if is_ratio else rest.base
                sides[side if is_ratio else 1 - side].append(
                    sp.Pow(base, -rest.exp, evaluate=False)
                )
            else:
                sides[side].append(rest)
    return [sp.Integer(number.p), *sides[0]], [sp.Integer(number.q), *sides[1]]


def _is_root(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.exp == sp.S.Half)


def _root(base: Expr) -> Expr:
    return sp.Pow(base, sp.S.Half, evaluate=False)


def _under_one_root(above: list[Expr], below: list[Expr]) -> tuple[list[Expr], list[Expr]]:
    """√2 / (2 √π √σ²), as SymPy keeps it, put back to 1 / √(2πσ²)."""

    def merged(factors: list[Expr]) -> list[Expr]:
        bases = [factor.base for factor in factors if _is_root(factor)]
        root = [_root(Mul(*bases))] if bases else []
        return [factor for factor in factors if not _is_root(factor) and factor != 1] + root

    surd = next((f for f in above if _is_root(f) and f.base.is_Integer), None)
    if surd is not None and below and below[0].is_Integer and below[0] % surd.base == 0:
        above, below = [f for f in above if f != surd], [below[0] / surd.base, *below[1:], surd]
    return merged(above), merged(below)
