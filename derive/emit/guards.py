"""The run-time guards that the formulas need: against rounding, and for the support."""

from __future__ import annotations

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra import sums
from derive.algebra.ir import Element, Graph, Kind, has_data, is_kind, params_of
from derive.algebra.substitute import map_elements, redefine
from derive.language.problem import Problem
from derive.solve.edge_rules import margins


class Resolved(sp.Function):
    """A sum of squared residuals, beside the same sum of what was subtracted to get them."""


class Barrier(sp.Function):
    """0 where its arguments total at least 0, up to rounding, and -inf elsewhere."""


def with_rounding_guards(graph: Graph, root: Expr) -> Expr:
    """`root` with each sum of squares marked, so that one made of rounding errors is noticed."""

    def size(element: Element) -> Expr:
        if _is_residual(element):
            terms = Add.make_args(graph.opened(element)[0])
            fitted = [term for term in terms if not has_data(term)]
            if len(fitted) == len(terms) - 1:
                return Add(*fitted)
            return Add(*(term for term in terms if not params_of(term)))
        if element.tensor.kind in (Kind.ROW_SUM, Kind.SUM):
            return redefine(graph, element, lambda body: map_elements(body, size))
        return element

    def guarded(element: Element) -> Expr:
        return Resolved(element, size(element)) if _is_sum_of_squares(element) else element

    return map_elements(root, guarded)


def _is_residual(expr: Expr) -> bool:
    return is_kind(expr, Kind.LET) and expr.tensor.name == sums.RESIDUAL


def _is_sum_of_squares(element: Element) -> bool:
    body = element.tensor.body
    if element.tensor.kind is Kind.SUM:
        return isinstance(body, Element) and _is_sum_of_squares(body)
    if element.tensor.kind is not Kind.ROW_SUM:
        return False
    powers = [factor.as_base_exp() for factor in Mul.make_args(body)]
    residuals = [(base.tensor, power) for base, power in powers if _is_residual(base)]
    return sum(power for _, power in residuals) == 2 and len({t for t, _ in residuals}) == 1


def fits_exactly_at_zero(root: Expr) -> bool:
    """Whether `root` measures residuals about a fitted curve, which may pass through every row."""
    return any(
        sum(map(has_data, tensor.body.args)) > 1
        for element in root.free_symbols
        for tensor in element.tensor.uses
        if tensor.kind is Kind.LET and tensor.name == sums.RESIDUAL
    )


def support_barriers(problem: Problem) -> list[Expr]:
    """Terms that make the log-likelihood -inf where a parameter puts a row outside the support."""
    graph, barriers = problem.graph, []
    for condition in filter(params_of, problem.support):
        least = [sums.row_extreme(graph, Kind.ROW_MIN, margin) for margin in margins(condition)]
        if not least:
            least = [-sums.row_total(graph, sums.indicator(graph, sp.Not(condition)))]
        barriers += [Barrier(*Add.make_args(margin)) for margin in least]
    return barriers


def row_barriers(problem: Problem) -> Expr:
    """What makes the log-density of a row -inf where a parameter puts it outside the support."""
    slacks = [
        slack
        for condition in filter(params_of, problem.support)
        for slack in margins(condition) or [sums.indicator(problem.graph, condition) - 1]
    ]
    return Add(*(Barrier(*Add.make_args(slack)) for slack in slacks))
