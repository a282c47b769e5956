"""Score equations that solve only together.

They are linear in the statistics. Solved for those, they say that each statistic equals its
expectation, and such equations are simple enough to be taken one at a time.
"""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from sympy import Expr, Mul
from sympy.polys.matrices import DomainMatrix

from derive.algebra.budget import within_budget
from derive.algebra.ir import Element, Kind, Tensor, elements, is_kind, tensors
from derive.algebra.rational import factored, hidden, multiplied_out
from derive.algebra.signs import is_positive
from derive.algebra.substitute import split_statistics
from derive.solve.concavity import is_concave
from derive.solve.goal import Goal
from derive.solve.plan import Rule, Step
from derive.solve.roots import Roots, find_roots, spelt_out
from derive.solve.separate import InseparableError, separate

MOST_UNKNOWNS = 5
Solved = list[tuple[Element, Expr, Roots]]


def solve_together(goal: Goal, params: Sequence[Tensor]) -> list[Step]:
    """Steps for all of the scalars `params`, each in terms of later ones, or none at all."""
    unknowns, objective = [param() for param in params], goal.objective
    try:
        for param in params:
            objective = separate(goal.graph, objective, param)
    except InseparableError:
        return []
    objective = split_statistics(goal.graph, objective)
    if any(not element.tensor.uses.isdisjoint(params) for element in elements(objective)):
        return []
    statistics = [e for e in elements(objective) if is_kind(e, Kind.ROW_SUM)]
    statistics.sort(key=lambda statistic: statistic == goal.graph.count)

    def solve() -> Solved | None:
        scores = [spelt_out(objective.diff(u), *unknowns) for u in unknowns]
        equations = _moment_equations(scores, statistics)
        return _one_by_one(goal, equations, unknowns) if equations else None

    # With one statistic for each parameter, a density is a full exponential family.
    moving = [s for s in statistics if set(params) & tensors(objective.diff(s))]
    is_full = bool(goal.problem.response) and len(moving) == len(params) + 1
    proved = (is_full and goal.is_plain_density) or is_concave(goal.objective, set(params))
    return [
        Step(
            (u,),
            Rule.TOGETHER,
            (goal.score(u),),
            roots.values[:1],
            proved,
            roots.values[1:],
            roots.rejected,
            assumes=tuple(param for param in params if param is not u.tensor),
            equation=equation,
        )
        for u, equation, roots in within_budget(solve, 1.0) or ()
    ]


def _moment_equations(scores: list[Expr], statistics: list[Expr]) -> list[Expr]:
    """The score equations, combined so that each holds as few statistics as it can."""
    zeros = dict.fromkeys(statistics, sp.S.Zero)
    entries = [
        entry for score in scores for entry in (*map(score.diff, statistics), score.xreplace(zeros))
    ]
    if any(entry.has(*statistics) for entry in entries):
        return []
    slots = sp.symbols(f"~slot:{len(entries)}")
    combined, shown = hidden(sp.Add(*map(Mul, slots, entries)), split=True)
    matrix = sp.Matrix(len(scores), len(statistics) + 1, [combined.diff(s) for s in slots])
    reduced, pivots = DomainMatrix.from_Matrix(matrix).to_field().rref()
    if len(pivots) < len(scores):
        return []  # the parameters are not identified
    return list((reduced.to_Matrix() * sp.Matrix([*statistics, 1])).xreplace(shown))


def _one_by_one(goal: Goal, equations: list[Expr], unknowns: list[Element]) -> Solved | None:
    if not unknowns:
        return []
    equations = [_vanishing_part(equation, unknowns) for equation in equations]
    simplest = sorted(equations, key=lambda e: (sum(map(e.has, unknowns)), sp.count_ops(e)))
    for equation in simplest:
        for u in unknowns if not equation.is_Mul else ():
            roots = find_roots(goal.graph, equation, u, goal.positives) if equation.has(u) else None
            # A closed end would be tried as a rival root, where the other formulas do not hold.
            may_compare = len(unknowns) == 1 and all(u.tensor.range[2:])
            if roots is None or (roots.values[1:] and not may_compare):
                continue
            others = [e.xreplace({u: roots.values[0]}) for e in equations if e is not equation]
            later = _one_by_one(goal, others, [other for other in unknowns if other != u])
            if later is not None:
                return [(u, equation, roots), *later]
    return None


def _vanishing_part(equation: Expr, unknowns: list[Element]) -> Expr:
    """The factors of `equation` that the unknowns can make zero inside their domains."""
    powers = [factor.as_base_exp() for factor in Mul.make_args(factored(equation, split=True))]
    return Mul(
        *(
            multiplied_out(base)
            for base, power in powers
            if base.has(*unknowns) and not power.is_negative
            if not (is_positive(base, interior=True) or is_positive(-base, interior=True))
        )
    )
