import tracemalloc

import numpy as np
import pytest
import scipy.sparse

from derive import DataError, NotIdentifiedError
from derive.generated import linear_regression, logistic_regression
from tests.data.cases import assert_same_fit, cut, draw, shipped


def thinned(name, rows):
    X, y = draw(name, rows)
    return X * (np.random.default_rng(1).random(X.shape) < 0.4), y


@pytest.mark.parametrize("rows", [300, 40_000])
@pytest.mark.parametrize(
    "name",
    ["linear_regression", "poisson_regression", "softmax_regression", "multinomial_naive_bayes"],
)
def test_sparse_equals_dense(name, rows):
    X, y = thinned(name, rows)
    weights = np.arange(rows) % 3
    fit = shipped(name).fit(scipy.sparse.csr_array(X), y, weights=weights)
    assert_same_fit(fit, shipped(name).fit(X, y, weights=weights))
    np.testing.assert_array_equal(
        np.round(fit.predict(scipy.sparse.csr_array(X)), 9), np.round(fit.predict(X), 9)
    )


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_array", "coo_matrix", "lil_array"])
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"ridge": 2}])
def test_formats_and_options(kind, options):
    X, y = thinned("logistic_regression", 200)
    X = np.round(3 * X).astype(np.int8)
    fit = logistic_regression.fit(getattr(scipy.sparse, kind)(X), y, **options)
    assert_same_fit(fit, logistic_regression.fit(X, y, **options))


@pytest.mark.parametrize(
    "name", ["bernoulli_naive_bayes", "gaussian_naive_bayes", "qda", "isotropic_lda"]
)
def test_a_sparse_matrix_that_is_no_design(name):
    random = np.random.default_rng(0)
    X, y = random.random((3000, 15)) < 0.2, random.integers(3, size=3000)
    fit, expected = (shipped(name).fit(form(X), y) for form in (scipy.sparse.csr_array, np.array))
    assert_same_fit(fit, expected)
    np.testing.assert_allclose(
        fit.predict_proba(scipy.sparse.csr_array(X)), expected.predict_proba(X)
    )


def test_sparse_batches():
    X, y = thinned("logistic_regression", 9000)
    fit = logistic_regression.fit(batches=cut([scipy.sparse.csr_array(X), y], 4000))
    assert_same_fit(fit, logistic_regression.fit(X, y))


def test_errors_in_a_sparse_design():
    X, y = thinned("linear_regression", 50)
    with pytest.raises(NotIdentifiedError, match="column 3"):
        linear_regression.fit(scipy.sparse.csr_array(np.c_[X, 2 * X[:, 1]]), y)
    X[17, 2] = np.nan
    with pytest.raises(DataError, match="row 17, column 2"):
        linear_regression.fit(scipy.sparse.csr_array(X), y)
    fit = linear_regression.fit(scipy.sparse.csr_array(X), y, missing="drop")
    assert_same_fit(fit, linear_regression.fit(X, y, missing="drop"))


def test_indicators_with_rare_levels_are_never_made_dense():
    random, rows, levels = np.random.default_rng(0), 100_000, 300
    level = (levels * random.random(rows) ** 0.7).astype(int)
    level[:2000] = np.arange(2000) % levels
    y = random.random(rows) < 0.5
    y[:600] = np.arange(600) < levels
    X = scipy.sparse.csr_array((np.ones(rows), (np.arange(rows), level)))[:, :-1]
    tracemalloc.start()
    beta = logistic_regression.fit(X, y).params["beta"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    odds = np.log(np.bincount(level, y) / np.bincount(level, ~y))
    np.testing.assert_allclose(beta, np.r_[odds[-1], odds[:-1] - odds[-1]], atol=1e-9)
    assert peak < rows * levels * 8 / 8
