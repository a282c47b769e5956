"""Taking a parameter out of the sums over rows, so that it meets only statistics."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp
from sympy import Add, Expr, Mul, exp

from derive.algebra import sums
from derive.algebra.ir import (
    Element,
    Graph,
    Kind,
    Tensor,
    has_data,
    is_kind,
    params_of,
    tensors,
)
from derive.algebra.signs import is_positive
from derive.algebra.stabilise import Stabiliser
from derive.algebra.substitute import map_elements, redefine

_HIGHEST_POWER = 4


class InseparableError(Exception):
    """The parameter is tied to the data inside a function."""


def separate(graph: Graph, expr: Expr, param: Tensor) -> Expr:
    """`expr` with no sum over rows that depends on `param`."""

    def involves(part: Expr) -> bool:
        return param in tensors(part)

    def outside(element: Element) -> Expr:
        if param not in element.tensor.uses:
            return element
        if element.tensor.kind is Kind.ROW_SUM:
            summed = sums.row_total(graph, spread(graph.opened(element)[0]))
            return map_elements(summed, lambda statistic: _on_log_scale(graph, statistic))
        if element.tensor.kind is Kind.SUM:
            return redefine(graph, element, lambda body: map_elements(body, outside))
        raise InseparableError

    def spread(part: Expr) -> Expr:
        """A sum of products, in which each factor is free of the data or of the parameter."""
        if not involves(part):
            return part
        if not has_data(part):
            return map_elements(part, outside)
        if is_kind(part, Kind.LET):
            return spread(graph.opened(part)[0])
        if part.is_Add or part.is_Mul:
            return part.func(*map(spread, part.args))
        inner = spread(part.base) if part.is_Pow and part.base.is_Atom else sp.S.One
        if inner.is_Mul and (part.exp.is_Integer or all(map(is_positive, inner.args))):
            return spread(Mul(*(factor**part.exp for factor in inner.args)))
        if part.is_Pow and part.exp.is_Integer and 0 < part.exp <= _HIGHEST_POWER:
            terms = [moving * sums.let(graph, rest) for moving, rest in grouped(part.base).items()]
            return _power_of_sum(terms, int(part.exp))
        if isinstance(part, sp.log) and (inner := spread(part.args[0])).is_Mul:
            rest, moving = sums.partition(inner, involves)
            return sp.log(rest) + Stabiliser(graph).log(moving)
        if isinstance(part, exp | sp.sin | sp.cos):
            fixed, moving = shifted(part.args[0])
            fixed = sums.let(graph, fixed)
            if isinstance(part, exp):
                return exp(fixed) * exp(moving)
            if isinstance(part, sp.sin):
                return sp.sin(fixed) * sp.cos(moving) + sp.cos(fixed) * sp.sin(moving)
            return sp.cos(fixed) * sp.cos(moving) - sp.sin(fixed) * sp.sin(moving)
        raise InseparableError

    def grouped(part: Expr) -> dict[Expr, Expr]:
        """`part` as a sum over its functions of the parameter, each with its coefficient."""
        coefficients: dict[Expr, Expr] = defaultdict(lambda: sp.S.Zero)
        for term in sums.distribute(spread(part), involves):
            rest, moving = sums.partition(term, involves)
            coefficients[moving] += rest
        return coefficients

    def shifted(part: Expr) -> tuple[Expr, Expr]:
        """`part` as a term free of the parameter plus a term free of the data."""
        coefficients = grouped(part)
        fixed = coefficients.pop(sp.S.One, sp.S.Zero)
        if any(map(has_data, coefficients.values())):
            raise InseparableError
        return fixed, Add(*(moving * rest for moving, rest in coefficients.items()))

    return map_elements(expr, outside)


def _power_of_sum(terms: list[Expr], power: int) -> Expr:
    products = [sp.S.One]
    for _ in range(power):
        products = [product * term for product in products for term in terms]
    return Add(*products)


def _on_log_scale(graph: Graph, statistic: Element) -> Expr:
    """A sum of exponentials that a parameter could overflow, through its logsumexp."""
    if statistic.tensor.kind is not Kind.ROW_SUM:
        return statistic
    body = graph.opened(statistic)[0]
    grows = any(isinstance(factor, exp) and params_of(factor) for factor in Mul.make_args(body))
    if not (grows and is_positive(body)):
        return statistic
    return exp(graph.define(Kind.ROW_LOGSUMEXP, Stabiliser(graph).log(body)))
