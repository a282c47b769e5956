"""Special functions, from SciPy where it has them, and in extended precision where that helps."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from derive.runtime.numeric.elementary import log1mexp
from derive.runtime.numeric.extended import Extended, polynomial, rounded
from derive.runtime.spec import Array

_STIRLING_FROM = 30  # from here on, twelve terms of Stirling's series give 31 digits
_SERIES_BELOW = (1e-32, 0.02, 0.02, 0.05)  # by order of derivative, where a quotient cancels
_UNDERFLOWS = 1e-280  # a tail below this is worked out on the log scale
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
    if type(z) is np.ndarray and z.size > 2000 and 0 < z.min() <= (most := z.max()) < z.size / 8:
        whole = z.astype(np.intp)
        if not np.count_nonzero(whole != z):  # counts repeat, so a table is quicker
            return _from_scipy("gammaln", np.arange(int(most) + 1.0)).take(whole)
    plain = _from_scipy("gammaln", z)
    if _anywhere(rounded(z) < 0):  # there Γ may be negative, and SciPy gives the log of its size
        plain = np.where(_from_scipy("gammasgn", z) < 0, np.nan, plain)
    return _gamma_family(z, 0, plain)


def digamma(z: Array) -> Array:
    return _gamma_family(z, 1, _from_scipy("digamma", z))


def trigamma(z: Array) -> Array:
    return _gamma_family(z, 2, _from_scipy("zeta", 2.0, z))


def polygamma(order: int, z: Array) -> Array:
    return _from_scipy("polygamma", order, z)


def gamma_function(z: Array) -> Array:
    return _from_scipy("gamma", z)


def log_abs(z: Array) -> Array:
    return np.log(np.abs(z))


def log_extreme_cdf(z: Array) -> Array:
    """log(1 - exp(-exp(z)))."""
    return np.where(z < -80, z, log1mexp(-np.exp(z)))


def quadratic_root(a: Array, b: Array, c: Array) -> Array:
    """The root at which a u² + b u + c rises, by whichever formula subtracts nothing."""
    spread = np.sqrt(b * b - 4 * a * c)
    return np.where(b > 0, -2 * c / (b + spread), (spread - b) / (2 * a))


def _over(z: Array, c: Array, order: int, plain: Array, series: Callable[[int], float]) -> Array:
    """Derivative `order` in c of f(c z) / c: `plain`, or near c z = 0 from the series of f(t)/t."""
    t = c * z
    near = np.abs(rounded(t)) < _SERIES_BELOW[order]
    if not _anywhere(near):
        return plain
    powers = range(order, order + (12 if order else 1))
    terms: list[Array] = [series(k) * math.perm(k, order) for k in powers]
    return np.where(near, z ** (order + 1) * polynomial(t, terms), plain)


def log1p_over(z: Array, c: Array, order: int) -> Array:
    """log(1 + c z) / c, or a derivative of it in c, through c = 0."""
    plain = np.divide(np.log1p(c * z), c)
    for k in range(1, order + 1):
        plain = (-math.factorial(k - 1) * (-z / (1 + c * z)) ** k - k * plain) / c
    return _over(z, c, order, plain, lambda k: (-1) ** k / (k + 1))


def exp_minus_one_over(z: Array, c: Array, order: int) -> Array:
    """(exp(c z) - 1) / c, or a derivative of it in c, through c = 0."""
    plain = np.divide(np.expm1(c * z), c)
    for k in range(1, order + 1):
        plain = (z**k * np.exp(c * z) - k * plain) / c
    return _over(z, c, order, plain, lambda k: 1 / math.factorial(k + 1))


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


def _bessel_far_out(order: Array, z: Array, sign: int, times: int) -> Array:
    """The log of the asymptotic series of a scaled I (`sign` 1) or K (-1), or its derivative."""
    terms = [1.0]
    for k in range(1, 11):
        terms.append(-terms[-1] * sign * (4 * order * order - (2 * k - 1) ** 2) / (8 * k * z))
    excess = sum(terms[1:])
    if times == 0:
        return np.log1p(excess) - np.log(z) / 2 + math.log(math.pi**-sign / 2) / 2
    first = sum(k * term for k, term in enumerate(terms)) / (1 + excess)
    second = sum(k * (k + 1) * term for k, term in enumerate(terms)) / (1 + excess)
    return -(first + 0.5) / z if times == 1 else (second - first * first + 0.5) / (z * z)


def _anywhere(flags: Array) -> bool:
    """`np.any`, without its cost on a single number."""
    return bool(flags.any() if isinstance(flags, np.ndarray) else flags)


def _series_where_far(order: Array, z: Array, near: Array, sign: int, times: int = 0) -> Array:
    far = rounded(z) > 100 * (1 + rounded(order) ** 2)
    return np.where(far, _bessel_far_out(order, z, sign, times), near) if _anywhere(far) else near


def _mended(values: Array, broken: Array, formula: Callable[..., Array], *at: Array) -> Array:
    """`values`, with `formula` in place of those that under- or overflowed."""
    if not _anywhere(broken):
        return values
    values, broken, *arguments = np.broadcast_arrays(values, broken, *map(rounded, at))
    values = values.copy()
    values[broken] = formula(*(argument[broken].astype(float) for argument in arguments))
    return values[()]


def _debye(order: Array, z: Array, sign: int) -> Array:
    """The log of a scaled Bessel function of large order: I for sign 1, and K for -1."""
    root = np.hypot(order, z)
    p = (order / root) ** 2
    terms = [
        (3 - 5 * p) / 24,
        (81 - 462 * p + 385 * p**2) / 1152,
        (30375 - 369603 * p + 765765 * p**2 - 425425 * p**3) / 414720,
    ]
    series = sum(term * (sign / root) ** k for k, term in enumerate(terms, start=1))
    exponent = order**2 / (root + z) + order * np.log(z / (order + root))
    return sign * exponent + np.log1p(series) + np.log(np.pi**-sign / (2 * root)) / 2


def _log_ive_tiny(order: Array, z: Array) -> Array:
    first_terms = order * np.log(z / 2) - loggamma(order + 1) + z * z / (4 * order + 4) - z
    return np.where(z * z < 1e-6 * order, first_terms, _debye(order, z, 1))


def _log_kve_huge(order: Array, z: Array) -> Array:
    order = np.abs(order)
    first_terms = loggamma(order) - order * np.log(z / 2) - z * z / (4 * order - 4) + z
    return np.where(z * z < 1e-6 * order, first_terms - math.log(2), _debye(order, z, -1))


def log_ive(order: Array, z: Array) -> Array:
    fast = {0: "i0e", 1: "i1e"}.get(order) if isinstance(order, int) else None
    scaled = _from_scipy(fast, z) if fast else _from_scipy("ive", order, z)
    near = _mended(np.log(scaled), (scaled < _UNDERFLOWS) & (order > 0), _log_ive_tiny, order, z)
    return _series_where_far(order, z, near, 1)


def log_kve(order: Array, z: Array) -> Array:
    scaled = _from_scipy("kve", order, z)
    near = _mended(np.log(scaled), (scaled == np.inf) & (z > 0), _log_kve_huge, order, z)
    return _series_where_far(order, z, near, -1)


def _bessel_slope(order: Array, z: Array, times: int, sign: int) -> Array:
    function = log_ive if sign > 0 else log_kve
    z = np.maximum(z, 1e-150)  # the limits at 0 are then reached without dividing by it
    ratio = np.exp(function(order + sign, z) - function(order, z))
    if times == 1:
        near = sign * (ratio + order / z - 1)
    else:
        near = 1 - ratio * ratio - (2 * order + sign) * ratio / z - sign * order / (z * z)
    return _series_where_far(order, z, near, sign, times)


def log_ive_slope(order: Array, z: Array, times: int) -> Array:
    return _bessel_slope(order, z, times, 1)


def log_kve_slope(order: Array, z: Array, times: int) -> Array:
    return _bessel_slope(order, z, times, -1)


def _log_of_tail(tail: Array, complement: Array, deep: Callable[..., Array], *at: Array) -> Array:
    near = np.where(tail > 0.5, np.log1p(-complement), np.log(tail))
    return _mended(near, (tail < _UNDERFLOWS) & np.isfinite(rounded(at[-1])), deep, *at)


def _fraction(partial: Callable[[int], tuple[Array, Array]], depth: int = 100) -> Array:
    """The continued fraction a₁ / (b₁ + a₂ / (b₂ + ...)), with `partial(k)` as aₖ and bₖ."""
    value = 0.0
    for k in range(depth, 0, -1):
        above, below = partial(k)
        value = above / (below + value)
    return value


def _log_gamma_beyond(a: Array, z: Array) -> Array:
    """log Γ(a, z) by Legendre's fraction, for z of at least 1 and well above a."""
    ratio = _fraction(lambda k: ((k - 1) * (a - k + 1) if k > 1 else 1, z + 2 * k - 1 - a))
    return a * np.log(z) - z + np.log(ratio)


def _log_lower_gamma_tiny(a: Array, z: Array) -> Array:
    def partial(k: int) -> tuple[Array, Array]:
        return 1 if k == 1 else z * (k // 2 if k % 2 else 1 - a - k // 2), a + k - 1

    return a * np.log(z) - z + np.log(_fraction(partial)) - loggamma(a)


def _log_betainc_tiny(a: Array, b: Array, z: Array) -> Array:
    def partial(k: int) -> tuple[Array, Array]:
        m = (k - 1) // 2
        above = m * (b - m) if k % 2 else -(a + m) * (a + b + m)
        return 1 if k == 1 else above * z / ((a + k - 2) * (a + k - 1)), 1

    size = a * np.log(z) + b * np.log1p(-z) - np.log(a) - _from_scipy("betaln", a, b)
    return size + np.log(_fraction(partial))


def log_lower_gamma(a: Array, z: Array) -> Array:
    tails = _from_scipy("gammainc", a, z), _from_scipy("gammaincc", a, z)
    return _log_of_tail(*tails, _log_lower_gamma_tiny, a, z)


def log_upper_gamma(a: Array, z: Array) -> Array:
    tails = _from_scipy("gammaincc", a, z), _from_scipy("gammainc", a, z)
    return _log_of_tail(*tails, lambda a, z: _log_gamma_beyond(a, z) - loggamma(a), a, z)


def _log_gamma_tail_of_small_shape(a: Array, z: Array) -> Array:
    """The integral beyond max(z, 1), plus the series for the part between z and 1."""
    start = np.log(np.minimum(z, 1))
    within = sum(
        -((-1) ** k) * exp_minus_one_over(start, a + k, 0) / math.factorial(k) for k in range(20)
    )
    return np.logaddexp(_log_gamma_beyond(a, np.maximum(z, 1)), np.log(within))


def log_gamma_tail(a: Array, z: Array) -> Array:
    """log Γ(a, z), for any real a."""
    a, z = rounded(a), rounded(z)
    ordinary = log_upper_gamma(np.maximum(a, 0.5), z) + loggamma(np.maximum(a, 0.5))
    return _mended(ordinary, np.less(a, 0.5), _log_gamma_tail_of_small_shape, a, z)


def log_betainc(a: Array, b: Array, z: Array) -> Array:
    tails = _from_scipy("betainc", a, b, z), _from_scipy("betaincc", a, b, z)
    return _log_of_tail(*tails, _log_betainc_tiny, a, b, z)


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
    room = np.maximum(room, function.__name__.startswith(("log_ive", "log_kve")))
    if function.__name__ == "log_gamma_tail":  # it has no pole, and bends as z to the power a does
        room = np.maximum(room, 1) / (1 + np.abs(np.log(np.minimum(rounded(at[1]), 1))) / 4)
    step = 0.02 * np.minimum(room, np.sqrt(room))
    total = 0.0
    for offset, weight in enumerate(_DIFFERENCE_WEIGHTS[orders[slot]], start=-4):
        moved = (*at[:slot], centre + offset * step, *at[slot + 1 :])
        total = total + weight * partial_derivative(function, others, *moved)
    return total / step ** orders[slot]
