"""The critical point: each closed form, with its equation, its reason and its rejected roots."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from derive.algebra import typeset as ts
from derive.algebra.ir import Element, Kind, Tensor, elements, is_kind, rename, tensors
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
    if plan.numeric:
        page.say(
            "No closed form was found for {}, which {} left to iteration.",
            page.list_of(plan.numeric),
            "are" if plan.numeric[1:] else "is",
        )


def _write_step(page: Page, step: Step, derivatives: Derivatives) -> None:
    symbols = page.list_of(step.params)
    scores = list(map(page.textbook, _scores(step, derivatives)))
    page.introduce(*scores)
    substituted = ", with the closed form for {} substituted" * bool(step.assumes)
    assumed = [page.list_of(step.assumes)] * bool(step.assumes)
    if step.rule is Rule.SIMPLEX:
        multiplier = page.symbols.name(
            page.symbols.spare("λ", "ν", "κ"),
            [page.symbols.index(index) for index in step.unknowns[0].indices[:-1]],
        )
        page.say(
            "The entries of {} total one, so with a Lagrange multiplier every entry's score is "
            "the same.",
            symbols,
        )
        page.show(page.sides(lambda _: ZERO, step.unknowns[0].indices, scores[0])[1], multiplier)
        page.say("Each entry is then proportional to the coefficient of its logarithm.")
    elif step.regular:
        page.say(f"Set the score for {{}} to zero{substituted}.", symbols, *assumed)
        for unknown, score in zip(step.unknowns, scores, strict=True):
            page.show(page.sides(lambda _: ZERO, unknown.indices, score)[1], ZERO)
        page.say("{}", step.rule.value)
    else:
        page.say(f"Take {{}}{substituted}. {{}}", symbols, *assumed, step.rule.value)
    for sides in estimates(page, page.plan, step):
        page.show(*sides, is_result=True)
    for mean in _new_means(page):
        page.say("Here {} is the sample mean.", mean)
    _write_other_roots(page, step)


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
        spellings = roots if step.alternatives else [roots[0], *_through_means(page, roots[0])]
        with page.accented(solved, accent):
            left, *sides = page.defining(unknown, *spellings)
        if step.alternatives:
            sides = [ts.joined(sides, "  or  ", r" \quad \text{or} \quad ")]
        formulas.append([page.of_params(left, iterated) if iterated else left, *sides])
    return formulas


def _through_means(page: Page, root: Expr) -> list[Expr]:
    """`root` in terms of x̄, if that leaves neither n nor a sum."""
    means = {}
    for total in elements(root):
        if is_kind(total, Kind.ROW_SUM):
            column = page.graph.opened(total)[0]
            if is_kind(column, Kind.DATA) and column.tensor.name in page.problem.data:
                means[total] = page.graph.count * _mean_of(page, column)
    shorter = sp.factor_terms(root.xreplace(means)) if means else root
    has_sums = any(tensor.kind is Kind.ROW_SUM for tensor in tensors(shorter))
    return [] if has_sums or not means else [shorter]


def _mean_of(page: Page, column: Element) -> Expr:
    data = column.tensor
    if data not in page.means:
        page.means[data] = Tensor(Kind.DATA, data.name, data.axes, range=data.range)
        page.symbols.accents[page.means[data]] = ts.barred
    return page.means[data](*column.indices)


def _new_means(page: Page) -> list[Math]:
    last = page.sections[-1].blocks[-1]
    means = [page.symbols.leaf(mean, ()) for mean in page.means.values()]
    shown = " ".join(side.latex for _, side in getattr(last, "chain", ()))
    return [mean for mean in means if mean.latex in shown and page.is_first(mean)]


def _write_other_roots(page: Page, step: Step) -> None:
    if step.alternatives:
        page.say("Of the roots inside the domain, the fit keeps the one of greater likelihood.")
    for root, reason in step.rejected:
        with page.accented(page.problem.params):
            value = page.math(page.textbook(root, naming=False))
        page.say("The root {} is rejected: {}.", value, reason)
