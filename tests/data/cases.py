"""Data for one model of each kind, and the comparison of two fits."""

import importlib

import numpy as np


def shipped(name):
    return importlib.import_module(f"derive.generated.{name}")


def draw(name, rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    eta = 0.3 + X @ [0.5, -0.3, 0.2]
    y = random.integers(3, size=rows)
    return {
        "normal": [1e6 + X[:, 0]],
        "laplace": [X[:, 0].copy()],
        "uniform": [random.uniform(2, 5, rows)],
        "weibull": [3 * random.weibull(1.5, rows)],
        "gev": [10 * random.exponential(size=rows) ** -0.2],
        "negative_binomial": [random.negative_binomial(3, 0.3, rows)],
        "binomial": [random.binomial(3 + y, 0.3), 3 + y],
        "gaussian_mixture": [X[:, 0] + 6 * (y == 0)],
        "linear_regression": [X, eta + random.normal(size=rows)],
        "logistic_regression": [X, eta + random.logistic(size=rows) > 0],
        "poisson_regression": [X, random.poisson(np.exp(eta))],
        "softmax_regression": [X + y[:, None] / 2, y],
        "lda": [X + y[:, None], np.array(["b", "c", "a"])[y]],
        "qda": [X + y[:, None], 10 * y - 5],
        "multinomial_naive_bayes": [random.poisson(0.4, (rows, 4)), y],
    }[name]


def assert_same_fit(fit, expected, rtol=1e-9):
    assert fit.nobs == expected.nobs
    np.testing.assert_allclose(fit.loglik, expected.loglik, rtol=rtol)
    for name, value in expected.params.items():
        floor = rtol * np.abs(value).max() / 100
        np.testing.assert_allclose(fit.params[name], value, rtol=rtol, atol=floor)
        np.testing.assert_allclose(fit.stderr[name], expected.stderr[name], rtol=1e-6)


def cut(data, size):
    return [tuple(c[at : at + size] for c in data) for at in range(0, data[0].shape[0], size)]
