"""Likelihoods from applied fields, fitted with no starts and held against independent maxima."""

import json

import pytest

from .case import REFERENCES, check_fit, recipes, simulate

RECIPES = recipes()
MAXIMA = json.loads(REFERENCES.read_text())
FAILING = {
    "broken_stick": "refused as not identified",
    "hardy_weinberg_inbreeding": "no closed form found for p",
    "bivariate_normal": "no closed form found for the scales and the correlation",
    "vasicek_rates": "no closed form found for kappa",
    "log_series_abundance": "does not compile",
    "interval_censored_incubation": "NaN derivatives at a lower bound of 0",
    "odds_ratio": "no closed form found",
    "centred_uniform": "no maximum verified",
    "word_counts_by_class": "does not compile",
    "sigmoid_emax_with_placebo": "NaN derivatives at a dose of 0",
    "river_level_shift": "refused as not identified",
}


@pytest.mark.parametrize("name", RECIPES)
def test_fit_matches_the_reference(name, request):
    if name in FAILING:
        request.applymarker(pytest.mark.xfail(reason=FAILING[name], strict=False))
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
