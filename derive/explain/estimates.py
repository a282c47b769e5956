"""The critical point: each closed form, with its equation, its reason and its rejected roots."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from derive.algebra import typeset as ts
from derive.algebra.ir import (
    Element,
    Kind,
    free_indices,
    rename,
    tensors,
)
from derive.algebra.symbols import Accent
from derive.algebra.typeset import Math
from derive.explain.page import ZERO, Page
from derive.solve.plan import Derivatives, Plan, Rule, Step


def write_critical_point(page: Page, derivatives: Derivatives) -> None:
    plan = page.plan
    page.section("Critical point" if all(step.regular for step in plan.steps) else "Maximum")
    for step in plan.steps:
        _write_step(page, step, derivatives)
    if plan.pinned:
        page.say(
            "Adding one amount to every class's {} changes nothing, so the first class's is held "
            "at 0.",
            page.list_of(plan.pinned),
        )
    is_plain = not (plan.steps or plan.kinked or plan.mixture)
    if plan.numeric:
        page.say(
            "A maximum inside the domain has a score of zero. " * is_plain
            + "No closed form was found for {}, which {} left to iteration.",
            page.list_of(plan.numeric),
            "are" if plan.numeric[1:] else "is",
        )


def _write_step(page: Page, step: Step, derivatives: Derivatives) -> None:
    symbols = page.list_of(step.params)
    scores = list(map(page.textbook, _scores(step, derivatives)))
    earlier = [p for s in page.plan.steps[: page.plan.steps.index(step)] for p in s.params]
    known = [param for param in step.assumes if param in earlier]
    substituted = ", with the closed form for {} put in" * bool(known)
    assumed = [page.list_of(known)] * bool(known)
    if step.rule is Rule.SIMPLEX:
        _write_constraint(page, step.unknowns[0], scores[0])
    elif step.equation is not None:
        _write_joint_equation(page, step, step.equation)
    elif step.regular:
        page.introduce(*scores)
        page.say(f"Set the score for {{}} to zero{substituted}.", symbols, *assumed)
        for unknown, score in zip(step.unknowns, scores, strict=True):
            page.show(page.sides(lambda _: ZERO, unknown.indices, score)[1], ZERO)
        page.say("{}", step.rule.value)
        if step.system and len(step.unknowns) == 1:
            _write_normal_equations(page, step.unknowns[0], step.system[0][0][0], step.system[1][0])
    else:
        reason = step.rule.value[0].lower() + step.rule.value[1:]
        page.say(f"For {{}}{substituted}, {{}}", symbols, *assumed, reason)
    for sides in estimates(page, page.plan, step):
        page.show(*sides, is_result=True)
    page.introduce(*(spelling for root in step.roots for spelling in _spellings(page, root)))
    if len(step.unknowns) > 1:
        page.say("Each of these holds the others, so they are solved together.")
    _write_other_roots(page, step)


def _write_constraint(page: Page, unknown: Element, score: Expr) -> None:
    page.introduce(score)
    page.say(
        "The entries of {} total one, so at the maximum every entry's score equals the same "
        "Lagrange multiplier.",
        page.symbol(unknown.tensor),
    )
    left = page.sides(lambda _: ZERO, unknown.indices, score)[1]
    subscripts = [page.symbols.index(index) for index in unknown.indices[:-1]]
    page.show(left, page.symbols.name(page.symbols.spare("λ", "ν", "κ"), subscripts))
    page.say("Multiplying by the entry and summing gives the multiplier, and so")


def _write_joint_equation(page: Page, step: Step, equation: Expr) -> None:
    if page.is_first(step.rule):
        together = [p for s in page.plan.steps if s.rule is step.rule for p in s.params]
        page.say("Set the scores for {} to zero. {}", page.list_of(together), step.rule.value)
    equation = page.textbook(equation, naming=False)
    page.introduce(equation)
    page.say("For {} they give", page.list_of(step.params))
    page.show(page.math(equation), ZERO)


def _write_normal_equations(page: Page, unknown: Element, matrix: Expr, side: Expr) -> None:
    (column,) = set(free_indices(matrix)) - set(unknown.indices)
    entry = rename(unknown, {unknown.indices[-1]: column})
    product = page.graph.define(Kind.SUM, page.textbook(matrix, False) * entry, bound=(column,))
    page.show(*page.sides(lambda _: ZERO, unknown.indices, product, page.textbook(side, False))[1:])


def _scores(step: Step, derivatives: Derivatives) -> Sequence[Expr]:
    """A step's scores, spelt as the reader has already seen them if nothing was substituted."""
    if step.assumes:
        return step.scores
    shown = {u.tensor: (u, entry) for u, entry in derivatives.gradient.items()}
    scores = []
    for unknown in step.unknowns:
        u, entry = shown[unknown.tensor]
        scores.append(rename(entry, dict(zip(u.indices, unknown.indices, strict=True))))
    return scores


def estimates(page: Page, plan: Plan, step: Step, accent: Accent = ts.hatted) -> list[list[Math]]:
    """The sides of each formula that a step gives. Iterated parameters are its arguments."""
    iterated = [param for param in step.needs if param in plan.numeric]
    solved = [param for param in plan.problem.params if param not in iterated]
    formulas = []
    for unknown, root in zip(step.unknowns, step.roots, strict=True):
        roots = [page.textbook(each, naming=False) for each in (root, *step.alternatives)]
        spellings = roots if step.alternatives else _spellings(page, root)
        if step.interim is not None:
            spellings.insert(0, page.textbook(step.interim, naming=False))
        with page.accented(solved, accent):
            left, *sides = page.defining(unknown, *spellings)
        if step.alternatives:
            sides = [ts.joined(sides, "  or  ", r" \quad \text{or} \quad ")]
        formulas.append([page.of_params(left, iterated) if iterated else left, *sides])
    return formulas


def _spellings(page: Page, root: Expr) -> list[Expr]:
    """`root` for a reader, and again in terms of x̄ if that leaves neither n nor a sum."""
    written = page.textbook(root, naming=False)
    shorter = sp.factor_terms(page.textbook.through_means(written))
    used = tensors(shorter)
    means = used & set(page.textbook.means.values())
    is_simple = len(means) == 1 and not any(tensor.kind is Kind.ROW_SUM for tensor in used)
    return [written, shorter] if is_simple else [written]


def _write_other_roots(page: Page, step: Step) -> None:
    if step.alternatives:
        page.say("Of the roots inside the domain, the fit keeps the one of greater likelihood.")
    for root, reason in step.rejected:
        if root == -step.roots[0]:
            page.say("The other root is rejected: {}.", reason)
            continue
        with page.accented(page.problem.params):
            value = page.math(page.textbook(root, naming=False))
        page.say("The root {} is rejected: {}.", value, reason)
