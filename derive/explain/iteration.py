"""What is left to iteration: the profile likelihood, Newton's update, and EM."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from derive.algebra import typeset as ts
from derive.algebra.differentiate import NotDifferentiableError, differentiate
from derive.algebra.ir import Kind, Tensor, rename, tensors
from derive.algebra.typeset import Math
from derive.explain.curvature import written
from derive.explain.document import BECOMES
from derive.explain.page import ELL, Page
from derive.explain.simplify import collected
from derive.solve.plan import Derivatives, Mixture

_LONGEST = 260  # characters of a formula that is still worth reading
_PROFILE = ts.subscripted(ELL, [ts.verbatim("p")])


def write_iteration(page: Page, subject: Math, derivatives: Derivatives) -> None:
    plan = page.plan
    page.section("Iteration")
    if not set(plan.kinked).isdisjoint(plan.numeric):
        page.say(
            "The function has corners or jumps in {}, so a zero of the score need not exist. "
            "The search compares values of the likelihood itself.",
            page.list_of(plan.kinked),
        )
        return
    if plan.steps:
        subject = _PROFILE
        _write_profile(page)
    page.say("Newton's method steps to the top of the local quadratic.")
    if plan.steps or not _write_matrix_update(page, derivatives):
        _write_update(page, subject)
    page.say(
        "A step is shortened until it stays in the domain and the function rises. "
        "The iteration ends when both the score and the next step are negligible."
    )


def _write_profile(page: Page) -> None:
    plan = page.plan
    solved = [param for step in plan.steps for param in step.params]
    symbol = page.of_params(_PROFILE, plan.numeric)
    opening = "Putting in the closed form for {} leaves the profile"
    profile = _in_means(page, plan.profile)
    with page.accented(solved):
        value = page.math(profile)
    # A system or a choice of roots has no single formula to put in.
    coupled = [step for step in plan.steps if not set(step.needs).isdisjoint(plan.numeric)]
    remaining = {param for step in coupled for param in step.params} & tensors(profile)
    if remaining or len(value.text) > _LONGEST:
        page.say(opening + " {}.", page.list_of(solved), symbol)
        return
    page.introduce(profile)
    page.say(opening, page.list_of(solved))
    page.show(symbol, value)
    try:
        slopes = {
            u: differentiate(page.graph, plan.profile, u)
            for u in map(page.graph.generic, plan.numeric)
        }
    except NotDifferentiableError:
        return
    scores = {unknown: _in_means(page, slope) for unknown, slope in slopes.items()}
    with page.accented(solved):
        formulas = [page.derivative(_PROFILE, [u], score) for u, score in scores.items()]
    if sum(len(right.text) for _, right in formulas) <= _LONGEST:
        page.introduce(*scores.values())
        page.say("The estimate is where the profile's score is zero.")
        for sides in formulas:
            page.show(*sides)


def _in_means(page: Page, expr: Expr) -> Expr:
    return collected(sp.expand_log(page.textbook.through_means(page.textbook(expr, naming=False))))


def _write_update(page: Page, subject: Math) -> None:
    numeric = page.plan.numeric
    if len(numeric) == 1 and not numeric[0].axes:
        theta, unknown = page.symbol(numeric[0]), numeric[0]()
        first, second = (page.notation.partial(subject, [unknown] * n, ()) for n in (1, 2))
        step = ts.multiplied([ts.inverted(ts.fenced(second)), first])
    else:
        theta = ts.word(page.symbols.spare("θ", "ω", "ζ"))
        gradient = ts.form("∇%s", r"\nabla %s", subject)
        hessian = ts.form("∇²%s", r"\nabla^2 %s", subject)
        page.say("With {} for all the free entries of {},", theta, page.list_of(numeric))
        step = ts.multiplied([ts.inverted(ts.fenced(hessian)), gradient])
    page.show(theta, ts.added([(False, theta), (True, step)]), relation=BECOMES)


def _write_matrix_update(page: Page, derivatives: Derivatives) -> bool:
    """β ← β + (XᵀWX)⁻¹ Xᵀ(y − p), where one vector is all there is to find."""
    if len(derivatives.hessian) != 1:
        return False
    ((pair, hessian),), (score,) = derivatives.hessian.items(), derivatives.gradient.values()
    if len(pair[0].indices) != 1 or not page.symbols.is_vector(pair[0].indices[0].axis):
        return False
    (row,), (column,) = (unknown.indices for unknown in pair)
    hessian = written(page, pair, hessian)
    score = rename(page.textbook(score), {row: column})
    inverse = page.graph.define(Kind.INVERSE, -hessian, tail=(row, column))
    step = page.graph.define(Kind.SUM, inverse * score, bound=(column,))
    left, right = page.defining(pair[0], step)
    if left != page.symbol(pair[0].tensor) or len(right.text) > _LONGEST:
        return False
    page.introduce(step)
    page.show(left, ts.added([(False, left), (False, right)]), relation=BECOMES)
    return True


def write_em(page: Page, mixture: Mixture) -> None:
    page.section("Expectation-maximisation")
    share = page.textbook(mixture.responsibility)
    page.introduce(share)
    # The responsibility is held fixed in the M step, but keeps its letter.
    held = Tensor(Kind.DATA, page.textbook.names[share.tensor], mixture.stand_in.tensor.axes, True)
    page.textbook.stand_ins[mixture.stand_in.tensor] = held
    page.say(
        "E step. By Bayes' rule, {} is the chance that row {} came from component {}. "
        "With these held fixed, the expected log-likelihood of the rows and their components is",
        page.math(share),
        page.symbols.row,
        page.symbols.index(mixture.component),
    )
    expected = page.textbook(mixture.complete, naming=False)
    page.show(ts.word(page.symbols.spare("Q", "G")), page.math(expected))
    if not mixture.steps:
        page.say("M step. No closed form was found for its maximum, so Newton's method is used.")
        return
    page.say("M step. Its maximum has a closed form, with each line using those before it.")
    for step in mixture.steps:
        for unknown, root in zip(step.unknowns, step.roots, strict=True):
            sides = page.defining(unknown, page.textbook(root, naming=False))
            page.show(*sides, relation=BECOMES, is_result=True)
    page.say(
        "By Jensen's inequality no round lowers the likelihood. "
        "Newton's method then finishes the climb and checks the maximum."
    )
