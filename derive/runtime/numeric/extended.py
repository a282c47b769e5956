"""Arrays of about 31 significant digits, each number the sum of two floats.

Generated code runs on them unchanged, through NumPy's override protocols. The runtime turns to
them only where it has measured that float64 loses too much.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from derive.runtime.spec import Array

EXTENDED_EPSILON = 2.0**-102


class Extended(NDArrayOperatorsMixin):
    def __init__(self, high: Array, low: Array = None) -> None:
        self.high = np.asarray(high, dtype=float)
        self.low = np.zeros(self.high.shape) if low is None else np.asarray(low)

    @classmethod
    def of(cls, value: Array) -> Extended:
        if isinstance(value, Extended):
            return value
        if getattr(value, "denominator", 1) != 1:  # a fraction
            return cls(float(value), float(value - type(value)(float(value))))
        if isinstance(value, list | tuple):
            parts = [cls.of(item) for item in value]
            return cls([part.high for part in parts], [part.low for part in parts])
        return cls(value)

    def _both(self, move: Callable[[Array], Array]) -> Extended:
        return Extended(move(self.high), move(self.low))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.high.shape

    @property
    def ndim(self) -> int:
        return self.high.ndim

    @property
    def T(self) -> Extended:
        return self.transpose()

    def transpose(self, *axes: Any) -> Extended:
        return self._both(lambda part: part.transpose(*axes))

    def reshape(self, *shape: Any) -> Extended:
        return self._both(lambda part: part.reshape(*shape))

    def take(self, indices: Array, axis: int) -> Extended:
        return self._both(lambda part: part.take(indices, axis))

    def __getitem__(self, key: Any) -> Extended:
        return self._both(lambda part: part[key])

    def __setitem__(self, key: Any, value: Array) -> None:
        value = Extended.of(value)
        self.high[key], self.low[key] = value.high, value.low

    def __len__(self) -> int:
        return len(self.high)

    def __iter__(self) -> Iterator[Extended]:
        return (self[at] for at in range(len(self)))

    def __float__(self) -> float:
        return float(self.high)

    def sum(self, axis: int | None = None) -> Extended:
        terms = self.reshape(-1) if axis is None else self._both(lambda p: np.moveaxis(p, axis, 0))
        rest = Extended(np.zeros(terms.shape[1:]))
        while len(terms) > 1:
            half = len(terms) // 2
            rest = rest + terms[-1] if len(terms) % 2 else rest
            terms = terms[:half] + terms[half : 2 * half]
        return rest + terms[0] if len(terms) else rest

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Array, **_: Any) -> Array:
        if method != "__call__":
            return NotImplemented
        operands = [Extended.of(operand) for operand in inputs]
        if ufunc in _COMPARISONS:
            first, second = operands
            by_low = ufunc(first.low, second.low)
            return np.where(first.high == second.high, by_low, ufunc(first.high, second.high))
        if ufunc in _EXTENDED_UFUNCS:
            return _EXTENDED_UFUNCS[ufunc](*operands)
        result = ufunc(*(operand.high for operand in operands))  # no more digits to be had
        return result if result.dtype == bool else Extended(result)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Array:
        if function is np.where:
            taken, *sides = arguments
            first, second = map(Extended.of, sides)
            taken = rounded(taken)
            return Extended(*(np.where(taken, *parts) for parts in _parts(first, second)))
        if function is np.einsum and len(arguments) == 2:
            return self._both(lambda part: np.einsum(arguments[0], part))
        if function in (np.stack, np.concatenate):
            parts = _parts(*map(Extended.of, arguments[0]))
            return Extended(*(function(part, *arguments[1:], **keywords) for part in parts))
        if function is np.broadcast_to:
            return self._both(lambda part: function(part, *arguments[1:], **keywords))
        return function(self.high) if function in (np.shape, np.ndim) else NotImplemented


def _parts(*values: Extended) -> tuple[list[Array], list[Array]]:
    return [value.high for value in values], [value.low for value in values]


def rounded(value: Array) -> Array:
    """The nearest float64 values."""
    return value.high[()] if isinstance(value, Extended) else value


def _renormalised(high: Array, low: Array) -> Extended:
    low = np.where(np.isfinite(low), low, 0.0)  # beside an infinity, the error term is NaN
    total = high + low
    return Extended(total, np.where(np.isfinite(total), low - (total - high), 0.0))


def _add(a: Extended, b: Extended) -> Extended:
    total = a.high + b.high
    taken = total - a.high
    return _renormalised(total, (a.high - (total - taken)) + (b.high - taken) + (a.low + b.low))


def _halves_of(value: Array) -> tuple[Array, Array]:
    """Two floats of 26 bits each, whose products are exact."""
    spread = value * (2.0**27 + 1)
    upper = spread - (spread - value)
    return upper, value - upper


def _multiply(a: Extended, b: Extended) -> Extended:
    product = a.high * b.high
    (a1, a2), (b1, b2) = _halves_of(a.high), _halves_of(b.high)
    error = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
    return _renormalised(product, error + (a.high * b.low + a.low * b.high))


def _divide(a: Extended, b: Extended) -> Extended:
    quotient = a.high / b.high
    return _renormalised(quotient, (a - b * quotient).high / b.high)


def _square_root(a: Extended) -> Extended:
    root = Extended(np.sqrt(a.high))
    return _renormalised(root.high, (a - root * root).high / (2 * root.high))


def _raised(base: Extended, exponent: Extended) -> Array:
    power = exponent.high
    if power.ndim or power % 1 or abs(power) > 16:
        size = np.exp(exponent * np.log(abs(base)))
        return size * np.where(base.high < 0, (-1.0) ** power, 1.0)
    result = base if power else Extended(np.ones(base.shape))
    for _ in range(int(abs(power)) - 1):
        result = result * base
    return result if power >= 0 else 1 / result


def _matrix_product(a: Extended, b: Extended) -> Array:
    if b.ndim == 1:
        return (a * b).sum(-1)
    if a.ndim == 1:
        return (a[:, None] * b).sum(-2)
    columns = [(a * b[..., None, :, at]).sum(-1) for at in range(b.shape[-1])]
    return np.stack(columns, axis=-1)


def polynomial(z: Array, coefficients: list[Extended]) -> Array:
    """Σ coefficients[k] z^k, by Horner's rule."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * z + coefficient
    return total


_LOG_2 = Extended(0.6931471805599453, 2.3190468138462996e-17)
_TWO_PI = Extended(6.283185307179586, 2.4492935982947064e-16)


@cache
def _inverse_factorials() -> list[Extended]:
    return [1 / Extended(math.factorial(k)) for k in range(1, 18)]


def _scaled(a: Extended, power_of_two: Array) -> Array:
    return Extended(np.ldexp(a.high, power_of_two), np.ldexp(a.low, power_of_two))


def _exponential_parts(a: Array) -> tuple[Array, Array]:
    """k and m with exp(a) = 2^k (1 + m)."""
    a = np.where(np.abs(a.high) > 800, np.clip(a.high, -800, 800), a)
    twos = np.nan_to_num(np.round(a.high / _LOG_2.high))
    small = _scaled(a - _LOG_2 * twos, -5)
    excess = small * polynomial(small, _inverse_factorials()[:12])
    for _ in range(5):
        excess = excess * (excess + 2)
    return twos.astype(int), excess


def _exponential(a: Extended) -> Extended:
    twos, excess = _exponential_parts(a)
    return _scaled(excess + 1, twos)


def _exponential_less_one(a: Extended) -> Array:
    twos, excess = _exponential_parts(a)
    return np.where(twos == 0, excess, _scaled(excess + 1, twos) - 1)


def _log_near_one(excess: Extended) -> Array:
    """log(1 + excess), by one Newton step from float64."""
    guess = np.log1p(excess.high)
    reached = _exponential_less_one(Extended(guess))
    return _renormalised(guess, (excess - reached).high / (1 + reached.high))


def _logarithm(a: Extended) -> Array:
    twos = np.frexp(a.high * 0.75)[1]
    usual = _log_near_one(_scaled(a, -twos) - 1) + _LOG_2 * twos
    return np.where((a.high > 0) & np.isfinite(a.high), usual, np.log(a.high))


def _logarithm_of_one_plus(a: Extended) -> Array:
    return np.where(np.abs(a.high) < 0.5, _log_near_one(a), _logarithm(a + 1))


def _sine_and_cosine(a: Extended) -> tuple[Extended, Extended]:
    small = _scaled(a - _TWO_PI * np.round(a.high / _TWO_PI.high), -5)
    square = -small * small
    sine = small * polynomial(square, _inverse_factorials()[::2])
    cosine = np.sqrt(1 - sine * sine)
    for _ in range(5):
        sine, cosine = 2 * sine * cosine, 1 - 2 * sine * sine
    return sine, cosine


def _angle(y: Extended, x: Extended) -> Extended:
    guess = np.arctan2(y.high, x.high)
    sine, cosine = _sine_and_cosine(Extended(guess))
    return _renormalised(guess, (y * cosine - x * sine).high / (x * cosine + y * sine).high)


_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_EXTENDED_UFUNCS: dict[np.ufunc, Callable[..., Array]] = {
    np.add: _add,
    np.subtract: lambda a, b: _add(a, -b),
    np.negative: lambda a: Extended(-a.high, -a.low),
    np.multiply: _multiply,
    np.divide: _divide,
    np.power: _raised,
    np.matmul: _matrix_product,
    np.sqrt: _square_root,
    np.absolute: lambda a: np.where(a.high < 0, -a, a),
    np.maximum: lambda a, b: np.where(a < b, b, a),
    np.minimum: lambda a, b: np.where(a > b, b, a),
    np.exp: _exponential,
    np.expm1: _exponential_less_one,
    np.log: _logarithm,
    np.log1p: _logarithm_of_one_plus,
    np.sin: lambda a: _sine_and_cosine(a)[0],
    np.cos: lambda a: _sine_and_cosine(a)[1],
    np.tan: lambda a: _divide(*_sine_and_cosine(a)),
    np.arctan2: _angle,
    np.arctan: lambda a: _angle(a, Extended(1.0)),
    np.sinh: lambda a: (np.expm1(a) - np.expm1(-a)) / 2,
    np.cosh: lambda a: (np.exp(a) + np.exp(-a)) / 2,
    np.tanh: lambda a: np.sign(a.high) * -np.expm1(-2 * abs(a)) / (1 + np.exp(-2 * abs(a))),
}
