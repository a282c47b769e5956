import numpy as np
import pytest
import sympy as sp
from sympy import exp, log

from derive import Count, FitError, Model, Positive, Real, Simplex
from derive.solve.plan import Rule
from tests.algebra.reference import best_nearby, objective_of
from tests.algebra.textbook import CASES, normal

x, a, b = sp.symbols("x a b")


@pytest.mark.parametrize("name", CASES)
def test_the_closed_form_is_found_and_nothing_beats_it(name):
    case = CASES[name]
    model, data = case.model(), case.sample(np.random.default_rng(1))
    assert model.derive().numeric == case.numeric
    assert {*model.derive().closed_form, *case.numeric} == set(map(str, model.params))
    assert model.plan.is_global or not case.proved
    fit = model.compile().fit(*data)
    assert fit.iterations == 0 or case.numeric
    objective, estimate = objective_of(model, data), np.array([*fit.params.values()])
    # An estimate on an edge of the support may round to just outside it.
    height = max(objective(estimate * (1 + nudge)) for nudge in (0, 1e-13, -1e-13))
    assert height >= best_nearby(objective, estimate) - 1e-8
    assert model.prior != 0 or fit.loglik == pytest.approx(height, abs=1e-8)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_a_quadratic_root_does_not_cancel(scale):
    data = scale * np.array([1.0, 2.0, 6.0])
    mean, square = sp.Rational(data.mean()), sp.Rational(np.mean(data**2))
    exact = {
        "lindley": (1 - mean + sp.sqrt((mean - 1) ** 2 + 8 * mean)) / (2 * mean),
        "normal_theta_theta": (sp.sqrt(1 + 4 * square) - 1) / 2,
    }
    for name, root in exact.items():
        found = CASES[name].model().compile().fit(data).params["theta"]
        assert found == pytest.approx(float(root.evalf(60)), rel=1e-14, abs=0)


def test_a_slope_comes_from_centred_sums():
    dose = 1e8 + np.arange(5.0)
    fit = CASES["simple_regression_sd_first"].model().compile().fit(dose, [1, 3, 4, 7, 10])
    assert fit.params["b"] == pytest.approx(2.2, rel=1e-14)


def test_a_sum_of_exponentials_does_not_underflow():
    model = Model("gumbel", logpdf=a - x - exp(a - x), data={x: Real}, params={a: Real})
    fit = model.compile().fit([900.0, 901.0])
    assert fit.params["a"] == pytest.approx(900 - np.log((1 + np.exp(-1)) / 2))


def test_the_root_that_is_left_out_has_a_reason():
    (step,) = CASES["lindley"].model().plan.steps
    assert step.rule is Rule.QUADRATIC
    assert [reason for _, reason in step.rejected] == ["it lies below the domain"]


@pytest.mark.parametrize("logpdf", [(x - a) ** 2, a * x**2 - log(a)])
def test_a_minimum_is_no_closed_form(logpdf):
    model = Model("upside_down", logpdf=logpdf, data={x: Positive}, params={a: Positive})
    assert model.derive().numeric == ("a",)
    with pytest.raises(FitError):
        model.compile().fit([1.0, 2.0, 4.0])


def test_a_flat_likelihood_is_not_pushed_to_an_edge():
    support = sp.Abs(x - a) <= 1
    model = Model("flat", pdf=0.5, data={x: Real}, params={a: Real}, support=support)
    assert model.derive().numeric == ("a",)


def test_an_edge_may_follow_a_numeric_parameter():
    top = b * (1 + a)
    logpdf = log(a) + (a - 1) * log(x) - a * log(top) - sp.loggamma(1 + a)
    params = {a: Positive, b: Positive}
    model = Model("edge", logpdf=logpdf, data={x: Positive}, params=params, support=x <= top)
    data = np.random.default_rng(0).beta(2, 1, 30)
    fit = model.compile().fit(data)
    objective = objective_of(model, [data])
    assert fit.loglik >= best_nearby(objective, np.array([*fit.params.values()])) - 1e-8


k = sp.Idx("k", 3)
p = sp.IndexedBase("p")


@pytest.mark.parametrize(
    ("logpdf", "domain", "params"),
    [
        (-log(b + (x - a) ** 2 / b), Real, {a: Real, b: Positive}),
        (log(normal(x, a, 1) + normal(x, b, 1)), Real, {a: Real, b: Real}),
        (log(normal(x, sp.sin(a * x), b)), Real, {a: Real, b: Positive}),
        (x * sp.loggamma(a) - a * log(a) * x, Positive, {a: Positive}),
        (-sp.Sum(x * log(p[k]), k), Count, {p: Simplex}),
    ],
)
def test_no_proof_is_claimed_where_there_is_none(logpdf, domain, params):
    assert not Model("open", logpdf=logpdf, data={x: domain}, params=params).plan.is_global
