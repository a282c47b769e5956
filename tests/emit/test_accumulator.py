import copy
import importlib
import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from derive import DataError, Model, NoMaximumError, NotIdentifiedError, Positive, Real
from derive.generated import gamma, lda, linear_regression, normal, weibull

rng = np.random.default_rng(3)
N = 300
X, labels = rng.normal(size=(N, 3)), np.repeat(["c", "a", "b"], N // 3)
positive, counts = rng.gamma(2, 1, N), rng.poisson(3, (N, 3))
outcome = X @ [1, -2, 0.5] + rng.normal(size=N)
CLASSIFIERS = ["lda", "qda", "isotropic_lda", "isotropic_qda", "gaussian_naive_bayes"]
DATA = {
    **dict.fromkeys(
        ["normal", "lognormal", "gamma", "exponential", "pareto", "uniform"], [positive]
    ),
    **dict.fromkeys(CLASSIFIERS, [X, labels]),
    **dict.fromkeys(["multivariate_normal", "isotropic_gaussian"], [X]),
    "linear_regression": [X, outcome],
    "bernoulli": [X[:, 0] > 0],
    "binomial": [counts[:, 0], counts.sum(axis=1) + 1],
    "von_mises": [rng.vonmises(1, 2, N)],
    "poisson": [counts[:, 0]],
    "categorical": [labels],
    "beta": [rng.beta(2, 3, N)],
    "dirichlet": [rng.dirichlet([1, 2, 3], N)],
    "multinomial_naive_bayes": [counts, labels],
    "bernoulli_naive_bayes": [X > 0, labels],
}


def shipped(name):
    return importlib.import_module(f"derive.generated.{name}")


def accumulated(module, data, weights=None, **settings):
    """Unequal batches, which lack some classes, shared between two accumulators."""
    halves = [module.accumulator(**settings) for _ in range(2)]
    for at, rows in enumerate(np.split(np.arange(N), [1, 1, 40, 130, 220])):
        own = None if weights is None else weights[rows]
        halves[at % 2].update(*(column[rows] for column in data), weights=own)
    return halves[0].merge(halves[1])


def assert_same(found, expected):
    assert (found.status, found.nobs) == (expected.status, pytest.approx(expected.nobs))
    assert found.loglik == pytest.approx(expected.loglik, rel=1e-9)
    for name, value in expected.params.items():
        assert_allclose(found.params[name], value, rtol=1e-9)
        assert_allclose(found.stderr[name], expected.stderr[name], rtol=1e-7)


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("weights", [None, rng.integers(0, 4, N) / 3], ids=["plain", "weighted"])
def test_equals_the_fit_in_memory(name, weights):
    module, data = shipped(name), DATA[name]
    assert_same(accumulated(module, data, weights).fit(), module.fit(*data, weights=weights))


@pytest.mark.parametrize(
    "name", ["normal", "multivariate_normal", "linear_regression", *CLASSIFIERS]
)
def test_is_stable_at_a_large_offset(name):
    module, (first, *others) = shipped(name), DATA[name]
    data = [first + 1e9, *others]
    assert_same(accumulated(module, data).fit(), module.fit(*data))


def test_nearly_constant_data_keep_their_digits():
    data = [1e5 + positive]
    found, expected = accumulated(gamma, data).fit(), gamma.fit(*data)
    assert found.params == pytest.approx(expected.params, rel=1e-9)


def test_a_badly_conditioned_design_keeps_its_digits():
    t = np.linspace(10, 12, N)
    data = [np.vander(t, 4, increasing=True)[:, 1:], np.sin(t) + outcome / 100]
    assert_same(accumulated(linear_regression, data).fit(), linear_regression.fit(*data))


@pytest.mark.parametrize("settings", [{"ridge": 3.0}, {"intercept": False}])
def test_takes_the_settings_of_fit(settings):
    data = DATA["linear_regression"]
    found = accumulated(linear_regression, data, **settings).fit()
    assert_same(found, linear_regression.fit(*data, **settings))


def test_holds_a_parameter_and_profiles():
    total = accumulated(linear_regression, [X, outcome])
    fixed = {"beta": {1: 0.5}}
    assert_same(total.fit(fixed=fixed), linear_regression.fit(X, outcome, fixed=fixed))
    found, expected = accumulated(gamma, [positive]).fit(), gamma.fit(positive)
    assert_allclose(*(fit.conf_int(method="profile")["shape"] for fit in (found, expected)), 1e-7)


x, y, s, a, b, c, v = sp.symbols("x y s a b c v")
OWN = {
    "inverse_gaussian": (
        sp.log(b / x**3) / 2 - b * (x - a) ** 2 / (2 * a**2 * x),
        {x: Positive},
        {a: Positive, b: Positive},
        [positive],
    ),
    "known_errors": (
        -((y - a - b * x) ** 2) / (2 * s**2) - sp.log(s),
        {x: Real, y: Real, s: Positive},
        {a: Real, b: Real},
        [X[:, 0], outcome, positive],
    ),
    "power_law": (
        -((sp.log(y) - a - b * sp.log(x)) ** 2) / (2 * v) - sp.log(v) / 2,
        {x: Positive, y: Positive},
        {a: Real, b: Real, v: Positive},
        [positive, np.exp(outcome)],
    ),
}


@pytest.mark.parametrize("name", OWN)
def test_works_for_a_users_model(name):
    logpdf, data, params, columns = OWN[name]
    module = Model(name, logpdf=logpdf, data=data, params=params).compile()
    assert_same(accumulated(module, columns).fit(), module.fit(*columns))


def test_a_model_without_sufficient_statistics_has_none():
    assert not hasattr(weibull, "accumulator")


def test_refuses_as_the_fit_in_memory_does():
    with pytest.raises(NoMaximumError):
        accumulated(normal, [np.full(N, 0.1)], rng.random(N)).fit()
    with pytest.raises(NotIdentifiedError):
        accumulated(linear_regression, [np.c_[X, X[:, 0] + X[:, 1]], outcome]).fit()
    with pytest.raises(DataError, match="no rows"):
        normal.accumulator().fit()


def test_a_refused_batch_changes_nothing():
    total = lda.accumulator().update(X, labels)
    for batch in ([X[:, :2], labels], [X * np.nan, labels], [X, np.arange(N) % 2]):
        with pytest.raises(DataError):
            total.update(*batch)
    for other in (normal.accumulator(), lda.accumulator(ridge=1)):
        with pytest.raises(DataError, match="equal settings"):
            total.merge(other)
    assert_same(total.fit(), lda.fit(X, labels))


def test_travels_between_processes_and_does_not_grow():
    total = lda.accumulator().update(X, y=labels)
    restored = pickle.loads(pickle.dumps(total))
    assert_same((restored + copy.deepcopy(total)).fit(), lda.fit(X, labels, weights=2))
    assert restored.nobs == N
    assert len(pickle.dumps(total + total + total)) <= len(pickle.dumps(total)) + 100
    assert_allclose(restored.fit().predict_proba(X), lda.fit(X, labels).predict_proba(X))


def test_calls_that_need_the_rows_ask_for_them():
    fit = accumulated(linear_regression, [X, outcome]).fit()
    with pytest.raises(DataError, match="keeps no rows"):
        fit.sandwich()
    expected = linear_regression.fit(X, outcome).sandwich().stderr["beta"]
    assert_allclose(fit.sandwich(data=(X, outcome)).stderr["beta"], expected)
