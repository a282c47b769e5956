"""The passes for speed: what they take out of the code, and that the values stay right."""

import ast
import importlib
import inspect
import re
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import special, stats

from derive import Binary, Count, Design, Model, Positive, Real, models
from derive.generated import probit_regression, student_t, uniform, von_mises
from derive.runtime.data.distances import (
    mahalanobis_distances,
    relative_distances,
    squared_distances,
)
from derive.runtime.numeric import elementary
from derive.runtime.numeric.extended import Extended, rounded
from derive.runtime.numeric.tails import normal_log_odds

exact = np.vectorize(Fraction, otypes=[object])
rng = np.random.default_rng(0)
ROOTS = rng.normal(size=(3, 4, 4))
METRICS = ROOTS @ ROOTS.mT + np.eye(4)
NEAR = rng.normal(size=(3, 4))
CENTRES = {
    "plain": NEAR,
    "offset": NEAR + 1e9,
    "apart": NEAR * 1e7,
    "one_far": NEAR + np.array([[0], [0], [1e9]]),
}


def queries(centres):
    return np.vstack([centres + rng.normal(size=(3, 4)), centres, centres[0] + 1e10 * NEAR])


def exact_distances(points, centres, metrics):
    gaps = exact(points)[:, None, :] - exact(centres)
    return (gaps[..., :, None] * exact(metrics) * gaps[..., None, :]).sum(axis=(-2, -1))


@pytest.mark.parametrize("lift", [np.asarray, Extended])
@pytest.mark.parametrize("centres", CENTRES.values(), ids=CENTRES)
def test_distances_keep_their_digits(centres, lift):
    points, weights = queries(centres), np.diagonal(METRICS, axis1=1, axis2=2)
    for function, metric, full in [
        (mahalanobis_distances, METRICS, METRICS),
        (squared_distances, weights, weights[:, :, None] * np.eye(4)),
    ]:
        found = rounded(function(lift(points), lift(centres), lift(metric)))
        assert_allclose(found, exact_distances(points, centres, full).astype(float), rtol=1e-11)


@pytest.mark.parametrize("centres", CENTRES.values(), ids=CENTRES)
def test_relative_distances_keep_the_differences(centres):
    points = queries(centres)
    found = relative_distances(points, centres, METRICS[0])
    expected = exact_distances(points, centres, METRICS[0])
    gaps = [table - table.min(axis=1, keepdims=True) for table in (found, expected)]
    assert_allclose(gaps[0], gaps[1].astype(float), rtol=1e-10)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(
    "name", ["lda", "qda", "isotropic_lda", "isotropic_qda", "gaussian_naive_bayes"]
)
def test_probabilities_follow_from_the_density_of_each_class(name, offset):
    module, y = importlib.import_module(f"derive.generated.{name}"), np.arange(60) % 3
    X = rng.normal(size=(60, 4)) + NEAR[y] + offset
    fit = module.fit(X, y)
    joint = np.transpose([fit.log_density(X, np.full(60, k)) for k in range(3)])
    assert_allclose(fit.predict_proba(X), special.softmax(joint, axis=1), rtol=1e-10)
    assert "_distances(" in inspect.getsource(module.prediction)


def test_a_symmetric_link_is_evaluated_once():
    j = sp.Idx("j", sp.Symbol("d", integer=True, positive=True))
    X, beta, y = sp.IndexedBase("X"), sp.IndexedBase("beta"), sp.Symbol("y")
    p = (1 + sp.erf(sp.Sum(X[j] * beta[j], j) / sp.sqrt(2))) / 2
    own = Model(
        "m", pdf=p**y * (1 - p) ** (1 - y), data={X: Design, y: Binary}, params={beta: Real}
    )
    outcome, slopes = np.array([0, 1, 1]), np.array([-30.0, 0.3, -2.0])
    expected = stats.norm.logcdf((2 * outcome - 1) * slopes).sum()
    for module in (probit_regression, own.compile()):
        assert inspect.getsource(module.row_sums).count("log_ndtr(") == 1
        found = module.loglik({"beta": [0, 1]}, slopes, outcome)
        assert found == pytest.approx(expected, rel=1e-13)


def test_stable_functions_over_the_whole_line():
    z = np.array([-800, -30, -1, 0, 1e-3, 2, 30, 800.0])
    assert_allclose(normal_log_odds(z), special.log_ndtr(z) - special.log_ndtr(-z), rtol=1e-12)
    for part in (z, z[:-1]):
        assert_allclose(elementary.softplus(part), np.logaddexp(0, part), rtol=1e-15)
    for power in range(1, 8):
        assert_allclose(elementary.integer_power(z, power), z**power, rtol=1e-14)


def test_no_cube_of_a_column_goes_through_pow():
    assert not re.search(r"\*\* ?[3-9]", inspect.getsource(student_t.row_sums))


def test_angles_are_read_once():
    assert von_mises.estimator().reads_rows_once


def test_a_row_outside_the_support_has_no_density():
    found = uniform.fit([1.0, 2.0, 3.0]).log_density([-5.0, 1.0, 3.5])
    assert_allclose(found, [-np.inf, -np.log(2), -np.inf])


@pytest.mark.parametrize("name", models.names())
def test_shipped_code_has_no_numbered_names_and_repeats_no_sum(name):
    tree = ast.parse(inspect.getsource(importlib.import_module(f"derive.generated.{name}")))
    names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    names += [node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    assert [name for name in names if re.search(r"_\d+$|^(second|third)_", name)] == []
    for function in (node for node in tree.body if getattr(node, "name", "") == "row_sums"):
        tables = (node for node in ast.walk(function) if isinstance(node, ast.Dict))
        sums = [ast.unparse(value) for table in tables for value in table.values]
        assert len(sums) == len(set(sums))


def test_square_roots_are_joined():
    x, sigma = sp.symbols("x sigma")
    density = x / sigma**2 * sp.exp(-(x**2) / (2 * sigma**2))
    module = Model("m", pdf=density, data={x: Positive}, params={sigma: Positive}).compile()
    assert inspect.getsource(module.estimate_sigma).count("np.sqrt") == 1
    assert module.fit([1.0, 3.0]).params["sigma"] == pytest.approx(np.sqrt(10 / 4))


def test_awkward_powers_and_exponentials_compile():
    x, t, a, b = sp.symbols("x t a b")
    point = {x: 0.3, t: 2, a: 0.7, b: -0.2}
    for logpdf in (x * sp.erfc(sp.exp(a + b)), b * (x + t) / a**t):
        model = Model("m", logpdf=logpdf + t, data={x: Real, t: Count}, params={a: Real, b: Real})
        found = model.compile().hessian({"a": 0.7, "b": -0.2}, [0.3], [2])
        assert_allclose(found, np.array(sp.hessian(logpdf, (a, b)).subs(point), float), atol=1e-12)
