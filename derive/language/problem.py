"""A statement lowered to the IR: the problem that the solver takes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import mpmath
import sympy as sp
from sympy import Expr

from derive.algebra.conditions import INEQUALITIES, negated
from derive.algebra.interpret import UNDEFINED, Interpreter, Point
from derive.algebra.ir import Graph, Index, Kind, Tensor, is_kind, params_of, per_row, tensors
from derive.algebra.stabilise import stabilise
from derive.algebra.substitute import substitute
from derive.language.branches import assuming, split_support
from derive.language.domains import Domain
from derive.language.errors import ModelError, quoted
from derive.language.matrices import with_inverses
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
    as_written, density, prior, support = _translated(translator)
    if narrowed := _narrowed(translator, support):
        # Knowing that x > 0 lets a logarithm split, so the density is read again.
        translator = Translator(statement, narrowed)
        as_written, density, prior, support = _translated(translator)
    graph, labels, leaves = translator.graph, translator.labels, translator.leaves
    declared = map(name_of, statement.data | statement.params)
    conditions = {c for c in support if not _limits_a_parameter(c)}
    problem = Problem(
        statement,
        graph,
        {name: translator.domains[name] for name in declared},
        {name: labels.get(name) or leaves[name] for name in map(name_of, statement.data)},
        tuple(leaves[name_of(symbol)] for symbol in statement.params),
        {name_of(symbol): default for symbol, default in statement.constants.items()},
        tuple(map(name_of, statement.response)),
        as_written,
        _without_limiting_cases(graph, density),
        stabilise(graph, prior),
        tuple(sorted(conditions, key=sp.default_sort_key)),
    )
    _check(problem)
    _check_sizes(translator, statement)
    return problem


def _translated(translator: Translator) -> tuple[Expr, Expr, Expr, list[Expr]]:
    """The log-density as written and on its support, the log-prior, and the support."""
    statement, labels = translator.statement, translator.labels
    as_written = with_inverses(translator.graph, translator.scalar(statement.logpdf, labels))
    density, implied = split_support(as_written)
    prior, limits = split_support(translator.scalar(statement.prior, {}))
    support = sp.And(translator.condition(statement.support, labels), *implied, *limits)
    if support is sp.false:
        raise ModelError("No row is in the support: the density is 0 on all the declared domains.")
    conditions = [] if support is sp.true else list(sp.And.make_args(support))
    return as_written, assuming(density, support), prior, conditions


def _simple_bound(condition: Expr) -> Expr | None:
    """`condition` as an inequality with a scalar on the left and a number on the right."""
    if isinstance(condition, INEQUALITIES):
        for form in (condition, condition.reversed):
            if is_kind(form.lhs, Kind.DATA, Kind.PARAM) and form.rhs.is_number:
                return None if form.lhs.indices else form
    return None


def _limits_a_parameter(condition: Expr) -> bool:
    return _simple_bound(condition) is not None and bool(params_of(condition))


def _narrowed(translator: Translator, support: list[Expr]) -> dict[str, Domain]:
    narrowed: dict[str, Domain] = {}
    for bound in (found for c in support if (found := _simple_bound(c)) is not None):
        name = bound.lhs.tensor.name
        narrowed[name] = narrowed.get(name, translator.domains[name]).limited(
            bound.rel_op, bound.rhs
        )
    return narrowed


def _without_limiting_cases(graph: Graph, density: Expr) -> Expr:
    """The stable log-density, less a branch such as ξ = 0 that is only the limit of the rest."""
    branches = (pair for node in density.atoms(sp.Piecewise) for pair in node.args)
    tests = {pair.cond for pair in branches if isinstance(pair.cond, sp.Eq | sp.Ne)}
    for test in sorted(tests, key=sp.default_sort_key):
        param, value = test.canonical.args
        if is_kind(param, Kind.PARAM) and not param.indices and value.is_number:
            general = assuming(density, test if isinstance(test, sp.Ne) else negated(test))
            at_value = substitute(graph, stabilise(graph, general), {param: value})
            if _is_real(at_value) and _is_continuous(density, param.tensor, value):
                density = general
    return stabilise(graph, density)


def _is_continuous(density: Expr, param: Tensor, value: Expr) -> bool:
    point, heights = Point(rows=1, sizes={}), []
    with mpmath.workdps(60):
        for offset in (0, 1e-20):
            point.values[param] = {(): mpmath.mpf(value) + offset}
            try:
                heights.append(Interpreter(point)(density, row=0))
            except UNDEFINED:
                return False
        return bool(abs(heights[0] - heights[1]) < 1e-12)


def _is_real(expr: Expr) -> bool:
    """Whether float64 can hold each number in `expr`, outside its conditions."""
    definitions = (tensor for tensor in tensors(expr) if tensor.body is not None)
    bodies = [expr, *(tensor.body for tensor in definitions if tensor.kind is not Kind.INDICATOR)]
    return not any(
        body.has(sp.I, sp.zoo) or not all(map(math.isfinite, body.atoms(sp.Number)))
        for body in bodies
    )


def _check(problem: Problem) -> None:
    statement = problem.statement
    for expr, source in ((problem.logpdf, statement.logpdf), (problem.prior, statement.prior)):
        if not _is_real(expr):
            raise ModelError(
                f"{quoted(source)} is not a finite real number on the declared domains."
            )
    if per_row(problem.prior):
        raise ModelError(
            f"prior= is added once, so it cannot depend on data: {quoted(statement.prior)}."
        )
    used = {
        p for expr in (problem.logpdf, problem.prior, *problem.support) for p in params_of(expr)
    }
    for param in problem.params:
        if param not in used:
            raise ModelError(f"The likelihood does not depend on the parameter {param.name}.")
    for leaf in (*problem.data.values(), *problem.params):
        if isinstance(leaf, Tensor) and not leaf.axes:
            name, domain = leaf.name, problem.domains[leaf.name]
            if domain.structure in ("simplex", "design"):
                raise ModelError(f"{name} is a {domain}, so it needs a subscript, as in {name}[j].")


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
