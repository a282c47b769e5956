"""SymPy's many functions, respelt with the few that the algebra knows."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp
from sympy import Expr, exp, log, sqrt
from sympy.codegen import cfunctions, numpy_nodes

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import has_data, params_of
from derive.algebra.signs import is_non_negative, is_positive
from derive.algebra.stabilise import absolute

_LARGEST_EXACT = 20  # past this, exact factorials and powers would grow without use


def _gamma(z: Expr) -> Expr:
    return sp.gamma(z.evalf() if z.is_Number and z > _LARGEST_EXACT else z)


def _loggamma(z: Expr) -> Expr:
    return sp.loggamma(z.evalf() if z.is_Number and z > _LARGEST_EXACT else z)


def _power(base: Expr, power: Expr) -> Expr:
    if base == 0:
        return fn.Piecewise((1, sp.Eq(power, 0)), (0, True))
    if power.is_Rational and max(abs(power.p), power.q) > 50 * _LARGEST_EXACT:
        power = power if power.is_Integer and not base.atoms(sp.Number) else power.evalf()
    return base**power


def _extreme(relation: type, first: Expr, *others: Expr) -> Expr:
    """The first value that stands in `relation` to all later ones."""
    values = (first, *others)

    def beats(value: Expr, rival: Expr) -> Expr:
        # With one symbol on both sides, SymPy's Piecewise turns a condition round without end.
        shared = value.free_symbols & rival.free_symbols
        return relation((value - rival).primitive()[1], 0) if shared else relation(value, rival)

    return fn.Piecewise(
        *(
            (value, sp.And(*(beats(value, later) for later in values[at + 1 :])))
            for at, value in enumerate(values)
        )
    )


def _step(z: Expr, at_zero: Expr = sp.S.Half) -> Expr:
    # In a density, a step marks a closed support, so its value at 0 is taken as 1 by default.
    return fn.Piecewise((1, z > 0 if at_zero == 0 else z >= 0), (0, True))


def _from_zero(z: Expr, at_zero: Expr, elsewhere: Expr) -> Expr:
    """A function of `z`, with a branch for rows that make `z` 0, where its slope is infinite."""
    datum = sums.partition(z, lambda factor: has_data(factor) and not params_of(factor))[1]
    if is_positive(datum) or datum.has(sp.Piecewise):
        return elsewhere
    return fn.Piecewise((at_zero, sp.Eq(datum, 0)), (elsewhere, True))


def _lower_gamma(a: Expr, z: Expr) -> Expr:
    return _gamma(a) * _from_zero(z, sp.S.Zero, exp(fn.LogLowerGamma(a, z)))


def _upper_gamma(a: Expr, z: Expr) -> Expr:
    if not is_positive(a):
        return exp(fn.LogGammaTail(a, z))
    return _gamma(a) * _from_zero(z, sp.S.One, exp(fn.LogUpperGamma(a, z)))


def _incomplete_beta(a: Expr, b: Expr, low: Expr, high: Expr) -> Expr:
    def up_to(z: Expr, a: Expr = a, b: Expr = b) -> Expr:
        return z if z in (0, 1) else _from_zero(z, sp.S.Zero, exp(fn.LogBetainc(a, b, z)))

    return up_to(1 - low, b, a) if high == 1 else up_to(high) - up_to(low)


def _beta(a: Expr, b: Expr) -> Expr:
    return _gamma(a) * _gamma(b) / _gamma(a + b)


def _bessel_i(order: Expr, z: Expr) -> Expr:
    if is_non_negative(z) or not order.is_Integer:
        return exp(fn.LogIve(order, z) + z)
    return fn.Sign(z) ** (order % 2) * exp(fn.LogIve(order, absolute(z)) + absolute(z))


def _polygamma(order: Expr, z: Expr) -> Expr:
    if not (order.is_Integer and order >= 0):
        raise NotImplementedError
    return sp.polygamma(order, z)


def _harmonic(count: Expr, power: Expr = sp.S.One) -> Expr:
    if power == 1:
        return sp.polygamma(0, count + 1) + sp.EulerGamma
    if not (count.is_Integer and count <= 10 * _LARGEST_EXACT):
        raise NotImplementedError
    return sp.Add(*(exp(-power * log(k)) for k in range(1, count + 1)))


SPELLINGS: dict[type, Callable[..., Expr]] = {
    sp.Pow: _power,
    sp.UnevaluatedExpr: lambda z: z,
    sp.Abs: fn.Magnitude,
    sp.sign: fn.Sign,
    sp.frac: lambda z: z - sp.floor(z),
    sp.Max: lambda *values: _extreme(sp.Ge, *values),
    sp.Min: lambda *values: _extreme(sp.Le, *values),
    sp.Heaviside: _step,
    sp.gamma: _gamma,
    sp.loggamma: _loggamma,
    sp.polygamma: _polygamma,
    sp.digamma: lambda z: sp.polygamma(0, z),
    sp.trigamma: lambda z: sp.polygamma(1, z),
    sp.harmonic: _harmonic,
    sp.factorial: lambda k: _gamma(k + 1),
    sp.binomial: lambda n, k: _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1)),
    sp.RisingFactorial: lambda z, k: _gamma(z + k) / _gamma(z),
    sp.FallingFactorial: lambda z, k: _gamma(z + 1) / _gamma(z - k + 1),
    sp.beta: _beta,
    sp.erf: lambda z: 2 * fn.Ndtr(sqrt(2) * z) - 1,
    sp.erfc: lambda z: 2 * fn.Ndtr(-sqrt(2) * z),
    sp.erf2: lambda low, high: 2 * fn.Ndtr(sqrt(2) * high) - 2 * fn.Ndtr(sqrt(2) * low),
    sp.erfcinv: lambda z: sp.erfinv(1 - z),
    sp.besseli: _bessel_i,
    sp.besselk: lambda order, z: exp(fn.LogKve(order, z) - z),
    sp.LambertW: lambda z: sp.LambertW(z),  # the principal branch only
    sp.lowergamma: _lower_gamma,
    sp.uppergamma: _upper_gamma,
    sp.expint: lambda order, z: z ** (order - 1) * _upper_gamma(1 - order, z),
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
    sp.sinc: lambda z: fn.Piecewise((1, sp.Eq(z, 0)), (sp.sin(z) / z, True)),
    sp.conjugate: lambda z: z,
    sp.re: lambda z: z,
    sp.acoth: lambda z: sp.atanh(1 / z),
    numpy_nodes.logaddexp: lambda a, b: log(exp(a) + exp(b)),
    cfunctions.exp2: lambda z: 2**z,
    cfunctions.hypot: lambda a, b: sqrt(a**2 + b**2),
    cfunctions.log1p: lambda z: log(1 + z),
    cfunctions.expm1: lambda z: exp(z) - 1,
    cfunctions.log10: lambda z: log(z) / log(10),
    cfunctions.log2: lambda z: log(z) / log(2),
}
