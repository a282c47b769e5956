"""`check`, on LaTeX, SymPy and NumPy."""

import numpy as np
import pytest
import sympy as sp
from scipy.special import expit

from derive.checker import check
from derive.loading import load_model

x, rate = sp.symbols("x rate")


@pytest.mark.parametrize(
    ("role", "right", "wrong"),
    [
        ("loglik", r"n\log\lambda - \lambda\sum_i x_i", r"\log\lambda - \lambda\sum_i x_i"),
        ("gradient", r"n/\lambda - \sum_i x_i", r"n/\lambda + \sum_i x_i"),
        ("gradient", {"rate": r"n/\lambda - n\bar x"}, {"rate": r"n/\lambda - \bar x"}),
        ("hessian", r"-n/\lambda^2", r"-n/\lambda"),
        ("estimator", r"\hat\lambda = 1/\bar x", r"\hat\lambda = \bar x"),
        ("estimator", r"1/\bar x", r"2/\bar x"),
        ("gradient", 1 / rate - x, 1 / rate + x),
        ("hessian", {("rate", "rate"): -1 / rate**2 + 0 * x}, {("rate", "rate"): 1 / rate**2}),
        ("gradient", lambda rate, x: np.sum(1 / rate - x), lambda rate, x: np.mean(1 / rate - x)),
        ("hessian", lambda p, x: -len(x) / p["rate"] ** 2, lambda p, x: len(x) / p["rate"] ** 2),
        ("estimator", lambda x: {"rate": 1 / x.mean()}, lambda x: {"rate": x.mean()}),
    ],
)
def test_each_kind_of_answer_is_judged(role, right, wrong):
    assert check("exponential", **{role: right})
    assert check("exponential", **{role: wrong}).first_wrong_line == 1


@pytest.mark.parametrize("name", ["gamma", "logistic_regression", "multivariate_normal"])
def test_a_derivations_own_expressions_pass(name):
    model = load_model(name)
    derivation = model.derive()
    assert check(model, gradient=derivation.gradient, estimator=derivation.closed_form)


def test_a_design_may_come_with_or_without_its_column_of_ones():
    def gradient(beta, X, y):
        return X.T @ (y - expit(X @ beta))

    compiled = load_model("logistic_regression").compile()
    assert check("logistic_regression", gradient=gradient, hessian=compiled.hessian)
    report = check("logistic_regression", gradient=lambda beta, X, y: -gradient(beta, X, y))
    assert report.steps[0].cause == "a sign"


def test_the_unbiased_variance_is_named_as_the_cause():
    report = check("normal", estimator=lambda x: (x.mean(), x.var(ddof=1)))
    assert report.steps[0].cause == "n - 1 for n in entry 1"
    assert "n - 1 for n" in repr(report) and "n - 1 for n" in report._repr_html_()


def test_misuse_is_refused():
    with pytest.raises(TypeError, match="at least one"):
        check("normal")
    with pytest.raises(ValueError, match="sigma is not one of the parameters: mu, sigma2"):
        check("normal", gradient={"sigma": "0"})
    with pytest.raises(ZeroDivisionError):
        check("normal", estimator=lambda x: 1 // 0)
