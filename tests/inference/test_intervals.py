"""Wald and profile intervals, against MINOS and against likelihoods that can be solved by hand."""

import numpy as np
import pytest
import sympy as sp
from iminuit import Minuit
from numpy.testing import assert_allclose
from scipy import optimize, stats

from derive import Model, Positive, Real
from derive.generated import (
    bernoulli,
    categorical,
    gamma,
    laplace,
    linear_regression,
    logistic_regression,
    negative_binomial,
    normal,
    pareto,
    poisson,
    poisson_mixture,
    uniform,
)
from tests.models.references import sample
from tests.models.test_shipped import case

FALL = stats.chi2.ppf(0.95, 1) / 2


def profiled(fit, **options):
    return fit.conf_int(method="profile", **options)


@pytest.mark.parametrize(
    "name",
    [
        "gamma",
        "weibull_censored",
        "student_t",
        "gev",
        "logistic_regression",
        "negative_binomial_regression",
        "gaussian_mixture",
        "multivariate_normal",
        "categorical",
    ],
)
def test_profile_intervals_match_minos(name):
    module, reference, data = case(name)
    fit, declared = module.fit(*data), reference.coordinates()
    minuit = Minuit(
        lambda v: -2 * reference.loglik(declared.named(v), data), declared.flat(fit.params)
    )
    minuit.errors, minuit.tol = np.sqrt(fit.cov.diagonal()), 1e-4
    minuit.migrad().minos(cl=0.95)
    intervals = profiled(fit)
    for end, side in enumerate(("lower", "upper")):
        found = declared.flat({name: ends[end] for name, ends in intervals.items()})
        reach = [getattr(error, side) for error in minuit.merrors.values()]
        assert_allclose(found - declared.flat(fit.params), reach, rtol=2e-3)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-12), (0, 1e20)])
def test_the_normal_profile_is_exact_in_any_units(offset, unit):
    (x,) = sample("normal")
    n, intervals = len(x), profiled(normal.fit(offset + unit * x))
    half = x.std() * np.sqrt(np.expm1(2 * FALL / n))
    assert_allclose(
        (np.array(intervals["mu"]) - offset) / unit, x.mean() + [-half, half], atol=1e-6
    )
    ratio = x.var() * unit**2 / np.array(intervals["sigma2"])
    assert_allclose(n * (ratio - 1 - np.log(ratio)) / 2, FALL, rtol=1e-5)


def test_a_coefficient_of_an_ill_conditioned_design():
    year = np.arange(1990.0, 2020)
    X, y = np.column_stack([year, year**2]), np.cos(year) + (year - 2000) ** 2 / 50
    fit = linear_regression.fit(X, y)
    half = fit.stderr["beta"] * np.sqrt(30 * np.expm1(2 * FALL / 30))
    low, high = profiled(fit)["beta"]
    assert_allclose([fit.params["beta"] - low, high - fit.params["beta"]], [half] * 2, rtol=1e-6)


def test_an_estimate_on_an_edge_has_a_profile_interval_and_no_wald_one():
    assert profiled(bernoulli.fit([0] * 12))["p"] == pytest.approx((0, -np.expm1(-FALL / 12)))
    assert profiled(bernoulli.fit([1] * 12))["p"] == pytest.approx((np.exp(-FALL / 12), 1))
    assert profiled(poisson.fit([0] * 5))["rate"] == pytest.approx((0, FALL / 5))
    assert np.isnan(poisson.fit([0] * 5).conf_int()["rate"]).all()


def test_an_interval_stops_at_a_closed_end_of_the_range():
    x = np.repeat([0, 1, 3, 4, 5, 7], [10, 2, 4, 5, 4, 2])
    fit = poisson_mixture.fit(x)
    at_zero = poisson_mixture.fit(x, fixed={"rate": {0: 0}})
    assert 0 < fit.loglik - at_zero.loglik < FALL
    assert profiled(fit, params=("rate", 0))["rate", 0][0] == 0


def test_an_interval_has_no_end_where_the_limit_fits_well_enough():
    x = [0, 1, 1, 2, 2, 3, 3, 4, 6, 7]
    fit = negative_binomial.fit(x)
    assert fit.loglik - poisson.fit(x).loglik < FALL
    low, high = profiled(fit)["r"]
    assert high == np.inf
    assert fit.loglik - negative_binomial.fit(x, fixed={"r": low}).loglik == pytest.approx(FALL)


def test_an_edge_of_the_support_gets_its_exact_coverage():
    x, high = sp.symbols("x high")
    model = Model("up_to", pdf=1 / high, data={x: Positive}, params={high: Real}, support=x <= high)
    interval = profiled(model.compile().fit([1, 4, 2.5]))["high"]
    assert interval == pytest.approx((4, 4 / 0.05 ** (1 / 3)))
    ends = profiled(uniform.fit([1, 4, 2.5]))["low"]
    assert ends == pytest.approx((4 - 3 / 0.05 ** (1 / 3), 1))
    fit = pareto.fit(*sample("pareto"))
    assert profiled(fit)["xm"][1] == fit.params["xm"]


def test_a_median_has_a_profile_interval():
    (x,) = sample("laplace")
    fit = laplace.fit(x)
    for end in profiled(fit)["loc"]:
        assert len(x) * np.log(np.abs(x - end).mean() / fit.params["scale"]) == pytest.approx(FALL)


def test_a_slope_past_a_knot():
    x, y, slope, knot = sp.symbols("x y slope knot")
    logpdf = -((y - slope * sp.Max(x - knot, 0)) ** 2) / 2
    model = Model("stick", logpdf=logpdf, data={x: Real, y: Real}, params={slope: Real, knot: Real})
    at = np.linspace(0, 10, 30)
    seen = 2 * np.maximum(at - 4, 0) + np.random.default_rng(0).normal(size=30)
    fit, arms = model.compile().fit(at, seen), np.maximum(at - np.linspace(2, 6, 8001)[:, None], 0)
    for end in profiled(fit, params="slope")["slope"]:
        fall = fit.loglik + ((seen - end * arms) ** 2).sum(axis=1).min() / 2
        assert fall == pytest.approx(FALL, abs=1e-3)


def test_every_share_of_a_simplex_has_the_interval_of_its_own_coin():
    y = np.repeat([0, 1, 2], [1, 7, 12])
    found = np.transpose(profiled(categorical.fit(y))["p"])
    assert_allclose(found, [profiled(bernoulli.fit(y == k))["p"] for k in range(3)], rtol=1e-6)


def test_entries_can_be_held_and_chosen():
    X, y = sample("logistic_regression")
    held, dropped = (
        logistic_regression.fit(X, y, fixed={"beta": {1: 0.0}}),
        logistic_regression.fit(X[:, 1:], y),
    )
    assert (held.n_params, held.aic) == pytest.approx((2, dropped.aic))
    for method in ("wald", "profile"):
        ends = np.array(held.conf_int(method=method)["beta"])
        assert np.isnan(ends[:, 1]).all()
        assert_allclose(ends[:, [0, 2]], dropped.conf_int(method=method)["beta"], rtol=1e-6)
        chosen = held.conf_int(method=method, params=[("beta", -1)])
        assert chosen == {("beta", -1): pytest.approx(tuple(ends[:, 2]))}


@pytest.mark.parametrize("method", ["wald", "profile"])
def test_a_one_sided_interval_runs_to_the_end_of_the_range(method):
    fit = gamma.fit(*sample("gamma"))
    low, high = fit.conf_int(0.9, method)["shape"]
    assert fit.conf_int(0.95, method, side="upper")["shape"] == pytest.approx((0, high))
    assert fit.conf_int(0.95, method, side="lower")["shape"] == pytest.approx((low, np.inf))


def test_a_penalised_profile_takes_in_the_prior():
    x, y = np.array([-2, -1, 1, 2.0]), np.array([0, 0, 1, 1])

    def cost(intercept, slope):
        return np.logaddexp(0, (1 - 2 * y) * (intercept + slope * x)).sum() + slope**2 / 2

    fit = logistic_regression.fit(x, y, ridge=1)
    for end in profiled(fit, params=("beta", 1))["beta", 1]:
        least = optimize.minimize_scalar(cost, args=(end,)).fun
        assert least - cost(*fit.params["beta"]) == pytest.approx(FALL)


def test_the_profile_curve_is_the_likelihood_of_fits_with_the_value_held():
    data = sample("gamma")
    fit = gamma.fit(*data)
    values, heights = fit.profile("shape")
    low, high = profiled(fit, level=0.99)["shape"]
    assert values[0] < low < high < values[-1]
    assert_allclose(heights, [gamma.fit(*data, fixed={"shape": v}).loglik for v in values])
    assert fit.profile("shape", [-1])[1] == -np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "such as 0.95"),
        ({"method": "bootstrap"}, '"wald" or "profile"'),
        ({"side": "left"}, "both, lower, upper"),
        ({"params": ["scale"]}, "shape, rate"),
        ({"params": [("shape", 1)]}, "no entry"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gamma.fit(*sample("gamma")).conf_int(**options)
