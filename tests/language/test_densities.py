"""Densities from `sympy.stats`, and the check that a density totals one."""

import numpy as np
import pytest
import sympy as sp
import sympy.stats as st
from scipy import stats
from sympy import Abs, Eq, Piecewise, exp, factorial, log, pi, sqrt

from derive import Count, DataError, Model, ModelError, NonNegative, Positive, Real, Unit
from derive.language.normalisation import check_normalised
from tests.algebra.textbook import CASES, normal

x, y = sp.symbols("x y")
a, b = sp.symbols("a b", positive=True)


@pytest.mark.parametrize(
    ("variable", "truth"),
    [
        (st.Gamma("x", a, b), stats.gamma(2, scale=0.3)),
        (st.density(st.Weibull("t", a, b)), stats.weibull_min(0.3, scale=2)),
        (st.LogNormal("t", a, b), stats.lognorm(0.3, scale=np.exp(2))),
        (st.Beta("x", a, b), stats.beta(2, 0.3)),
        (st.Pareto("x", a, b), stats.pareto(0.3, scale=2)),
        (st.Uniform("x", b, a), stats.uniform(0.3, 1.7)),
        (st.Poisson("x", a * b), stats.poisson(0.6)),
        (st.Geometric("x", b / a), stats.geom(0.15)),
        (st.Binomial("x", 7, b / a), stats.binom(7, 0.15)),
        (st.Bernoulli("x", b / a), stats.bernoulli(0.15)),
    ],
    ids=range(10),
)
def test_a_distribution_supplies_its_density_and_support(variable, truth):
    module = Model("m", pdf=variable, data={x: Real}, params={a: Positive, b: Positive}).compile()
    z, params = truth.ppf([0.2, 0.7, 0.95]), {"a": 2, "b": 0.3}
    expected = truth.logpmf(z) if hasattr(truth, "pmf") else truth.logpdf(z)
    assert module.loglik(params, z) == pytest.approx(expected.sum())
    try:
        assert module.loglik(params, [-1.0]) == -np.inf
    except DataError as error:
        assert "Row 0" in str(error)


def test_a_distribution_keeps_its_closed_form():
    model = Model(
        "m", pdf=st.Pareto("x", a, b), data={x: Positive}, params={a: Positive, b: Positive}
    )
    fit = model.compile().fit([2.0, 4.0, 8.0])
    assert (fit.iterations, fit.params["a"], fit.params["b"]) == (
        0,
        2,
        pytest.approx(1 / np.log(2)),
    )


def test_a_distribution_may_depend_on_other_data():
    params = {a: Positive, b: Positive}
    model = Model("m", pdf=st.Normal("e", a * x, b), data={x: Real, y: Real}, params=params)
    assert model.compile().fit([1, 2], [2.1, 3.9]).params["a"] == pytest.approx(9.9 / 5)


def checked(pdf, domain, **more):
    params = {p: Positive for p in (a, b) if sp.S(pdf).has(p)}
    check_normalised(
        Model("m", pdf=pdf, data={x: domain}, params=params, response=x, **more).problem
    )


POISSON = a**x * exp(-a) / factorial(x)


@pytest.mark.parametrize(
    ("pdf", "domain", "more"),
    [
        (exp(-((x - a) ** 2) / (2 * b)), Real, {}),
        (exp(-((x - a) ** 2) / (2 * b)) / (b * sqrt(2 * pi)), Real, {}),
        (b**a * x ** (a - 1) * exp(-b * x), Positive, {}),
        (x ** (a - 1) * (1 - x) ** (b - 1), Unit, {}),
        (exp(-Abs(x - a) / b), Real, {}),
        (normal(x, a, b), Positive, {}),
        (a * exp(-a * x), Positive, {"support": x <= 200}),
        (POISSON, Count, {"support": x >= 1}),
        (a**x / factorial(x), Count, {}),
        (exp(-a * x), Positive, {"support": x >= a}),
        (Piecewise((1 / (1 + a), Eq(x, 0)), (b * exp(-b * x), True)), NonNegative, {}),
    ],
    ids=range(11),
)
def test_a_forgotten_normaliser_is_refused(pdf, domain, more):
    with pytest.raises(ModelError, match="total over x depends on the parameters: it is .* at a ="):
        checked(pdf, domain, **more)


def test_a_forgotten_size_is_refused_when_compiling():
    d = sp.Symbol("d")
    X, j = sp.IndexedBase("X"), sp.Idx("j", d)
    logpdf = -sp.Sum(X[j] ** 2, j) / (2 * a) - log(a) / 2
    with pytest.raises(ModelError, match="total over X"):
        Model("m", logpdf=logpdf, data={X: Real}, params={a: Positive}, response=X).compile()


@pytest.mark.parametrize(
    ("pdf", "domain"),
    [
        (exp(-((x - a) ** 2) / (2 * b)) / sqrt(b), Real),  # short of a constant only
        (POISSON, NonNegative),
        (normal(x, 1e6 + a, 1e-8 * b), Real),
        (normal(x, a, 1e-12) * b / (1 + b) + normal(x, 0, 1) / (1 + b), Real),
        (exp(a * sp.cos(x - b)) / (2 * pi * sp.besseli(0, a)), Real),
        (a / 50 * x ** (a / 50 - 1), Unit),
        ((1 + a * x) / 2, sp.Interval(-1, 1)),
        (x ** (-1 - a) / sp.zeta(1 + a), sp.S.Naturals),
        (exp(-a * x) * (a * x) ** (x - 1) / factorial(x), sp.S.Naturals),
        (Piecewise((sp.erfc(a / sqrt(2 * b)) / 2, x <= 0), (normal(x, a, b), True)), NonNegative),
    ],
    ids=range(10),
)
def test_an_awkward_true_density_passes(pdf, domain):
    checked(pdf, domain)


def test_no_textbook_density_is_refused():
    for name, case in CASES.items():
        columns = list(case.arguments["data"])
        if len(columns) == 1 and name != "gutenberg_richter":  # which leaves x ≥ m unstated
            check_normalised(Model(name, response=columns, **case.arguments).problem)
