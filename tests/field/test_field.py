"""Likelihoods from applied fields, fitted with no starts and held against independent maxima."""

import json

import pytest

from .case import REFERENCES, check_fit, recipes, simulate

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
