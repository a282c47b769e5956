"""A model's derivation, section by section."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import sympy as sp
from sympy import Expr

from derive.algebra import typeset as ts
from derive.algebra.ir import Element, Kind, in_order, params_of, rename, tensors
from derive.algebra.layout import signed_terms
from derive.algebra.substitute import substitute
from derive.algebra.typeset import Math
from derive.explain.curvature import write_information, write_second_order
from derive.explain.document import Document
from derive.explain.estimates import estimates, write_critical_point
from derive.explain.iteration import write_em, write_iteration
from derive.explain.likelihood import write_likelihood, write_model, write_score
from derive.explain.page import ELL, Page
from derive.explain.prediction import write_prediction
from derive.language.problem import Problem
from derive.solve.plan import Derivatives, Plan, evaluation_order
from derive.solve.planner import make_plan

Key = TypeVar("Key")
_PENALISED = Math("ℓ_pen", r"\ell_{\mathrm{pen}}")


class Narrator:
    """Tells a plan as a document. A penalty that is off by default waits for the last section."""

    def __init__(self, plan: Plan) -> None:
        self.problem = plan.problem
        self._penalised = plan if _is_off_by_default(plan.problem) else None
        self.plan = make_plan(replace(plan.problem, prior=sp.S.Zero)) if self._penalised else plan

    @cached_property
    def estimator(self) -> list[Math]:
        """The estimator in a line: each closed form, then what is left to iteration."""
        page, plan = Page(self.plan), self.plan
        formulas = [
            ts.form("%s = %s", "%s = %s", sides[0], sides[-1])
            for step in evaluation_order(plan.steps)
            for sides in estimates(page, plan, step)
        ]
        if plan.numeric:
            method = "EM" if plan.mixture and plan.mixture.steps else "Newton"
            pattern = (f"%s by {method}", rf"%s \text{{ by {method}}}")
            formulas.append(ts.form(*pattern, ts.joined(page.list_of(plan.numeric))))
        return formulas

    @cached_property
    def document(self) -> Document:
        page, plan = Page(self.plan), self.plan
        page.textbook.abbreviate([plan.likelihood.value, *plan.likelihood.gradient.values()])
        write_model(page)
        write_likelihood(page)
        subject, derivatives = ELL, plan.likelihood
        if plan.prior:
            page.section("Prior")
            subject, derivatives = _PENALISED, _with_prior(plan)
            _write_objective(page, plan, "The log-prior, or penalty, is added once.")
        write_score(page, subject, derivatives)
        write_critical_point(page, derivatives)
        if plan.mixture:
            write_em(page, plan.mixture)
        write_second_order(page, subject, derivatives)
        if plan.numeric and not plan.mixture:
            write_iteration(page, subject, derivatives)
        write_information(page)
        if plan.prediction:
            write_prediction(page, plan.prediction)
        if self._penalised:
            _write_penalty(page, self._penalised)
        statement = self.problem.statement
        return Document(statement.name, " ".join(statement.description.split()), page.sections)


def _constants_of(problem: Problem) -> list[Element]:
    return [t() for t in in_order(tensors(problem.prior)) if t.kind is Kind.CONSTANT]


def _is_off_by_default(problem: Problem) -> bool:
    defaults = {c: sp.S(problem.constants[c.tensor.name]) for c in _constants_of(problem)}
    return problem.prior != 0 and not params_of(substitute(problem.graph, problem.prior, defaults))


def _with_prior(plan: Plan) -> Derivatives:
    """The derivatives of the log-likelihood plus the log-prior."""
    own, prior = plan.likelihood, plan.prior
    assert prior
    unknowns = zip(own.hessian, prior.hessian, strict=True)
    same = {
        theirs: ours
        for pairs in unknowns
        for u, v in zip(*pairs, strict=True)
        for ours, theirs in zip(u.indices, v.indices, strict=True)
    }

    def added(first: dict[Key, Expr], second: dict[Key, Expr]) -> dict[Key, Expr]:
        entries = zip(first.items(), second.values(), strict=True)
        return {key: entry + rename(extra, same) for (key, entry), extra in entries}

    return Derivatives(
        own.value + prior.value,
        added(own.gradient, prior.gradient),
        added(own.hessian, prior.hessian),
    )


def _write_objective(page: Page, plan: Plan, sentence: str, *values: list[Math]) -> None:
    prior = page.textbook(plan.problem.prior)
    page.say(sentence, *values)
    page.introduce(prior)
    terms = [(False, page.of_params(ELL))]
    terms += [(minus, page.math(term)) for minus, term in signed_terms(prior)]
    page.show(page.of_params(_PENALISED), ts.added(terms))


def _write_penalty(page: Page, plan: Plan) -> None:
    page.section("With the penalty")
    constants = _constants_of(plan.problem)
    opening = "The penalty is off by default. Setting {} turns it on."
    _write_objective(page, plan, opening, list(map(page.math, constants)))
    changed = [
        step
        for step in evaluation_order(plan.steps)
        if any(constant.tensor in tensors(sp.Tuple(*step.roots)) for constant in constants)
    ]
    if changed:
        unchanged = " The other formulas keep their form." * (len(changed) < len(plan.steps))
        page.say("The same steps then give these estimates, marked with a tilde." + unchanged)
    for step in changed:
        for sides in estimates(page, plan, step, ts.tilded):
            page.show(*sides)
    iterated = [param for param in params_of(plan.problem.prior) if param in plan.numeric]
    gradient = _with_prior(plan).gradient
    scores = {u: page.textbook(entry) for u, entry in gradient.items() if u.tensor in iterated}
    if scores:
        page.introduce(*scores.values())
        page.say("Iteration then finds {}, whose score becomes", page.list_of(iterated))
    for unknown, score in scores.items():
        page.show(*page.derivative(_PENALISED, [unknown], score))
