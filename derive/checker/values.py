"""Scalars, vectors and matrices of mpmath numbers, combined as written mathematics combines them.

A vector is a column and has one dimension. Its transpose is a matrix of one row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import mpmath
import numpy as np
from mpmath import mpf

from derive.checker.tree import Unreadable

Value = Any  # an mpmath number, or an array of them

DIGITS = 60
STEP = mpf(2) ** -50  # of a central difference, which is then good to about 30 digits
TOLERANCE, NEGLIGIBLE = 1e-16, 1e-24
MAX_EXPONENT = 10**6


class Misfit(Exception):
    """Shapes that cannot be combined, or a value outside a function's domain."""


def is_array(value: Value) -> bool:
    return isinstance(value, np.ndarray)


def shape(value: Value) -> tuple[int, ...]:
    return value.shape if is_array(value) else ()


def flat(value: Value) -> list[Value]:
    return list(value.flat) if is_array(value) else [value]


def shaped(entries: Sequence[Value], like: tuple[int, ...]) -> Value:
    return np.array(entries, dtype=object).reshape(like) if like else entries[0]


def stacked(parts: Sequence[Value]) -> Value:
    if len({shape(part) for part in parts}) != 1:
        raise Misfit("the entries of a vector or matrix differ in shape")
    return np.array(parts, dtype=object)


def described(value: Value) -> str:
    match shape(value):
        case ():
            return "a number"
        case (length,):
            return f"a column of {length}"
        case (1, length):
            return f"a row of {length}"
    return f"a {' × '.join(map(str, shape(value)))} matrix"


def each(function: Callable[..., Value], *values: Value) -> Value:
    if not any(map(is_array, values)):
        return function(*values)
    if len({value.shape for value in values if is_array(value)}) > 1:
        raise Misfit("it combines " + " with ".join(map(described, values)))
    return np.frompyfunc(function, len(values), 1)(*values)


def add(left: Value, right: Value) -> Value:
    if not is_array(left) and not is_array(right):
        return left + right
    scalars = [value for value in (left, right) if not is_array(value)]
    spreads = scalars and (not scalars[0] or len(shape(left) + shape(right)) == 1)
    if shape(left) != shape(right) and not spreads:
        raise Misfit(f"it adds {described(right)} to {described(left)}")
    return left + right if is_array(left) else right + left


def multiply(left: Value, right: Value) -> Value:
    if not is_array(left) or not is_array(right):
        return left * right if is_array(left) else right * left
    if left.ndim == right.ndim == 1 and len(left) == len(right):
        return left @ right
    if left.ndim == 1 and right.ndim == 2 and len(right) == 1:
        return np.outer(left, right)
    if left.ndim != 2 or right.ndim > 2 or left.shape[1] != len(right):
        raise Misfit(f"it multiplies {described(left)} by {described(right)}")
    product = left @ right
    return product.item() if product.size == 1 else product


def divide(left: Value, right: Value) -> Value:
    if len(shape(right)) > 1:
        raise Unreadable("it divides by a matrix")
    return each(lambda a, b: a / b, left, right)


def transpose(value: Value) -> Value:
    if len(shape(value)) == 1:
        return value[None, :]
    return value if not is_array(value) else value[0] if len(value) == 1 else value.T


def _square(value: Value) -> Value:
    if len(shape(value)) != 2 or value.shape[0] != value.shape[1]:
        raise Misfit(f"{described(value)} stands where a square matrix is needed")
    return mpmath.matrix(value.tolist())


def power(base: Value, exponent: Value) -> Value:
    if len(shape(base)) == 2 and not is_array(exponent):
        _bounded(exponent * 10**4)
        exponent = int(exponent) if mpmath.isint(exponent) else exponent
        return np.array((_square(base) ** exponent).tolist(), dtype=object)
    return each(_scalar_power, base, exponent)


def _scalar_power(base: Value, exponent: Value) -> Value:
    _bounded(exponent * (mpmath.mag(base) if base else 1))
    return _real(base**exponent)


def _bounded(value: Value) -> Value:
    if abs(value) > MAX_EXPONENT:
        raise Unreadable("a power or an argument is too large to evaluate")
    return value


def _real(value: Value) -> Value:
    if isinstance(value, mpmath.mpc):
        raise Misfit("it takes a root or a logarithm of a negative number")
    return value


def determinant(value: Value) -> Value:
    return mpmath.det(_square(value)) if is_array(value) else value


def _trace(value: Value) -> Value:
    return mpmath.fsum(np.diagonal(_square(value).tolist())) if is_array(value) else value


def _diagonal(value: Value) -> Value:
    return np.diag(value) + mpf(0) if is_array(value) else value


def _absolute(value: Value) -> Value:
    """Bars around a matrix are its determinant."""
    return determinant(value) if len(shape(value)) == 2 else each(abs, value)


def _softmax(value: Value) -> Value:
    weights = each(mpmath.exp, value)
    return weights / mpmath.fsum(flat(weights))


def _entrywise(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *values: each(lambda *xs: _real(function(*map(_bounded, xs))), *values)


_FROM_MPMATH = (
    "exp sin cos tan atan atan2 sinh cosh tanh erf erfc sign gamma loggamma digamma factorial "
    "binomial beta sigmoid npdf zeta besseli"
)
BINARY_FUNCTIONS = frozenset({"binomial", "beta", "atan2", "besseli", "uppergamma", "lowergamma"})
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _entrywise(getattr(mpmath, name)) for name in _FROM_MPMATH.split()},
    "log": lambda value: each(lambda x: _real(mpmath.log(x)), value),
    "sqrt": lambda value: power(value, mpf(0.5)),
    "uppergamma": _entrywise(mpmath.gammainc),
    "lowergamma": _entrywise(lambda a, z: mpmath.gammainc(a, 0, z)),
    "ndtr": _entrywise(mpmath.ncdf),
    "trigamma": _entrywise(lambda x: mpmath.psi(1, x)),
    "logit": _entrywise(lambda p: mpmath.log(p / (1 - p))),
    "softplus": _entrywise(lambda z: mpmath.log1p(mpmath.exp(z))),
    "softmax": _softmax,
    "abs": _absolute,
    "norm": lambda value: mpmath.norm(flat(value)),
    "norm1": lambda value: mpmath.norm(flat(value), 1),
    "det": determinant,
    "logdet": lambda value: _real(mpmath.log(determinant(value))),
    "tr": _trace,
    "diag": _diagonal,
}


def median(entries: Sequence[Value]) -> Value:
    ordered = sorted(entries)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def close(
    left: Value, right: Value, tolerance: float = TOLERANCE, floor: float = NEGLIGIBLE
) -> bool:
    """Whether two values agree. A column agrees with the same row, and 0 with any zeros."""
    first, second = flat(left), flat(right)
    if not is_array(left) and not left:
        first = first * len(second)
    if not is_array(right) and not right:
        second = second * len(first)
    matrices = {shape(v) for v in (left, right) if len(shape(v)) > 1 and 1 not in shape(v)}
    if len(first) != len(second) or len(matrices) > 1:
        return False
    size = max(map(abs, first + second))
    allowed = max(size * tolerance, floor) if mpmath.isfinite(size) else 0
    return all(a == b or abs(a - b) <= allowed for a, b in zip(first, second, strict=True))


def shown(value: Value, digits: int = 5) -> str:
    if is_array(value):
        return "(" + ", ".join(shown(entry, digits) for entry in value) + ")"
    return str(mpmath.nstr(mpmath.chop(mpf(value), 1e-200), digits)).removesuffix(".0")
