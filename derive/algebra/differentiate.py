"""Derivatives in index notation, through every kind of definition."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import (
    Element,
    Graph,
    Kind,
    elements,
    has_data,
    is_kind,
    rename,
    tensors,
)


class NotDifferentiableError(Exception):
    """The expression depends on the parameter through a step, an extreme or a quantile."""


def differentiate(graph: Graph, expr: Expr, wrt: Element) -> Expr:
    """The derivative of `expr` in one entry of a tensor, all its entries taken as free.

    The indices of `wrt` must not occur in `expr`. An indicator counts as constant.
    """
    if wrt.tensor not in tensors(expr):
        return sp.S.Zero
    if (expr, wrt) not in graph.derivatives:
        graph.derivatives[expr, wrt] = _by_entry(_derivative(graph, expr, wrt))
    return graph.derivatives[expr, wrt]


def _by_entry(slope: Expr) -> Expr:
    """One term for each fixed entry, as in β[0]. Nested, their deltas would multiply out later."""

    def is_entry(factor: Expr) -> bool:
        return is_kind(factor, Kind.DELTA) and any(index.position for index in factor.indices)

    if not any(map(is_entry, elements(slope))):
        return slope
    groups: dict[Expr, list[Expr]] = defaultdict(list)
    for term in sums.distribute(slope, lambda part: any(map(is_entry, elements(part)))):
        rest, entry = sums.partition(term, is_entry)
        groups[entry].append(rest)
    return Add(*(entry * Add(*rests) for entry, rests in groups.items()))


def _derivative(graph: Graph, expr: Expr, wrt: Element) -> Expr:
    if isinstance(expr, Element):
        return _of_element(graph, expr, wrt)
    inner = [differentiate(graph, argument, wrt) for argument in expr.args]
    if expr.is_Add:
        return Add(*inner)
    moving = [(at, slope) for at, slope in enumerate(inner) if slope != 0]
    return Add(*(_partial(expr, at) * slope for at, slope in moving))


def _partial(expr: Expr, at: int) -> Expr:
    if expr.is_Mul:
        return Mul(*expr.args[:at], *expr.args[at + 1 :])
    if expr.is_Pow:
        return expr * sp.log(expr.base) if at else expr.exp * expr.base ** (expr.exp - 1)
    if isinstance(expr, sp.Abs):  # SymPy writes √(z²) so
        return fn.Sign(expr.args[0])
    if isinstance(expr, sp.Mod) and not at:
        return sp.S.One
    try:
        partial = expr.fdiff(at + 1)
    except sp.core.function.ArgumentIndexError as error:
        raise NotDifferentiableError(type(expr).__name__) from error
    if partial.has(sp.Derivative):
        raise NotDifferentiableError(type(expr).__name__)
    return partial


def _of_element(graph: Graph, element: Element, wrt: Element) -> Expr:
    tensor = element.tensor
    if tensor is wrt.tensor:
        return Mul(*map(graph.delta, element.indices, wrt.indices))
    if tensor.kind is Kind.INDICATOR:
        return sp.S.Zero
    if tensor.kind is Kind.INVERSE:
        *batch, row, column = element.indices
        a, b = (graph.fresh(axis) for axis in tensor.axes[-2:])
        slope = differentiate(graph, graph.opened(tensor(*batch, a, b))[0], wrt)
        return -sums.total(graph, tensor(*batch, row, a) * slope * tensor(*batch, b, column), a, b)
    general, labels = graph.unlabelled(element)
    if labels:
        return rename(differentiate(graph, general, wrt), labels)
    body, bound = graph.opened(element)
    slope = differentiate(graph, body, wrt)
    match tensor.kind:
        case Kind.LET:
            return _named(graph, slope, element, wrt)
        case Kind.SUM:
            return sums.total(graph, slope, *bound)
        case Kind.LOGSUMEXP:
            share = sums.let(graph, sp.exp(body - element), "share")
            return sums.total(graph, share * slope, *bound)
        case Kind.LOGDET:
            a, b = bound
            transposed = rename(sums.inverse(graph, body, a, b), {a: b, b: a})
            return sums.total(graph, transposed * slope, a, b)
        case Kind.ROW_SUM:
            return sums.row_total(graph, slope, merge=True)
        case Kind.ROW_LOGSUMEXP:
            return sums.row_total(graph, sp.exp(body - element) * slope)
    raise NotDifferentiableError(tensor.kind.name)


def _stays_outside(factor: Expr) -> bool:
    """Deltas must meet their sums, and design columns their matrix product."""
    return is_kind(factor, Kind.DELTA) or (is_kind(factor, Kind.DATA) and bool(factor.indices))


def _named(graph: Graph, slope: Expr, subject: Element, wrt: Element) -> Expr:
    """A named value's derivative, itself named unless short, so that expressions stay small."""
    groups: dict[Expr, list[Expr]] = defaultdict(list)
    for term in sums.distribute(slope, lambda part: any(map(_stays_outside, part.free_symbols))):
        rest, outside = sums.partition(term, _stays_outside)
        groups[outside].append(rest)
    terms = []
    for outside, rests in groups.items():
        constant, body = sums.partition(sums.common_factors(Add(*rests)), has_data)
        if not all(factor.as_base_exp()[0].is_Atom for factor in Mul.make_args(body)) or (
            len(Mul.make_args(body)) > 1
        ):
            body = sums.let(graph, body)
            number, named = body.as_coeff_Mul()
            if constant * number in (1, -1) and is_kind(named, Kind.LET) and named != subject:
                history = subject.tensor.origin or (subject.tensor,)
                named.tensor.origin = named.tensor.origin or (*history, wrt.tensor)
        terms.append(outside * constant * body)
    return Add(*terms)
