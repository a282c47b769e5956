"""Confidence levels and tail probabilities, without SciPy."""

from __future__ import annotations

import math

import numpy as np

from derive.runtime.spec import Array

_SIDES = ("both", "lower", "upper")


def central_level(level: float, side: str) -> float:
    """The level of the two-sided interval that has the wanted ends."""
    if side not in _SIDES:
        raise ValueError(f"side is one of {', '.join(_SIDES)}, not {side!r}.")
    least = 0 if side == "both" else 0.5
    if not least < level < 1:
        raise ValueError(f"level is between {least} and 1, such as 0.95, not {level!r}.")
    return level if side == "both" else 2 * level - 1


def normal_reach(level: float) -> float:
    """z such that a standard normal lies within ±z with probability `level`."""
    from statistics import NormalDist  # late, as it is slow to import

    return -NormalDist().inv_cdf((1 - level) / 2)


def wald_interval(value: Array, stderr: Array, level: float) -> tuple[Array, Array]:
    margin = normal_reach(level) * stderr
    return value - margin, value + margin


def chi_square_tail(statistic: float, df: int) -> float:
    """The upper tail, as the finite sum that it is for a whole number of degrees of freedom."""
    if statistic <= 0 or statistic == math.inf:
        return float(statistic <= 0)
    half = statistic / 2
    powers = np.arange(df % 2 / 2, df / 2)
    terms = (math.exp(p * math.log(half) - half - math.lgamma(p + 1)) for p in powers)
    return min(1.0, math.fsum(terms) + df % 2 * math.erfc(math.sqrt(half)))
