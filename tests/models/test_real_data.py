"""Real data from installed packages, against scikit-learn and statsmodels set to the same model."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

from derive.generated import (
    bernoulli,
    bernoulli_naive_bayes,
    binomial,
    gaussian_naive_bayes,
    lda,
    linear_regression,
    logistic_regression,
    multinomial_naive_bayes,
    poisson_regression,
    probit_regression,
    qda,
    softmax_regression,
)


def table(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def assert_close(found, expected):
    assert_allclose(found, expected, rtol=1e-8, atol=1e-12 * np.abs(expected).max())


def assert_same_classifier(fit, peer, X):
    assert_allclose(fit.predict_proba(X), peer.predict_proba(X), rtol=0, atol=1e-8)
    assert_array_equal(fit.predict(X), peer.predict(X))


def test_eight_heads_in_ten():
    for fit in (bernoulli.fit([1] * 8 + [0] * 2), binomial.fit(8, 10)):
        assert fit.params["p"] == 0.8
        assert fit.stderr["p"] == pytest.approx(0.016**0.5, rel=1e-14)
        assert (fit.iterations, fit.is_global) == (0, True)


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_lda(name):
    X, y = table(name)
    fit, peer = lda.fit(X, y), LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    assert_close(fit.params["prior"], peer.priors_)
    assert_close(fit.params["mu"], peer.means_)
    assert_close(fit.params["Sigma"], peer.covariance_)
    assert_same_classifier(fit, peer, X)


class ScatterPlusRidge:
    """The covariance estimator of scikit-learn's classifiers that matches ours."""

    def __init__(self, ridge):
        self.ridge = ridge

    def fit(self, X):
        self.covariance_ = np.cov(X.T, bias=True) + self.ridge / len(X) * np.eye(X.shape[1])


@pytest.mark.parametrize(
    ("name", "ridge"), [("iris", 0), ("wine", 0), ("digits", 5), ("breast_cancer", 0.1)]
)
def test_qda(name, ridge):
    X, y = table(name)
    fit = qda.fit(X, y, ridge=ridge)
    peer = QuadraticDiscriminantAnalysis(
        solver="eigen", covariance_estimator=ScatterPlusRidge(ridge), store_covariance=True
    ).fit(X, y)
    assert_close(fit.params["Sigma"], peer.covariance_)
    assert_same_classifier(fit, peer, X)


@pytest.mark.parametrize("name", ["digits", "breast_cancer"])
def test_ridge_lda(name):
    X, y = table(name)
    X = X / np.maximum(X.std(axis=0), 1)  # in the raw units the peer's least squares loses digits
    fit, share = lda.fit(X, y, ridge=2), ScatterPlusRidge(2 / len(set(y)))
    peer = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=share).fit(X, y)
    assert_close(fit.params["Sigma"], peer.covariance_)
    assert_same_classifier(fit, peer, X)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_gaussian_naive_bayes(name):
    X, y = table(name)
    fit, peer = gaussian_naive_bayes.fit(X, y), GaussianNB(var_smoothing=0).fit(X, y)
    assert_close(fit.params["mu"], peer.theta_)
    assert_close(fit.params["sigma2"], peer.var_)
    assert_same_classifier(fit, peer, X)


def test_smoothed_naive_bayes_on_digits():
    X, y = table("digits")
    counts, coins = multinomial_naive_bayes, bernoulli_naive_bayes
    assert_same_classifier(counts.fit(X, y, smoothing=1), MultinomialNB().fit(X, y), X)
    assert_same_classifier(coins.fit(X > 7, y, smoothing=1), BernoulliNB().fit(X > 7, y), X > 7)


def test_least_squares():
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    fit, peer = linear_regression.fit(X, y), sm.OLS(y, sm.add_constant(X)).fit()
    assert_close(fit.params["beta"], peer.params)
    assert_close(fit.params["sigma2"], peer.ssr / len(y))
    assert_close(fit.stderr["beta"], peer.bse * np.sqrt(peer.df_resid / len(y)))
    assert_close(fit.loglik, peer.llf)
    assert_close(fit.predict(X), LinearRegression().fit(X, y).predict(X))


def test_ridge_regression():
    X, y = table("diabetes")
    peer = Ridge(alpha=0.5).fit(X, y)
    beta = linear_regression.fit(X, y, ridge=0.5).params["beta"]
    assert_close(beta, [peer.intercept_, *peer.coef_])


@pytest.mark.parametrize(
    ("module", "peer", "name"),
    [
        (logistic_regression, sm.Logit, "spector"),
        (logistic_regression, sm.Logit, "fair"),
        (probit_regression, sm.Probit, "spector"),
        (poisson_regression, sm.Poisson, "randhie"),
    ],
)
def test_regressions_against_statsmodels(module, peer, name):
    found = getattr(sm.datasets, name).load_pandas()
    X, y = found.exog.to_numpy(), found.endog.to_numpy()
    y = y if peer is sm.Poisson else (y > 0) * 1.0
    fit, theirs = module.fit(X, y), peer(y, sm.add_constant(X)).fit(disp=0, tol=1e-13)
    assert_close(fit.params["beta"], theirs.params)
    assert_close(fit.stderr["beta"], theirs.bse)
    assert_close(np.transpose(fit.conf_int()["beta"]), theirs.conf_int())
    assert_close([fit.loglik, fit.aic, fit.bic], [theirs.llf, theirs.aic, theirs.bic])
    assert_allclose(fit.table()["p_value"], theirs.pvalues, rtol=1e-5, atol=1e-300)
    mean = fit.predict(X) if peer is sm.Poisson else fit.predict_proba(X)[:, 1]
    assert_close(mean, theirs.predict())


def test_softmax_against_statsmodels():
    found = sm.datasets.anes96.load_pandas()
    X, y = found.exog.to_numpy(), found.endog.to_numpy()
    fit, theirs = softmax_regression.fit(X, y), sm.MNLogit(y, sm.add_constant(X)).fit(disp=0)
    assert_close(fit.params["beta"][1:], theirs.params.T)
    assert_close(fit.stderr["beta"][1:], theirs.bse.T)
    assert_close(fit.predict_proba(X), theirs.predict())


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (logistic_regression, "breast_cancer"),
        (softmax_regression, "iris"),
        (softmax_regression, "wine"),
        (softmax_regression, "digits"),
    ],
)
def test_ridge_classifiers_on_separable_data(module, name):
    X, y = table(name)
    X, y = (X[y < 3], y[y < 3]) if name == "digits" else (stats.zscore(X), y)
    peer = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-14).fit(X, y)
    assert_same_classifier(module.fit(X, y, ridge=2), peer, X)


def test_the_logistic_likelihood_is_finite_at_a_predictor_of_800():
    X, y, params = [[800], [-800], [800], [-800]], [1, 0, 0, 1], {"beta": [0, 1]}
    assert logistic_regression.loglik(params, X, y) == -1600
    assert_array_equal(logistic_regression.gradient(params, X, y), [0, -1600])
    assert_allclose(logistic_regression.hessian(params, X, y), 0, atol=1e-300)
    fit = logistic_regression.fit(X, y, fixed=params)
    assert_array_equal(fit.predict_proba(X)[:, 1], special.expit(np.ravel(X)))
    assert_array_equal(fit.predict_log_proba(X)[:, 1], [0, -800, 0, -800])
