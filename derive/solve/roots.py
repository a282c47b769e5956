"""The roots of a score in one unknown, by a change of variable that makes it a polynomial."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import sympy as sp
from sympy import Add, Expr, Mul, exp

from derive.algebra import functions as fn
from derive.algebra.ir import Element, Graph, Kind, Tensor
from derive.algebra.rational import MOST_OPERATIONS, factored, hidden, opaque_parts, tidy
from derive.algebra.signs import is_positive, range_of, weak_sign
from derive.algebra.stabilise import Stabiliser
from derive.solve.plan import Rule, Step


@dataclass(frozen=True)
class Variable:
    """A monotone function of the unknown, in which the score is rational."""

    symbol: Element
    score: Expr
    unknown_at: Callable[[Expr], Expr]
    direction: int  # 1 if it rises with the unknown, -1 if it falls, 0 if that is not known


def solve_score(graph: Graph, score: Expr, u: Element, positives: Iterable[Expr]) -> Step | None:
    """The step that solves `score`, which holds `u` outside all sums."""
    if sp.count_ops(score) > MOST_OPERATIONS:
        return None
    sign, equation, rejected = _without_signed_factors(_spelt_out(score, u), u, list(positives))
    if not equation.has(u):
        return None
    if step := _angle(score, equation, sign, u):
        return step
    variable = _change_variable(graph, equation, u)
    if variable is None:
        return None
    v = variable.symbol
    inner_sign, polynomial, _ = _without_signed_factors(variable.score, v, [])
    rational, shown = hidden(polynomial)
    if not rational.is_polynomial(v) or any(part.has(v) for part in shown.values()):
        return None
    terms = {power: c.xreplace(shown) for (power,), c in sp.Poly(rational, v).terms()}
    sign *= inner_sign * variable.direction
    degree, positive = max(terms), range_of(v).low >= 0
    if degree and set(terms) <= {0, degree} and (degree == 1 or positive):
        leading, constant = terms[degree], terms.get(0, sp.S.Zero)
        # The score passes from positive to negative, once.
        falls = sign * weak_sign(leading) < 0 or (positive and sign * weak_sign(constant) > 0)
        root = variable.unknown_at(tidy(-constant / leading) ** sp.Rational(1, degree))
        if degree % 2 == 0:
            rejected += ((-root, "it is negative"),) if v == u else ()
        return Step((u,), Rule.TWO_TERMS, (score,), (root,), falls, rejected=rejected)
    half = degree // 2
    if (
        degree
        and set(terms) <= {0, half, degree}
        and (degree == 2 or (positive and degree % 2 == 0))
    ):
        a, b, c = (terms.get(power, sp.S.Zero) for power in (degree, half, 0))
        if a.could_extract_minus_sign():
            a, b, c, sign = -a, -b, -c, -sign
        plus, minus = ((-b + s * sp.sqrt(b**2 - 4 * a * c)) / (2 * a) for s in (1, -1))
        root, other = (variable.unknown_at(r ** sp.Rational(1, half)) for r in (plus, minus))
        if positive and weak_sign(a) > 0 > weak_sign(c):
            rejected += ((other, "the product of the two roots is negative, and so is this one"),)
            return Step((u,), Rule.QUADRATIC, (score,), (root,), sign < 0, rejected=rejected)
        return Step((u,), Rule.QUADRATIC, (score,), (root,), False, (other,), rejected)
    return None


def sign_of(expr: Expr, positives: list[Expr]) -> int:
    """The sign of `expr` inside the domain, given that `positives` are positive; 0 if unknown."""
    sign = 1
    for factor in Mul.make_args(expr):
        base, power = factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One)
        if not (power.is_even or not power.is_Integer or base in positives):
            sign *= -1 if -base in positives else weak_sign(base)
    return sign


def _spelt_out(score: Expr, u: Element) -> Expr:
    """`score` with the special functions of `u` written through exp and log."""
    elementary = (fn.Expit, fn.Softplus, fn.Log1p, fn.Expm1, fn.Log1mexp, fn.LogAddExp)
    return score.replace(
        lambda node: isinstance(node, elementary) and node.has(u), lambda node: node.plain()
    )


def _without_signed_factors(
    score: Expr, u: Element, positives: list[Expr]
) -> tuple[int, Expr, tuple[tuple[Expr, str], ...]]:
    """The sign of the factors that cannot vanish, the others' product, and roots at the edge."""
    sign, kept, rejected = 1, [], []
    for factor in Mul.make_args(factored(score)):
        base, power = factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One)
        signed = is_positive(base, interior=True) or is_positive(-base, interior=True)
        if base.has(u) and not signed and not power.is_negative and base not in positives:
            kept.append(factor)
            continue
        sign *= sign_of(factor, positives)
        if power.is_positive and base.has(u) and base.is_polynomial(u) and sp.degree(base, u) == 1:
            rejected.append((-base.subs(u, 0) / base.diff(u), "it is not inside the domain"))
    return sign, Mul(*kept), tuple(rejected)


def _angle(score: Expr, equation: Expr, sign: int, u: Element) -> Step | None:
    a, b = equation.coeff(sp.cos(u)), -equation.coeff(sp.sin(u))
    if not sign or a.has(u) or b.has(u) or sp.expand_mul(a * sp.cos(u) - b * sp.sin(u) - equation):
        return None
    root = sp.atan2(sign * a, sign * b, evaluate=False)
    rejected = ((root + sp.pi, "the score rises through zero there, so it is the minimum"),)
    return Step((u,), Rule.ANGLE, (score,), (root,), True, rejected=rejected)


def _change_variable(graph: Graph, equation: Expr, u: Element) -> Variable | None:
    parts = [part for part in opaque_parts(equation) if part.has(u)]
    if not parts:
        return Variable(u, equation, lambda value: value, 1)
    if all(isinstance(part, exp) for part in parts):
        split = [sp.expand_mul(part.args[0]).as_independent(u, as_Add=True) for part in parts]
        ratios = [sp.cancel(moving / split[0][1]) for _, moving in split]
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
        changed = equation.xreplace({u: v**order})
    elif len(parts) == 1:
        (inner,) = parts
        v = _symbol_for(inner)
        changed = equation.xreplace({inner: v})
    else:
        return None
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
    if expr.is_Add:
        undone = value - Add(*(term for term in expr.args if term is not inner))
    elif expr.is_Mul:
        undone = value / Mul(*(factor for factor in expr.args if factor is not inner))
    elif expr.is_Pow and inner == expr.base and (expr.exp == -1 or weak_sign(inner) > 0):
        undone = value ** (1 / expr.exp)
    elif isinstance(expr, exp):
        undone = Stabiliser(graph).log(value)
    elif isinstance(expr, fn.Ndtr):
        undone = sp.sqrt(2) * sp.erfinv(2 * value - 1)
    elif type(expr) in _INVERSES:
        undone = _INVERSES[type(expr)](value)
    else:
        return None
    return _invert(graph, inner, undone, u)


_INVERSES = {sp.log: exp, sp.tanh: sp.atanh, sp.atanh: sp.tanh, sp.atan: sp.tan, sp.sinh: sp.asinh}
