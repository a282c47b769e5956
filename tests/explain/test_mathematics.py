"""What the derivation works out for itself is checked against numbers."""

import mpmath
import numpy as np
import pytest
from scipy import integrate

from derive.algebra.interpret import Interpreter, Point
from derive.algebra.ir import free_indices
from derive.explain.page import Page
from derive.explain.statistics import at_critical_point, fisher_information


def places(expr, point):
    indices = free_indices(expr)
    for entry in point.subscripts(tuple(index.axis for index in indices)):
        yield dict(zip(indices, entry, strict=True))


def test_the_textbook_form_has_the_same_value(derivation):
    plan = derivation.narrator.plan
    textbook = Page(plan).textbook
    point = Point(rows=5, sizes={})
    for name, column in plan.problem.data.items():
        if name in ("trials", "n"):
            point.values[column] = {(row,): mpmath.mpf(7) for row in range(point.rows)}
    evaluate = Interpreter(point)
    expressions = [plan.likelihood.value, *plan.likelihood.gradient.values()]
    roots = [root for step in plan.steps for root in step.roots]
    expressions += [e for e in plan.likelihood.hessian.values() if len(free_indices(e)) < 4]
    textbook.abbreviate(expressions[:2])
    for expr in [*expressions, *roots]:
        written = textbook(expr, naming=expr not in roots)
        for column, mean in textbook.means.items():
            point.values[mean] = {(): sum(point.leaf(column, (row,)) for row in range(5)) / 5}
        at = list(places(expr, point))[-1]
        assert complex(evaluate(written, at)) == pytest.approx(
            complex(evaluate(expr, at)), abs=1e-7
        )


def expectation(function, domain):
    if domain.integer:
        return sum(function(value) for value in range(int(min(domain.range.high, 60)) + 1))
    return integrate.quad_vec(function, *domain.range[:2], epsrel=1e-7, quadrature="gk15")[0]


@pytest.mark.parametrize(
    "name",
    [
        "bernoulli",
        "poisson",
        "normal",
        "lognormal",
        "exponential",
        "rayleigh",
        "inverse_gaussian",
        "straight_line",
        "mean_equals_variance",
        "linear_regression",
        "logistic_regression",
        "probit_regression",
        "poisson_regression",
        "heteroscedastic_regression",
        "michaelis_menten",
    ],
)
def test_fisher_information_is_the_variance_of_the_score(derived, name):
    plan = derived(name).narrator.plan
    problem, (response,) = plan.problem, plan.problem.response
    information = fisher_information(problem, plan.likelihood.hessian)
    assert information.keys() == plan.likelihood.hessian.keys()
    point = Point(rows=1, sizes={})
    # The first entry of one parameter meets the last of the other.
    pairs = [
        [(u.tensor, (0,) * len(u.indices)), (v.tensor, (1,) * len(v.indices))]
        for u, v in information
    ]

    def logpdf(tensor=None, key=(), step=0):
        before = tensor and point.leaf(tensor, key)
        if tensor:
            point.values[tensor][key] = before + step
        value = Interpreter(point)(problem.logpdf, row=0)
        if tensor:
            point.values[tensor][key] = before
        return float(value)

    def products(value):
        point.values[problem.data[response]] = {(0,): mpmath.mpf(value)}
        if (density := np.exp(logpdf())) < 1e-30:
            return np.zeros(len(pairs))
        entries = {entry for pair in pairs for entry in pair}
        score = {e: (logpdf(*e, 1e-6) - logpdf(*e, -1e-6)) / 2e-6 for e in entries}
        return density * np.array([score[first] * score[second] for first, second in pairs])

    expected = expectation(products, problem.domains[response])
    claimed = [
        float(
            Interpreter(point)(entry, dict.fromkeys(u.indices, 0) | dict.fromkeys(v.indices, 1), 0)
        )
        for (u, v), entry in information.items()
    ]
    np.testing.assert_allclose(claimed, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["cauchy", "weibull", "negative_binomial", "student_t"])
def test_no_information_is_claimed_where_the_score_does_not_give_it(derived, name):
    assert "No closed form was found for the expected Hessian" in derived(name).markdown()


@pytest.mark.parametrize(
    "name",
    [
        "bernoulli",
        "binomial",
        "normal",
        "rayleigh",
        "mean_equals_variance",
        "isotropic_qda",
        "gaussian_naive_bayes",
        "linear_regression",
        "inverse_gaussian",
    ],
)
def test_the_simplified_hessian_is_the_hessian_at_the_estimate(derived, name):
    plan = derived(name).narrator.plan
    point = Point(rows=8, sizes={})
    for step in plan.steps:
        (unknown,), (root,) = step.unknowns, step.roots
        point.values[unknown.tensor] = {
            tuple(at[index] for index in unknown.indices): Interpreter(point)(root, at)
            for at in places(unknown, point)
        }
    hessian, evaluate = plan.likelihood.hessian, Interpreter(point)
    for pair, entry in at_critical_point(plan.problem, plan.likelihood.value, hessian).items():
        for at in places(pair[0] * pair[1], point):
            assert float(evaluate(entry, at)) == pytest.approx(
                float(evaluate(hessian[pair], at)), abs=1e-8
            )
