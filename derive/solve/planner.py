"""The solver's passes, in order."""

from __future__ import annotations

import copy

import mpmath
import sympy as sp
from sympy import Expr

from derive.algebra import sums
from derive.algebra.differentiate import NotDifferentiableError, differentiate
from derive.algebra.interpret import UNDEFINED, Interpreter, Point
from derive.algebra.ir import Index, Kind, Tensor, params_of, tensors
from derive.algebra.substitute import split_statistics
from derive.language.errors import ModelError
from derive.language.problem import Problem
from derive.solve.edge_rules import support_bounds
from derive.solve.eliminate import eliminate
from derive.solve.goal import Goal, kinked_params
from derive.solve.mixture import find_mixture
from derive.solve.plan import Derivatives, Plan
from derive.solve.predict import find_prediction
from derive.solve.uniqueness import why_global, why_global_unpenalised


def make_plan(problem: Problem) -> Plan:
    loglik = sums.row_total(problem.graph, problem.logpdf)
    likelihood = likelihood_derivatives(problem, loglik)
    objective = split_statistics(problem.graph, loglik) + problem.prior
    pinned = tuple(param for param in problem.params if _only_contrasts(problem, objective, param))
    bounds = support_bounds(problem)
    unsolved = tuple(param for param in problem.params if param not in pinned)
    steps, remainder = eliminate(Goal(problem, objective, unsolved, bounds))
    solved = {param for step in steps for param in step.params}
    numeric = tuple(param for param in problem.params if param not in solved)
    concavity = why_global(objective, remainder, numeric) if numeric else ""
    is_spoilt = numeric and not concavity and problem.prior != 0
    return Plan(
        problem=problem,
        likelihood=likelihood,
        prior=_derivatives(problem, problem.prior) if problem.prior != 0 else None,
        steps=steps,
        numeric=numeric,
        concavity=concavity,
        unpenalised_concavity=why_global_unpenalised(problem) if is_spoilt else "",
        bounds=tuple(bound for bound in bounds if not params_of(bound.value)),
        kinked=tuple(kinked_params(objective)),
        pinned=pinned,
        mixture=find_mixture(problem),
        prediction=find_prediction(problem),
        profile=remainder.objective,
    )


def likelihood_derivatives(problem: Problem, loglik: Expr) -> Derivatives:
    """With covariates, each row is differentiated before the sum, which keeps Xᵀ(y - p) whole."""
    sums_in_rows = (tensor for tensor in tensors(problem.logpdf) if tensor.kind is Kind.SUM)
    if not any(sums.is_linear_form(tensor.body) for tensor in sums_in_rows):
        return _derivatives(problem, loglik)
    row = _derivatives(problem, problem.logpdf)
    return Derivatives(
        loglik,
        {key: sums.row_total(problem.graph, entry, True) for key, entry in row.gradient.items()},
        {key: sums.row_total(problem.graph, entry, True) for key, entry in row.hessian.items()},
    )


def _derivatives(problem: Problem, value: Expr) -> Derivatives:
    graph = problem.graph
    firsts, seconds = ([graph.generic(param) for param in problem.params] for _ in range(2))
    try:
        gradient = {first: differentiate(graph, value, first) for first in firsts}
        hessian = {
            (first, second): differentiate(graph, gradient[first], second)
            for at, first in enumerate(firsts)
            for second in seconds[at:]
        }
    except NotDifferentiableError as error:
        statement = problem.statement
        terms = (statement.logpdf + statement.prior).atoms(sp.Function)
        quoted = min((str(term) for term in terms if type(term).__name__ == str(error)), default="")
        raise ModelError(
            f"The term {quoted or error} has no derivative in a parameter that it holds."
        ) from error
    return Derivatives(value, gradient, hessian)


def _only_contrasts(problem: Problem, objective: Expr, param: Tensor) -> bool:
    """Whether adding the same amount to every class's entry leaves the objective as it is."""
    class_axes = {column.axis for column in problem.data.values() if isinstance(column, Index)}
    if not param.axes or param.axes[0] not in class_axes:
        return False
    if problem.domains[param.name].name != "Real":
        return False
    point = Point(rows=4, sizes={})
    try:
        before = Interpreter(point)(objective)
        moved = copy.copy(point)
        shifted = {key: value + 1 + sum(key[1:]) for key, value in point.values[param].items()}
        moved.values = {**point.values, param: shifted}
        return bool(mpmath.almosteq(before, Interpreter(moved)(objective), 1e-11))
    except UNDEFINED:
        return False
