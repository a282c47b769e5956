"""What the fitted model says of a new row."""

from __future__ import annotations

import sympy as sp

from derive.algebra import typeset as ts
from derive.algebra.ir import Kind, rename, tensors
from derive.algebra.scalars import related
from derive.algebra.substitute import substitute
from derive.algebra.typeset import Math
from derive.explain.likelihood import column, conditional
from derive.explain.page import Page
from derive.explain.statistics import random_columns
from derive.solve.plan import Prediction


def write_prediction(page: Page, prediction: Prediction) -> None:
    page.section("Prediction")
    problem = page.problem
    target = column(page, prediction.target)
    given = [column(page, name) for name in problem.data if name != prediction.target]

    def chance(value: Math) -> Math:
        letter = ts.word(page.symbols.spare("P", "Pr"))
        return conditional(letter, [related(target, "=", value)], given)

    if k := prediction.index:
        score = page.textbook(prediction.formula, naming=False)
        named = page.textbook.name(score, "δgs", always=True)
        if len(random_columns(problem)) > 1:
            page.say(
                "By Bayes' rule a class's chance is proportional to the joint density. "
                "Factors that are the same for every class cancel, and the rest are kept as a "
                "logarithm."
            )
        page.introduce(named)
        h = page.graph.fresh(k.axis)
        total = page.graph.define(Kind.SUM, sp.exp(rename(named, {k: h})), bound=(h,))
        page.say("The predicted class is the one of greatest chance,")
        value = page.math(sp.exp(named) / total)
        page.show(chance(page.symbols.index(k)), value, is_result=True)
    elif prediction.kind == "binary":
        (outcome,) = (t for t in tensors(problem.logpdf) if t is problem.data[prediction.target])
        at_one = substitute(page.graph, problem.logpdf, {outcome(): sp.S.One})
        value = page.textbook.exponential(page.textbook(at_one, naming=False))
        page.say("The predicted class is 1 where this chance is above one half.")
        page.show(chance(ts.verbatim("1")), page.math(value), is_result=True)
    else:
        page.say("The prediction is the mean of the response.")
        mean = conditional(ts.word(page.symbols.spare("E", "mean")), [target], given)
        page.show(mean, page.math(page.textbook(prediction.formula, naming=False)), is_result=True)
