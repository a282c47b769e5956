"""Standard errors where they are hard to get right, and their sandwich and delta-method forms."""

import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.datasets import load_breast_cancer, load_digits

from derive import DataError
from derive.generated import (
    bernoulli,
    bernoulli_naive_bayes,
    binomial,
    categorical,
    gamma,
    gaussian_naive_bayes,
    isotropic_lda,
    isotropic_qda,
    laplace,
    lda,
    linear_regression,
    logistic_regression,
    multinomial_naive_bayes,
    normal,
    poisson,
    poisson_regression,
    probit_regression,
    qda,
)
from tests.models.references import N, sample, with_intercept


def test_an_entry_on_an_edge_has_no_error_and_spoils_no_other():
    X, y = np.array([[0, 1], [0, 0], [0, 1], [1, 1], [0, 1]]), [0, 0, 0, 1, 1]
    fit = bernoulli_naive_bayes.fit(X, y)
    assert fit.status == "boundary"
    assert_allclose(fit.stderr["p"], [[np.nan, (2 / 27) ** 0.5], [8**-0.5, np.nan]])
    assert_allclose(fit.stderr["prior"], (0.24 / 5) ** 0.5)


def test_a_fit_with_no_regular_entry():
    assert np.isnan(binomial.fit([0, 0], [3, 3]).sandwich().cov).all()
    assert np.isnan(gamma.fit([1, 2], fixed={"shape": 1, "rate": 1}).cov).all()
    assert multinomial_naive_bayes.fit([[2], [3]], [0, 0]).stderr["p"] == 0


@pytest.mark.parametrize("words", [4, 5000])
def test_a_simplex_with_zeros(words):
    X = np.random.default_rng(0).poisson(0.8, (8, words))
    X[:4, -1] = X[4:, 0] = 0
    fit = multinomial_naive_bayes.fit(X, [0] * 4 + [1] * 4)
    p, totals = fit.params["p"], X.reshape(2, -1).sum(1, keepdims=True)
    assert_allclose(fit.stderr["p"], np.where(p > 0, np.sqrt(p * (1 - p) / totals), np.nan))


def test_an_exact_fit_has_errors_of_zero_unless_any_rows_would_fit():
    fit = linear_regression.fit([1, 2, 3, 4], [3, 5, 7, 9])
    for found in (fit, fit.sandwich()):
        assert_array_equal(found.stderr["beta"], 0)
        assert np.isnan(found.stderr["sigma2"])
    assert_allclose(fit.conf_int(method="profile")["beta"], [[1, 2], [1, 2]])
    assert np.isnan(linear_regression.fit([1, 2], [3, 5]).stderr["beta"]).all()


def test_a_median_has_no_wald_error_but_its_scale_has():
    fit = laplace.fit(*sample("laplace"))
    assert np.isnan(fit.stderr["loc"])
    assert fit.stderr["scale"] == pytest.approx(fit.params["scale"] / N**0.5)


def test_a_penalised_fit_has_the_curvature_of_its_posterior():
    X, y = sample("logistic_regression")
    fit, design = logistic_regression.fit(X, y, ridge=7), with_intercept(X)
    p = special.expit(design @ fit.params["beta"])
    assert_allclose(fit.cov, np.linalg.inv(design.T * p * (1 - p) @ design + np.diag([0, 7, 7])))


def assert_gaussian_errors(fit, y):
    counts, Sigma = np.bincount(y), fit.params["Sigma"]
    variances = np.diagonal(Sigma, axis1=-2, axis2=-1)
    rows = counts[:, None, None] if Sigma.ndim == 3 else len(y)
    expected = (variances[..., None] * variances[..., None, :] + Sigma**2) / rows
    assert_allclose(fit.stderr["Sigma"], np.sqrt(expected), rtol=1e-6)
    assert_allclose(fit.stderr["mu"], np.sqrt(variances / counts[:, None]), rtol=1e-6)


@pytest.mark.parametrize("module", [lda, qda])
def test_a_nearly_singular_covariance(module):
    X, y = load_breast_cancer(return_X_y=True)
    assert_gaussian_errors(module.fit(X, y), y)


def test_a_ridge_qda_of_digits_never_builds_its_hessian():
    X, y = load_digits(return_X_y=True)
    fit = qda.fit(X, y, ridge=1)
    tracemalloc.start()
    summary = fit.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert "Sigma[0, 1, 0]" in summary
    assert summary.count("\n") < 120
    assert_gaussian_errors(fit, y)


@pytest.mark.parametrize("module", [lda, qda, gaussian_naive_bayes, isotropic_lda, isotropic_qda])
def test_errors_by_block_equal_those_from_the_whole_hessian(module):
    rng = np.random.default_rng(0)
    K = 6 if module is qda else 36
    X, y = rng.normal(size=(720, 6)) @ rng.normal(size=(6, 6)), np.arange(720) % K
    fit = module.fit(X, y)
    whole = np.linalg.inv(-module.hessian(fit.params, X, y))
    assert_allclose(fit.cov, whole, atol=1e-9)
    errors = np.concatenate([np.ravel(value) for value in fit.stderr.values()])
    assert_allclose(errors[fit.estimate.layout.declared.own], np.sqrt(whole.diagonal()))


PEERS = [
    (linear_regression, sm.OLS),
    (logistic_regression, sm.Logit),
    (probit_regression, sm.Probit),
    (poisson_regression, sm.Poisson),
]


@pytest.mark.parametrize(("module", "peer"), PEERS)
def test_sandwich_errors_match_statsmodels(module, peer):
    X, y = sample(module.estimator().name)
    fit, theirs, groups = module.fit(X, y), peer(y, with_intercept(X)), np.arange(N) % 17
    quiet = {} if peer is sm.OLS else {"disp": 0}
    expected = theirs.fit(cov_type="HC0", **quiet).cov_params()
    assert_allclose(fit.sandwich().cov[:3, :3], expected, rtol=1e-7)
    options = {"groups": groups, "use_correction": False}
    expected = theirs.fit(cov_type="cluster", cov_kwds=options, **quiet).bse
    assert_allclose(fit.sandwich(cluster=groups.astype(str)).stderr["beta"], expected, rtol=1e-8)


def test_sandwich_errors_over_many_blocks_of_an_ill_conditioned_design():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 2))
    y, groups = X[:, 0] + X[:, 1] * rng.normal(size=len(X)), rng.integers(50, size=len(X))
    for cluster in (None, groups):
        plain = linear_regression.fit(X, y).sandwich(cluster).stderr["beta"]
        moved = linear_regression.fit(X * [1, 1e-9] + [1e7, 0], y).sandwich(cluster).stderr["beta"]
        assert_allclose(moved[1:], plain[1:] * [1, 1e9], rtol=1e-6)


def test_a_polynomial_design_that_float64_can_barely_hold():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, 60), rng.normal(size=60)
    plain, moved = (linear_regression.fit(np.vander(v, 7, True)[:, 1:], y) for v in (x, x + 12))
    expected = plain.sandwich().stderr["beta"][-1]
    assert moved.sandwich().stderr["beta"][-1] == pytest.approx(expected, rel=1e-5)
    errors = moved.delta(lambda p: [p["beta"][-1], p["beta"] @ 12.0 ** np.arange(7)]).stderr
    assert_allclose(errors, [plain.stderr["beta"][-1], np.nan], rtol=1e-5)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_sandwich_of_a_normal_has_the_fourth_moment(offset):
    (x,) = sample("gamma")
    errors = normal.fit(x + offset).sandwich().stderr
    assert errors["mu"] == pytest.approx(x.std() / N**0.5)
    assert errors["sigma2"] == pytest.approx(((x - x.mean()) ** 2).std() / N**0.5)


def test_the_sandwich_of_huge_counts():
    x = 10**12 + 10**6 * sample("poisson")[0]
    assert poisson.fit(x).sandwich().stderr["rate"] == pytest.approx(x.std() / N**0.5, rel=1e-5)


def test_clusters_follow_the_rows_that_were_kept():
    x, groups = np.append(np.nan, sample("gamma")[0]), np.arange(N + 1) % 9
    found = gamma.fit(x, missing="drop").sandwich(groups)
    assert_allclose(found.cov, gamma.fit(x[1:]).sandwich(groups[1:]).cov)
    with pytest.raises(DataError, match="a label for each row"):
        found.sandwich(groups[:20])
    with pytest.raises(ValueError, match="no sandwich form"):
        found.conf_int(method="profile")


@pytest.mark.parametrize("unit", [1, 1e-9, 1e12])
def test_the_delta_method_in_any_units(unit):
    fit = gamma.fit(unit * sample("gamma")[0])
    shape, rate = fit.params.values()
    mean = fit.delta(lambda p: p["shape"] / p["rate"])
    assert mean.value == shape / rate
    assert mean.stderr / unit == pytest.approx((shape / N) ** 0.5 / rate / unit, rel=1e-9)
    assert_allclose(mean.conf_int(0.9), stats.norm.interval(0.9, mean.value, mean.stderr))


def test_the_delta_method_for_arrays_and_simplexes():
    fit = logistic_regression.fit(*sample("logistic_regression")).sandwich()
    odds = fit.delta(lambda p: np.exp(p["beta"]))
    assert_allclose(odds.cov, fit.cov * np.outer(odds.value, odds.value), rtol=1e-8)
    shares = categorical.fit(np.repeat([0, 1, 2], [5, 10, 20]))
    log_odds = shares.delta(lambda p: np.log(p["p"][2] / p["p"][0]))
    assert log_odds.stderr == pytest.approx((1 / 5 + 1 / 20) ** 0.5)
    assert shares.delta(lambda p: p["p"].sum()).stderr < 1e-10


def test_the_delta_method_with_entries_that_have_no_error():
    held = gamma.fit(*sample("gamma"), fixed={"shape": 2})
    assert held.delta(lambda p: p["shape"] * p["rate"]).stderr == pytest.approx(
        2 * held.stderr["rate"]
    )
    fit = laplace.fit(*sample("laplace"))
    errors = fit.delta(lambda p: [p["loc"] + p["scale"], 3 * p["scale"]]).stderr
    assert_allclose(errors, [np.nan, 3 * fit.stderr["scale"]])
    assert np.isnan(bernoulli.fit([1, 1]).delta(lambda p: (1 - p["p"]) ** 0.5).stderr)
