"""The last rewrites of a log-density: like terms joined, zeros guarded and arguments named."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp
from sympy import Add, Expr, Mul, exp, log

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.conditions import negated
from derive.algebra.ir import Graph, Kind, elements, has_data, is_kind, params_of, per_row, varies
from derive.algebra.limits import floored
from derive.algebra.rational import multiplied_out
from derive.algebra.signs import is_positive

_ARGUMENT_ROLES = {exp: "exponent", sp.Pow: "base", fn.LogAddExp: "log_term"}


def collect(graph: Graph, expr: Expr) -> Expr:
    """One term for each function of the parameters, with the data that multiply it added up."""
    coefficients = _coefficients(graph, expr)
    for function in list(coefficients):
        if not isinstance(function, fn.Softplus) or function.has(fn.FlooredLog):
            continue
        if (z := function.args[0]).could_extract_minus_sign():
            mirrored = expr.xreplace({function: fn.Softplus(-z) + z})
            shorter = _coefficients(graph, mirrored)
            if len(shorter) <= len(coefficients) or fn.Softplus(-z) in coefficients:
                expr, coefficients = mirrored, shorter
    terms: list[Expr] = []
    for function, coefficient in coefficients.items():
        if coefficient.is_Add and function != 1:
            coefficient = _in_every_branch(coefficient)
            coefficient = min(coefficient, multiplied_out(coefficient), key=sp.count_ops)
        if function == 1:
            terms += map(_floored_where_counted, Add.make_args(coefficient))
        else:
            parts = map(_floored_where_counted, _by_branch(coefficient))
            terms += [_guarded(graph, part, function) for part in parts]
    return _joined_logs(_like_terms(Add(*terms)))


def _by_branch(coefficient: Expr) -> list[Expr]:
    """The parts of a sum under each indicator, which hides a NaN only in its own product."""
    parts: dict[Expr, Expr] = defaultdict(lambda: sp.S.Zero)
    for term in Add.make_args(coefficient):
        rest, masks = sums.partition(term, lambda factor: is_kind(factor, Kind.INDICATOR))
        parts[masks] += rest
    return [masks * rest for masks, rest in parts.items()]


def _in_every_branch(coefficient: Expr) -> Expr:
    """[c] a + [not c] a as a."""
    tests = {e.tensor.body: e for e in elements(coefficient) if is_kind(e, Kind.INDICATOR)}
    for condition, taken in tests.items():
        if (other := tests.get(negated(condition))) and other.indices == taken.indices:
            joined = multiplied_out(coefficient.xreplace({other: 1 - taken}))
            coefficient = coefficient if joined.has(taken) else joined
    return coefficient


def _like_terms(expr: Expr) -> Expr:
    """(1 - k) log s - log s as -k log s."""
    multiples: dict[Expr, list[Expr]] = defaultdict(list)
    for term in Add.make_args(expr):
        multiple, shared = sums.partition(
            term, lambda factor: per_row(factor) or factor.is_Function
        )
        multiples[shared].append(multiple)
    terms = []
    for shared, found in multiples.items():
        total = multiplied_out(Add(*found))
        shorter = len(Add.make_args(total)) < len(found)
        terms += [shared * multiple for multiple in ([total] if shorter else found)]
    return Add(*terms)


def _joined_logs(expr: Expr) -> Expr:
    """log 2 + log π as log 2π."""
    if not (expr.is_Add or expr.is_Mul):
        return expr
    if expr.is_Mul:
        return Mul(*map(_joined_logs, expr.args))
    numbers: dict[Expr, Expr] = defaultdict(lambda: sp.S.One)
    others = []
    for term in map(_joined_logs, expr.args):
        multiple, logs = sums.partition(term, lambda f: isinstance(f, log) and f.is_number)
        if isinstance(logs, log):
            numbers[multiple] *= logs.args[0]
        else:
            others.append(term)
    return Add(*others, *(multiple * log(number) for multiple, number in numbers.items()))


def _coefficients(graph: Graph, expr: Expr) -> dict[Expr, Expr]:
    coefficients: dict[Expr, Expr] = defaultdict(lambda: sp.S.Zero)
    for term in _terms(graph, expr):
        coefficient, function = sums.partition(term, lambda factor: bool(params_of(factor)))
        coefficients[function] += coefficient
    return coefficients


def _terms(graph: Graph, expr: Expr) -> list[Expr]:
    """The terms of `expr`, with residuals kept whole, so that their sums stay centred."""
    if expr.is_Add:
        return [term for part in expr.args for term in _terms(graph, part)]
    factors = Mul.make_args(expr)
    shared = sum(map(varies, factors)) > 1
    crowded = sum(factor.is_Add and varies(factor) for factor in factors) > 2

    def stays_whole(factor: Expr) -> bool:
        if sums.is_residual(factor):
            return shared or any(is_kind(term, Kind.DATA) for term in factor.args)
        return crowded and factor.is_Add and varies(factor)

    factors = [sums.let(graph, factor) if stays_whole(factor) else factor for factor in factors]
    for at, factor in enumerate(factors):
        if factor.is_Add and per_row(factor) and params_of(factor):
            rest = Mul(*factors[:at], *factors[at + 1 :])
            return [term for part in factor.args for term in _terms(graph, rest * part)]
    return [Mul(*factors)]


def _count_in(product: Expr) -> Expr:
    """The factors of `product` that are plain data, if they may be 0; otherwise 1."""
    counts = sums.partition(
        product,
        lambda f: has_data(f) and not is_kind(f, Kind.INDICATOR) and not f.atoms(sp.Function),
    )[1]
    return sp.S.One if is_positive(counts) or is_positive(-counts) else counts


def _floored_where_counted(term: Expr) -> Expr:
    """k log t, which is 0 where k is 0 even if t is 0 too."""
    return term if _count_in(term) == 1 else floored(term)


def _guarded(graph: Graph, coefficient: Expr, function: Expr) -> Expr:
    """The product, taken as 0 where the data are 0 even if a logarithm is infinite there."""
    counts = _count_in(coefficient)
    if counts != 1 and any(varies(f) and _may_be_infinite(f) for f in Mul.make_args(function)):
        return sums.indicator(graph, sp.Ne(counts, 0, evaluate=False)) * coefficient * function
    return coefficient * function


def _may_be_infinite(factor: Expr) -> bool:
    if isinstance(factor, log | fn.Log1p):
        return not is_positive(factor.args[0] + int(isinstance(factor, fn.Log1p)))
    if isinstance(factor, fn.Log1mexp):
        return not is_positive(-factor.args[0])
    return isinstance(factor, fn.LogAbs)


def name_arguments(graph: Graph, expr: Expr, nested: bool = False) -> Expr:
    """`expr` with a name for each varying argument of a function or power, and each residual."""
    if expr.is_Atom or not varies(expr):
        return expr
    if expr.is_Add:
        return Add(*(name_arguments(graph, term, nested) for term in expr.args))
    if expr.is_Mul:
        factors = [name_arguments(graph, factor, nested) for factor in expr.args]
        return Mul(
            *(sums.let(graph, f) if nested and f.is_Add and varies(f) else f for f in factors)
        )
    arguments = [name_arguments(graph, argument, True) for argument in expr.args]
    role = _ARGUMENT_ROLES.get(type(expr), "argument")
    arguments = [sums.let(graph, a, role) if varies(a) else a for a in arguments]
    if isinstance(expr, fn.Magnitude):
        scale, unscaled = arguments[0].as_coeff_Mul()
        return abs(scale) * fn.Magnitude(unscaled)
    return expr.func(*arguments)
