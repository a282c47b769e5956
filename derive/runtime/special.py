"""Special functions, from SciPy where it has them, and in extended precision where that helps."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from derive.runtime.elementary import log1mexp
from derive.runtime.extended import Extended, polynomial, rounded
from derive.runtime.spec import Array

_STIRLING_FROM = 30  # from here on, twelve terms of Stirling's series give 31 digits
_LOG_ROOT_TWO_PI = Extended(0.9189385332046728, -3.8782941580672414e-17)


@cache
def _scipy_special() -> Any:
    from scipy import special  # loaded late: most models never need it

    return special


def _from_scipy(name: str, *arguments: Array) -> Array:
    return getattr(_scipy_special(), name)(*map(rounded, arguments))


@cache
def _bernoulli_numbers() -> list[Fraction]:
    """B₂, B₄, ..., B₂₄."""
    numbers = [Fraction(1)]
    for m in range(1, 25):
        numbers.append(-sum(math.comb(m + 1, k) * numbers[k] for k in range(m)) / Fraction(m + 1))
    return numbers[2::2]


def _by_stirling(z: Extended, order: int) -> Array:
    """Derivative number `order` of log Γ, for positive `z`, after shifting `z` up."""
    steps = np.clip(np.ceil(_STIRLING_FROM - z.high), 0, _STIRLING_FROM)
    shifted = z + steps
    coefficients = [
        Extended.of(number / (2 * k * (2 * k - 1), -2 * k, 1)[order])
        for k, number in enumerate(_bernoulli_numbers(), start=1)
    ]
    series = polynomial(shifted**-2, coefficients) / shifted ** (order + 1)
    passed: Array = float(order == 0)
    for step in range(int(np.nan_to_num(steps).max(initial=0))):
        passed = np.where(
            step < steps, passed + (z + step) ** -order if order else passed * (z + step), passed
        )
    if order == 0:
        return (
            (shifted - 0.5) * np.log(shifted) - shifted + _LOG_ROOT_TWO_PI + series - np.log(passed)
        )
    if order == 1:
        return np.log(shifted) - 0.5 / shifted + series - passed
    return 1 / shifted + 0.5 / shifted**2 + series + passed


def _gamma_family(z: Array, order: int, plain: Array) -> Array:
    if not isinstance(z, Extended):
        return plain
    return np.where((z.high > 0) & np.isfinite(z.high), _by_stirling(z, order), plain)


def loggamma(z: Array) -> Array:
    return _gamma_family(z, 0, _from_scipy("gammaln", z))


def digamma(z: Array) -> Array:
    return _gamma_family(z, 1, _from_scipy("digamma", z))


def trigamma(z: Array) -> Array:
    return _gamma_family(z, 2, _from_scipy("zeta", 2.0, z))


def polygamma(order: int, z: Array) -> Array:
    return _from_scipy("polygamma", order, z)


def gamma_function(z: Array) -> Array:
    return _from_scipy("gamma", z)


def erf(z: Array) -> Array:
    return _from_scipy("erf", z)


def erfinv(z: Array) -> Array:
    return _from_scipy("erfinv", z)


def expi(z: Array) -> Array:
    return _from_scipy("expi", z)


def lambertw(z: Array) -> Array:
    value = _from_scipy("lambertw", z)
    return np.where(value.imag == 0, value.real, np.nan)


def besselj(order: Array, z: Array) -> Array:
    return _from_scipy("jv", order, z)


def bessely(order: Array, z: Array) -> Array:
    return _from_scipy("yv", order, z)


def ndtr(z: Array) -> Array:
    return _from_scipy("ndtr", z)


def log_ndtr(z: Array) -> Array:
    return _from_scipy("log_ndtr", z)


def inverse_mills(z: Array) -> Array:
    """φ(z) / Φ(z), through the scaled error function, which does not underflow in the tail."""
    return math.sqrt(2 / math.pi) / _from_scipy("erfcx", -z / math.sqrt(2))


def log_ndtr_between(low: Array, high: Array) -> Array:
    """log(Φ(high) - Φ(low)), worked in whichever tail is nearer."""
    mirrored = low + high > 0
    upper = log_ndtr(np.where(mirrored, -low, high))
    return upper + log1mexp(log_ndtr(np.where(mirrored, -high, low)) - upper)


def _bessel_far_out(order: Array, z: Array, sign: int) -> Array:
    """The log of the asymptotic series that scaled Bessel functions share."""
    term, total = 1.0, 0.0
    for k in range(1, 9):
        term = term * sign * (4 * order * order - (2 * k - 1) ** 2) / (8 * k * z)
        total = total + term
    return np.log1p(total) - np.log(z) / 2


def _series_where_far(order: Array, z: Array, near: Array, sign: int, constant: float) -> Array:
    far = rounded(z) > 1e4 * (1 + rounded(order) ** 2)
    return np.where(far, _bessel_far_out(order, z, sign) + constant, near) if np.any(far) else near


def log_ive(order: Array, z: Array) -> Array:
    fast = {0: "i0e", 1: "i1e"}.get(order) if isinstance(order, int) else None
    near = np.log(_from_scipy(fast, z) if fast else _from_scipy("ive", order, z))
    return _series_where_far(order, z, near, -1, -math.log(2 * math.pi) / 2)


def log_kve(order: Array, z: Array) -> Array:
    near = np.log(_from_scipy("kve", order, z))
    return _series_where_far(order, z, near, 1, math.log(math.pi / 2) / 2)


def _log_of_tail(tail: Array, complement: Array) -> Array:
    return np.where(tail > 0.5, np.log1p(-complement), np.log(tail))


def log_lower_gamma(a: Array, z: Array) -> Array:
    return _log_of_tail(_from_scipy("gammainc", a, z), _from_scipy("gammaincc", a, z))


def log_upper_gamma(a: Array, z: Array) -> Array:
    return _log_of_tail(_from_scipy("gammaincc", a, z), _from_scipy("gammainc", a, z))


def log_betainc(a: Array, b: Array, z: Array) -> Array:
    return _log_of_tail(_from_scipy("betainc", a, b, z), _from_scipy("betaincc", a, b, z))


def log_zeta(s: Array, q: Array) -> Array:
    return np.log(_from_scipy("zeta", s, q))


_DIFFERENCE_WEIGHTS = {
    1: np.array([3, -32, 168, -672, 0, 672, -168, 32, -3]) / 840,
    2: np.array([-9, 128, -1008, 8064, -14350, 8064, -1008, 128, -9]) / 5040,
}


def partial_derivative(
    function: Callable[..., Array], orders: tuple[int, ...], *at: Array
) -> Array:
    """A derivative in a special function's shape arguments, by eighth-order differences."""
    if not any(orders):
        return function(*at)
    slot = next(slot for slot, order in enumerate(orders) if order)
    others = tuple(order * (place != slot) for place, order in enumerate(orders))
    centre = rounded(at[slot])
    # These functions vary on the scale of the distance to their pole, or of its square root.
    room = np.abs(centre - (function.__name__ == "log_zeta"))
    room = np.maximum(room, function.__name__ in ("log_ive", "log_kve"))
    step = 0.02 * np.minimum(room, np.sqrt(room))
    total = 0.0
    for offset, weight in enumerate(_DIFFERENCE_WEIGHTS[orders[slot]], start=-4):
        moved = (*at[:slot], centre + offset * step, *at[slot + 1 :])
        total = total + weight * partial_derivative(function, others, *moved)
    return total / step ** orders[slot]
