"""A statement lowered to the IR: the problem that the solver takes."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.ir import Graph, Index, Kind, Tensor, params_of, per_row, tensors
from derive.algebra.stabilise import Stabiliser, stabilise
from derive.language.domains import Domain
from derive.language.errors import ModelError
from derive.language.statement import Statement, name_of
from derive.language.translate import Translator


@dataclass(frozen=True)
class Problem:
    statement: Statement
    graph: Graph
    domains: dict[str, Domain]  # of the data and then the parameters, in the declared order
    data: dict[str, Tensor | Index]  # a Label is an index
    params: tuple[Tensor, ...]
    constants: dict[str, float]
    response: tuple[str, ...]
    as_written: Expr  # the log-density of a row before any rewriting
    logpdf: Expr
    prior: Expr
    support: tuple[Expr, ...]  # conditions that every row must meet


def lower(statement: Statement) -> Problem:
    translator = Translator(statement)
    graph, labels = translator.graph, translator.labels
    as_written = translator.scalar(statement.logpdf, labels)
    density, implied = _split_support(as_written)
    support = sp.And(translator.scalar(statement.support, labels), *implied)
    logpdf = stabilise(graph, density)
    prior = stabilise(graph, _split_support(translator.scalar(statement.prior, {}))[0])
    for expr, source in ((logpdf, statement.logpdf), (prior, statement.prior)):
        if any(part.has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo) for part in _bodies(expr)):
            raise ModelError(f"{source} is not a finite real number on the declared domains.")
    if per_row(prior):
        raise ModelError(f"prior= is added once, so it cannot depend on data: {statement.prior}.")
    domains = {name_of(s): domain for s, domain in (statement.data | statement.params).items()}
    params = tuple(translator.leaves[name_of(symbol)] for symbol in statement.params)
    for param in params:
        if param not in {*params_of(logpdf), *params_of(support), *params_of(prior)}:
            raise ModelError(f"The likelihood does not depend on the parameter {param.name}.")
    for name, domain in domains.items():
        if domain.structure in ("simplex", "design") and not translator.leaves[name].axes:
            raise ModelError(f"{name} is a {domain}, so it needs a subscript, as in {name}[j].")
    _check_sizes(translator, statement)
    conditions = sorted(sp.And.make_args(support), key=sp.default_sort_key)
    return Problem(
        statement,
        graph,
        domains,
        {
            name: labels.get(name) or translator.leaves[name]
            for name in map(name_of, statement.data)
        },
        params,
        {name_of(symbol): default for symbol, default in statement.constants.items()},
        tuple(map(name_of, statement.response)),
        as_written,
        logpdf,
        prior,
        tuple(_stable_condition(graph, c) for c in conditions if c is not sp.true),
    )


def _check_sizes(translator: Translator, statement: Statement) -> None:
    leaves = translator.leaves.values()
    known = {axis.name for leaf in leaves if leaf.kind is Kind.DATA for axis in leaf.axes}
    known |= {label.axis.name for label in translator.labels.values()}
    known |= set(map(name_of, statement.constants))
    for axis in (axis for leaf in leaves for axis in leaf.axes):
        if axis.length is None and axis.name not in known:
            raise ModelError(
                f"No data give the size {axis.name}. Declare it in constants=, with a default."
            )


def _bodies(expr: Expr) -> list[Expr]:
    definitions = (tensor for tensor in tensors(expr) if tensor.body is not None)
    return [expr, *(tensor.body for tensor in definitions if tensor.kind is not Kind.INDICATOR)]


def _stable_condition(graph: Graph, condition: Expr) -> Expr:
    if condition.is_Relational:
        return condition.func(*map(Stabiliser(graph).value, condition.args), evaluate=False)
    return condition.func(*(_stable_condition(graph, part) for part in condition.args))


def _split_support(expr: Expr, logarithm: bool = True) -> tuple[Expr, list[Expr]]:
    """A log-density without its branches of density 0, and the conditions that avoid them."""
    if isinstance(expr, sp.log) and logarithm:
        density, conditions = _split_support(expr.args[0], False)
        return sp.log(density, evaluate=False), conditions
    if (expr.is_Add and logarithm) or (expr.is_Mul and not logarithm):
        parts = [_split_support(part, logarithm) for part in expr.args]
        return expr.func(*(part for part, _ in parts)), [c for _, found in parts for c in found]
    if not isinstance(expr, sp.Piecewise):
        return expr, []
    impossible = (sp.nan, -sp.oo, sp.zoo) if logarithm else (sp.nan, sp.S.Zero)
    kept, conditions, earlier = [], [], sp.false
    for branch, condition in expr.args:
        if fn.plain(branch) in impossible:
            conditions.append(sp.Or(earlier, sp.Not(condition)).to_nnf())
        else:
            kept.append((branch, condition))
            earlier = sp.Or(earlier, condition)
    if not kept:
        return expr, []
    if len(kept) == 1:
        branch, nested = _split_support(kept[0][0], logarithm)
        return branch, conditions + nested
    return sp.Piecewise(*kept[:-1], (kept[-1][0], True), evaluate=False), conditions
