"""Special functions that stay accurate where their textbook spelling would not.

Each class gives its derivative (`fdiff`) and its meaning in plain SymPy (`plain`). The runtime
function of the same name, in snake case, computes it.
"""

from __future__ import annotations

import re
from typing import Any

import sympy as sp
from sympy import Expr, exp, log, pi, sqrt
from sympy.functions.elementary.piecewise import ExprCondPair

from derive.runtime.numeric.elementary import LOG_OF_ZERO


class Special(sp.Function):
    """A real function that the runtime provides."""

    is_real = True

    def plain(self) -> Expr:
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> Expr | None:
        return plain(self)._eval_evalf(prec) if self.is_number else None


def runtime_name(function: type) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", function.__name__).lower()


def plain(expr: Expr) -> Expr:
    """`expr` with every special function spelt out."""
    return expr.replace(lambda node: isinstance(node, Special), lambda node: plain(node.plain()))


class Piecewise(sp.Piecewise):
    """Branches that stay as written. SymPy's own are simplified, slowly, at each rebuilding."""

    def __new__(cls, *pairs: Any, **_: object) -> Expr:
        kept = []
        for branch, condition in pairs:
            if condition != sp.false:
                kept.append(sp.Basic.__new__(ExprCondPair, sp.S(branch), sp.S(condition)))
            if condition == sp.true:
                break
        if not kept or kept[0].cond is sp.true:
            return kept[0].expr if kept else sp.nan
        return sp.Basic.__new__(cls, *kept)


class Softplus(Special):
    def plain(self) -> Expr:
        return log(1 + exp(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return Expit(self.args[0])


class Expit(Special):
    def plain(self) -> Expr:
        return 1 / (1 + exp(-self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * Expit(-self.args[0])


class Log1p(Special):
    def plain(self) -> Expr:
        return log(1 + self.args[0])

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / (1 + self.args[0])


class Expm1(Special):
    def plain(self) -> Expr:
        return exp(self.args[0]) - 1

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(self.args[0])


class Log1mexp(Special):
    def plain(self) -> Expr:
        return log(1 - exp(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        # This form of -1 / expm1(-a) has a derivative that cannot overflow either.
        return -exp(self.args[0] - self)


class LogExtremeCdf(Special):
    """The log of the distribution function that the complementary log-log link inverts."""

    def plain(self) -> Expr:
        return log(1 - exp(-exp(self.args[0])))

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(self.args[0] - exp(self.args[0]) - self)


class LogAddExp(Special):
    def plain(self) -> Expr:
        return log(sp.Add(*map(exp, self.args)))

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(self.args[argindex - 1] - self)


class Log1pOver(Special):
    """log(1 + c z) / c, which is z at c = 0. The last argument counts derivatives in c."""

    def plain(self) -> Expr:
        z, c, order = self.args
        slot = sp.Dummy()
        return (log(1 + slot * z) / slot).diff(slot, order).xreplace({slot: c})

    def fdiff(self, argindex: int = 1) -> Expr:
        z, c, order = self.args
        if argindex == 2:
            return Log1pOver(z, c, order + 1)
        return sp.factorial(order) * (-z) ** order / (1 + c * z) ** (order + 1)


class ExpMinusOneOver(Special):
    """(exp(c z) - 1) / c, which is z at c = 0. The last argument counts derivatives in c."""

    def plain(self) -> Expr:
        z, c, order = self.args
        slot = sp.Dummy()
        return ((exp(slot * z) - 1) / slot).diff(slot, order).xreplace({slot: c})

    def fdiff(self, argindex: int = 1) -> Expr:
        z, c, order = self.args
        return ExpMinusOneOver(z, c, order + 1) if argindex == 2 else z**order * exp(c * z)


class QuadraticRoot(Special):
    """The root at which a u² + b u + c rises through zero."""

    def plain(self) -> Expr:
        a, b, c = self.args
        return (sqrt(b**2 - 4 * a * c) - b) / (2 * a)

    def fdiff(self, argindex: int = 1) -> Expr:
        a, b, _ = self.args
        return -(self ** (3 - argindex)) / (2 * a * self + b)


class LogAbs(Special):
    """The log of an absolute value, which has no corner wherever it is finite."""

    def plain(self) -> Expr:
        return log(Magnitude(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / self.args[0]


class FlooredLog(Special):
    """The logarithm of data that may be 0, where a huge negative number stands for -inf.

    Then x**k = exp(k log x) and its derivatives in k are all 0 at x = 0, not NaN.
    """

    @classmethod
    def eval(cls, z: Expr) -> Expr | None:
        if z.is_number:
            return sp.Integer(LOG_OF_ZERO) if z == 0 else log(z)
        return None

    def plain(self) -> Expr:
        return log(self.args[0])

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / self.args[0]


def _normal_logpdf(z: Expr) -> Expr:
    return -(z**2) / 2 - log(2 * pi) / 2


class Ndtr(Special):
    """The standard normal distribution function."""

    def plain(self) -> Expr:
        return sp.erfc(-self.args[0] / sqrt(2), evaluate=False) / 2

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(-(self.args[0] ** 2) / 2) / sqrt(2 * pi)


class LogNdtr(Special):
    def plain(self) -> Expr:
        return log(Ndtr(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return InverseMills(self.args[0])


class InverseMills(Special):
    """The normal density over the normal distribution function."""

    def plain(self) -> Expr:
        return exp(_normal_logpdf(self.args[0])) / Ndtr(self.args[0])

    def fdiff(self, argindex: int = 1) -> Expr:
        return -self * (self.args[0] + self)


class LogNdtrBetween(Special):
    """The log-probability that a standard normal lies between its two arguments."""

    def plain(self) -> Expr:
        return log(Ndtr(self.args[1]) - Ndtr(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return (-1) ** argindex * exp(_normal_logpdf(self.args[argindex - 1]) - self)


class Partial(Special):
    """A derivative with no formula, which the runtime takes by high-order differences.

    The arguments are the function's name, the tuple of orders, and then its own arguments.
    """

    @classmethod
    def of(cls, function: Expr, argindex: int) -> Expr:
        orders = [int(at == argindex) for at in range(1, len(function.args) + 1)]
        return cls(sp.Symbol(type(function).__name__), sp.Tuple(*orders), *function.args)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return sp.Tuple(*self.args[2:]).free_symbols

    @property
    def function(self) -> type[Special]:
        function: type[Special] = globals()[self.args[0].name]
        return function

    def plain(self) -> Expr:
        _, orders, *arguments = self.args
        slots = [sp.Dummy("t") for _ in arguments]
        counts = [(slot, order) for slot, order in zip(slots, orders, strict=True) if order]
        return sp.Subs(sp.Derivative(plain(self.function(*slots)), *counts), slots, arguments)

    def fdiff(self, argindex: int = 1) -> Expr:
        name, orders, *arguments = self.args
        raised = [order + (at == argindex) for at, order in enumerate(orders, start=3)]
        return Partial(name, sp.Tuple(*raised), *arguments)


class LogIve(Special):
    """log(exp(-z) I(order, z)), with I the modified Bessel function of the first kind."""

    def plain(self) -> Expr:
        return log(sp.besseli(*self.args)) - self.args[1]

    def fdiff(self, argindex: int = 1) -> Expr:
        return Partial.of(self, 1) if argindex == 1 else LogIveSlope(*self.args, 1)


class LogIveSlope(Special):
    """A derivative of `LogIve` in z: the first or the second, as the last argument says."""

    def plain(self) -> Expr:
        order, z, times = self.args
        ratio = sp.besseli(order + 1, z) / sp.besseli(order, z)
        if times == 1:
            return ratio + order / z - 1
        return 1 - ratio**2 - (2 * order + 1) * ratio / z - order / z**2

    def fdiff(self, argindex: int = 1) -> Expr:
        return _next_slope(self, argindex)


def _next_slope(slope: Special, argindex: int) -> Expr:
    order, z, times = slope.args
    if argindex == 1:
        return Partial.of(slope, 1)
    if times > 1:
        raise sp.core.function.ArgumentIndexError(slope, argindex)
    return slope.func(order, z, 2)


class LogKve(Special):
    """log(exp(z) K(order, z)), with K the modified Bessel function of the second kind."""

    def plain(self) -> Expr:
        return log(sp.besselk(*self.args)) + self.args[1]

    def fdiff(self, argindex: int = 1) -> Expr:
        return Partial.of(self, 1) if argindex == 1 else LogKveSlope(*self.args, 1)


class LogKveSlope(Special):
    """A derivative of `LogKve` in z: the first or the second, as the last argument says."""

    def plain(self) -> Expr:
        order, z, times = self.args
        ratio = sp.besselk(order - 1, z) / sp.besselk(order, z)
        if times == 1:
            return 1 - ratio - order / z
        return 1 - ratio**2 - (2 * order - 1) * ratio / z + order / z**2

    def fdiff(self, argindex: int = 1) -> Expr:
        return _next_slope(self, argindex)


def _gamma_logpdf(shape: Expr, z: Expr) -> Expr:
    return (shape - 1) * log(z) - z - sp.loggamma(shape)


class LogLowerGamma(Special):
    """The log of the regularised lower incomplete gamma function."""

    def plain(self) -> Expr:
        return log(sp.lowergamma(*self.args, evaluate=False) / sp.gamma(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return Partial.of(self, 1) if argindex == 1 else exp(_gamma_logpdf(*self.args) - self)


class LogUpperGamma(Special):
    """The log of the regularised upper incomplete gamma function."""

    def plain(self) -> Expr:
        return log(sp.uppergamma(*self.args, evaluate=False) / sp.gamma(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return Partial.of(self, 1) if argindex == 1 else -exp(_gamma_logpdf(*self.args) - self)


class LogGammaTail(Special):
    """The log of the upper incomplete gamma function, whose shape may be negative."""

    def plain(self) -> Expr:
        return log(sp.uppergamma(*self.args, evaluate=False))

    def fdiff(self, argindex: int = 1) -> Expr:
        a, z = self.args
        return Partial.of(self, 1) if argindex == 1 else -exp((a - 1) * log(z) - z - self)


class LogBetainc(Special):
    """The log of the regularised incomplete beta function, with arguments a, b and z."""

    def plain(self) -> Expr:
        a, b, z = self.args
        return log(sp.betainc_regularized(a, b, 0, z))

    def fdiff(self, argindex: int = 1) -> Expr:
        a, b, z = self.args
        if argindex < 3:
            return Partial.of(self, argindex)
        log_beta = sp.loggamma(a) + sp.loggamma(b) - sp.loggamma(a + b)
        return exp((a - 1) * log(z) + (b - 1) * Log1p(-z) - log_beta - self)


class LogZeta(Special):
    """The log of the Hurwitz zeta function, with arguments s and q."""

    def plain(self) -> Expr:
        return log(sp.zeta(*self.args))

    def fdiff(self, argindex: int = 1) -> Expr:
        s, q = self.args
        return Partial.of(self, 1) if argindex == 1 else -s * exp(LogZeta(s + 1, q) - self)


class Magnitude(Special):
    """The absolute value, without the complex parts that SymPy's `Abs` brings to derivatives."""

    def plain(self) -> Expr:
        return sp.Abs(self.args[0])

    def fdiff(self, argindex: int = 1) -> Expr:
        return Sign(self.args[0])


class Sign(Special):
    def plain(self) -> Expr:
        return sp.sign(self.args[0])

    def fdiff(self, argindex: int = 1) -> Expr:
        return sp.S.Zero


# SymPy's own functions that pass through unchanged, with the call that computes each.
ORDINARY: dict[type, str] = {
    sp.exp: "np.exp",
    sp.log: "np.log",
    sp.sin: "np.sin",
    sp.cos: "np.cos",
    sp.tan: "np.tan",
    sp.asin: "np.arcsin",
    sp.acos: "np.arccos",
    sp.atan: "np.arctan",
    sp.atan2: "np.arctan2",
    sp.sinh: "np.sinh",
    sp.cosh: "np.cosh",
    sp.tanh: "np.tanh",
    sp.asinh: "np.arcsinh",
    sp.acosh: "np.arccosh",
    sp.atanh: "np.arctanh",
    sp.floor: "np.floor",
    sp.ceiling: "np.ceil",
    sp.Mod: "np.mod",
    sp.loggamma: "loggamma",
    sp.gamma: "gamma_function",
    sp.polygamma: "polygamma",
    sp.erf: "erf",
    sp.erfinv: "erfinv",
    sp.besselj: "besselj",
    sp.bessely: "bessely",
    sp.Ei: "expi",
    sp.LambertW: "lambertw",
}
