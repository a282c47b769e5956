"""Closed forms where the score is not zero: support edges, corners and quantiles."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.conditions import margins
from derive.algebra.differentiate import NotDifferentiableError, differentiate
from derive.algebra.ir import (
    Element,
    Graph,
    Kind,
    Tensor,
    elements,
    has_data,
    is_kind,
    params_of,
    per_row,
    tensors,
)
from derive.algebra.rational import factored, multiplied_out, tidy
from derive.algebra.signs import range_of, weak_sign
from derive.algebra.substitute import inline_lets
from derive.language.problem import Problem
from derive.solve.goal import Goal, kinked_params
from derive.solve.plan import Bound, Rule, Step
from derive.solve.roots import find_roots, sign_of


def _crossing(graph: Graph, expr: Expr, u: Element) -> tuple[Expr, int] | None:
    """The one value of `u` at which `expr` changes sign, and 1 if it rises there or else -1."""
    if any(u.tensor in element.tensor.uses for element in elements(expr)):
        return None
    if not (rate := expr.diff(u)).has(u):
        return (-expr.xreplace({u: 0}) / rate, weak_sign(rate)) if weak_sign(rate) else None
    roots = find_roots(graph, expr, u)
    if roots is None or roots.rule is Rule.ANGLE or not roots.slope:
        return None
    return roots.values[0], roots.slope


def support_bounds(problem: Problem) -> tuple[Bound, ...]:
    """The limits on scalar parameters that conditions monotone in them give."""
    bounds, graph = [], problem.graph
    for margin in (margin for condition in problem.support for margin in margins(condition)):
        for param in params_of(margin):
            if param.axes or param in kinked_params(margin):
                continue
            if crossing := _crossing(graph, margin, param()):
                limit, sign = crossing
                kind = Kind.ROW_MAX if sign > 0 else Kind.ROW_MIN
                bounds.append(Bound(param, sign < 0, sums.row_extreme(graph, kind, limit)))
    return tuple(bounds)


def _sign_of_score(goal: Goal, u: Element) -> int:
    score, problem = goal.score(u), goal.problem
    if score == 0:
        return 0
    if sign := weak_sign(score) or sign_of(factored(score), goal.positives):
        return sign
    if goal.substituted or u.tensor in tensors(problem.prior):
        return 0
    # Each row's score may owe its sign to the support, as x - μ does where x ≥ μ.
    slope = inline_lets(goal.graph, differentiate(goal.graph, problem.logpdf, u))
    positives = [margin for condition in problem.support for margin in margins(condition)]
    return sign_of(factored(slope), positives)


def edge(goal: Goal, u: Element) -> Step | None:
    """A score of one sign, which pushes the parameter to the limit that the support sets."""
    bounds = [bound for bound in goal.bounds if bound.param is u.tensor]
    if not bounds or u.tensor in kinked_params(goal.objective):
        return None
    score, sign = goal.score(u), _sign_of_score(goal, u)
    limits = [bound.value for bound in bounds if bound.upper == (sign > 0)]
    if not sign or not limits:
        return None
    end, is_open = u.tensor.range[sign > 0 :: 2]
    if not is_open and all(sign * (range_of(limit)[sign > 0] - end) > 0 for limit in limits):
        limits.append(sp.nsimplify(end, rational=True))
    tightest = limits[0]
    for limit in limits[1:]:
        tightest = (tightest + limit - sign * fn.Magnitude(tightest - limit)) / 2
    if len(limits) > 1 and not params_of(tightest):
        tightest = (sp.Min if sign > 0 else sp.Max)(*limits, evaluate=False)
    return Step((u,), Rule.EDGE, (score,), (tightest,), proved=True)


def corner(goal: Goal, u: Element) -> Step | None:
    """An objective that falls with one distance |a u + b|, and holds `u` nowhere else."""
    distances = [node for node in goal.objective.atoms(fn.Magnitude) if node.has(u)]
    if len(distances) != 1:
        return None
    size = Tensor(Kind.PARAM, "distance")()
    objective = goal.objective.xreplace({distances[0]: size})
    (inner,) = distances[0].args
    if u.tensor in tensors(objective) | tensors(inner.diff(u)):
        return None
    positives = [positive.xreplace({distances[0]: size}) for positive in goal.positives]
    slope = differentiate(goal.graph, objective, size)
    if sign_of(slope, positives) >= 0:
        return None
    root = tidy(-inner.xreplace({u: 0}) / inner.diff(u))
    return Step((u,), Rule.CORNER, (goal.score(u),), (root,), proved=True)


def quantile(goal: Goal, u: Element) -> Step | None:
    """A log-density that is linear in the parameter on each side of one corner a row."""
    problem, graph = goal.problem, goal.graph
    if goal.substituted or u.tensor in tensors(problem.prior):
        return None
    if u.tensor not in kinked_params(problem.logpdf):
        return None
    try:
        slope = inline_lets(graph, differentiate(graph, problem.logpdf, u))
    except NotDifferentiableError:
        return None
    switches = {node: node.args[0] for node in slope.atoms(fn.Sign, fn.Magnitude)}
    for element in elements(slope):
        if is_kind(element, Kind.INDICATOR):
            found = margins(inline_lets(graph, graph.opened(element)[0]))
            switches[element] = found[0] if len(found) == 1 else element
    switches = {node: inner for node, inner in switches.items() if u.tensor in tensors(inner)}
    places = set()
    below: dict[Expr, Expr] = {}
    above: dict[Expr, Expr] = {}
    for node, inner in switches.items():
        held = [element for element in elements(inner) if u.tensor in tensors(element)]
        if len(held) != 1 or held[0].tensor is not u.tensor or isinstance(node, fn.Magnitude):
            return None
        if not (crossing := _crossing(graph, inner, held[0])):
            return None
        places.add(multiplied_out(crossing[0]))
        for values, side in ((below, -crossing[1]), (above, crossing[1])):
            values[node] = sp.Integer(side if isinstance(node, fn.Sign) else side > 0)
    rising, falling = slope.xreplace(below), slope.xreplace(above)
    drop = factored(rising - falling)
    if len(places) != 1 or drop == 0:
        return None
    (place,) = places
    level, weight = tidy(rising / drop), sums.partition(drop, has_data)[1]
    if per_row(level) or u.tensor in tensors(level) | tensors(weight):
        return None
    if sign_of(drop, goal.positives) <= 0 or not _continuous(goal, u, place):
        return None
    if any(per_row(f) and not has_data(f) for f in sp.Mul.make_args(drop)) and weight == 1:
        return None
    root = graph.define(Kind.ROW_QUANTILE, sp.Tuple(place, weight, level))
    return Step((u,), Rule.QUANTILE, (goal.score(u),), (root,), proved=True)


def _continuous(goal: Goal, u: Element, place: Expr) -> bool:
    """Whether the branches of a `Piecewise` meet where the parameter equals `place`."""
    logpdf = inline_lets(goal.graph, goal.problem.logpdf)
    branches = [
        element
        for element in elements(logpdf)
        if is_kind(element, Kind.INDICATOR) and u.tensor in element.tensor.uses
    ]
    values = {factored(logpdf.diff(branch).xreplace({u: place})) for branch in branches}
    return len(values) <= 1 and (len(branches) != 1 or values == {0})


EDGE_RULES = (quantile, edge, corner)
