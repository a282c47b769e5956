import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import GammaRegressor, LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from derive import DataError, ModelError
from derive.sklearn import Classifier, Density, Regressor

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize(
    "estimator",
    [
        Classifier("lda"),
        Classifier("logistic_regression", ridge=1),
        Classifier("multinomial_naive_bayes", smoothing=1),
        Regressor("linear_regression"),
        Density("multivariate_normal"),
    ],
    ids=repr,
)
def test_scikit_learns_own_checks(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(
    "estimator", [Classifier("lda", ridge=1), Regressor("linear_regression", ridge=1)]
)
@pytest.mark.parametrize("check", ["weight_equivalence_on_dense_data", "weights_shape"])
def test_scikit_learns_checks_of_weights(estimator, check):
    getattr(estimator_checks, f"check_sample_{check}")(type(estimator).__name__, estimator)


def test_lda_in_a_pipeline_scores_as_scikit_learns():
    ours, theirs = (
        cross_val_score(make_pipeline(StandardScaler(), model), X, y, scoring="neg_log_loss")
        for model in (Classifier("lda"), LinearDiscriminantAnalysis(solver="lsqr"))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_a_parallel_search_over_a_users_model_equals_a_serial_one(decay, lives):
    pipeline = make_pipeline(StandardScaler(), Regressor(decay))
    grid, rows = {"regressor__fixed": [{"b": 0}, None]}, (lives[["heat"]], lives.life)
    serial, parallel = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs, error_score="raise").fit(*rows)
        for jobs in (1, 2)
    )
    assert parallel.best_params_ == {"regressor__fixed": None}
    assert parallel.best_score_ == serial.best_score_
    assert pickle.loads(pickle.dumps(parallel)).score(*rows) == serial.score(*rows)


def test_a_search_tunes_any_constant():
    rng = np.random.default_rng(0)
    x = rng.normal(8 * rng.integers(2, size=200))[:, None]
    search = GridSearchCV(Density("gaussian_mixture"), {"components": [1, 2]}, cv=KFold(2)).fit(x)
    assert search.best_params_ == {"components": 2}
    assert clone(search.best_estimator_).get_params()["components"] == 2


@pytest.mark.parametrize("form", [lambda model: model, lambda model: model.compile()])
def test_a_users_regression(decay, lives, form):
    ours = clone(Regressor(form(decay))).fit(lives[["heat"]], lives.life)
    ours = pickle.loads(pickle.dumps(ours))
    theirs = GammaRegressor(alpha=0, tol=1e-10, solver="newton-cholesky").fit(
        lives[["heat"]], lives.life
    )
    np.testing.assert_allclose(ours.predict(lives[["heat"]]), theirs.predict(lives[["heat"]]), 1e-6)


def test_a_density_scores_rows(lives):
    density = Density("exponential").fit(lives[["life"]])
    wanted = stats.expon.logpdf(lives.life, scale=lives.life.mean())
    np.testing.assert_allclose(density.score_samples(lives[["life"]]), wanted)


def test_coefficients_and_decisions_are_as_scikit_learns():
    peer = LogisticRegression(tol=1e-10, solver="newton-cholesky")
    pairs = [
        (Regressor("linear_regression"), LinearRegression()),
        (Classifier("logistic_regression", ridge=1), peer),
    ]
    for pair in pairs:
        ours, theirs = (model.fit(X[50:], y[50:]) for model in pair)
        np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6, strict=True)
        np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6, strict=True)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-5)


def test_mistakes_are_named():
    with pytest.raises(ModelError, match="Did you mean logistic_regression"):
        Classifier("logistic").fit(X, y)
    with pytest.raises(ModelError, match="not a classifier"):
        Classifier("gamma").fit(X, y)
    with pytest.raises(ValueError, match="no setting rigde"):
        Classifier("lda", rigde=1).fit(X, y)
    with pytest.raises(DataError, match="4 feature"):
        Density("gamma").fit(X)
