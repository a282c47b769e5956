"""Changing the units of the data changes the estimate as the mathematics says, and no more."""

import importlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

# For each model: the power of the unit in each parameter, and the parameter that takes a shift.
SCALAR_MODELS = {
    "normal": ({"mu": 1, "sigma2": 2}, "mu"),
    "cauchy": ({"loc": 1, "scale": 1}, "loc"),
    "gumbel": ({"loc": 1, "scale": 1}, "loc"),
    "laplace": ({"loc": 1, "scale": 1}, "loc"),
    "student_t": ({"df": 0, "loc": 1, "scale": 1}, "loc"),
    "gev": ({"loc": 1, "scale": 1, "xi": 0}, "loc"),
    "gaussian_mixture": ({"weight": 0, "mu": 1, "sigma2": 2}, "mu"),
    "gamma": ({"shape": 0, "rate": -1}, None),
    "weibull": ({"shape": 0, "scale": 1}, None),
    "exponential": ({"rate": -1}, None),
    "pareto": ({"xm": 1, "alpha": 0}, None),
}


def module_of(name):
    return importlib.import_module(f"derive.generated.{name}")


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**7, 2.0**40])
@pytest.mark.parametrize("name", SCALAR_MODELS)
def test_rescaled_and_shifted_data(name, unit):
    powers, location = SCALAR_MODELS[name]
    # Multiples of 2⁻¹⁰, so that the shifted and rescaled data are exact.
    x = np.round(np.random.default_rng(len(name)).lognormal(1, 0.6, 150) * 1024) / 1024
    shift = 2.0**27 if location else 0.0
    plain, moved = module_of(name).fit(x), module_of(name).fit((x + shift) * unit)
    for param, power in powers.items():
        undone = moved.params[param] / unit**power - shift * (param == location)
        assert_allclose(undone, plain.params[param], rtol=1e-6)
        assert_allclose(moved.stderr[param] / unit**power, plain.stderr[param], rtol=1e-5)
    assert_allclose(moved.loglik + len(x) * np.log(unit), plain.loglik, rtol=1e-8)


@pytest.mark.parametrize(
    "name",
    [
        "linear_regression",
        "logistic_regression",
        "probit_regression",
        "poisson_regression",
        "softmax_regression",
        "gamma_regression",
        "negative_binomial_regression",
        "heteroscedastic_regression",
    ],
)
def test_columns_in_other_units_and_origins(name):
    rng = np.random.default_rng(3)
    X = np.round(rng.normal(size=(200, 3)) * 1024) / 1024
    y = rng.poisson(np.exp(X @ [0.4, -0.3, 0.2]) * rng.gamma(2, 1, 200))
    y = {"logi": y > 1, "prob": y > 1, "soft": y % 3, "gamm": y + 0.5}.get(name[:4], y)
    units, origins = 2.0 ** np.array([-40, 0, 40]), np.array([0, 2.0**30, 2.0**20])
    plain, moved = module_of(name).fit(X, y), module_of(name).fit((X + origins) * units, y)
    assert_allclose(moved.params["beta"][..., 1:] * units, plain.params["beta"][..., 1:], rtol=1e-7)
    assert_allclose(moved.stderr["beta"][..., 1:] * units, plain.stderr["beta"][..., 1:], rtol=1e-5)
    assert_allclose(moved.loglik, plain.loglik, rtol=1e-9)
