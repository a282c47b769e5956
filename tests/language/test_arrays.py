"""Vectors, matrices and classes, in each spelling that SymPy offers."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy import Abs, Idx, IndexedBase, MatrixSymbol, Sum, Trace, exp, log, pi, sqrt

from derive import Binary, Count, Design, Label, Model, Positive, PositiveDefinite, Real, Simplex
from derive.generated import logistic_regression

d, K = sp.symbols("d K", integer=True, positive=True)
i, j, c = Idx("i", d), Idx("j", d), Idx("c", K)
X, mu, beta, s, w = sp.symbols("X mu beta s w", cls=IndexedBase)
y, v, m = sp.symbols("y v m")

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(40, 3)) @ RNG.normal(size=(3, 3)) + 1
TARGET, CLASSES = ROWS @ [1, 2, 3] + RNG.normal(size=40), np.arange(40) % 3


def closed_fit(model, *data, **options):
    assert model.derive().numeric == ()
    fit = model.compile().fit(*data, **options)
    assert fit.iterations == 0
    return fit


def gaussian_spellings(size):
    x, mean, S = (
        MatrixSymbol("x", size, 1),
        MatrixSymbol("mean", size, 1),
        MatrixSymbol("S", size, size),
    )
    r, a, b = x - mean, Idx("a", size), Idx("b", size)
    constant = size * log(2 * pi) + log(sp.det(S))
    forms = [
        (r.T * S.I * r)[0, 0],
        Trace(S**-1 * r * r.T),
        sp.Determinant(r.T * sp.Inverse(S) * r),
        Sum(r[a, 0] * sp.Inverse(S)[a, b] * r[b, 0], a, b),
    ]
    densities = [{"logpdf": -(constant + form) / 2} for form in forms]
    densities.append({"pdf": exp(-forms[0] / 2) / sqrt(sp.Determinant(2 * pi * S))})
    densities.append({"pdf": exp(-r.T * S.I * r / 2) / sqrt((2 * pi) ** size * sp.det(S))})
    return [d | {"data": {x: Real}, "params": {mean: Real, S: PositiveDefinite}} for d in densities]


@pytest.mark.parametrize("size", [d, 2])
@pytest.mark.parametrize("spelling", range(6))
def test_the_multivariate_normal_in_any_spelling(size, spelling):
    rows = ROWS[:, :2]
    fit = closed_fit(Model("gaussian", **gaussian_spellings(size)[spelling]), rows)
    covariance = np.cov(rows.T, bias=True)
    assert fit.params["mean"] == pytest.approx(rows.mean(0))
    assert fit.params["S"] == pytest.approx(covariance)
    truth = stats.multivariate_normal(rows.mean(0), covariance)
    assert fit.loglik == pytest.approx(truth.logpdf(rows).sum())


def test_a_precision_matrix_beside_indexed_vectors():
    P = MatrixSymbol("P", d, d)
    form = Sum((X[i] - mu[i]) * P[i, j] * (X[j] - mu[j]), i, j)
    logpdf = (log(sp.det(P)) - form - d * log(2 * pi)) / 2
    params = {mu: Real, P: PositiveDefinite}
    fit = closed_fit(
        Model("precision", logpdf=logpdf, data={X: Real}, params=params, response=X), ROWS
    )
    assert fit.params["P"] == pytest.approx(np.linalg.inv(np.cov(ROWS.T, bias=True)))


def linear(mean):
    logpdf = -((y - mean) ** 2) / (2 * v) - log(2 * pi * v) / 2
    return Model("linear", logpdf=logpdf, data={X: Real, y: Real}, params={beta: Real, v: Positive})


ONE_BASED = Idx("j", (1, d))


@pytest.mark.parametrize(
    "mean",
    [
        Sum(X[m] * beta[m], (m, 1, d)),
        Sum(X[m] * beta[m], (m, 0, d - 1)),
        Sum(X[m] * beta[m], (m, 0, d)),
        Sum(X[m] * beta[m], (m, 1, 3)),
        Sum(X[ONE_BASED] * beta[ONE_BASED], ONE_BASED),
        X[0] * beta[0] + X[1] * beta[1] + X[2] * beta[2],
        X[1] * beta[1] + X[2] * beta[2] + X[3] * beta[3],
        X[0] * beta[0] + Sum(X[m] * beta[m], (m, 1, d - 1)),
    ],
    ids=range(8),
)
def test_a_linear_predictor_in_any_spelling(mean):
    fit = closed_fit(linear(mean), ROWS, TARGET)
    assert fit.params["beta"] == pytest.approx(np.linalg.lstsq(ROWS, TARGET)[0])


def test_an_intercept_of_its_own():
    logpdf = -((y - m - Sum(X[j] * beta[j], j)) ** 2) / (2 * v) - log(v) / 2
    params = {v: Positive, beta: Real, m: Real}
    fit = closed_fit(
        Model("own", logpdf=logpdf, data={X: Real, y: Real}, params=params), ROWS, TARGET
    )
    expected = np.linalg.lstsq(np.c_[np.ones(40), ROWS], TARGET)[0]
    assert [fit.params["m"], *fit.params["beta"]] == pytest.approx(expected)


def test_a_regression_in_matrix_notation():
    x, b = MatrixSymbol("x", d, 1), MatrixSymbol("b", d, 1)
    logpdf = y * (x.T * b)[0, 0] - log(1 + exp((b.T * x)[0, 0]))
    model = Model("logit", logpdf=logpdf, data={x: Design, y: Binary}, params={b: Real})
    expected = logistic_regression.fit(ROWS, CLASSES > 0).params["beta"]
    assert model.compile().fit(ROWS, CLASSES > 0).params["b"] == pytest.approx(expected)


def by_class(reduce, values):
    return np.array([reduce(values[k == CLASSES], axis=0) for k in range(3)])


SIZES = np.abs(ROWS)
MEDIANS = by_class(np.median, SIZES)


@pytest.mark.parametrize(
    ("pdf", "expected"),
    [
        (
            X[j] / s[c, j] ** 2 * exp(-(X[j] ** 2) / (2 * s[c, j] ** 2)),
            by_class(np.mean, SIZES**2 / 2) ** 0.5,
        ),
        (s[c, j] * exp(-s[c, j] * X[j]), 1 / by_class(np.mean, SIZES)),
        (exp(-X[j] / s[c]) / s[c], by_class(np.mean, SIZES).mean(1)),
        (exp(-X[j] / s[j]) / s[j], SIZES.mean(0)),
        (s[j] / (1 + X[j]) ** (s[j] + 1), 1 / np.log1p(SIZES).mean(0)),
        (exp(-Abs(X[j] - s[j])) / 2, np.median(SIZES, axis=0)),
        (exp(-Abs(X[j] - s[c, j])) / 2, MEDIANS),
        (
            exp(-((X[j] - s[c, j]) ** 2) / (2 * s[c, j])) / sqrt(s[c, j]),
            (by_class(np.mean, SIZES**2) + 0.25) ** 0.5 - 0.5,
        ),
    ],
    ids=range(8),
)
def test_closed_forms_for_each_class_and_column(pdf, expected):
    model = Model(
        "each", pdf=sp.Product(pdf, j), data={X: Positive, c: Label}, params={s: Positive}
    )
    assert closed_fit(model, SIZES, CLASSES).params["s"] == pytest.approx(expected)


def test_a_line_for_each_class():
    logpdf = -((y - mu[c] - beta[c] * m) ** 2) / (2 * v) - log(v) / 2
    params = {mu: Real, beta: Real, v: Positive}
    model = Model("lines", logpdf=logpdf, data={m: Real, y: Real, c: Label}, params=params)
    fit = closed_fit(model, ROWS[:, 0], TARGET, CLASSES)
    lines = np.array([np.polyfit(ROWS[k == CLASSES, 0], TARGET[k == CLASSES], 1) for k in range(3)])
    assert np.c_[fit.params["beta"], fit.params["mu"]] == pytest.approx(lines)


def test_parallel_lines():
    logpdf = -((y - mu[c] - s * m) ** 2) / (2 * v) - log(v) / 2
    params = {s: Real, mu: Real, v: Positive}
    model = Model("lines", logpdf=logpdf, data={m: Real, y: Real, c: Label}, params=params)
    fit = closed_fit(model, ROWS[:, 0], TARGET, CLASSES)
    expected = np.linalg.lstsq(np.c_[ROWS[:, 0], np.eye(3)[CLASSES]], TARGET)[0]
    assert [fit.params["s"], *fit.params["mu"]] == pytest.approx(expected)


def test_a_markov_chain_with_a_dirichlet_prior():
    before, after = Idx("before", K), Idx("after", K)
    model = Model(
        "chain",
        pdf=w[before, after],
        data={before: Label, after: Label},
        params={w: Simplex},
        prior=Sum(log(w[before, after]), before, after),
    )
    states = RNG.integers(0, 3, 50)
    counts = np.ones((3, 3))
    np.add.at(counts, (states[:-1], states[1:]), 1)
    fit = closed_fit(model, states[:-1], states[1:])
    assert fit.params["w"] == pytest.approx(counts / counts.sum(1, keepdims=True))


def test_a_multinomial_as_a_product():
    pdf = sp.factorial(Sum(X[j], j)) * sp.Product(w[j] ** X[j] / sp.factorial(X[j]), j)
    counts = RNG.poisson(2, (9, 3))
    fit = closed_fit(Model("multinomial", pdf=pdf, data={X: Count}, params={w: Simplex}), counts)
    truth = stats.multinomial(counts.sum(1), counts.sum(0) / counts.sum())
    assert fit.loglik == pytest.approx(truth.logpmf(counts).sum())


def test_an_explicit_matrix_of_scalars():
    rho, r = sp.Symbol("rho"), sp.Matrix([X[0] - m, X[1] - m])
    S = v * sp.Matrix([[1, rho], [rho, 1]])
    logpdf = -(r.T * S.inv() * r)[0] / 2 - log(S.det()) / 2 - log(2 * pi)
    params = {m: Real, v: Positive, rho: sp.Interval.open(-1, 1)}
    fit = closed_fit(Model("pairs", logpdf=logpdf, data={X: Real}, params=params), ROWS[:, :2])
    centred = ROWS[:, :2] - ROWS[:, :2].mean()
    assert fit.params["rho"] == pytest.approx(centred.prod(1).mean() / np.mean(centred**2))
