"""The runtime's special functions against mpmath, where SciPy's own under- or overflow too."""

import mpmath as mp
import numpy as np
import pytest

from derive.runtime.numeric import special


def log_ive(order, z):
    return mp.log(mp.besseli(order, z)) - z


def log_kve(order, z):
    return mp.log(mp.besselk(order, z)) + z


def regularised(a, *limits):
    return mp.log(mp.gammainc(a, *limits, regularized=True))


def slope(function):
    return lambda order, z, times: mp.diff(lambda t: function(order, t), z, int(times))


def over(function):
    return lambda z, c, order: mp.diff(lambda t: function(t * z) / t, c, int(order))


BESSEL = [(0, 0.3), (2.5, 7.0), (0, 150.0), (1, 1e9), (400, 3.0), (30, 1e-12)]
QUOTIENT = [(2.0, c, order) for c in (1e-13, -9e-3, 0.011, 0.4) for order in range(3)]
SLOPES = [(*at, times) for at in BESSEL[:4] for times in (1, 2)]
CASES = {
    "loggamma": (mp.loggamma, [(0.3,), (1e12,)]),
    "log_ndtr": (lambda z: mp.log(mp.ncdf(z)), [(-400.0,), (0.2,), (9.0,)]),
    "inverse_mills": (lambda z: mp.npdf(z) / mp.ncdf(z), [(-400.0,), (0.2,), (9.0,)]),
    "log_ndtr_between": (
        lambda low, high: mp.log(mp.ncdf(-low) - mp.ncdf(-high)),
        [(-1.0, 2.0), (50.0, 51.0), (-7.0, -6.0)],
    ),
    "log_extreme_cdf": (lambda z: mp.log(-mp.expm1(-mp.exp(z))), [(-900.0,), (-30.0,), (3.0,)]),
    "log_ive": (log_ive, BESSEL),
    "log_kve": (log_kve, BESSEL),
    "log_ive_slope": (slope(log_ive), SLOPES),
    "log_kve_slope": (slope(log_kve), [at for at in SLOPES if at[1] != 150]),
    "log_lower_gamma": (lambda a, z: regularised(a, 0, z), [(2, 1.0), (500, 20.0), (3, 1e-200)]),
    "log_upper_gamma": (regularised, [(2, 1.0), (2.5, 900.0), (500, 3000.0)]),
    "log_gamma_tail": (
        lambda a, z: mp.log(mp.gammainc(a, z)),
        [(-1.3, 1e-4), (0, 0.5), (-2, 1.0), (0.2, 3.0), (-0.5, 900.0), (4, 2.0)],
    ),
    "log_betainc": (
        lambda a, b, z: mp.log(mp.betainc(a, b, 0, z, regularized=True)),
        [(2, 3, 0.4), (2, 3, 0.999), (900, 40, 0.2)],
    ),
    "log_zeta": (lambda s, q: mp.log(mp.zeta(s, q)), [(1.01, 1.0), (3.0, 20.0)]),
    "log1p_over": (over(mp.log1p), QUOTIENT),
    "exp_minus_one_over": (over(mp.expm1), QUOTIENT),
    "quadratic_root": (
        lambda a, b, c: (mp.sqrt(b * b - 4 * a * c) - b) / (2 * a),
        [(1.0, 1e9, -1.0), (1.0, -1e9, -1.0), (-2.0, 1.0, 3.0)],
    ),
}


@pytest.fixture(autouse=True)
def precision():
    with mp.workdps(50), np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    exact, points = CASES[name]
    for at in points:
        found = getattr(special, name)(*(np.array([v]) if type(v) is float else v for v in at))
        assert found == pytest.approx(float(exact(*map(mp.mpf, at))), rel=1e-10, abs=0), at


@pytest.mark.parametrize(
    ("name", "at"),
    [
        ("log_ive", (0.7, 2.0)),
        ("log_upper_gamma", (0.3, 2.0)),
        ("log_lower_gamma", (400.0, 380.0)),
        ("log_gamma_tail", (-0.8, 1e-3)),
        ("log_betainc", (2.0, 3.0, 0.4)),
        ("log_zeta", (1.2, 1.0)),
    ],
)
def test_derivatives_in_a_shape(name, at):
    for times in (1, 2):
        orders = (times, *[0] * (len(at) - 1))
        expected = mp.diff(lambda a: CASES[name][0](a, *at[1:]), at[0], times)
        found = special.partial_derivative(getattr(special, name), orders, *at)
        assert found == pytest.approx(float(expected), rel=1e-8)


def test_the_log_of_a_negative_gamma_is_undefined():
    assert np.isnan(special.loggamma(np.array([-0.5, -1.5]))).tolist() == [True, False]
