"""Every shipped model against its independent reference. A new model joins by being added."""

import dataclasses
import importlib
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from derive import models
from derive.runtime.inference.fit import load_fit
from tests.models.checks import assert_same_values, check_derivatives, check_errors, check_maximum
from tests.models.references import REFERENCES, N, sample

NAMES = models.names()
SMOOTH = [name for name in NAMES if name not in REFERENCES or REFERENCES[name].smooth]


def case(name):
    assert name in REFERENCES, f"Write {name}'s likelihood again in tests/models/references.py."
    return importlib.import_module(f"derive.generated.{name}"), REFERENCES[name], sample(name)


def test_every_reference_is_of_a_shipped_model():
    assert sorted(REFERENCES) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_the_fit_is_the_optimisers_maximum(name):
    check_maximum(*case(name))


@pytest.mark.parametrize("name", NAMES)
def test_the_log_likelihood_keeps_every_constant(name):
    module, reference, data = case(name)
    expected = reference.loglik(reference.truth, data)
    assert_allclose(module.loglik(reference.truth, *data), expected, rtol=1e-12)
    fit = module.fit(*data)
    assert_allclose(fit.log_density(*data), reference.logpdf(*data, **fit.params), atol=1e-11)


@pytest.mark.parametrize("name", NAMES)
def test_the_derivatives_match_differences(name):
    check_derivatives(*case(name))


@pytest.mark.parametrize("name", SMOOTH)
def test_the_errors_match_the_references_curvature(name):
    check_errors(*case(name))


@pytest.mark.parametrize("name", NAMES)
def test_weights_equal_repeated_rows(name):
    module, reference, data = case(name)
    weights = np.random.default_rng(1).integers(0, 4, N)
    repeated = [np.repeat(column, weights, axis=0) for column in data]
    found, expected = module.fit(*data, weights=weights), module.fit(*repeated)
    assert_same_values(found.params, expected.params, rtol=1e-7)
    assert_same_values(found.stderr, expected.stderr, rtol=1e-6)
    assert_same_values(found.sandwich().stderr, expected.sandwich().stderr, rtol=1e-6)
    assert (found.nobs, found.bic) == pytest.approx((expected.nobs, expected.bic), rel=1e-10)
    for function in (module.loglik, module.gradient, module.hessian):
        weighted = function(reference.truth, *data, weights=weights)
        assert_allclose(weighted, function(reference.truth, *repeated), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("method", ["newton", "gradient"])
@pytest.mark.parametrize("name", SMOOTH)
def test_forced_iteration_climbs_to_the_same_maximum(name, method):
    module, reference, data = case(name)
    fit = module.fit(*data, method=method, start=reference.truth)
    assert_same_values(fit.params, module.fit(*data).params, rtol=1e-5, atol=1e-6)
    assert len(fit.trace) == fit.iterations + 1 > 1
    assert np.diff([iterate.loglik for iterate in fit.trace]).min() > -1e-9
    assert_same_values(fit.trace[0].params, reference.truth)
    assert_same_values(fit.trace[-1].params, fit.params)
    halfway = fit.trace[fit.iterations // 2]
    assert_allclose(halfway.loglik, reference.loglik(halfway.params, data))


@pytest.mark.parametrize("name", SMOOTH)
def test_newton_needs_no_start(name):
    module, _, data = case(name)
    fit = module.fit(*data, method="newton")
    # By the densities, because an angle is known only up to whole turns.
    assert_allclose(fit.log_density(*data), module.fit(*data).log_density(*data), atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_survives_saving_and_pickling(name, tmp_path):
    module, _, data = case(name)
    fit = module.fit(*data)
    fit.save(tmp_path / "fit.json")
    for copy in (load_fit(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert copy.summary() == fit.summary()
        assert_same_values(copy.params, fit.params, rtol=0, atol=0)
        assert_array_equal(copy.cov, fit.cov)
        assert_array_equal(copy.log_density(*data), fit.log_density(*data))
        if hasattr(fit, "classes"):
            assert_array_equal(copy.predict_proba(data[0]), fit.predict_proba(data[0]))


def with_planted_fault(module, stage):
    """The module's derivatives, with one term of the gradient or the Hessian 0.1% too large."""
    sound = module.estimator()

    def derivatives(*arguments):
        for at, values in enumerate(sound.derivatives(*arguments)):
            if at == stage:
                key = next(iter(values))
                values = values | {key: values[key] * 1.001}
            yield values

    faulty = dataclasses.replace(sound, derivatives=derivatives)
    settings = {**sound.constants, "intercept": True}
    return SimpleNamespace(
        gradient=lambda params, *data: faulty.gradient(params, data, None, settings),
        hessian=lambda params, *data: faulty.hessian(params, data, None, settings),
    )


@pytest.mark.parametrize("name", ["gamma", "logistic_regression", "lda"])
def test_a_planted_wrong_derivative_fails(name):
    module, reference, data = case(name)
    check_derivatives(with_planted_fault(module, None), reference, data)
    for stage in (1, 2):
        with pytest.raises(AssertionError):
            check_derivatives(with_planted_fault(module, stage), reference, data)


@pytest.mark.parametrize("name", ["uniform", "pareto", "gev"])
def test_a_row_outside_the_fitted_support_has_no_density(name):
    module, _, (x,) = case(name)
    assert module.fit(x).log_density([1e-3 if name == "pareto" else -50]) == -np.inf
