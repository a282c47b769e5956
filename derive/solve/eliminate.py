"""Elimination: solve for what has a closed form, substitute it, and try again."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import replace
from functools import partial

import sympy as sp
from sympy import Expr

from derive.algebra import sums
from derive.algebra.differentiate import NotDifferentiableError
from derive.algebra.ir import Element, Graph, Kind, Tensor, params_of, per_row, tensors
from derive.algebra.rational import factored, tidy
from derive.algebra.stabilise import Stabiliser
from derive.algebra.substitute import inline_lets, map_bodies, substitute
from derive.solve.edge_rules import EDGE_RULES
from derive.solve.goal import Goal, kinked_params
from derive.solve.plan import Rule, Step, evaluation_order
from derive.solve.separate import InseparableError, separate
from derive.solve.smooth_rules import SMOOTH_RULES, joint_affine
from derive.solve.together import MOST_UNKNOWNS, solve_together
from derive.solve.verify import zero_the_scores

_MOST_DEFINITIONS = 400  # a profile larger than this is left to iteration


def eliminate(goal: Goal) -> tuple[tuple[Step, ...], Goal]:
    """The closed-form steps in order of elimination, and the goal that remains."""
    elimination = Elimination(goal)
    while step := elimination.best_step():
        elimination.take(step)
    elimination.finish_together()
    elimination.drop_what_iteration_cannot_follow()
    elimination.shorten()
    unsolved = set(elimination.unsolved)
    remainder = elimination.profile(unsolved) or replace(goal, unsolved=())
    return tuple(elimination.steps), remainder


class Elimination:
    """The steps so far. One is substituted only to solve for a parameter that it depends on."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.steps: list[Step] = []
        self._profiles: dict[tuple[Step, ...], Goal] = {(): goal}
        self._tried: dict[tuple[Expr, Tensor], Step | None] = {}

    @property
    def unsolved(self) -> tuple[Tensor, ...]:
        solved = {param for step in self.steps for param in step.params}
        return tuple(param for param in self.goal.unsolved if param not in solved)

    def _reach(self, step: Step) -> set[Tensor]:
        """The parameters that a step depends on, through other steps too."""
        reached = set(step.needs)
        for earlier in reversed(evaluation_order(tuple(self.steps))):
            if not reached.isdisjoint(earlier.params):
                reached.update(earlier.needs)
        return reached

    def _following(self, params: Iterable[Tensor]) -> list[Step]:
        return [step for step in self.steps if not self._reach(step).isdisjoint(params)]

    def profile(self, params: Set[Tensor]) -> Goal | None:
        """The objective in `params`, or None where a step has no formula to substitute."""
        following = self._following(params)
        goal, done = self.goal, tuple[Step, ...]()
        for step in reversed(evaluation_order(tuple(following))):
            if step.unknowns[1:] or step.alternatives:
                return None
            done += (step,)
            if done not in self._profiles:
                self._profiles[done] = _substituted(goal, step)
            goal = self._profiles[done]
            if len(tensors(goal.objective)) > _MOST_DEFINITIONS:
                return None
        return replace(goal, unsolved=self.unsolved)

    def best_step(self) -> Step | None:
        """A step that needs no unsolved parameter if there is one, and otherwise the simplest."""
        coupled, unsolved = [], self.unsolved
        for param in unsolved:
            if (goal := self.profile({param})) and (step := self._solve_for(goal, param)):
                if self._reach(step).isdisjoint(unsolved):
                    return step
                if not step.alternatives or len(unsolved) == 2:
                    coupled.append(step)
        joint = joint_affine(self.goal, [step for step in coupled if not step.assumes])
        return joint or min(coupled, key=self._difficulty, default=None)

    def _solve_for(self, goal: Goal, param: Tensor) -> Step | None:
        if (goal.objective, param) not in self._tried:
            step = _solve_for(goal, param)
            self._tried[goal.objective, param] = step and replace(step, assumes=goal.substituted)
        return self._tried[goal.objective, param]

    def _difficulty(self, step: Step) -> tuple[int, int]:
        """Means come before scales, and an intercept before a slope, which centres the sums."""
        is_mean = step.rule is Rule.TWO_TERMS and any(
            tensor.name == sums.RESIDUAL and step.params[0] in tensor.uses
            for tensor in tensors(self.goal.objective)
        )
        bodies = (tensor.body for tensor in tensors(step.roots[0]) if tensor.kind is Kind.ROW_SUM)
        return 0 if is_mean else list(Rule).index(step.rule), sum(map(sp.count_ops, bodies))

    def take(self, step: Step) -> None:
        self.steps.append(step)
        if step.needs or step.alternatives or step.rule is not Rule.AFFINE:
            return
        # With this result in them, earlier formulas may lose their other parameters.
        for at, earlier in enumerate(self.steps[:-1]):
            if earlier.rule is Rule.AFFINE and set(step.params) < set(earlier.needs):
                root = _simplified_by(self.goal, earlier.roots[0], step)
                if not params_of(root):
                    self.steps[at] = _restated(earlier, root, step.params)

    def shorten(self) -> None:
        """Puts later results into a formula wherever they cancel, as in Σx² - c Σxy + c Σxy."""
        for step in evaluation_order(tuple(self.steps)):
            later = {
                other.unknowns[0]: other.roots[0]
                for other in self.steps
                if step.params[0] in other.assumes and other.params[0] in step.needs
                if not (other.unknowns[0].indices or other.unknowns[1:] or other.alternatives)
            }
            if not later or step.system or step.alternatives or not step.regular:
                continue
            root = step.roots[0]
            for _ in later:
                root = root.xreplace(later)
            if sp.count_ops(root := tidy(root)) < sp.count_ops(step.roots[0]):
                self.steps[self.steps.index(step)] = _restated(
                    step, root, [u.tensor for u in later]
                )

    def finish_together(self) -> None:
        """Solves what is left, with the steps that wait on it, as one system."""
        following = self._following(self.unsolved)
        pending = {*self.unsolved, *(param for step in following for param in step.params)}
        params = [param for param in self.goal.unsolved if param in pending]
        if not 1 < len(params) <= MOST_UNKNOWNS or any(param.axes for param in params):
            return
        if all(_is_free_and_smooth(self.goal, param) for param in params):
            steps = solve_together(self.goal, params)
            if steps and zero_the_scores(steps):
                self.steps = [step for step in self.steps if step not in following] + steps

    def drop_what_iteration_cannot_follow(self) -> None:
        """A formula that iteration feeds must stay in the support, and an edge must be smooth."""
        limited = {param for c in self.goal.problem.support for param in params_of(c)}
        while unfit := [
            step
            for step in self._following(self.unsolved)
            if (step.regular and not limited.isdisjoint(step.params))
            or (step.rule in (Rule.EDGE, Rule.CORNER) and kinked_params(step.roots[0]))
        ]:
            self.steps.remove(unfit[0])
        while unfit := [s for s in self.steps if not set(s.assumes).isdisjoint(self.unsolved)]:
            self.steps.remove(unfit[0])


def _restated(step: Step, root: Expr, assumed: Iterable[Tensor]) -> Step:
    assumes = tuple(dict.fromkeys([*step.assumes, *assumed]))
    return replace(step, roots=(root,), interim=step.interim or step.roots[0], assumes=assumes)


def _is_free_and_smooth(goal: Goal, param: Tensor) -> bool:
    """Whether no row limits `param`, and the objective has no corner in it."""
    limits = (condition for condition in goal.problem.support if per_row(condition))
    return param not in kinked_params(goal.objective) and not any(
        param in tensors(condition) for condition in limits
    )


def _solve_for(goal: Goal, param: Tensor) -> Step | None:
    unknown = goal.graph.generic(param)
    for rule in EDGE_RULES + SMOOTH_RULES * _is_free_and_smooth(goal, param):
        try:
            step = rule(goal, unknown)
        except NotDifferentiableError:
            return None
        if step and (not step.regular or zero_the_scores([step])):
            return step
    return None


def _simplified_by(goal: Goal, root: Expr, step: Step) -> Expr:
    try:
        root = separate(goal.graph, root, step.params[0])
    except InseparableError:
        return root
    return tidy(substitute(goal.graph, root, {step.unknowns[0]: step.roots[0]}))


def _substituted(goal: Goal, step: Step) -> Goal:
    graph, (unknown,), (root,) = goal.graph, step.unknowns, step.roots
    objective = goal.objective
    if any(tensor.kind is Kind.ROW_LOGSUMEXP for tensor in tensors(root)):
        objective = separate(graph, objective, unknown.tensor)
    if step.rule is Rule.AFFINE and not unknown.indices:
        objective = map_bodies(graph, objective, partial(_gathered, graph, unknown), unknown.tensor)
    profile = substitute(graph, objective, {unknown: root})
    logs = {node: Stabiliser(graph).log(node.args[0]) for node in profile.atoms(sp.log)}
    bounds = tuple(
        bound
        for bound in goal.bounds
        if bound.param is not unknown.tensor and unknown.tensor not in params_of(bound.value)
    )
    substituted = (*goal.substituted, unknown.tensor)
    return replace(goal, objective=profile.xreplace(logs), bounds=bounds, substituted=substituted)


def _gathered(graph: Graph, u: Element, expr: Expr) -> Expr:
    """μ + b (x - μ) as (1 - b) μ + b x, so that 1 - b cancels against the root's divisor."""
    if not (expr.is_Add and per_row(expr)) or sum(u.tensor in tensors(t) for t in expr.args) < 2:
        return expr
    opened = inline_lets(graph, expr, lambda named: u.tensor in named.tensor.uses)
    rest, rate = opened.xreplace({u: 0}), opened.diff(u)
    return expr if u.tensor in tensors(rest) | tensors(rate) else rest + factored(rate) * u
