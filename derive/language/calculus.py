"""Integrals and series in closed form: found quickly, checked numerically, or refused.

SymPy's `integrate` takes seconds to minutes on the Weibull, gamma and lognormal densities. Most
densities are one of a few kernels after a change of variable, so that is tried first.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping

import sympy as sp
from sympy import Expr, exp, log, oo
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra.budget import within_budget
from derive.algebra.rational import factored, multiplied_out
from derive.language.domains import Domain
from derive.language.errors import unsupported
from derive.language.statement import name_of

_SECONDS = 1.0
_OPAQUE = (sp.Indexed, MatrixElement, sp.Trace, sp.Determinant)
_UNFINISHED = (sp.Integral, sp.Derivative, sp.Subs, sp.Limit, sp.hyper, sp.meijerg, sp.exp_polar)


def evaluated(expr: Expr, domains: Mapping[str, Domain]) -> Expr:
    """An `Integral`, `Derivative`, or a `Sum` or `Product` of numbered terms, as a formula."""
    masked, shown = _masked(expr, domains)
    try:
        result = within_budget(lambda: _evaluated(masked), _SECONDS)
    except (ArithmeticError, NotImplementedError, TypeError, ValueError, sp.PolynomialError):
        result = None
    if result is None or result.has(*_UNFINISHED, sp.nan, sp.zoo, oo, -oo, sp.I):
        remedy = "Write it out as a formula" + ", or sum to a fixed number" * (expr.func is sp.Sum)
        raise unsupported(expr, f"no closed form was found for it. {remedy}.")
    return result.xreplace(shown)


def as_product(f: Expr) -> Expr:
    """exp(a log x - b x) as x**a exp(-b x), however the density was spelt."""
    factors = []
    for factor in sp.Mul.make_args(f):
        if not isinstance(factor, exp):
            factors.append(factor)
            continue
        exponent = factor.args[0].replace(sp.loggamma, lambda z: log(sp.gamma(z)))
        terms = [t for term in sp.Add.make_args(exponent) for t in _log_terms(term)]
        for term in terms:
            logs = [part for part in sp.Mul.make_args(term) if isinstance(part, log)]
            factors.append(logs[0].args[0] ** (term / logs[0]) if len(logs) == 1 else exp(term))
    return sp.Mul(*factors)


def _log_terms(term: Expr) -> tuple[Expr, ...]:
    is_sum_of_logs = any(f.is_Add and f.has(log) for f in sp.Mul.make_args(term))
    return sp.Add.make_args(multiplied_out(term)) if is_sum_of_logs else (term,)


def contradicts(
    cdf: Expr, f: Expr, limits: tuple[Expr, ...], domains: Mapping[str, Domain]
) -> bool:
    """Whether `cdf` is found, at a random point, not to be the running total of `f`."""
    if any(node.has(limits[0]) for node in sp.Tuple(cdf, f).atoms(sp.Sum)):
        return False  # a mixture, whose components were checked or can be
    parts, _ = _masked(sp.Tuple(cdf, f, *limits), domains)
    return _differentiates_to(*parts) is False


def _masked(expr: Expr, domains: Mapping[str, Domain]) -> tuple[Expr, dict[Expr, Expr]]:
    """`expr` in plain symbols that carry their domains' signs, and the way back."""
    variables = set(getattr(expr, "variables", ()))
    masks: dict[Expr, Expr] = {}
    walk = sp.preorder_traversal(expr)
    for node in walk:
        is_sum = isinstance(node, sp.Sum) and node is not expr and not node.has(*variables)
        if node.is_Symbol or is_sum or isinstance(node, _OPAQUE):
            walk.skip()
            name = name_of(getattr(node, "base", node)) if node.is_symbol else ""
            if node not in masks and not isinstance(node, sp.Idx):
                masks[node] = _stand_in(node, domains.get(name), f"s{len(masks):03d}")
    if isinstance(expr, sp.Integral):
        variable, *ends = expr.limits[0]
        if ends and ends[0].xreplace(masks).is_nonnegative:
            masks[variable] = sp.Symbol(masks[variable].name, positive=True)
    if any(isinstance(node, _OPAQUE) and node.has(*variables) for node in masks):
        raise unsupported(expr, "a sum must run over a whole vector.")
    return expr.xreplace(masks), {mask: node for node, mask in masks.items()}


def _stand_in(node: Expr, domain: Domain | None, name: str) -> sp.Symbol:
    low, _, open_low, _ = domain.range if domain else (-1, 0, True, True)
    sign = "real" if low < 0 else "positive" if low > 0 or open_low else "nonnegative"
    whole = {"integer": True} if node.is_integer or (domain and domain.integer) else {}
    return sp.Symbol(name, **{sign: True}, **whole)


def _evaluated(expr: Expr) -> Expr | None:
    if isinstance(expr, sp.Integral):
        return (
            _integral(as_product(expr.function), *expr.limits[0]) if len(expr.limits) == 1 else None
        )
    if isinstance(expr, sp.Sum) and isinstance(expr.function, log):
        product = _evaluated(sp.Product(expr.function.args[0], *expr.limits))
        return None if product is None else log(product)
    result = expr.doit()
    if result.has(sp.Sum, sp.Product):
        # A series converges in the first branch, and a density has no use for the other.
        result = result.replace(sp.Piecewise, lambda first, *_: first[0])
    if result.has(sp.lowergamma):
        result = sp.Add(*(sp.gammasimp(sp.powsimp(t)) for t in sp.Add.make_args(result.expand())))
    return None if result.has(sp.Sum, sp.Product) else result


def _integral(f: Expr, x: sp.Symbol, low: Expr, high: Expr) -> Expr | None:
    primitive = _antiderivative(f, x, low, high)
    if primitive is None:
        primitive = sp.integrate(f, x, conds="none", meijerg=False, risch=False, heurisch=False)
        if primitive.has(sp.Integral) or not _differentiates_to(primitive, f, x, low, high):
            return None
    return _at(primitive, x, high, "-") - _at(primitive, x, low, "+")


def _at(expr: Expr, x: sp.Symbol, end: Expr, side: str) -> Expr:
    """The limit of `expr`, taken from the inside out, which is far quicker than `limit`."""
    if not expr.has(x) or expr == x:
        return end if expr == x else expr
    if isinstance(expr, sp.Piecewise) or not end.is_number:
        return expr.subs(x, end)
    parts = [_at(argument, x, end, side) for argument in expr.args]
    if expr.is_Add and (endless := {part for part in parts if part.is_infinite}):
        parts = list(endless)
    if parts[0] == 0 and (isinstance(expr, log) or (expr.is_Pow and parts[1].is_negative)):
        return oo if expr.is_Pow else -oo
    value = sp.S.Zero if expr.func is sp.uppergamma and parts[1] is oo else expr.func(*parts)
    return sp.limit(expr, x, end, side) if value.has(sp.nan, sp.zoo) else value


def _antiderivative(f: Expr, x: sp.Symbol, low: Expr, high: Expr) -> Expr | None:
    scale, f = f.as_independent(x, as_Add=False)
    if len(corners := [node for node in f.atoms(sp.Abs) if node.has(x)]) == 1:
        return _across_corner(scale * f, x, corners[0], low, high)
    if not f.is_Add:
        for kernel, primitive, u in _candidates(f, x):
            ratio = sp.expand_log(_log(f) - _log(u.diff(x)) - _log(kernel), force=True)
            constant = exp(sp.expand(ratio.xreplace({sp.I: 0}))) if ratio.has(x) else exp(ratio)
            constant = sp.powsimp(abs(constant) if constant.is_number else constant)
            for signed in () if constant.has(x) else (constant, -constant):
                if _differentiates_to(signed * primitive, f, x, low, high):
                    return sp.powsimp(scale * as_product(signed), force=True) * primitive
    terms = sp.Add.make_args(multiplied_out(f))
    parts = [_antiderivative(scale * term, x, low, high) for term in terms] if terms[1:] else [None]
    return None if None in parts else sp.Add(*parts)


def _log(expr: Expr) -> Expr:
    """The logarithm of a product, factor by factor and whatever their signs."""
    logs = []
    for factor in sp.Mul.make_args(sp.factor_terms(expr)):
        base, power = factor.as_base_exp()
        if base.is_Add:
            base = factored(base)
        if base.is_Mul or base.is_Pow or isinstance(base, exp):
            logs.append(power * _log(base))
        else:
            logs.append(power * log(-base if base.could_extract_minus_sign() else base))
    return sp.Add(*logs)


def _candidates(f: Expr, x: sp.Symbol) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Kernels k(u) that `f` may be, but for du/dx, each with its antiderivative and its u."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(f)]
    exponent = sp.Add(*(power * log(base) for base, power in powers if power.has(x)))
    exponent = exponent.as_independent(x, as_Add=True)[1]
    bases = [base for base, _ in powers if base.has(x)]

    def slope(u: Expr) -> Expr:
        """The derivative in u of log(f / u')."""
        return (_log(f) - _log(u.diff(x))).diff(x) / u.diff(x)

    def settled(shape: Expr) -> Expr | None:
        shape = factored(sp.expand(shape, power_exp=True, mul=False, multinomial=False))
        return None if shape.has(x) else shape

    if (u := _square_root(-2 * exponent, x)) is not None:
        yield exp(-(u**2) / 2), sp.sqrt(sp.pi / 2) * sp.erf(u / sp.sqrt(2)), u
    for u in dict.fromkeys([-exponent, *sp.Add.make_args(multiplied_out(-exponent))]):
        if u.has(x) and (a := settled(1 + u * (1 + slope(u)))) is not None:
            yield u ** (a - 1) * exp(-u), -sp.uppergamma(a, u), u
    for u in (*bases, x):
        if (a := settled(1 + u * slope(u))) is not None:
            yield u ** (a - 1), log(u) if a == 0 else u**a / a, u
    for base in bases:
        level, rest = base.as_independent(x, as_Add=True)
        if level != 0 and (u := _square_root(rest / level, x)) is not None:
            yield 1 / (1 + u**2), sp.atan(u), u
        for u in (-rest / level, rest / base) if level != 0 else ():
            line = factored(slope(u) * u * (1 - u))
            total = settled(2 - line.diff(x) / u.diff(x))
            if total is not None and (a := settled(1 + line + (total - 2) * u)) is not None:
                yield u ** (a - 1) * (1 - u) ** (total - a - 1), sp.betainc(a, total - a, 0, u), u


def _square_root(expr: Expr, x: sp.Symbol) -> Expr | None:
    scale, square = factored(expr).as_independent(x, as_Add=False)
    return sp.sqrt(scale) * square.base if square.is_Pow and square.exp == 2 else None


def _across_corner(f: Expr, x: sp.Symbol, corner: Expr, low: Expr, high: Expr) -> Expr | None:
    """The antiderivative of a function of |a x + b|, joined up where that is 0."""
    inner = corner.args[0]
    rate = inner.diff(x)
    if rate.has(x) or not (rate.is_positive or rate.is_negative):
        return None
    place, rising = -inner.subs(x, 0) / rate, inner * sp.sign(rate)
    left = _antiderivative(f.xreplace({corner: -rising}), x, -oo, place)
    right = _antiderivative(f.xreplace({corner: rising}), x, place, oo)
    if left is None or right is None:
        return None
    jump = left.subs(x, place) - right.subs(x, place)
    return sp.Piecewise((left, x < place), (right + jump, True))


def _differentiates_to(
    primitive: Expr, f: Expr, x: sp.Symbol, low: Expr, high: Expr
) -> bool | None:
    """Whether the slope of `primitive` is `f` at random points; None if none could be tested."""
    rng, agreed = random.Random(0), 0
    slope = primitive - primitive.subs(x, x - 1) if x.is_integer else primitive.diff(x)
    symbols = sorted(sp.Tuple(slope, f, x, low, high).free_symbols, key=str)
    for _ in range(30):
        point = {symbol: _draw(symbol, rng.uniform) for symbol in symbols}
        start, end = low.xreplace(point), high.xreplace(point)
        if not start < end:
            continue
        if start.is_finite and end.is_finite and not x.is_integer:
            point[x] = start + (end - start) * sp.Float(rng.random(), 40)
        elif start.is_finite or end.is_finite:
            point[x] = start + abs(point[x]) if start.is_finite else end - abs(point[x])
        expected, found = (expr.xreplace(point).evalf(30) for expr in (f, slope))
        if not (start < point[x] < end and expected.is_Float and found.is_number and expected > 0):
            continue
        if not abs(complex(found / expected) - 1) <= 1e-9 + float(1e-25 / expected):
            return False
        if (agreed := agreed + 1) == 5:
            break
    return agreed > 0 or None


def _draw(symbol: sp.Symbol, uniform: Callable[[float, float], float]) -> Expr:
    value = uniform(0.1 if symbol.is_nonnegative else -2, 2)
    return sp.Integer(round(2 * abs(value)) + 1) if symbol.is_integer else sp.Float(value, 40)
