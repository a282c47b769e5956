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
    in_order,
    is_kind,
    params_of,
    rename,
    tensors,
)
from derive.algebra.limits import floored
from derive.algebra.rational import MOST_TERMS, count_terms
from derive.algebra.signs import is_non_negative, is_positive
from derive.algebra.stabilise import Stabiliser
from derive.algebra.substitute import map_elements, redefine, substitute

_HIGHEST_POWER = 4
_MOST_FLAGS = 3


class InseparableError(Exception):
    """The parameter is tied to the data inside a function."""


def separate(graph: Graph, expr: Expr, param: Tensor) -> Expr:
    """`expr` with no sum over rows that depends on `param`."""

    def involves(part: Expr) -> bool:
        return param in tensors(part)

    def outside(element: Element) -> Expr:
        if param not in element.tensor.uses:
            return element
        general, labels = graph.unlabelled(element)
        if labels:
            return rename(outside(general), labels)
        if element.tensor.kind is Kind.ROW_SUM:
            summed = sums.row_total(graph, by_cases(graph.opened(element)[0], _MOST_FLAGS))
            return map_elements(summed, lambda statistic: _on_log_scale(graph, statistic))
        if element.tensor.kind is Kind.SUM:
            return redefine(graph, element, lambda body: map_elements(body, outside))
        raise InseparableError

    def by_cases(body: Expr, room: int) -> Expr:
        """Where a flag ties the parameter to the data, one term for each of its two values."""
        flags, alone = _flags_beside(body, param)
        try:
            if not (alone and room):
                return spread(body)
        except InseparableError:
            if not flags or not room:
                raise
        on, off = (substitute(graph, body, {flags[0]: sp.S(value)}) for value in (1, 0))
        if on.has(sp.nan, sp.zoo) or off.has(sp.nan, sp.zoo):
            raise InseparableError
        return flags[0] * by_cases(on, room - 1) + (1 - flags[0]) * by_cases(off, room - 1)

    def spread(part: Expr) -> Expr:
        """A sum of products, in which each factor is free of the data or of the parameter."""
        if not involves(part):
            return part
        if not has_data(part):
            return map_elements(part, outside)
        if is_kind(part, Kind.LET):
            return spread(graph.opened(part)[0])
        if part.is_Add or part.is_Mul:
            return _within_limit(part.func(*map(spread, part.args)))
        inner = spread(part.base) if part.is_Pow and part.base.is_Atom else sp.S.One
        if inner.is_Mul and (part.exp.is_Integer or all(map(is_positive, inner.args))):
            return spread(Mul(*(factor**part.exp for factor in inner.args)))
        if part.is_Pow and part.exp.is_Integer and 0 < part.exp <= _HIGHEST_POWER:
            terms = [moving * sums.let(graph, rest) for moving, rest in grouped(part.base).items()]
            if len(terms) ** part.exp > MOST_TERMS:
                raise InseparableError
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


def _within_limit(expr: Expr) -> Expr:
    if count_terms(expr) > MOST_TERMS:
        raise InseparableError
    return expr


def _flags_beside(body: Expr, param: Tensor) -> tuple[list[Element], bool]:
    """The data, each 0 or 1, in named values with `param`, and whether one has no other data."""
    shared = [t for t in tensors(body) if t.kind is Kind.LET and param in t.uses]
    columns = [
        {used for used in tensor.uses if used.per_row and used.kind in (Kind.DATA, Kind.INDICATOR)}
        for tensor in shared
    ]
    flags = {
        column
        for column in set().union(*columns)
        if column.integer and column.range[:2] == (0, 1)
        if not column.axes and not params_of(column())
    }
    return [flag() for flag in in_order(flags)], any(c and c <= flags for c in columns)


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
    grows = any(isinstance(factor, exp) for factor in Mul.make_args(body))
    if not (grows and is_non_negative(body)):
        return statistic
    return exp(graph.define(Kind.ROW_LOGSUMEXP, floored(Stabiliser(graph).log(body))))
