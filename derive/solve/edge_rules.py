"""Closed forms where the score is not zero: support edges, corners and quantiles."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.differentiate import NotDifferentiableError, differentiate
from derive.algebra.ir import (
    Element,
    Kind,
    Tensor,
    elements,
    has_data,
    is_kind,
    params_of,
    per_row,
    tensors,
)
from derive.algebra.rational import factored, tidy
from derive.algebra.signs import weak_sign
from derive.algebra.substitute import inline_lets, substitute
from derive.language.problem import Problem
from derive.solve.goal import Goal, kinked_params
from derive.solve.plan import Bound, Rule, Step
from derive.solve.roots import sign_of


def margins(condition: Expr) -> list[Expr]:
    """Expressions that are all non-negative just where an inequality holds."""
    if not isinstance(condition, sp.Ge | sp.Gt | sp.Le | sp.Lt):
        return []
    margin = condition.gts - condition.lts
    for distance in margin.atoms(fn.Magnitude):
        if params_of(distance) and weak_sign(margin.coeff(distance)) < 0:
            return [margin.xreplace({distance: side * distance.args[0]}) for side in (1, -1)]
    return [margin]


def support_bounds(problem: Problem) -> tuple[Bound, ...]:
    """The limits on scalar parameters that conditions linear in them give."""
    bounds = []
    for margin in (margin for condition in problem.support for margin in margins(condition)):
        for param in params_of(margin):
            if param.axes or param in kinked_params(margin):
                continue
            slope = differentiate(problem.graph, margin, param())
            if param not in tensors(slope) and (sign := weak_sign(slope)):
                limit = -substitute(problem.graph, margin, {param(): sp.S.Zero}) / slope
                kind = Kind.ROW_MAX if sign > 0 else Kind.ROW_MIN
                bounds.append(Bound(param, sign < 0, sums.row_extreme(problem.graph, kind, limit)))
    return tuple(bounds)


def edge(goal: Goal, u: Element) -> Step | None:
    """A score of one sign, which pushes the parameter to the limit that the support sets."""
    if u.indices or u.tensor in kinked_params(goal.objective):
        return None
    score = goal.score(u)
    sign = weak_sign(score) or sign_of(factored(score), goal.positives)
    limits = [b.value for b in goal.bounds if b.param is u.tensor and b.upper == (sign > 0)]
    if not sign or not limits:
        return None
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
        rate = inner.diff(held[0])
        if len(held) != 1 or held[0].tensor is not u.tensor or rate.has(held[0]):
            return None
        if not weak_sign(rate) or isinstance(node, fn.Magnitude):
            return None
        places.add(sp.expand_mul(-inner.xreplace({held[0]: 0}) / rate))
        for values, side in ((below, -weak_sign(rate)), (above, weak_sign(rate))):
            values[node] = sp.Integer(side if isinstance(node, fn.Sign) else side > 0)
    rising, falling = slope.xreplace(below), slope.xreplace(above)
    if len(places) != 1 or u.tensor in tensors(rising) | tensors(falling):
        return None
    (place,) = places
    drop = factored(rising - falling)
    level = tidy(rising / drop) if drop != 0 else sp.nan
    if per_row(level) or drop == 0 or weak_sign(drop) < 0 or not _continuous(goal, u, place):
        return None
    weight = sums.partition(drop, has_data)[1]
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
    values = {sp.expand(logpdf.diff(branch).xreplace({u: place})) for branch in branches}
    return len(values) <= 1 and (len(branches) != 1 or values == {0})


EDGE_RULES = (quantile, edge, corner)
