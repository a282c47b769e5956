"""Likelihoods from applied fields, fitted with no starts and held against independent maxima."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from .case import REFERENCES, check_fit, recipes, simulate
from .reference import maxima

RECIPES = recipes()
MAXIMA = json.loads(REFERENCES.read_text())


@pytest.mark.parametrize("name", RECIPES)
def test_fit_matches_the_reference(name):
    case = simulate(RECIPES[name])
    model = case.model(name)
    estimator = model.compile()
    if case.raises:
        with pytest.raises(getattr(estimator, case.raises)):
            estimator.fit(*case.sample, **case.options)
    else:
        check_fit(case, estimator.fit(*case.sample, **case.options), MAXIMA[name])
    if case.closed:
        assert set(case.closed.split()) <= set(model.derive().closed_form)


def test_reference_search_matches_a_textbook():
    case = simulate(RECIPES["inverse_gaussian_repairs"])
    (x,) = case.sample
    mu, lam = x.mean(), 1 / np.mean(1 / x - 1 / x.mean())
    (found,) = maxima(case)
    np.testing.assert_allclose(found["params"], [mu, lam], rtol=1e-9)
    variances = np.array([mu**3 / lam, 2 * lam**2]) / x.size
    np.testing.assert_allclose(found["stderr"], np.sqrt(variances), rtol=1e-7)


@pytest.mark.parametrize(
    ("part", "error"), [("estimates", 2e-6), ("stderr", 2e-5), ("loglik", 2e-9)]
)
def test_a_fit_just_out_of_tolerance_fails(part, error):
    (right,) = MAXIMA["maxwell_speeds"]
    off = {"estimates": 1, "stderr": 1, "loglik": 1} | {part: 1 + error}
    fit = SimpleNamespace(
        params={"T": right["params"][0] * off["estimates"]},
        stderr={"T": right["stderr"][0] * off["stderr"]},
        loglik=right["loglik"] * off["loglik"],
    )
    with pytest.raises(AssertionError, match=part):
        check_fit(simulate(RECIPES["maxwell_speeds"]), fit, [right])
