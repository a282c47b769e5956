"""A binary outcome with a symmetric link: y f(η) + (1 − y) f(−η) is the one call f(±η)."""

from __future__ import annotations

import dataclasses

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import Kind, Range, Tensor, has_data, is_kind, params_of
from derive.algebra.substitute import substitute
from derive.language.problem import Problem
from derive.solve.plan import Derivatives, Plan
from derive.solve.planner import likelihood_derivatives

SIGN = "sign"


def is_sign(expr: Expr) -> bool:
    return is_kind(expr, Kind.LET) and expr.tensor.name == SIGN


def in_one_call(plan: Plan) -> tuple[Expr, Derivatives]:
    """The log-density and the derivatives to emit: the plan's own, unless the link is symmetric."""
    problem = plan.problem
    if (density := _mirrored(problem)) is None:
        return problem.logpdf, plan.likelihood
    total = sums.row_total(problem.graph, density)
    return density, likelihood_derivatives(dataclasses.replace(problem, logpdf=density), total)


def _mirrored(problem: Problem) -> Expr | None:
    """The log-density as one call, if the two outcomes differ only in the sign of its argument."""
    graph = problem.graph
    for name, y in problem.data.items():
        if problem.domains[name].name != "Binary" or not isinstance(y, Tensor) or y.axes:
            continue
        no, yes = (substitute(graph, problem.logpdf, {y(): sp.S(value)}) for value in (0, 1))
        for part in sp.preorder_traversal(yes) if yes.has(sp.Function) else ():
            if has_data(part) and params_of(part) and yes.xreplace({part: -part}) == no:
                sign = graph.define(Kind.LET, 2 * y() - 1, range=Range(-1, 1, False, False))
                sign.tensor.name = SIGN
                return yes.xreplace({part: sums.let(graph, sign * part, "margin")})
    return None


class NormalLogOdds(sp.Function):
    """log Φ(z) − log Φ(−z), for which the runtime evaluates only the smaller tail."""


def with_one_tail(log_odds: Expr) -> Expr:
    for call in log_odds.atoms(fn.LogNdtr):
        if log_odds == call - fn.LogNdtr(-call.args[0]):
            return NormalLogOdds(call.args[0])
    return log_odds
