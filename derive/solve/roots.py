"""The roots of an equation in one unknown, by a change of variable that makes it a polynomial."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import sympy as sp
from sympy import Add, Expr, Mul, exp

from derive.algebra import functions as fn
from derive.algebra.ir import Element, Graph, Kind, Tensor
from derive.algebra.rational import (
    HIGHEST_DEGREE,
    MOST_OPERATIONS,
    MOST_TERMS,
    count_terms,
    factored,
    hidden,
    multiplied_out,
    opaque_parts,
    tidy,
)
from derive.algebra.signs import is_positive, range_of, weak_sign
from derive.algebra.stabilise import Stabiliser
from derive.solve.plan import Rule

_ELEMENTARY = (
    fn.Expit,
    fn.Softplus,
    fn.Log1p,
    fn.Expm1,
    fn.Log1mexp,
    fn.LogExtremeCdf,
    fn.LogAddExp,
    fn.Log1pOver,
    fn.ExpMinusOneOver,
    fn.InverseMills,
    fn.LogNdtr,
)
_INVERSES = {
    sp.log: exp,
    sp.tanh: sp.atanh,
    sp.atanh: sp.tanh,
    sp.atan: sp.tan,
    sp.sinh: sp.asinh,
    sp.erf: sp.erfinv,
    fn.Ndtr: lambda value: sp.sqrt(2) * sp.erfinv(2 * value - 1),
}
# Functions with an inverse only while their argument stays in an interval.
_PARTIAL_INVERSES = {
    sp.sin: (sp.asin, -math.pi / 2, math.pi / 2),
    sp.cos: (sp.acos, 0, math.pi),
    sp.tan: (sp.atan, -math.pi / 2, math.pi / 2),
}
Rejected = tuple[tuple[Expr, str], ...]


@dataclass(frozen=True)
class Roots:
    rule: Rule
    values: tuple[Expr, ...]
    slope: int = 0  # of the equation at its only root in the domain; 0 if that is not known
    rejected: Rejected = ()


@dataclass(frozen=True)
class Variable:
    """A monotone function of the unknown, in which the equation is rational."""

    symbol: Element
    equation: Expr
    unknown_at: Callable[[Expr], Expr]
    direction: int  # 1 if it rises with the unknown, -1 if it falls, 0 if that is not known


def find_roots(
    graph: Graph, expr: Expr, u: Element, positives: Iterable[Expr] = ()
) -> Roots | None:
    """Where `expr`, which holds `u` outside all sums, is zero."""
    if sp.count_ops(expr) > MOST_OPERATIONS:
        return None
    expr, positives = spelt_out(expr, u), list(positives)
    if (found := _roots(graph, expr, u, positives)) is not None:
        return found
    for shifted in _shifts(graph, expr, u):
        if (found := _roots(graph, shifted.equation, shifted.symbol, [])) is not None:
            values = tuple(map(shifted.unknown_at, found.values))
            return Roots(found.rule, values, found.slope * shifted.direction)
    return None


def _roots(graph: Graph, expr: Expr, u: Element, positives: list[Expr]) -> Roots | None:
    sign, equation, rejected = _without_signed_factors(expr, u, positives)
    if not equation.has(u):
        return None
    if found := _angle(equation, sign, u):
        return found
    variable = _change_variable(graph, equation, u)
    if variable is None:
        return None
    v = variable.symbol
    inner_sign, polynomial, _ = _without_signed_factors(variable.equation, v, [])
    rational, shown = hidden(polynomial)
    if not rational.is_polynomial(v) or any(part.has(v) for part in shown.values()):
        return None
    if count_terms(rational) > MOST_TERMS or not rational.has(v):
        return None
    terms = {power: c.xreplace(shown) for (power,), c in sp.Poly(rational, v).terms()}
    unit = math.gcd(*terms)  # the polynomial is one in w = v**unit
    if max(terms) > 2 * unit or (unit > 1 and range_of(v).low < 0):
        return None
    c, b, a = (terms.get(power * unit, sp.S.Zero) for power in range(3))
    found = _linear(b, c, v**unit, positives) if a == 0 else _quadratic(a, b, c, v**unit, positives)

    def unknown_at(w: Expr) -> Expr:
        return variable.unknown_at(w ** sp.Rational(1, unit))

    values = tuple(map(unknown_at, found.values))
    rejected += tuple((unknown_at(w), reason) for w, reason in found.rejected)
    if unit % 2 == 0 and v == u and len(values) == 1:
        rejected += ((-values[0], "it is negative"),)
    return Roots(found.rule, values, found.slope * sign * inner_sign * variable.direction, rejected)


def _signs_at_ends(polynomial: Callable[[Expr], Expr], w: Expr, positives: list[Expr]) -> list[int]:
    """The polynomial's sign at each end of the range of `w`; 0 if unknown, or at no finite end."""
    return [
        sign_of(multiplied_out(polynomial(sp.Integer(end))), positives)
        if math.isfinite(end) and end == int(end)
        else 0
        for end in range_of(w)[:2]
    ]


def _linear(b: Expr, c: Expr, w: Expr, positives: list[Expr]) -> Roots:
    low, high = _signs_at_ends(lambda end: b * end + c, w, positives)
    return Roots(Rule.TWO_TERMS, (tidy(-c / b),), sign_of(b, positives) or -low or high)


def _quadratic(a: Expr, b: Expr, c: Expr, w: Expr, positives: list[Expr]) -> Roots:
    low, high = _signs_at_ends(lambda end: a * end**2 + b * end + c, w, positives)
    roots = {1: fn.QuadraticRoot(a, b, c), -1: fn.QuadraticRoot(-a, -b, -c)}
    leading = sign_of(a, positives)
    # An end at which the sign differs from the leading one lies between the two roots.
    if leading * low < 0 or leading * high < 0:
        slope, side = (leading, "below") if leading * low < 0 else (-leading, "above")
        rejected = ((roots[-slope], f"it lies {side} the domain"),)
        return Roots(Rule.QUADRATIC, (roots[slope],), slope, rejected)
    if low * high < 0:
        return Roots(
            Rule.QUADRATIC, (roots[high],), high, ((roots[low], "it is outside the domain"),)
        )
    return Roots(Rule.QUADRATIC, tuple(roots.values()))


def sign_of(expr: Expr, positives: Iterable[Expr]) -> int:
    """The sign of `expr` inside the domain, given that `positives` are positive; 0 if unknown."""
    if expr == 0:
        return 0
    known = _known_signs(positives)
    sign = 1
    for factor in Mul.make_args(expr):
        base, power = factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One)
        if not (power.is_even or not power.is_Integer):
            sign *= weak_sign(base) or known.get(base.primitive()[1], 0)
    return sign


def _known_signs(positives: Iterable[Expr]) -> dict[Expr, int]:
    known: dict[Expr, int] = {}
    for positive in positives:
        factors = Mul.make_args(positive)
        if len(open_ := [factor for factor in factors if not weak_sign(factor)]) == 1:
            sign = math.prod(weak_sign(factor) or 1 for factor in factors)
            known |= {open_[0].primitive()[1]: sign, (-open_[0]).primitive()[1]: -sign}
    return known


def spelt_out(expr: Expr, *unknowns: Element) -> Expr:
    """`expr` with the special functions of `unknowns` written through exp, log and Φ."""

    def holds(node: Expr, kinds: tuple[type, ...]) -> bool:
        return type(node) in kinds and node.has(*unknowns)

    expr = expr.replace(lambda node: holds(node, _ELEMENTARY), lambda node: node.plain())
    return expr.replace(
        lambda node: holds(node, (fn.Ndtr,)) and node.args[0].could_extract_minus_sign(),
        lambda node: 1 - fn.Ndtr(-node.args[0]),
    )


def _without_signed_factors(
    expr: Expr, u: Element, positives: list[Expr]
) -> tuple[int, Expr, Rejected]:
    """The sign of the factors that cannot vanish, the others' product, and roots at the edge."""
    sign, kept, rejected, known = 1, [], [], _known_signs(positives)
    for factor in Mul.make_args(factored(expr, split=True)):
        base, power = factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One)
        signed = is_positive(base, interior=True) or is_positive(-base, interior=True)
        if base.has(u) and not signed and not power.is_negative and base not in known:
            kept.append(factor)
            continue
        sign *= sign_of(factor, positives)
        if power.is_positive and base.has(u) and not (rate := base.diff(u)).has(u):
            rejected.append((-base.xreplace({u: 0}) / rate, "it is not inside the domain"))
    return sign, Mul(*kept), tuple(rejected)


def _angle(equation: Expr, sign: int, u: Element) -> Roots | None:
    a, b = equation.coeff(sp.cos(u)), -equation.coeff(sp.sin(u))
    if not sign or a.has(u) or b.has(u):
        return None
    if multiplied_out(a * sp.cos(u) - b * sp.sin(u) - equation) != 0:
        return None
    root = sp.atan2(sign * a, sign * b, evaluate=False)
    rejected = ((root + sp.pi, "the score rises through zero there, so it is the minimum"),)
    return Roots(Rule.ANGLE, (root,), -1, rejected)


def _shifts(graph: Graph, expr: Expr, u: Element) -> Iterator[Variable]:
    """Sums such as 1 - p under a high power, as the variable."""
    bases = {node.base for node in expr.atoms(sp.Pow) if node.exp.is_Number and abs(node.exp) > 2}
    for base in sorted(bases, key=sp.default_sort_key):
        if base.is_Add and base.has(u) and not base.diff(u).has(u):
            v = _symbol_for(base)
            changed = expr.xreplace({base: v}).xreplace({u: _invert(graph, base, v, u)})
            if variable := _variable(graph, base, v, changed, u):
                yield variable


def _change_variable(graph: Graph, equation: Expr, u: Element) -> Variable | None:
    parts = [part for part in opaque_parts(equation) if part.has(u)]
    if not parts:
        return Variable(u, equation, lambda value: value, 1)
    if all(isinstance(part, exp) for part in parts):
        split = [multiplied_out(part.args[0]).as_independent(u, as_Add=True) for part in parts]
        ratios = [factored(moving / split[0][1]) for _, moving in split]
        if not all(ratio.is_Rational for ratio in ratios):
            return None
        unit = sp.Rational(1, sp.ilcm(1, *(ratio.q for ratio in ratios)))
        inner = exp(split[0][1] * unit, evaluate=False)
        v = _symbol_for(inner)
        powers = [exp(f) * v ** (r / unit) for (f, _), r in zip(split, ratios, strict=True)]
        changed = equation.xreplace(dict(zip(parts, powers, strict=True)))
    elif all(part.is_Pow and part.base == u and part.exp.is_Rational for part in parts):
        order = sp.ilcm(1, *(part.exp.q for part in parts))
        inner = u ** sp.Rational(1, order)
        v = _symbol_for(inner)
        changed = equation.xreplace({u: v**order}) if order <= HIGHEST_DEGREE else equation
    elif len(parts) == 1:
        (inner,) = parts
        v = _symbol_for(inner)
        changed = equation.xreplace({inner: v})
    else:
        return None
    return _variable(graph, inner, v, changed, u)


def _variable(graph: Graph, inner: Expr, v: Element, changed: Expr, u: Element) -> Variable | None:
    if changed.has(u) or _invert(graph, inner, v, u) is None:
        return None
    direction = sign_of(factored(inner.diff(u)), [])
    return Variable(v, changed, lambda value: _invert(graph, inner, value, u), direction)


def _symbol_for(expr: Expr) -> Element:
    return Tensor(Kind.PARAM, "v", range=range_of(expr))()


def _invert(graph: Graph, expr: Expr, value: Expr, u: Element) -> Expr | None:
    """The `u` at which `expr` equals `value`, if it occurs once, under invertible functions."""
    if expr == u:
        return value
    holders = [argument for argument in expr.args if argument.has(u)]
    if len(holders) != 1:
        return None
    (inner,) = holders
    inverse, low, high = _PARTIAL_INVERSES.get(
        type(expr), (_INVERSES.get(type(expr)), -math.inf, math.inf)
    )
    if expr.is_Add:
        undone = value - Add(*(term for term in expr.args if term is not inner))
    elif expr.is_Mul:
        undone = value / Mul(*(factor for factor in expr.args if factor is not inner))
    elif expr.is_Pow and inner == expr.base and (expr.exp == -1 or weak_sign(inner) > 0):
        undone = value ** (1 / expr.exp)
    elif isinstance(expr, exp):
        undone = Stabiliser(graph).log(value)
    elif inverse and low <= range_of(inner).low and range_of(inner).high <= high:
        undone = inverse(value)
    else:
        return None
    return _invert(graph, inner, undone, u)
