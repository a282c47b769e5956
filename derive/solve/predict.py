"""Prediction, derived from the same density as the fit."""

from __future__ import annotations

import mpmath
import sympy as sp
from sympy import Expr

from derive.algebra.differentiate import NotDifferentiableError, differentiate
from derive.algebra.functions import plain
from derive.algebra.interpret import Interpreter, Point
from derive.algebra.ir import Index, Tensor, free_indices, params_of, tensors
from derive.algebra.rational import tidy
from derive.algebra.stabilise import Stabiliser
from derive.algebra.substitute import for_class, inline_lets, substitute
from derive.language.problem import Problem
from derive.solve.goal import kinked_params
from derive.solve.means import mean_by_integration
from derive.solve.plan import Prediction


def find_prediction(problem: Problem) -> Prediction | None:
    if len(problem.data) < 2:
        return None
    candidates = problem.response or tuple(problem.data)
    labels = [column for name in candidates if isinstance(column := problem.data[name], Index)]
    if len(labels) == 1:
        return _classes(problem, labels[0])
    scalars = [
        column
        for name in candidates
        if isinstance(column := problem.data[name], Tensor) and not column.axes
    ]
    binary = [column for column in scalars if problem.domains[column.name].name == "Binary"]
    if len(binary) == 1 and (odds := _log_odds(problem, binary[0])):
        return odds
    has_design = any(domain.structure == "design" for domain in problem.domains.values())
    if len(scalars) == 1 and (problem.response or has_design):
        return _mean(problem, scalars[0]) or _integrated_mean(problem, scalars[0])
    return None


def _classes(problem: Problem, label: Index) -> Prediction:
    """Bayes' rule: the terms that are the same for every class cancel."""
    k = problem.graph.fresh(label.axis)
    joint = for_class(problem.graph, problem.logpdf, label, k)
    terms = [term for term in sp.Add.make_args(joint) if k in free_indices(term)]
    return Prediction("classes", label.label, sp.Add(*terms), k)


def _log_odds(problem: Problem, y: Tensor) -> Prediction | None:
    no, yes = (substitute(problem.graph, problem.logpdf, {y(): sp.S(v)}) for v in (0, 1))
    evaluate = Interpreter(Point(rows=1, sizes={}))
    try:
        total = mpmath.exp(evaluate(no, row=0)) + mpmath.exp(evaluate(yes, row=0))
    except (ZeroDivisionError, ValueError, TypeError):
        return None
    # A censoring flag is binary too, but the density is not a probability of it.
    return Prediction("binary", y.name, yes - no) if abs(total - 1) < 1e-9 else None


def _mean(problem: Problem, y: Tensor) -> Prediction | None:
    """A score has mean zero. So where one is linear in the response, its root is the mean."""
    graph = problem.graph
    if any(params_of(condition) for condition in problem.support):
        return None
    for param in problem.params:
        if param in kinked_params(problem.logpdf):
            continue
        try:
            score = differentiate(graph, problem.logpdf, graph.generic(param))
        except NotDifferentiableError:
            continue
        score = inline_lets(graph, score, lambda named: y in named.tensor.uses)
        slope = score.diff(y())
        hidden = any(y in element.tensor.uses for element in score.free_symbols)
        if hidden or slope == 0 or y in tensors(slope):
            continue
        mean = _simplest(problem, -score.xreplace({y(): 0}) / slope)
        if not free_indices(mean):
            return Prediction("mean", y.name, mean)
    return None


def _integrated_mean(problem: Problem, y: Tensor) -> Prediction | None:
    if any(y in tensors(condition) for condition in problem.support):
        return None
    mean = mean_by_integration(problem.graph, problem.logpdf, y)
    return None if mean is None else Prediction("mean", y.name, mean)


def _simplest(problem: Problem, expr: Expr) -> Expr:
    opened = inline_lets(problem.graph, expr, lambda named: bool(named.tensor.origin))
    spelt_out = tidy(sp.expand_power_exp(plain(opened)))
    return Stabiliser(problem.graph).value(min(tidy(opened), spelt_out, key=sp.count_ops))
