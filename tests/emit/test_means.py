"""Predicted means against numeric integration of the density as it was written."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special
from sympy import Abs, exp, log, loggamma, pi

from derive import Design, Model, Positive, Real
from derive.runtime.data.inputs import read_data

j = sp.Idx("j", sp.Symbol("d", integer=True, positive=True))
X, beta = sp.symbols("X beta", cls=sp.IndexedBase)
y, s = sp.symbols("y s")
eta = sp.Sum(X[j] * beta[j], j)
z, w, mean = (y - eta) / s, (log(y) - eta) / s, 1 / (1 + exp(-eta))
OPEN_UNIT = sp.Interval.open(0, 1)

DENSITIES = {
    "laplace": (Real, -Abs(z) - log(2 * s)),
    "student": (Real, -3 * log(1 + z**2 / 5) - log(s)),
    "logistic": (Real, -z - 2 * log(1 + exp(-z)) - log(s)),
    "gumbel": (Real, -z - exp(-z) - log(s)),
    "lognormal": (Positive, -(w**2) / 2 - log(s * y) - log(2 * pi) / 2),
    "weibull": (Positive, w - exp(w) - log(s * y)),
    "weibull_powers": (Positive, log(s / y) + s * (log(y) - eta) - (y / exp(eta)) ** s),
    "frechet": (Positive, -w - exp(-w) - log(s * y)),
    "loglogistic": (Positive, w - 2 * log(1 + exp(w)) - log(s * y)),
    "nakagami": (Positive, (2 * s - 1) * log(y) - y**2 / exp(eta) - s * eta - loggamma(s)),
    "beta": (
        OPEN_UNIT,
        (mean * 9 * s - 1) * log(y)
        + ((1 - mean) * 9 * s - 1) * log(1 - y)
        - loggamma(mean * 9 * s)
        - loggamma((1 - mean) * 9 * s)
        + loggamma(9 * s),
    ),
}


def predicted(name, scale):
    domain, logpdf = DENSITIES[name]
    model = Model(
        name, logpdf=logpdf, data={X: Design, y: domain}, params={beta: Real, s: Positive}
    )
    spec = model.compile().estimator()
    rows = read_data(spec, {"X": [[1.0]]}, None, {"intercept": True}).rows
    with np.errstate(all="ignore"):
        return rows.each(spec.prediction.formula, np.array([0.5, -0.2]), np.float64(scale))[0]


@pytest.mark.parametrize("name", DENSITIES)
def test_the_mean_is_that_of_the_density(name):
    domain, logpdf = DENSITIES[name]
    at_point = logpdf.xreplace({eta: 0.3, s: 0.4})
    log_density = sp.lambdify(y, at_point, [{"loggamma": special.gammaln}, "numpy"])
    ends = (-np.inf, np.inf) if domain is Real else (0, np.inf if domain is Positive else 1)

    def moment(power):
        def integrand(value):
            return np.nan_to_num(value**power * np.exp(log_density(np.float64(value))))

        return sum(integrate.quad(integrand, *part)[0] for part in [(ends[0], 0.3), (0.3, ends[1])])

    with np.errstate(all="ignore"):
        expected = moment(1) / moment(0)
    assert predicted(name, 0.4) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", ["frechet", "loglogistic"])
def test_a_tail_too_heavy_for_a_mean_gives_infinity(name):
    assert predicted(name, 1.5) == np.inf


def test_a_skewed_density_is_not_taken_for_a_symmetric_one():
    logpdf = -Abs(z) - z / 2 - log(s)
    model = Model("m", logpdf=logpdf, data={X: Design, y: Real}, params={beta: Real, s: Positive})
    assert model.plan.prediction is None
