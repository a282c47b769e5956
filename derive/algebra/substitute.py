"""Rewriting through definitions, with each one put back into normal form."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from sympy import Add, Expr, exp, log

from derive.algebra import sums
from derive.algebra.ir import (
    OVER_ROWS,
    Element,
    Graph,
    Index,
    Kind,
    Tensor,
    elements,
    is_kind,
    params_of,
    rename,
)


def redefine(graph: Graph, element: Element, change: Callable[[Expr], Expr]) -> Expr:
    """The definition behind `element`, with `change` applied to its body."""
    tensor = element.tensor
    if tensor.kind is Kind.INVERSE:
        # The two matrix indices must differ while the body is rebuilt.
        row, column = (graph.fresh(axis) for axis in tensor.axes[-2:])
        entry = change(graph.opened(tensor(*element.indices[:-2], row, column))[0])
        actual = dict(zip((row, column), element.indices[-2:], strict=True))
        return rename(sums.inverse(graph, entry, row, column), actual)
    general, labels = graph.unlabelled(element)
    if labels:
        return rename(redefine(graph, general, change), labels)
    body, bound = graph.opened(element)
    body = change(body)
    match tensor.kind:
        case Kind.LET:
            return sums.let(graph, body)
        case Kind.INDICATOR:
            return sums.indicator(graph, body)
        case Kind.SUM:
            return sums.total(graph, body, *bound)
        case Kind.LOGSUMEXP:
            return sums.logsumexp(graph, body, *bound)
        case Kind.LOGDET:
            return sums.logdet(graph, body, *bound)
        case Kind.ROW_SUM:
            return sums.row_total(graph, body)
        case Kind.ROW_MIN | Kind.ROW_MAX:
            return sums.row_extreme(graph, tensor.kind, body)
    return graph.define(tensor.kind, body)


def map_elements(expr: Expr, change: Callable[[Element], Expr]) -> Expr:
    return expr.xreplace({element: change(element) for element in elements(expr)})


def substitute(graph: Graph, expr: Expr, values: Mapping[Element, Expr]) -> Expr:
    """`expr` with whole tensors replaced. Each key is an element at distinct running indices."""
    by_tensor: dict[Tensor, Element] = {key.tensor: key for key in values}

    @cache
    def change(element: Element) -> Expr:
        if key := by_tensor.get(element.tensor):
            return rename(values[key], dict(zip(key.indices, element.indices, strict=True)))
        if element.tensor.uses.isdisjoint(by_tensor):
            return element
        return redefine(graph, element, lambda body: _undone(map_elements(body, change)))

    return _undone(map_elements(expr, change))


def _undone(expr: Expr) -> Expr:
    """log(exp(z)) as z."""
    return expr.xreplace({node: node.args[0].exp for node in expr.atoms(log) if _undoes(node)})


def _undoes(logarithm: Expr) -> bool:
    return isinstance(logarithm.args[0], exp)


def map_bodies(graph: Graph, expr: Expr, change: Callable[[Expr], Expr], param: Tensor) -> Expr:
    """`expr` with `change` applied to it and to each definition below it that holds `param`."""

    @cache
    def visit(element: Element) -> Expr:
        if param not in element.tensor.uses:
            return element
        return redefine(graph, element, lambda body: change(map_elements(body, visit)))

    return change(map_elements(expr, visit))


def for_class(graph: Graph, expr: Expr, label: Index, index: Index) -> Expr:
    """`expr` as it would be if the row's class were `index`."""

    @cache
    def change(element: Element) -> Expr:
        if label in element.tensor.labels and element.tensor.kind not in OVER_ROWS:
            return redefine(graph, element, lambda body: map_elements(body, change))
        return rename(element, {label: index})

    return map_elements(expr, change)


def split_statistics(graph: Graph, expr: Expr) -> Expr:
    """`expr` with each statistic such as Σ(1 - x) written as n - Σx, so that terms can cancel."""

    def split(body: Expr) -> Expr:
        rest, measured = sums.partition(body, lambda factor: not is_kind(factor, Kind.DELTA))
        return Add(*(rest * term for term in Add.make_args(measured)))

    def change(element: Element) -> Expr:
        if element.tensor.kind is Kind.ROW_SUM and not params_of(element):
            return redefine(graph, element, split)
        if element.tensor.kind is Kind.SUM and not element.tensor.per_row:
            return redefine(graph, element, lambda body: map_elements(body, change))
        return element

    return map_elements(expr, change)


def inline_lets(graph: Graph, expr: Expr, test: Callable[[Element], bool] = bool) -> Expr:
    """`expr` with the named values that pass `test` written out."""

    def change(element: Element) -> Expr:
        if element.tensor.kind is Kind.LET and test(element):
            return map_elements(graph.opened(element)[0], change)
        return element

    return map_elements(expr, change)
