"""Closed forms from a score that passes through zero."""

from __future__ import annotations

import sympy as sp
from sympy import Add, Expr

from derive.algebra import sums
from derive.algebra.differentiate import differentiate
from derive.algebra.ir import (
    Element,
    Kind,
    Tensor,
    elements,
    free_indices,
    in_order,
    rename,
    tensors,
)
from derive.algebra.rational import factored, tidy
from derive.algebra.signs import weak_sign
from derive.algebra.substitute import substitute
from derive.solve.concavity import is_concave
from derive.solve.goal import Goal
from derive.solve.plan import Rule, Step
from derive.solve.roots import find_roots, sign_of
from derive.solve.separate import InseparableError, separate


def affine(goal: Goal, u: Element) -> Step | None:
    """A score linear in the parameter: a division, or a linear solve along its last axis."""
    if goal.structure(u.tensor) != "entries":
        return None
    graph, score = goal.graph, goal.score(u)
    other = graph.generic(u.tensor)
    slope = differentiate(graph, score, other)
    if slope == 0 or u.tensor in tensors(slope):
        return None
    rule, equation, objective = Rule.AFFINE, score, goal.objective
    matrices = in_order(t for t in tensors(score) if t.symmetric and t.kind is Kind.PARAM)
    if matrices and u.indices:
        # Whether the matrix really cancels is left to the numerical check of every step.
        entries = [graph.generic(matrix) for matrix in matrices]
        identities = {entry: graph.delta(*entry.indices[-2:]) for entry in entries}
        rule, equation = Rule.PRECISION, substitute(graph, score, identities)
        objective = substitute(graph, objective, identities)
        slope = differentiate(graph, equation, other)
    side = goal.at_zero(equation, u.tensor)
    proved = is_concave(objective, {u.tensor})
    if (diagonal := _on_diagonal(goal, slope, u, other, len(u.indices))) is not None:
        root = tidy(-side / diagonal)
        curvature = -1 if proved else sign_of(factored(diagonal), goal.positives)
        return Step((u,), rule, (score,), (root,), curvature < 0) if curvature <= 0 else None
    matrix = _on_diagonal(goal, slope, u, other, len(u.indices) - 1)
    if matrix is None:
        return None
    row, column = u.indices[-1], other.indices[-1]
    scale = _scale(matrix, {row, column})
    matrix, side = (sp.expand_mul(part / scale, deep=False) for part in (-matrix, side))
    inverse = sums.inverse(graph, matrix, row, column)
    root = sums.total(graph, inverse * rename(side, {row: column}), column)
    system = (((matrix,),), (side,))
    return Step((u,), Rule.LINEAR_SYSTEM, (score,), (root,), proved, system=system)


def _scale(expr: Expr, indices: set[object]) -> Expr:
    """The scalar factor, such as 1 / σ², that cancels from both sides of a linear system."""
    first = Add.make_args(sums.common_factors(expr))[0]
    scale = sums.partition(first, lambda factor: bool(indices & set(free_indices(factor))))[0]
    return sums.partition(scale, lambda factor: factor.is_Pow and factor.exp.is_negative)[1]


def _on_diagonal(goal: Goal, slope: Expr, u: Element, other: Element, axes: int) -> Expr | None:
    """`slope` without its deltas on the first `axes` axes, or None if a term lacks one."""
    pairs = list(zip(other.indices[:axes], u.indices[:axes], strict=True))
    deltas = {goal.graph.delta(*pair) for pair in pairs}
    terms = sums.distribute(slope, sums.has_delta)
    if not all(deltas <= set(sp.Mul.make_args(term)) for term in terms):
        return None
    return rename(slope, dict(pairs))


def joint_affine(goal: Goal, steps: list[Step]) -> Step | None:
    """Three or more scalars whose scores are linear in all of them together."""
    chosen: list[Step] = []
    for step in steps:
        if step.rule is Rule.AFFINE and not step.unknowns[0].indices:
            group = [*chosen, step]
            params = {member.params[0] for member in group}
            slopes = [differentiate(goal.graph, step.scores[0], m.unknowns[0]) for m in group]
            if all(params.isdisjoint(tensors(slope)) for slope in slopes):
                chosen = group
    if len(chosen) < 3:
        return None
    unknowns = tuple(step.unknowns[0] for step in chosen)
    scores = tuple(step.scores[0] for step in chosen)
    params = {unknown.tensor for unknown in unknowns}
    scale = _scale(differentiate(goal.graph, scores[0], unknowns[0]), set())
    matrix = tuple(
        tuple(-differentiate(goal.graph, score, unknown) / scale for unknown in unknowns)
        for score in scores
    )
    side = tuple(goal.at_zero(score, *in_order(params)) / scale for score in scores)
    roots = tuple(step.roots[0] for step in chosen)
    proved = is_concave(goal.objective, params)
    return Step(unknowns, Rule.LINEAR_SYSTEM, scores, roots, proved, system=(matrix, side))


def separable(goal: Goal, u: Element) -> Step | None:
    """A score that is an elementary function of one entry and of statistics."""
    if goal.structure(u.tensor) != "entries":
        return None
    try:
        score = separate(goal.graph, goal.score(u), u.tensor)
    except InseparableError:
        return None
    if any(u.tensor in tensors(element) for element in elements(score) if element != u):
        return None
    roots = find_roots(goal.graph, score, u, goal.positives)
    if roots is None or roots.slope > 0:  # a score that rises through zero marks a minimum
        return None
    best, *others = roots.values
    # A score that passes from positive to negative, once, marks the global maximum.
    proved = roots.slope < 0
    return Step((u,), roots.rule, (goal.score(u),), (best,), proved, (*others,), roots.rejected)


def simplex(goal: Goal, u: Element) -> Step | None:
    """An objective of the form Σₖ aₖ log pₖ."""
    if goal.structure(u.tensor) != "simplex":
        return None
    score = goal.score(u)
    coefficient = sp.expand_mul(score * u, deep=False)
    if u.tensor in tensors(coefficient):
        return None
    total = sums.total(goal.graph, coefficient, u.indices[-1])
    return Step((u,), Rule.SIMPLEX, (score,), (coefficient / total,), weak_sign(total) > 0)


def matrix(goal: Goal, u: Element) -> Step | None:
    """An objective of the form a log|M| + tr(B M⁻¹), or a log|M| + tr(B M)."""
    if goal.structure(u.tensor) != "positive_definite":
        return None
    graph, (row, column) = goal.graph, u.indices[-2:]
    # With the determinant and the inverse as unknowns of their own, the objective is linear.
    log_size = Tensor(Kind.PARAM, "log_size", u.tensor.axes[:-2])(*u.indices[:-2])
    inverse = Tensor(Kind.PARAM, "inverse", u.tensor.axes, symmetric=True)(*u.indices)
    stand_ins = {
        sums.logdet(graph, u, row, column): log_size,
        sums.inverse(graph, u, row, column): inverse,
    }
    linear = substitute(graph, goal.objective, stand_ins)
    a, of_inverse, of_matrix = (differentiate(graph, linear, e) for e in (log_size, inverse, u))
    unknowns = {u.tensor, log_size.tensor, inverse.tensor}
    if a == 0 or (of_inverse == 0) == (of_matrix == 0):
        return None
    if not unknowns.isdisjoint(tensors(a) | tensors(of_inverse) | tensors(of_matrix)):
        return None
    b = of_inverse + of_matrix
    b = (b + rename(b, {row: column, column: row})) / 2
    if of_matrix == 0:
        return Step((u,), Rule.MATRIX, (goal.score(u),), (tidy(b / a),), weak_sign(a) < 0)
    root = sums.inverse(graph, tidy(-b / a), row, column)
    return Step((u,), Rule.MATRIX, (goal.score(u),), (root,), weak_sign(a) > 0)


SMOOTH_RULES = (affine, simplex, matrix, separable)
