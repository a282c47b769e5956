import datetime
import enum
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import sympy

from derive import DataError, Model, Real
from derive.generated import (
    bernoulli,
    binomial,
    categorical,
    dirichlet,
    gamma,
    gaussian_naive_bayes,
    laplace,
    lda,
    linear_regression,
    logistic_regression,
    normal,
    poisson,
    qda,
    uniform,
)
from tests.data.cases import assert_same_fit, draw, shipped

SIZES = [60, 150_000]  # one block, and many that are converted and checked as they are met


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float16", "float32", ">f8", "bool"])
def test_narrow_types_are_computed_in_float64(dtype, rows):
    random = np.random.default_rng(0)
    X = random.integers(-120, 120, (rows, 2)).clip(0 if dtype[0] in "ub" else -120).astype(dtype)
    exact = X.astype(float)
    fit = normal.fit(X[:, 0])
    assert fit.params == pytest.approx(
        {"mu": exact[:, 0].mean(), "sigma2": exact[:, 0].var()}, 1e-12
    )
    assert uniform.fit(X[:, 0]).params == {"low": exact[:, 0].min(), "high": exact[:, 0].max()}
    y = exact @ [1, 2] + random.normal(size=rows)
    expected = np.linalg.lstsq(np.c_[np.ones(rows), exact], y)[0]
    np.testing.assert_allclose(linear_regression.fit(X, y).params["beta"], expected, 1e-9, 1e-11)


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("name", ["laplace", "logistic_regression", "qda"])
def test_layout_does_not_matter_and_inputs_are_never_changed(name, rows):
    data = draw(name, rows)
    expected = shipped(name).fit(*[column.copy() for column in data])
    for arrange in (
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
        lambda a: a[::-1],
        np.ma.masked_array,
    ):
        arranged = [arrange(column.copy()) for column in data]
        for column in arranged:
            column.flags.writeable = False
        assert_same_fit(shipped(name).fit(*arranged), expected)


@pytest.mark.parametrize(
    "x",
    [
        [1, 2, 6],
        (1.0, 2, Fraction(6)),
        [Decimal(1), 2, 6],
        [True, 2, 6],
        [[1], [2], [6]],
        pd.Series([1, 2, 6], dtype="Int64"),
        np.ma.masked_array([1, 2, 6]),
    ],
)
def test_containers(x):
    assert normal.fit(x).params == pytest.approx({"mu": 3, "sigma2": 14 / 3})


@pytest.mark.parametrize(
    "x",
    [
        [1, 2, None, 6],
        [1, 2, np.nan, 6],
        [1, 2, pd.NA, 6],
        pd.Series([1, 2, None, 6], dtype="Int64"),
        np.ma.masked_equal([1, 2, -99, 6], -99),
    ],
)
def test_missing_values_are_refused_or_dropped(x):
    with pytest.raises(DataError, match=r"x has a missing value .* in row 2"):
        normal.fit(x)
    fit = normal.fit(x, missing="drop")
    assert (fit.params["mu"], fit.nobs, fit.dropped) == (3, 3, 1)


@pytest.mark.parametrize(
    "y",
    [
        ["a", "b", None, "a"],
        ["a", "b", np.nan, "a"],
        [0, 1, np.nan, 0],
        pd.Series(["a", "b", None, "a"], dtype="string"),
        pd.Series([False, True, None, False], dtype="boolean"),
        pd.Categorical(["a", "b", None, "a"]),
        np.ma.masked_equal([0, 1, 9, 0], 9),
        np.array(["2020", "2021", "NaT", "2020"], "datetime64[D]"),
    ],
)
def test_missing_labels(y):
    with pytest.raises(DataError, match=r"y has a missing value .* in row 2"):
        categorical.fit(y)
    np.testing.assert_allclose(categorical.fit(y, missing="drop").params["p"], [2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gamma.fit([1, 0, 2]), r"x has 0 in row 1, which is outside its domain \(0, inf\)"),
        (lambda: gamma.fit([1, -5, 2, -3], weights=[1, 0, 1, 1]), "x has -3 in row 3"),
        (lambda: normal.fit([1, np.inf]), "x has inf in row 1"),
        (lambda: normal.fit([1, "2"]), "'2' in row 1, which is text, not a number"),
        (lambda: normal.fit(np.array(["1", "2"])), "x holds text"),
        (lambda: normal.fit(np.array([1j, 2])), "complex"),
        (lambda: normal.fit({1, 2}), "x is a set"),
        (lambda: normal.fit([]), "x has no rows"),
        (lambda: normal.fit([1, 2], weights=[0, 0]), "no rows once"),
        (lambda: normal.fit(np.ones((3, 2))), r"x has shape \(3, 2\)"),
        (lambda: normal.fit([[1, 2], [3]]), "not a rectangular array"),
        (lambda: normal.fit([1, 2], weights=[1, -1]), "weights has -1 in row 1"),
        (lambda: normal.fit([1, 2], weights=[1, np.nan]), "weights has a missing value"),
        (lambda: normal.fit([1, 2], weights=[1, 1, 1]), "weights has 3 rows, but x has 2"),
        (lambda: poisson.fit([1, 2.5]), "2.5 in row 1, which is not a whole number"),
        (lambda: binomial.fit([1, 7], 5), r"Row 1 \(x = 7, trials = 5\) is outside the support"),
        (lambda: dirichlet.fit([[0.5, 0.5], [0.5, 0.6]]), "totals 1.1 in row 1"),
        (lambda: logistic_regression.fit([1, 2, 3], [0, 1, 2]), "y has 2 in row 2"),
        (lambda: logistic_regression.fit([1, 2, 3], list("abc")), "needs two classes"),
        (lambda: categorical.fit([1, "a"]), "cannot be sorted"),
        (lambda: lda.fit(pd.DataFrame({"u": [1, 2], "v": [1, None]}), [0, 1]), r'1 \("v"\)'),
    ],
)
def test_errors_name_the_argument_and_the_row(call, message):
    with pytest.raises(DataError, match=message):
        call()


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize(
    "name",
    ["normal", "laplace", "weibull", "gev", "negative_binomial", "logistic_regression", "lda"],
)
def test_a_check_left_to_the_first_pass_names_the_first_wrong_row(name, bad):
    first, *others = draw(name, 150_000)
    first = first.astype(float)
    first[[77_777, 149_999]] = bad
    with pytest.raises(DataError, match="row 77777"):
        shipped(name).fit(first, *others)


def test_prediction_and_loglik_check_large_input():
    X, y = draw("lda", 150_000)
    fit = lda.fit(X, y)
    X[123_456, 1] = np.nan
    for call in (lambda: fit.predict(X), lambda: lda.loglik(fit.params, X, y)):
        with pytest.raises(DataError, match="row 123456, column 1"):
            call()


@pytest.mark.parametrize("rows", [200, 50_000])
@pytest.mark.parametrize(
    "name", ["laplace", "weibull", "negative_binomial", "binomial", "softmax_regression", "qda"]
)
def test_weights_equal_repeated_rows(name, rows):
    data, weights = draw(name, rows), np.random.default_rng(1).integers(4, size=rows)
    repeated = [np.repeat(column, weights, axis=0) for column in data]
    assert_same_fit(shipped(name).fit(*data, weights=weights), shipped(name).fit(*repeated))


def test_a_data_argument_named_weights_is_not_a_frequency():
    weights, mu = sympy.symbols("weights mu")
    model = Model("mass", logpdf=-((weights - mu) ** 2), data={weights: Real}, params={mu: Real})
    fit = model.compile().fit
    assert fit([1, 2, 3, 6]).params == fit(batches=[{"weights": [1, 2, 3, 6]}]).params == {"mu": 3}


def test_a_mixture_predicts_its_components():
    (x,) = draw("gaussian_mixture", 200)
    fit = shipped("gaussian_mixture").fit(x)
    weight, mu, sigma2 = fit.params.values()
    joint = weight * scipy.stats.norm.pdf(x[:, None], mu, np.sqrt(sigma2))
    np.testing.assert_allclose(fit.predict_proba(x), joint / joint.sum(1, keepdims=True), 1e-10)
    np.testing.assert_array_equal(fit.predict(x), joint.argmax(1))


@pytest.mark.parametrize("rows", SIZES)
def test_prediction_is_the_likeliest_class(rows):
    X, y = draw("qda", rows)
    fit = qda.fit(X, y)
    np.testing.assert_array_equal(fit.predict(X), fit.classes[fit.predict_proba(X).argmax(1)])


def test_a_class_with_no_weight_is_absent():
    X, y = draw("lda", 100)
    assert lda.fit(X, y, weights=y != "b").classes.tolist() == ["a", "c"]


class Size(enum.IntEnum):
    SMALL, LARGE = 1, 2


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [-1, 1],
        [3, 70_000],
        [0.5, 1.5],
        [2**62, 2**62 + 1],
        [2**70, 2**70 + 1],
        [b"a", b"b"],
        ["10", "9"],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        [(0, "z"), (1, "a")],
        list(Size),
    ],
)
def test_labels_of_any_sortable_type(labels):
    codes = np.array([1, 0, 1, 1, 0, 1])
    X = 10 * codes + np.arange(6) / 6
    fit = lda.fit(X, pd.Series([labels[code] for code in codes]))
    assert list(fit.classes) == labels
    np.testing.assert_allclose(fit.params["prior"], [1 / 3, 2 / 3])
    assert list(fit.predict([0, 10])) == labels


def test_a_class_that_occurs_once_in_many_rows():
    y = np.zeros(150_000, int)
    y[[5, 140_000]] = 3, 1
    np.testing.assert_allclose(categorical.fit(y).params["p"] * len(y), [len(y) - 2, 1, 1])


@pytest.mark.parametrize("classes", [3, 40])
def test_class_moments_over_many_blocks(classes):
    random = np.random.default_rng(0)
    X, y = random.normal(5, size=(60_000, 4)), random.integers(classes, size=60_000)
    own = [X[y == k] for k in range(classes)]
    fit = gaussian_naive_bayes.fit(X, y)
    np.testing.assert_allclose(fit.params["mu"], [part.mean(0) for part in own], 1e-12)
    np.testing.assert_allclose(fit.params["sigma2"], [part.var(0) for part in own], 1e-11)
    expected = [np.cov(part.T, bias=True) for part in own]
    np.testing.assert_allclose(qda.fit(X, y).params["Sigma"], expected, atol=1e-12)


@pytest.mark.parametrize("rows", [1, 2, 7, 8, 70_001, 70_002])
def test_the_median(rows):
    x = np.random.default_rng(0).normal(size=rows)
    assert laplace.fit(x, fixed={"scale": 1}).params["loc"] == pytest.approx(np.median(x), 1e-14)


def test_tallied_counts_keep_the_likelihood_and_notice_a_change():
    x = np.random.default_rng(0).poisson(np.linspace(1, 30, 100_000))
    fit = poisson.fit(x)
    assert fit.loglik == pytest.approx(scipy.stats.poisson.logpmf(x, x.mean()).sum(), 1e-12)
    assert bernoulli.fit(x > 9).params["p"] == pytest.approx((x > 9).mean(), 1e-14)
    x[0] += 50
    with pytest.raises(DataError, match="changed"):
        fit.conf_int(method="profile")


@pytest.mark.parametrize("form", ["float64", "float32", "zero weights", "dropped rows"])
@pytest.mark.parametrize("model", [logistic_regression, lda])
def test_extra_memory_is_under_a_quarter_of_the_input(model, form):
    random = np.random.default_rng(0)
    X = random.standard_normal((300_000, 20), np.float32 if form == "float32" else float)
    y, options = X[:, 0] + random.logistic(size=len(X)) > 0, {}
    if form == "zero weights":
        options = {"weights": np.arange(len(X)) % 3.0}
    if form == "dropped rows":
        X[::1000], options = np.nan, {"missing": "drop"}
    model.fit(X[:50_000], y[:50_000], **options if form == "dropped rows" else {})
    tracemalloc.start()
    model.fit(X, y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size * 8 / 4
