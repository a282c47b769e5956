"""Elimination: solve for what has a closed form, substitute it, and try again."""

from __future__ import annotations

from dataclasses import replace

import mpmath
import sympy as sp

from derive.algebra.differentiate import NotDifferentiableError
from derive.algebra.interpret import Interpreter, Point
from derive.algebra.ir import Kind, Tensor, free_indices, params_of, tensors
from derive.algebra.substitute import substitute
from derive.solve.edge_rules import EDGE_RULES
from derive.solve.goal import Goal, kinked_params
from derive.solve.plan import Rule, Step
from derive.solve.separate import separate
from derive.solve.smooth_rules import SMOOTH_RULES, joint_affine

_MOST_DEFINITIONS = 400  # a profile larger than this is left to iteration


def eliminate(goal: Goal) -> tuple[tuple[Step, ...], Goal]:
    """The closed-form steps in order of elimination, and the goal that remains."""
    steps: list[Step] = []
    while len(tensors(goal.objective)) < _MOST_DEFINITIONS and (step := _best_step(goal)):
        steps.append(replace(step, assumes=goal.substituted))
        goal = _after(goal, step)
    return tuple(steps), goal


def _best_step(goal: Goal) -> Step | None:
    """A step that needs no unsolved parameter if there is one, and otherwise the simplest."""
    coupled = []
    for param in goal.unsolved:
        if step := _solve_for(goal, param):
            if set(step.needs).isdisjoint(goal.unsolved):
                return step
            coupled.append(step)
    coupled = [step for step in coupled if not step.alternatives or len(goal.unsolved) == 2]
    simplest = min(coupled, key=lambda step: list(Rule).index(step.rule), default=None)
    return joint_affine(goal, coupled) or simplest


def _solve_for(goal: Goal, param: Tensor) -> Step | None:
    in_support = any(param in tensors(condition) for condition in goal.problem.support)
    smooth = param not in kinked_params(goal.objective)
    rules = [*EDGE_RULES]
    if smooth and (not in_support or len(goal.unsolved) == 1):
        rules += SMOOTH_RULES
    unknown = goal.graph.generic(param)
    for rule in rules:
        try:
            step = rule(goal, unknown)
        except NotDifferentiableError:
            return None
        if step and (not step.regular or _zeroes_the_score(goal, step)):
            return step
    return None


def _zeroes_the_score(goal: Goal, step: Step) -> bool:
    """Whether the reference interpreter finds the score zero at the root, on random data."""
    (unknown,), (root,), (score,) = step.unknowns, step.roots, step.scores
    if root.has(sp.nan, sp.zoo) or not set(free_indices(root)) <= set(unknown.indices):
        return False
    point = Point(rows=6, sizes={})
    entries = list(point.subscripts(unknown.tensor.axes))
    places = [dict(zip(unknown.indices, entry, strict=True)) for entry in entries]
    try:
        with mpmath.workdps(40):
            before = Interpreter(point)
            roots = [before(root, at) for at in places]
            point.values[unknown.tensor] = dict(zip(entries, roots, strict=True))
            after = Interpreter(point)
            scores = [after(score, at) for at in places]
    except (ZeroDivisionError, ValueError, TypeError):
        # The random data fell on an edge, which says nothing against an exact rule.
        return step.rule is not Rule.PRECISION
    if step.rule is Rule.SIMPLEX:
        return True
    return not any(abs(value) > 1e-20 for value in scores if mpmath.isfinite(value))


def _after(goal: Goal, step: Step) -> Goal:
    unsolved = tuple(param for param in goal.unsolved if param not in step.params)
    if set(step.needs).isdisjoint(unsolved):
        return replace(goal, unsolved=unsolved)
    if len(step.unknowns) > 1 or step.alternatives:
        # No formula to substitute: only what this step does not depend on can still be solved.
        blocked = set(step.needs)
        return replace(goal, unsolved=tuple(param for param in unsolved if param not in blocked))
    (unknown,), (root,) = step.unknowns, step.roots
    objective = goal.objective
    if any(tensor.kind is Kind.ROW_LOGSUMEXP for tensor in tensors(root)):
        objective = separate(goal.graph, objective, unknown.tensor)
    bounds = tuple(
        bound
        for bound in goal.bounds
        if bound.param is not unknown.tensor and unknown.tensor not in params_of(bound.value)
    )
    profile = substitute(goal.graph, objective, {unknown: root})
    undone = {log: log.args[0].exp for log in profile.atoms(sp.log) if log.args[0].func is sp.exp}
    return replace(
        goal,
        objective=profile.xreplace(undone),
        unsolved=unsolved,
        bounds=bounds,
        substituted=(*goal.substituted, unknown.tensor),
    )
