"""Rewrites for the points at which a formula is 0/0 or holds log 0, though its limit is finite."""

from __future__ import annotations

import sympy as sp
from sympy import Add, Expr, Mul, exp, log

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import has_data, params_of
from derive.algebra.signs import is_positive

_QUOTIENTS = {fn.Log1p: fn.Log1pOver, fn.Expm1: fn.ExpMinusOneOver}
# Functions that are finite where an argument is -inf.
_SATURATING = (
    exp,
    fn.Expm1,
    fn.Softplus,
    fn.Expit,
    fn.Log1mexp,
    fn.LogExtremeCdf,
    fn.LogAddExp,
    fn.Ndtr,
    fn.LogNdtr,
    fn.LogNdtrBetween,
    sp.erf,
    sp.tanh,
    sp.atan,
)


def floored(expr: Expr) -> Expr:
    """`expr` with a floor under each logarithm of data that may be 0."""
    return expr.replace(_is_log_of_possible_zero, lambda node: fn.FlooredLog(node.args[0]))


def _is_log_of_possible_zero(node: Expr) -> bool:
    inner = node.args[0] if isinstance(node, log) else sp.S.One
    return has_data(inner) and not params_of(inner) and not is_positive(inner)


def through_limits(expr: Expr) -> Expr:
    if expr.is_Atom or isinstance(expr, fn.Partial):
        return expr
    arguments = tuple(map(through_limits, expr.args))
    if isinstance(expr, _SATURATING):
        arguments = tuple(map(floored, arguments))
    if arguments != expr.args:
        expr = expr.func(*arguments)
    return _through_zero(expr) if expr.is_Mul else expr


def _through_zero(product: Expr) -> Expr:
    """log1p(c z) / c and expm1(c z) / c, as functions that are smooth through c = 0."""
    for factor in product.args:
        function, power = factor.as_base_exp()
        if type(function) not in _QUOTIENTS or not power.is_Integer:
            continue
        inner = sums.common_factors(function.args[0])
        for c in Mul.make_args(inner):
            if not params_of(c) or is_positive(c) or is_positive(-c):
                continue
            quotient = _QUOTIENTS[type(function)](inner / c, c, 0)
            terms = sums.distribute(product / factor, lambda part, c=c: part.has(c))  # type: ignore[misc]
            divided = [term for term in terms if c**-power in Mul.make_args(term)]
            if divided:
                others = Add(*(term for term in terms if term not in divided))
                return (
                    Add(*(term * c**power for term in divided)) * quotient**power + others * factor
                )
    return product
