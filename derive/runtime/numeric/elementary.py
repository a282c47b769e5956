"""Stable forms of elementary functions, in either precision."""

from __future__ import annotations

from functools import reduce

import numpy as np

from derive.runtime.numeric.extended import rounded
from derive.runtime.spec import EPSILON, Array

# Stands for log 0 where a count of 0 may multiply it. Its fourth power is still finite.
LOG_OF_ZERO = -1e60


def floored_log(value: Array) -> Array:
    return np.maximum(np.log(value), LOG_OF_ZERO)


def floored_log1p(value: Array) -> Array:
    return np.maximum(np.log1p(value), LOG_OF_ZERO)


def softplus(z: Array) -> Array:
    """log(1 + exp(z))."""
    if np.max(rounded(z), initial=0.0) < 700:  # nothing overflows, and this is half the work
        return np.log1p(np.exp(z))
    return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))


def expit(z: Array) -> Array:
    return 1 / (1 + np.exp(-z))


def log1mexp(z: Array) -> Array:
    """log(1 - exp(z)), for z < 0."""
    return np.where(z > -0.7, np.log(-np.expm1(z)), np.log1p(-np.exp(z)))


def integer_power(base: Array, exponent: int) -> Array:
    """By repeated squaring. NumPy's own power is many times slower for a negative base."""
    if exponent == 1:
        return base
    square = integer_power(base * base, exponent // 2)
    return square * base if exponent % 2 else square


def largest(*values: Array) -> Array:
    return reduce(np.maximum, values)


def smallest(*values: Array) -> Array:
    return reduce(np.minimum, values)


def _finite_or_zero(values: Array) -> Array:
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0.0)


def log_add_exp(*terms: Array) -> Array:
    """log Σ exp(term)."""
    shift = _finite_or_zero(largest(*map(rounded, terms)))
    return shift + np.log(reduce(np.add, (np.exp(term - shift) for term in terms)))


def logsumexp(values: Array) -> Array:
    """log Σ exp(values) along the last axis."""
    if values.ndim > 1 and values.shape[-1] <= 8:  # NumPy reduces a short last axis slowly
        return log_add_exp(*(values[..., at] for at in range(values.shape[-1])))
    shift = _finite_or_zero(rounded(values).max(axis=-1))
    return shift + np.log(np.exp(values - shift[..., None]).sum(-1))


def one_hot(labels: Array, classes: int) -> Array:
    return (labels == np.arange(classes)[:, None]).astype(float).T  # long inner loops


def barrier(*terms: Array) -> Array:
    """0 where the terms total at least 0, up to their rounding, and -inf elsewhere."""
    values = [rounded(term) for term in terms]
    return np.where(sum(values) >= -2 * EPSILON * sum(map(abs, values)), 0.0, -np.inf)
