"""The first steps of a derivation: density, likelihood, log-likelihood and score."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import sympy as sp
from sympy import Expr

from derive.algebra import typeset as ts
from derive.algebra.ir import Axis, Index, Kind, Tensor, is_kind, params_of, tensors
from derive.algebra.scalars import logarithm
from derive.algebra.sums import is_class_count
from derive.algebra.typeset import Math
from derive.explain.page import ELL, Page
from derive.explain.statistics import random_columns, sufficient_statistics
from derive.language.domains import Domain
from derive.solve.plan import Derivatives

_LONGEST_COLLECTED = 70  # characters; a longer product says less than its logarithm does
_DOMAINS = {
    "Real": "real",
    "Positive": "positive",
    "NonNegative": "non-negative",
    "Unit": "from 0 to 1",
    "Binary": "0 or 1",
    "Count": "a count",
    "Simplex": "non-negative with total 1",
    "PositiveDefinite": "positive definite",
    "Design": "covariates with a leading 1 for the intercept",
}


def column(page: Page, name: str) -> Math:
    found = page.problem.data[name]
    return page.symbols.index(found) if isinstance(found, Index) else page.symbols.leaf(found, ())


def conditional(function: Math, outcome: list[Math], given: list[Math]) -> Math:
    inner = ts.joined([ts.joined(part) for part in (outcome, given) if part], " | ", r" \mid ")
    return ts.call(function, inner)


def density_symbol(page: Page) -> Math:
    outcome = random_columns(page.problem)
    given = [column(page, name) for name in page.problem.data if name not in outcome]
    return conditional(
        ts.word(page.symbols.spare("f", "g", "h")),
        [column(page, name) for name in outcome],
        given + page.list_of(page.problem.params),
    )


def write_model(page: Page) -> None:
    problem = page.problem
    page.section("Model")
    data = [(column(page, name), name, tensor) for name, tensor in problem.data.items()]
    _declare(page, "The data are {} independent rows. Each holds ", [page.symbols.count()], data)
    params = [(page.symbol(param), param.name, param) for param in problem.params]
    _declare(page, "The parameters are " if params[1:] else "The parameter is ", [], params)
    used = {tensor.name for part in (problem.logpdf, problem.prior) for tensor in tensors(part)}
    used |= {axis.name for param in problem.params for axis in param.axes}
    used |= {tensor.name for condition in problem.support for tensor in tensors(condition)}
    for name in filter(used.__contains__, problem.constants):
        default = str(problem.constants[name])
        page.say(
            "The constant {} is known, and is {} by default.", page.symbols.name(name), default
        )
    density = _density(page)
    is_logarithm = _hides_logarithm(density)
    if is_logarithm:
        density = page.textbook(problem.as_written)
    page.introduce(density)
    discrete = all(
        problem.domains[name].integer or problem.domains[name].structure == "label"
        for name in random_columns(problem)
    )
    noun = "probability" if discrete else "density"
    if not problem.response and len(random_columns(problem)) > 1:
        noun = "likelihood"  # some of the columns may be covariates
    page.say(f"The {'log-' * is_logarithm}{noun} of one row is")
    symbol = density_symbol(page)
    page.show(logarithm(symbol) if is_logarithm else symbol, page.math(density))
    if problem.support:
        conditions = [page.math(page.textbook(part, naming=False)) for part in problem.support]
        page.say(f"where {{}}. Elsewhere the {noun} is 0.", conditions)


def _declare(
    page: Page, opening: str, values: list[Math], items: Sequence[tuple[Math, str, Tensor | Index]]
) -> None:
    phrases = []
    for symbol, name, found in items:
        axes = (found.axis,) if isinstance(found, Index) else found.axes
        phrase = _domain_words(page.problem.domains[name])
        values.append(symbol)
        if axes:
            values.append(ts.joined([_size(page, axis) for axis in axes], " × ", r" \times "))
            phrase = "one of {} classes" if isinstance(found, Index) else "of size {}, " + phrase
        phrases.append(f"{{}} ({phrase})")
    listed = ", ".join(phrases[:-1]) + " and " * (len(phrases) > 1) + phrases[-1]
    page.say(opening + listed + ".", *values)


def _size(page: Page, axis: Axis) -> Math:
    return page.notation.printed(page.graph.size(axis))


def _domain_words(domain: Domain) -> str:
    if domain.name in _DOMAINS:
        return _DOMAINS[domain.name]
    low, high, open_low, open_high = domain.range
    limits = [f"{'above' if open_low else 'at least'} {low:.10g}"] * (low > -inf)
    limits += [f"{'below' if open_high else 'at most'} {high:.10g}"] * (high < inf)
    return ", ".join(["a whole number"] * domain.integer + [" and ".join(limits)] * bool(limits))


def _density(page: Page) -> Expr:
    written = page.problem.as_written
    if isinstance(written, sp.log):
        density = page.textbook(written.args[0])
        return page.graph.opened(density)[0] if is_kind(density, Kind.LET) else density
    return page.textbook.exponential(page.textbook(written))


def _hides_logarithm(expr: Expr) -> bool:
    """Whether an exponent has a sum of logarithms, or cases, so that the log reads better."""
    for exponential in expr.atoms(sp.exp):
        for term in sp.Add.make_args(exponential.args[0]):
            for factor in sp.Mul.make_args(term):
                if isinstance(factor, sp.Piecewise) or (
                    is_kind(factor, Kind.SUM, Kind.ROW_SUM) and _has_logarithm(factor.tensor.body)
                ):
                    return True
    return False


def _has_logarithm(body: Expr) -> bool:
    factors = sp.Mul.make_args(body)
    return any(
        isinstance(factor, sp.log | sp.loggamma)
        or is_kind(factor, Kind.LOGDET)
        or (is_kind(factor, Kind.SUM, Kind.ROW_SUM) and _has_logarithm(factor.tensor.body))
        for factor in factors
    )


def _over_rows(page: Page, sign: str, term: Math) -> Math:
    operator = ts.big_operator(sign, page.symbols.row, page.symbols.count())
    return ts.applied(operator, term)


def write_likelihood(page: Page) -> None:
    page.section("Likelihood")
    sides = [_over_rows(page, "∏", density_symbol(page))]
    loglik, density = page.textbook(page.plan.likelihood.value), _density(page)
    if not _hides_logarithm(density) and len(page.math(density).text) <= _LONGEST_COLLECTED:
        sides.append(_over_rows(page, "∏", page.math(density)))
    collected = page.textbook.exponential(page.textbook(page.plan.likelihood.value, naming=False))
    is_plain = not _hides_logarithm(collected) and not page.plan.numeric
    if is_plain and len((product := page.math(collected)).text) <= _LONGEST_COLLECTED:
        sides.append(product)
        page.introduce(collected)
    page.say("The rows are independent, so the likelihood is the product over them.")
    page.show(page.of_params(ts.word(page.symbols.spare("L", "Λ"))), *sides)

    page.section("Log-likelihood")
    page.introduce(loglik)
    page.say("The logarithm is increasing, so it keeps the maximum and makes the product a sum.")
    total = _over_rows(page, "∑", logarithm(density_symbol(page)))
    page.show(page.of_params(ELL), total, page.math(loglik))
    for tensor in tensors(loglik):
        if is_class_count(count := page.graph.generic(tensor)) and page.is_first("class count"):
            page.say("Here {} is the number of rows in class {}.", *_count_and_class(page, count))
    _name_statistics(page)


def _count_and_class(page: Page, count: Expr) -> tuple[Math, Math]:
    return page.math(count), page.symbols.index(count.indices[0])


def _name_statistics(page: Page) -> None:
    found = [page.textbook(each, naming=False) for each in sufficient_statistics(page.plan)]
    if found:
        fixed = len(random_columns(page.problem)) < len(page.problem.data)
        page.say(
            f"{'Given the other columns, the' if fixed else 'The'} data meet the parameters only "
            f"through {{}}, so by the factorisation theorem "
            f"{'these statistics are' if found[1:] else 'this statistic is'} sufficient.",
            list(dict.fromkeys(map(page.math, found))),
        )


def write_score(page: Page, subject: Math, derivatives: Derivatives) -> None:
    page.section("Score")
    scores = {u: page.textbook(entry) for u, entry in derivatives.gradient.items()}
    page.introduce(*scores.values())
    params = page.problem.params
    constrained = [p for p in params if page.problem.domains[p.name].structure != "entries"]
    sentence = f"Differentiate in {'each' if params[1:] else 'the'} parameter"
    if constrained:
        page.say(sentence + ", with the entries of {} taken as free.", page.list_of(constrained))
    elif page.plan.kinked:
        page.say(sentence + ", away from the corners in {}.", page.list_of(page.plan.kinked))
    elif any(map(params_of, page.problem.support)):
        page.say(sentence + ", while every row is inside the support.")
    else:
        page.say(sentence + ".")
    for unknown, score in scores.items():
        page.show(*page.derivative(subject, [unknown], score))
