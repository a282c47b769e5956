import importlib

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

from derive import DataError, FitError, Model, Positive, Real
from derive.generated import categorical, gamma, lda, logistic_regression, normal, weibull
from derive.runtime.bulk.groups import Grouping

rng = np.random.default_rng(1)
GROUPS = 8
by = rng.permutation(np.repeat(np.arange(GROUPS), rng.integers(25, 90, GROUPS)))
N, unit = len(by), np.exp(2 * rng.normal(size=GROUPS))[by]
X, positive = rng.normal(size=(N, 2)), rng.gamma(2, unit)
eta = X @ [0.5, -0.3] + 0.3
DATA = {
    **dict.fromkeys(["normal", "gamma", "weibull", "gumbel", "laplace", "pareto"], [positive]),
    "binomial": [rng.binomial(10, 0.3, N), 10],
    "beta": [rng.beta(2, 3, N)],
    "cauchy": [unit * (1 + rng.standard_cauchy(N))],
    "weibull_censored": [positive, rng.random(N) < 0.7],
    "linear_regression": [X, unit * (eta + rng.normal(size=N))],
    "logistic_regression": [X, eta + rng.logistic(size=N) > 0],
    "gamma_regression": [X, np.exp(eta) * positive],
}


@pytest.fixture
def singly(monkeypatch):
    """The groups that were left to the single fit."""
    left, original = [], Grouping._fit_singly

    def spy(self, at, *rest):
        left.append(at)
        original(self, at, *rest)

    monkeypatch.setattr(Grouping, "_fit_singly", spy)
    return left


def assert_equals_a_loop(module, data, by=by, weights=None, **options):
    fits = module.fit_groups(*data, by=by, weights=weights, **options)
    assert_array_equal(fits.groups, np.unique(by))
    for at, group in enumerate(fits.groups):
        *own, own_weights = (a[by == group] if np.ndim(a) else a for a in (*data, weights))
        try:
            fit = module.fit(*own, weights=own_weights, **options)
        except FitError as error:
            assert fits.status[at].startswith(type(error).__name__) and not fits.ok[at]
            assert all(np.isnan(values[at]).all() for values in fits.params.values())
            continue
        assert (fits.status[at], fits.nobs[at]) == (fit.status, fit.nobs)
        assert fits.loglik[at] == pytest.approx(fit.loglik, rel=1e-9)
        for name in fit.params:
            assert_allclose(fits.params[name][at], fit.params[name], rtol=1e-9)
            assert_allclose(fits.stderr[name][at], fit.stderr[name], rtol=1e-9)
    return fits


@pytest.mark.parametrize("weights", [None, rng.integers(0, 4, N)], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", DATA)
def test_groups_fitted_together_equal_a_loop(name, weights, singly):
    module = importlib.import_module(f"derive.generated.{name}")
    assert_equals_a_loop(module, DATA[name], weights=weights)
    assert not singly


def test_a_users_curve_is_fitted_together(singly):
    t, y, top, half, v = sp.symbols("t y top half v")
    model = Model(
        "saturation",
        logpdf=-((y - top * t / (half + t)) ** 2) / (2 * v) - sp.log(2 * sp.pi * v) / 2,
        data={t: Positive, y: Real},
        params={top: Real, half: Positive, v: Positive},
    )
    dose = rng.uniform(0.1, 10, N)
    assert_equals_a_loop(model.compile(), [dose, unit * (dose / (2 + dose) + X[:, 0] / 20)])
    assert len(singly) <= 1


def test_several_maxima_are_left_to_the_single_fit():
    x, loc = sp.symbols("x loc")
    model = Model("m", logpdf=-sp.log(1 + (x - loc) ** 2), data={x: Real}, params={loc: Real})
    few = np.arange(9 * 40) // 9
    assert_equals_a_loop(model.compile(), [6 * rng.standard_cauchy(len(few))], few)


def test_bad_groups_do_not_spoil_the_others(singly):
    x, weights = positive.copy(), np.ones(N)
    row = np.flatnonzero(by == 1)[3]
    x[row], x[np.argmax(by == 2)], x[by == 3], weights[by == 5] = np.nan, -1, 7, 0
    fits = assert_equals_a_loop(weibull, [x], weights=weights)
    assert singly == [1, 2, 3, 5] == list(np.flatnonzero(~fits.ok))
    assert f"row {row}" in fits.status[1]
    assert assert_equals_a_loop(weibull, [x], missing="drop").ok[1]


def test_a_separated_group_is_refused():
    y = np.where(by == 4, X[:, 0] > 0, DATA["logistic_regression"][1])
    rare = (by != 2) & (X[:, 1] > 0) | (y & (X[:, 1] > 0.5))
    fits = assert_equals_a_loop(logistic_regression, [np.c_[X[:, 0], rare], y])
    assert list(np.flatnonzero(~fits.ok)) == [2, 4]


@pytest.mark.parametrize("module", [normal, gamma])
def test_groups_that_need_more_digits_get_them(module):
    fits = module.fit_groups(x := 1e8 + X[:, 0], by=by)
    for name, value in module.fit(x[by == 3]).params.items():
        assert fits.params[name][3] == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("options", [{"fixed": {"shape": 2}}, {"start": {"shape": 2}}])
def test_takes_the_options_of_fit(options):
    assert_equals_a_loop(weibull, [positive], np.array(list("hgfedcba"))[by], **options)


def test_models_with_classes_go_one_by_one():
    assert_equals_a_loop(lda, [X, eta > 0.3])
    shares = categorical.fit_groups(list("aabbcc"), by=[0, 0, 0, 1, 1, 1]).params["p"]
    assert_allclose(shares, [[2 / 3, 1 / 3, np.nan], [np.nan, 1 / 3, 2 / 3]])


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        ([1.0, 2.0], [0, 0, 1], "x has 2 rows, but by has 3"),
        ([1.0, 2.0], [0, np.nan], "by has a missing value"),
        (np.ones((2, 2)), [0, 1], "shape"),
        ([], [], "no rows"),
    ],
)
def test_a_fault_in_the_call_is_raised(x, labels, message):
    with pytest.raises(DataError, match=message):
        normal.fit_groups(x, by=labels)
