"""What the likelihood asks of the data: sufficient statistics, and those that the score fixes."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra import sums
from derive.algebra.differentiate import differentiate
from derive.algebra.ir import (
    Element,
    Graph,
    Index,
    Kind,
    elements,
    free_indices,
    has_data,
    is_kind,
    labels_of,
    params_of,
    tensors,
    varies,
)
from derive.algebra.rational import factored, tidy
from derive.algebra.substitute import inline_lets, split_statistics
from derive.language.problem import Problem
from derive.solve.plan import Plan

Blocks = dict[tuple[Element, Element], Expr]
_MOST_TERMS = 200
_MOST_OPERATIONS = 100


class _InseparableError(Exception):
    """A parameter is tied to the data inside a function."""


def random_columns(problem: Problem) -> list[str]:
    """The data that the density is a density of."""
    modelled = (name for name in problem.data if problem.domains[name].structure != "design")
    return list(problem.response or modelled)


def reads_response(problem: Problem, expr: Expr) -> bool:
    names = random_columns(problem)
    return any(tensor.kind is Kind.DATA and tensor.name in names for tensor in tensors(expr))


def sufficient_statistics(plan: Plan) -> list[Expr]:
    """Statistics through which alone the response meets the parameters; empty if none are found."""
    problem, graph = plan.problem, plan.problem.graph
    if sum(bool(params_of(condition)) for condition in problem.support) != len(plan.bounds):
        return []

    def is_random(expr: Expr) -> bool:
        labels = {index.label for index in labels_of(expr)}
        return reads_response(problem, expr) or not labels.isdisjoint(random_columns(problem))

    found = []
    try:
        for term in filter(is_random, Add.make_args(problem.logpdf)):
            for product in _products(graph, term):
                data, moving = sums.partition(product, lambda factor: not has_data(factor))
                if params_of(moving) and is_random(product):
                    found += _statistics_of(graph, data, moving)
    except _InseparableError:
        return []
    found = [statistic for statistic in found if is_random(statistic.tensor.body)]
    found += [element for bound in plan.bounds for element in elements(bound.value)]
    distinct = {element.tensor: element for element in found if element != graph.count}
    statistics = [e for e in distinct.values() if e.tensor.body is not None]
    return sorted(statistics, key=lambda e: (len(e.indices), sp.count_ops(e.tensor.body)))


def _statistics_of(graph: Graph, data: Expr, moving: Expr) -> list[Element]:
    for label in labels_of(moving):
        data *= graph.delta(label, graph.fresh(label.axis))
    unmatched = [index for index in free_indices(data) if index not in free_indices(moving)]
    classes = {label.axis for label in labels_of(data)}
    for index in (index for index in unmatched if index.axis not in classes):
        rest, along = sums.partition(data, partial(_has_index, index))
        data = rest * graph.define(Kind.SUM, along, bound=(index,))
    parts = sums.distribute(data, has_data)
    bodies = [sums.partition(part, has_data)[1] for part in parts]
    return [graph.define(Kind.ROW_SUM, body) for body in bodies if body != 1]


def _has_index(index: Index, factor: Expr) -> bool:
    return index in free_indices(factor)


def _products(graph: Graph, expr: Expr) -> list[Expr]:
    """`expr` as terms whose factors each hold only data or only parameters, with sums opened."""
    if not varies(expr):
        return [expr]
    if is_kind(expr, Kind.LET, Kind.SUM):
        return _products(graph, graph.opened(expr)[0])
    if expr.is_Add:
        return [product for term in expr.args for product in _products(graph, term)]
    if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= 4):
        factors = expr.args if expr.is_Mul else [expr.base] * int(expr.exp)
        choices = itertools.product(*(_products(graph, factor) for factor in factors))
        products = [Mul(*choice) for choice in itertools.islice(choices, _MOST_TERMS)]
        if len(products) < _MOST_TERMS:
            return products
    elif isinstance(expr, sp.exp | sp.sin | sp.cos):
        split = sp.expand_trig(sp.expand_power_exp(sp.expand_mul(inline_lets(graph, expr))))
        if not any(varies(f) for term in Add.make_args(split) for f in Mul.make_args(term)):
            return list(Add.make_args(split))
    raise _InseparableError


def _eliminated(
    zeros: Iterable[Expr], blocks: Blocks, is_unknown: Callable[[Expr], bool]
) -> Blocks:
    """`blocks`, with each unknown that one of `zeros` determines replaced by its value."""

    def linear(expr: Expr) -> dict[Expr, Expr]:
        coefficients: dict[Expr, Expr] = defaultdict(lambda: sp.S.Zero)
        for term in sums.distribute(expr, is_unknown):
            coefficient, unknown = sums.partition(term, is_unknown)
            coefficients[unknown] += coefficient
        return {u: c for u, total in coefficients.items() if (c := factored(total)) != 0}

    def replaced(expr: Expr, unknown: Expr, value: Expr) -> Expr:
        return Add(*(c * (value if u == unknown else u) for u, c in linear(expr).items()))

    pending = [zero for zero in zeros if sp.count_ops(zero) < _MOST_OPERATIONS]
    while pending:
        terms = linear(pending.pop(0))
        unknowns = sorted((u for u in terms if u != 1), key=sp.default_sort_key)
        if not unknowns:
            continue
        pivot = terms.pop(unknown := unknowns[-1])
        value = Add(*(factored(-c / pivot) * u for u, c in terms.items()))
        if set(free_indices(value)) <= set(free_indices(unknown)):
            pending = [replaced(zero, unknown, value) for zero in pending]
            blocks = {key: replaced(entry, unknown, value) for key, entry in blocks.items()}
    return {key: Add(*(c * u for u, c in linear(entry).items())) for key, entry in blocks.items()}


def _scores(problem: Problem, value: Expr, blocks: Blocks) -> list[Expr]:
    unknowns = dict.fromkeys(unknown for pair in blocks for unknown in pair)
    free = (u for u in unknowns if problem.domains[u.tensor.name].structure == "entries")
    return [differentiate(problem.graph, value, unknown) for unknown in free]


def at_critical_point(problem: Problem, objective: Expr, hessian: Blocks) -> Blocks:
    """The Hessian, simplified by the score being zero in each unconstrained parameter."""
    graph = problem.graph

    def is_statistic(factor: Expr) -> bool:
        return any(tensor.kind is Kind.DATA for tensor in tensors(factor))

    scores = [split_statistics(graph, score) for score in _scores(problem, objective, hessian)]
    split = {key: split_statistics(graph, entry) for key, entry in hessian.items()}
    reduced = _eliminated(scores, split, is_statistic)
    return {key: min(tidy(reduced[key]), hessian[key], key=_weight) for key in hessian}


def _weight(expr: Expr) -> int:
    return sum(tensor.kind is Kind.ROW_SUM for tensor in tensors(expr)) - (expr == 0)


def fisher_information(problem: Problem, pairs: Iterable[tuple[Element, Element]]) -> Blocks:
    """Minus the expected Hessian, given covariates and classes; empty if it is not tractable.

    A row's score has mean zero. That fixes the mean of each statistic in it, which is enough
    where the row's Hessian is linear in those statistics.
    """
    graph, is_random = problem.graph, partial(reads_response, problem)
    hessian = {
        (u, v): differentiate(graph, differentiate(graph, problem.logpdf, u), v) for u, v in pairs
    }
    scores = _scores(problem, problem.logpdf, hessian)
    residuals = {tensor for tensor in tensors(problem.logpdf) if tensor.name == sums.RESIDUAL}

    def around_residuals(expr: Expr) -> Expr:
        return inline_lets(graph, expr, lambda e: e.tensor not in residuals and is_random(e))

    def multiplied_out(expr: Expr) -> Expr:
        return inline_lets(graph, expr, is_random).replace(
            lambda node: node.is_Pow and node.exp == 2 and is_random(node), sp.expand_multinomial
        )

    for opened in (around_residuals, multiplied_out):
        blocks = {key: opened(entry) for key, entry in hessian.items()}
        if any(sp.count_ops(entry) > _MOST_OPERATIONS for entry in blocks.values()):
            break
        expected = _eliminated(map(opened, scores), blocks, is_random)
        if not any(map(is_random, expected.values())):
            return {key: -entry for key, entry in expected.items()}
    return {}
