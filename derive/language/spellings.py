"""SymPy's many functions, respelt with the few that the algebra knows."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp
from sympy import Expr, exp, gamma, sqrt
from sympy.codegen import cfunctions

from derive.algebra import functions as fn
from derive.algebra.signs import weak_sign


def _absolute(z: Expr) -> Expr:
    return weak_sign(z) * z if weak_sign(z) else fn.Magnitude(z)


def _largest(first: Expr, *others: Expr) -> Expr:
    if not others:
        return first
    rest = _largest(*others)
    return sp.Piecewise((first, first >= rest), (rest, True))


def _smallest(first: Expr, *others: Expr) -> Expr:
    if not others:
        return first
    rest = _smallest(*others)
    return sp.Piecewise((first, first <= rest), (rest, True))


def _step(z: Expr, at_zero: Expr = sp.S.Half) -> Expr:
    # In a density, a step marks a closed support, so its value at 0 is taken as 1 by default.
    return sp.Piecewise((1, z > 0 if at_zero == 0 else z >= 0), (0, True))


def _incomplete_beta(a: Expr, b: Expr, low: Expr, high: Expr) -> Expr:
    if high == 1:
        return exp(fn.LogBetainc(b, a, 1 - low))
    return exp(fn.LogBetainc(a, b, high)) - (0 if low == 0 else exp(fn.LogBetainc(a, b, low)))


def _beta(a: Expr, b: Expr) -> Expr:
    return gamma(a) * gamma(b) / gamma(a + b)


SPELLINGS: dict[type, Callable[..., Expr]] = {
    sp.Abs: _absolute,
    sp.sign: fn.Sign,
    sp.Max: _largest,
    sp.Min: _smallest,
    sp.Heaviside: _step,
    sp.factorial: lambda k: gamma(k + 1),
    sp.binomial: lambda n, k: gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1)),
    sp.RisingFactorial: lambda z, k: gamma(z + k) / gamma(z),
    sp.FallingFactorial: lambda z, k: gamma(z + 1) / gamma(z - k + 1),
    sp.beta: _beta,
    sp.erf: lambda z: 2 * fn.Ndtr(sqrt(2) * z) - 1,
    sp.erfc: lambda z: 2 * fn.Ndtr(-sqrt(2) * z),
    sp.besseli: lambda order, z: exp(fn.LogIve(order, z) + z),
    sp.besselk: lambda order, z: exp(fn.LogKve(order, z) - z),
    sp.lowergamma: lambda a, z: gamma(a) * exp(fn.LogLowerGamma(a, z)),
    sp.uppergamma: lambda a, z: gamma(a) * exp(fn.LogUpperGamma(a, z)),
    sp.betainc_regularized: _incomplete_beta,
    sp.betainc: lambda a, b, low, high: _beta(a, b) * _incomplete_beta(a, b, low, high),
    sp.zeta: lambda s, q=1: exp(fn.LogZeta(s, q)),
    sp.sec: lambda z: 1 / sp.cos(z),
    sp.csc: lambda z: 1 / sp.sin(z),
    sp.cot: lambda z: sp.cos(z) / sp.sin(z),
    sp.sech: lambda z: 1 / sp.cosh(z),
    sp.csch: lambda z: 1 / sp.sinh(z),
    sp.coth: lambda z: 1 / sp.tanh(z),
    sp.acot: lambda z: sp.atan(1 / z),
    sp.sinc: lambda z: sp.Piecewise((1, sp.Eq(z, 0)), (sp.sin(z) / z, True)),
    sp.conjugate: lambda z: z,
    sp.re: lambda z: z,
    cfunctions.log1p: lambda z: sp.log(1 + z),
    cfunctions.expm1: lambda z: exp(z) - 1,
    cfunctions.log10: lambda z: sp.log(z) / sp.log(10),
    cfunctions.log2: lambda z: sp.log(z) / sp.log(2),
}
