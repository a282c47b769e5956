"""What the second derivatives say: that the point is a maximum, and how well it is determined."""

from __future__ import annotations

from functools import partial

import sympy as sp
from sympy import Expr, Mul

from derive.algebra import sums
from derive.algebra import typeset as ts
from derive.algebra.ir import (
    Element,
    Kind,
    Tensor,
    free_indices,
    is_kind,
    labels_of,
    params_of,
    rename,
)
from derive.algebra.rational import tidy
from derive.algebra.scalars import Shape, evaluated
from derive.algebra.signs import is_positive
from derive.algebra.typeset import Math
from derive.explain.document import EQUALS, Formula
from derive.explain.page import ZERO, Page
from derive.explain.simplify import with_bodies
from derive.explain.statistics import Blocks, at_critical_point, fisher_information, reads_response
from derive.solve.plan import Derivatives, Rule, Step

_LONGEST_HESSIAN = 650  # characters; nobody learns anything from more
_ONE_CROSSING = "the score changes sign once, from positive to negative"
_QUADRATIC = "the function is a concave quadratic"
_WHY_GLOBAL = {
    Rule.AFFINE: _QUADRATIC,
    Rule.PRECISION: _QUADRATIC,
    Rule.LINEAR_SYSTEM: _QUADRATIC,
    Rule.ANGLE: "the function is a cosine, with one peak in each turn",
    Rule.SIMPLEX: "the function is a weighted sum of logarithms, which is concave on the simplex",
    Rule.MATRIX: "the function is a log-determinant plus a linear term, which is concave, "
    "when written in the matrix or else in its inverse",
    Rule.EDGE: "the function is monotone up to the edge",
    Rule.CORNER: "the function rises to the corner and falls after it",
    Rule.QUANTILE: "the function is concave and piecewise linear",
}


def _smooth_blocks(page: Page, hessian: Blocks, *structures: str) -> Blocks:
    """The blocks in smooth parameters of the given structures."""
    plan = page.plan
    irregular = {param for step in plan.steps if not step.regular for param in step.params}

    def is_shown(param: Tensor) -> bool:
        is_smooth = param not in irregular and param not in plan.kinked
        return is_smooth and page.problem.domains[param.name].structure in structures

    return {pair: entry for pair, entry in hessian.items() if all(is_shown(u.tensor) for u in pair)}


def _non_zero(page: Page, blocks: Blocks) -> Blocks:
    """The blocks that are not 0, with those that vanish between classes taken within one class."""
    kept = {}
    for (u, v), entry in blocks.items():
        for first, second in zip(u.indices, v.indices, strict=False):
            if first.axis != second.axis:
                continue
            delta = page.graph.delta(first, second)
            is_identity = first not in free_indices(entry.xreplace({delta: 1}))
            if entry.xreplace({delta: 0}) == 0 and not (
                is_identity and page.symbols.is_vector(first.axis)
            ):
                v, entry = rename(v, {second: first}), rename(entry, {second: first})
        if entry != 0:
            kept[u, v] = entry
    return kept


def _rest_are_zero(blocks: Blocks, shown: Blocks) -> str:
    return " The entries not shown are 0." * (list(blocks) != list(shown))


def _is_diagonal(pair: tuple[Element, Element]) -> bool:
    return pair[0].tensor is pair[1].tensor


def written(page: Page, pair: tuple[Element, Element], entry: Expr) -> Expr:
    entry = page.textbook(entry)
    return page.textbook.weighted(entry) if _is_diagonal(pair) else entry


def write_second_order(page: Page, subject: Math, derivatives: Derivatives) -> None:
    plan = page.plan
    page.section("Second-order check")
    # A matrix parameter's block would need four subscripts.
    structures = () if plan.mixture else ("entries", "simplex")
    hessian = _smooth_blocks(page, derivatives.hessian, *structures)
    settled = False
    if hessian and _write_hessian(page, subject, hessian) and not plan.numeric:
        settled = _write_at_estimate(page, subject, derivatives.value, hessian)
    if plan.is_global:
        _write_global_argument(page)
        return
    if not settled and not plan.kinked:
        page.say(
            "No proof was found that the Hessian is negative definite wherever the score is zero, "
            "so each fit checks that at its own estimate."
        )
    page.say(
        "Nothing here proves that the maximum is the global one"
        + (", so the search tries several starts and keeps the best." if plan.numeric else ".")
    )


def _write_hessian(page: Page, subject: Math, hessian: Blocks) -> bool:
    blocks = {pair: written(page, pair, entry) for pair, entry in _non_zero(page, hessian).items()}
    formulas = [page.derivative(subject, pair, entry) for pair, entry in blocks.items()]
    weights = page.textbook.diagonals
    printed = [right for _, right in formulas] + [page.math(weight.body) for weight in weights]
    if sum(len(side.text) for side in printed) > _LONGEST_HESSIAN:
        page.say("The second derivatives are too long to print. The generated code has them.")
        return False
    page.introduce(*blocks.values())
    shown = list(dict.fromkeys(u.tensor for u, _ in hessian))
    rest = _rest_are_zero(hessian, blocks)
    if len(shown) < len(page.problem.params):
        page.say("Differentiate again in {}." + rest, page.list_of(shown))
    else:
        page.say("Differentiate again." + rest)
    for sides in formulas:
        page.show(*sides)
    return True


def _write_at_estimate(page: Page, subject: Math, objective: Expr, hessian: Blocks) -> bool:
    """Whether the signs show the Hessian to be negative definite there."""
    reduced = at_critical_point(page.problem, objective, hessian)
    signs = {pair: _definiteness(page, entry) for pair, entry in reduced.items()}
    settled = all(signs[pair] if _is_diagonal(pair) else e == 0 for pair, e in reduced.items())
    params = list(dict.fromkeys(u.tensor for u, _ in hessian))
    if reduced != hessian and (settled or len(reduced) == 1):
        vanish = any(reduced[pair] == 0 != entry for pair, entry in hessian.items())
        effect = "the mixed derivatives vanish and the others are" if vanish else "this becomes"
        page.say(f"At the critical point the score is zero, so {effect}")
        for pair, entry in _non_zero(page, reduced).items():
            value = page.textbook(entry, naming=False)
            left = page.derivative(subject, pair, value)[0]
            with page.accented(page.problem.params):
                chain = [(EQUALS, page.derivative(subject, pair, value)[1])]
                place = ts.joined(page.list_of(params))
            if settled and pair[0] == pair[1] and r"\top" not in left.latex:
                chain.append((ts.verbatim("<"), ZERO))
            page.add(Formula(evaluated(left, place), tuple(chain)))
    if settled:
        is_number = len(params) == 1 and not params[0].axes
        verdict = "This is negative" if is_number else "This Hessian is negative definite"
        full_rank = " if the columns are linearly independent" * ("rank" in signs.values())
        page.say(f"{verdict}{full_rank}, so the point is a maximum in {{}}.", page.list_of(params))
    return settled


def _definiteness(page: Page, entry: Expr) -> str:
    """Why a diagonal block is negative definite: "sign", "rank", or "" if that is not seen."""
    reason, scale = "sign", sp.S.NegativeOne
    for factor in Mul.make_args(entry):
        if _is_gram(page, factor):
            reason = "rank"
        elif not (
            is_kind(factor, Kind.DELTA) or sums.is_class_count(factor) or _is_definite(factor)
        ):
            scale *= factor
    return reason if is_positive(scale, interior=True) else ""


def _is_definite(factor: Expr) -> bool:
    matrix = factor.tensor.body if is_kind(factor, Kind.INVERSE) else factor
    return is_kind(matrix, Kind.PARAM) and matrix.tensor.symmetric


def _is_gram(page: Page, factor: Expr) -> bool:
    """Whether `factor` is XᵀWX with positive weights."""
    if not is_kind(factor, Kind.ROW_SUM) or not factor.tensor.symmetric:
        return False
    weight, columns = sums.partition(factor.tensor.body, lambda f: bool(free_indices(f)))
    entries = Mul.make_args(columns)
    return len(entries) == 2 and all(is_kind(e, Kind.DATA) for e in entries) and is_positive(weight)


def _write_global_argument(page: Page) -> None:
    plan = page.plan
    reasons: dict[str, list[Tensor]] = {}
    for step in plan.steps:
        reasons.setdefault(_why_global(step), []).extend(step.params)
    clauses = " ".join(f"In {{}}, {reason}." for reason in reasons)
    values = [page.list_of(params) for params in reasons.values()]
    if plan.numeric:
        conclusion = "So a maximum that the iteration finds is the global one."
        page.say(f"{clauses} {{}} {conclusion}".lstrip(), *values, plan.concavity)
    elif len(plan.steps) > 1:
        conclusion = "So each step gives the best value whatever the parameters still to be found"
        page.say(f"{clauses} {conclusion}, and the maximum is global.", *values)
    else:
        page.say(f"{clauses} So the maximum is global.", *values)


def _why_global(step: Step) -> str:
    return _WHY_GLOBAL.get(step.rule, _ONE_CROSSING)


def write_information(page: Page) -> None:
    plan, problem = page.plan, page.problem
    hessian = _smooth_blocks(page, plan.likelihood.hessian, "entries")
    if plan.kinked or any(map(params_of, problem.support)) or plan.mixture or not hessian:
        return
    page.section("Fisher information")
    observed = "Standard errors come from the observed information, minus the Hessian at the fit."
    totals = {
        pair: tidy(sums.row_total(page.graph, entry, merge=True))
        for pair, entry in fisher_information(problem, hessian).items()
    }
    if not totals:
        page.say("No closed form was found for the expected Hessian. " + observed)
        return
    blocks = {pair: written(page, pair, entry) for pair, entry in _non_zero(page, totals).items()}
    page.introduce(*blocks.values())
    if not any(reads_response(problem, entry) for entry in hessian.values()):
        reason = "The Hessian does not depend on the response, so it is its own mean."
    else:
        proviso = "If the density totals one, the" if not problem.response else "The"
        reason = f"{proviso} score has mean zero, which gives the mean of each statistic in it."
    has_labels = any(labels_of(body) for entry in totals.values() for body in with_bodies(entry))
    given = ", given the classes of the rows" * has_labels
    page.say(
        "The information for {} is minus the expected Hessian"
        f"{given}. {reason}{_rest_are_zero(totals, blocks)}",
        page.list_of(dict.fromkeys(u.tensor for u, _ in hessian)),
    )
    for pair, entry in blocks.items():
        indices = [index for unknown in pair for index in unknown.indices]
        page.show(*page.sides(partial(_information_symbol, page, pair), indices, entry))
    page.say(observed)


def _information_symbol(page: Page, pair: tuple[Element, Element], shape: Shape) -> Math:
    parts = [page.notation.unknown(unknown, shape) for unknown in pair]
    return ts.form("ℐ(%s)", r"\mathcal{I}_{%s}", ts.joined(parts))
