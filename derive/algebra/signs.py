"""Signs and ranges of expressions, by interval arithmetic over the declared domains.

SymPy's assumptions cannot say p < 1, and asking them about a large sum is slow.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from math import inf

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.ir import Element, Kind, Range, params_of

POSITIVE = Range(0, inf)
NON_NEGATIVE = Range(0, inf, False)
_NEGATIVE = Range(-inf, 0)
_FIXED_RANGES: dict[type, Range] = {
    fn.Softplus: POSITIVE,
    fn.InverseMills: POSITIVE,
    fn.Expit: Range(0, 1),
    fn.Ndtr: Range(0, 1),
    fn.Log1mexp: _NEGATIVE,
    fn.LogExtremeCdf: _NEGATIVE,
    fn.LogNdtr: _NEGATIVE,
    fn.LogNdtrBetween: _NEGATIVE,
    fn.LogLowerGamma: _NEGATIVE,
    fn.LogUpperGamma: _NEGATIVE,
    fn.LogBetainc: _NEGATIVE,
    fn.Magnitude: NON_NEGATIVE,
    fn.Sign: Range(-1, 1, False, False),
    sp.Abs: NON_NEGATIVE,
    sp.cosh: Range(1, inf, False),
}


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -inf


_INCREASING: dict[type, Callable[[float], float]] = {
    sp.exp: lambda value: math.exp(value) if value < 700 else inf,
    fn.Expm1: lambda value: math.expm1(value) if value < 700 else inf,
    sp.log: _log,
    fn.FlooredLog: _log,
    fn.Log1p: lambda value: _log(1 + value),
    sp.atan: math.atan,
    sp.tanh: math.tanh,
    sp.sinh: lambda value: math.sinh(value) if abs(value) < 700 else value * inf,
    sp.asinh: math.asinh,
    sp.erf: math.erf,
}


@lru_cache(maxsize=1 << 16)
def range_of(expr: Expr, interior: bool = False) -> Range:
    """A range that holds `expr`; with `interior`, parameters stay off their closed edges."""
    if isinstance(expr, Element):
        tensor = expr.tensor
        if tensor.kind is Kind.LET:
            return range_of(tensor.body, interior)
        return Range(*tensor.range[:2]) if interior and tensor.kind is Kind.PARAM else tensor.range
    if expr.is_number:
        value = expr.evalf()
        is_real = value.is_Number and value is not sp.nan
        return Range(float(value), float(value), False, False) if is_real else Range()
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Function):
        return Range()
    if type(expr) in _FIXED_RANGES:
        return _FIXED_RANGES[type(expr)]
    if isinstance(expr, fn.Partial):
        return Range()
    if isinstance(expr, sp.Piecewise):
        return _hull([range_of(pair.expr, interior) for pair in expr.args if pair.expr != sp.nan])
    parts = [range_of(argument, interior) for argument in expr.args]
    if expr.is_Add:
        return reduce(_add, parts)
    if expr.is_Mul:
        return reduce(_multiply, parts)
    if expr.is_Pow:
        return _power(parts[0], expr.exp)
    if type(expr) in _INCREASING:
        function, (low, high, open_low, open_high) = _INCREASING[type(expr)], parts[0]
        return Range(function(low), function(high), open_low, open_high)
    if isinstance(expr, sp.sin | sp.cos):
        return _wave(parts[0], 0.0 if isinstance(expr, sp.sin) else -math.pi / 2)
    if isinstance(expr, fn.Log1pOver | fn.ExpMinusOneOver) and expr.args[2] == 0:
        return _multiply(parts[0], POSITIVE)
    if isinstance(expr, sp.gamma):
        # What the data subtract, as in (n - k)!, is taken to leave the argument positive.
        moving = (term for term in sp.Add.make_args(expr.args[0]) if params_of(term))
        return POSITIVE if _positive(parts[0]) or all(map(is_non_negative, moving)) else Range()
    return Range()


def _hull(ranges: list[Range]) -> Range:
    low, open_low = min((values.low, values.open_low) for values in ranges)
    high, closed_high = max((values.high, not values.open_high) for values in ranges)
    return Range(low, high, open_low, not closed_high)


def _wave(angle: Range, start: float) -> Range:
    """The range of a sine wave that rises through zero at `start`."""
    if not start <= angle.low <= angle.high <= start + math.pi:
        return Range(-1, 1, False, False)
    touches = (angle.low == start and not angle.open_low) or (
        angle.high == start + math.pi and not angle.open_high
    )
    return Range(0, 1, not touches, False)


def _add(a: Range, b: Range) -> Range:
    return Range(
        a.low + b.low, a.high + b.high, a.open_low or b.open_low, a.open_high or b.open_high
    )


def _multiply(a: Range, b: Range) -> Range:
    corners = [
        (
            0.0 if 0 in (x, y) else x * y,
            (x_open or y_open) and not ((x == 0 and not x_open) or (y == 0 and not y_open)),
        )
        for x, x_open in ((a.low, a.open_low), (a.high, a.open_high))
        for y, y_open in ((b.low, b.open_low), (b.high, b.open_high))
    ]
    low, open_low = min(corners)
    high, open_high = max(corners, key=lambda corner: (corner[0], not corner[1]))
    return Range(low, high, open_low, open_high)


def _power(base: Range, exponent: Expr) -> Range:
    if not exponent.is_Number:
        if base.low < 0 and not params_of(exponent):  # it may be an odd whole number
            return Range()
        if 0 <= base.low <= base.high <= 1 and is_non_negative(exponent):
            return Range(0, 1, _positive(base), False)
        return POSITIVE if _positive(base) else NON_NEGATIVE
    if base.low < 0 and exponent.is_Integer:
        if base.high <= 0:
            mirrored = _power(Range(-base.high, -base.low, base.open_high, base.open_low), exponent)
            sign = -1.0 if exponent.is_odd else 1.0
            return _multiply(mirrored, Range(sign, sign, False, False))
        if exponent.is_odd:
            return Range()
        return NON_NEGATIVE if exponent > 0 else POSITIVE
    power = float(exponent)
    low, high = (_INCREASING[sp.exp](power * _log(end)) for end in base[:2])
    if power > 0:
        return Range(low, high, base.open_low and base.low >= 0, base.open_high)
    return Range(high, low, base.open_high, base.open_low)


def _positive(values: Range) -> bool:
    return values.low > 0 or (values.low == 0 and values.open_low)


def is_positive(expr: Expr, interior: bool = False) -> bool:
    return _positive(range_of(expr, interior))


def is_non_negative(expr: Expr) -> bool:
    return range_of(expr).low >= 0


def weak_sign(expr: Expr) -> int:
    """1 where `expr` is never negative, -1 where it is never positive, and 0 if unknown."""
    values = range_of(expr)
    return 1 if values.low >= 0 else -1 if values.high <= 0 else 0


def range_of_total(body: Expr) -> Range:
    """The range of a sum of one or more values of `body`, with positive weights."""
    return _multiply(range_of(body), POSITIVE)
