"""Rewrites that make equivalent spellings of a density into one that cannot overflow."""

from __future__ import annotations

import sympy as sp
from sympy import Add, Expr, Mul, exp, log

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.collect import collect, name_arguments
from derive.algebra.conditions import taken_branches
from derive.algebra.ir import Element, Graph, Kind, params_of
from derive.algebra.limits import through_limits
from derive.algebra.rational import hidden, multiplied_out
from derive.algebra.signs import is_non_negative, is_positive, weak_sign
from derive.algebra.substitute import inline_lets

_SYMMETRIC_CDFS = (fn.Ndtr, fn.Expit)  # 1 - F(z) = F(-z)
_LOG_COMPLEMENTS = {
    fn.LogLowerGamma: fn.LogUpperGamma,
    fn.LogUpperGamma: fn.LogLowerGamma,
    fn.LogBetainc: lambda a, b, z: fn.LogBetainc(b, a, 1 - z),
}
_LOGS = {
    sp.gamma: sp.loggamma,
    fn.Ndtr: fn.LogNdtr,
    fn.Expit: lambda z: -fn.Softplus(-z),
    fn.Expm1: lambda z: z + fn.Log1mexp(-z),
    sp.cosh: lambda z: fn.LogAddExp(z, -z) - log(2),
    sp.sinh: lambda z: z + fn.Log1mexp(-2 * z) - log(2),
    sp.tanh: lambda z: fn.Log1mexp(-2 * z) - fn.Softplus(-2 * z),
}
_TAKEN_AS_POSITIVE = (sp.gamma, sp.Piecewise)  # as factors of a density
_MOST_OPERATIONS_TO_EXPAND = 60


def stabilise(graph: Graph, expr: Expr) -> Expr:
    """`expr` in stable form, with each value that a function is applied to behind a name."""
    return name_arguments(graph, collect(graph, through_limits(Stabiliser(graph).value(expr))))


def absolute(z: Expr) -> Expr:
    """|z|, with the factors of known sign outside."""
    rest, signed = sums.partition(sums.common_factors(z), lambda factor: weak_sign(factor) != 0)
    outside = weak_sign(signed) * signed
    return outside if rest == 1 else outside * fn.Magnitude(rest)


class Stabiliser:
    """Two mutually recursive rewrites: of a value, and of a value's logarithm."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def value(self, expr: Expr) -> Expr:
        if expr.is_Atom or isinstance(expr, fn.Partial):
            return expr
        if isinstance(expr, log):
            return self.log(expr.args[0])
        if isinstance(expr, sp.Piecewise):
            return Add(*(taken * self.value(branch) for taken, branch in self._branches(expr)))
        if expr.is_Add:
            return _subtractions(Add(*map(self.value, Add.make_args(_complements(expr)))))
        if expr.is_Mul or expr.is_Pow or isinstance(expr, exp | sp.gamma):
            return self._product(expr)
        if isinstance(expr, sp.Abs | fn.Magnitude):
            return absolute(self.value(expr.args[0]))
        return expr.func(*map(self.value, expr.args))

    def _branches(self, piecewise: Expr) -> list[tuple[Expr, Expr]]:
        pairs = taken_branches(piecewise)
        return [(sums.indicator(self.graph, taken), branch) for branch, taken in pairs]

    def _product(self, expr: Expr) -> Expr:
        """Factors that could overflow apart are joined in one exponential."""
        exponents, kept = [], []
        for factor in Mul.make_args(expr):
            base, power = (factor, sp.S.One) if isinstance(factor, exp) else factor.as_base_exp()
            if isinstance(base, exp):
                exponents.append(self.value(base.args[0]) * self.value(power))
            elif not power.is_Number and is_non_negative(factor):
                exponents.append(self.value(power) * self.log(base))
            elif (isinstance(base, sp.gamma) and is_positive(base)) or (
                power.is_negative and base.is_Add and _is_sum_of_exponentials(base)
            ):
                exponents.append(power * self.log(base))
            elif factor.is_Number and not 1e-100 < abs(factor) < 1e100:
                kept.append(sp.sign(factor))
                exponents.append(self.log(abs(factor)))
            elif isinstance(base, sp.gamma):
                kept.append(sp.gamma(self.value(base.args[0])) ** self.value(power))
            else:
                kept.append(self.value(base) ** self.value(power))
        return Mul(*kept) * _exponential(Add(*exponents))

    def log(self, expr: Expr) -> Expr:
        if isinstance(expr, Element):
            return self._log_of_element(expr)
        if isinstance(expr, exp):
            exponent = self.value(expr.args[0])
            unscaled = exponent.as_coeff_Mul()[1]
            return inline_lets(self.graph, exponent, lambda named: named == unscaled)
        if isinstance(expr, sp.Piecewise):
            return Add(*(taken * self.log(branch) for taken, branch in self._branches(expr)))
        if expr.is_Mul:
            return self._log_of_product(expr)
        if expr.is_Pow:
            base, power = expr.args
            if power.is_even:
                return power * self._log_of_magnitude(base)
            return self.value(power) * self.log(base)
        if expr.is_Add:
            return self._log_of_sum(expr)
        if expr == 0:
            return fn.FlooredLog(0)
        if expr.is_Number and expr.is_positive and not 1e-100 < expr < 1e100:
            return sp.Rational(log(expr.evalf()))  # exp would split a Float off again
        if expr.is_Rational and max(abs(expr.p), expr.q) > 2**53:
            return log(expr.evalf())
        if expr.is_Atom:
            return -log(expr.q) if expr.is_Rational and expr.p == 1 else log(expr)
        if isinstance(expr, sp.Abs | fn.Magnitude):
            return Add(*map(self._log_of_magnitude, Mul.make_args(expr.args[0])))
        if type(expr) in _LOGS:
            return _LOGS[type(expr)](self.value(expr.args[0]))
        return log(self.value(expr))

    def _log_of_magnitude(self, expr: Expr) -> Expr:
        if sign := weak_sign(expr):
            return self.log(expr) if sign > 0 else self._log_of_negated(expr)
        return fn.LogAbs(self.value(expr))

    def _log_of_negated(self, factor: Expr) -> Expr:
        """log(-factor), for one factor of a product."""
        if factor.is_Pow and factor.exp.is_odd:
            return factor.exp * self._log_of_negated(factor.base)
        if isinstance(factor, fn.Expm1):
            return _log1mexp(self.value(factor.args[0]))
        return self.log(-factor) if factor.is_Add or factor.is_Number else log(-self.value(factor))

    def _log_of_element(self, element: Element) -> Expr:
        if element.tensor.kind is Kind.SUM:
            body, (index,) = self.graph.opened(element)
            if _has_exponential(body) and is_non_negative(body):
                terms = name_arguments(self.graph, self.log(body))
                return sums.logsumexp(self.graph, terms, index)
        return log(element)

    def _log_of_product(self, expr: Expr) -> Expr:
        logs, unknown, sign = [], [], 1
        for factor in expr.args:
            base, power = factor.as_base_exp()
            if weak_sign(factor) < 0:
                logs.append(self._log_of_negated(factor))
                sign = -sign
            elif weak_sign(factor) or not power.is_Number or isinstance(base, _TAKEN_AS_POSITIVE):
                logs.append(self.log(factor))
            else:
                unknown.append(factor)
        rest = Mul(*unknown)
        if rest.is_Mul:
            return Add(*logs, log(self.value(sign * rest)))
        return _merged_softplus(
            Add(*logs, self.log(rest) if sign > 0 else self._log_of_negated(rest))
        )

    def _log_of_sum(self, expr: Expr) -> Expr:
        expr = _complements(_without_tanh(expr))
        expr = _cancelled(sums.common_factors(expr))
        if not expr.is_Add:
            return self.log(expr)
        terms = expr.args
        if len(terms) == 2 and (between := _normal_interval(*terms)):
            scale, low, high = between
            return self.log(scale) + fn.LogNdtrBetween(self.value(low), self.value(high))
        if _is_sum_of_exponentials(expr):
            logs = [self.log(term) for term in terms]
            if len(logs) == 2 and 0 in logs:
                return fn.Softplus(sums.common_factors(Add(*logs)))
            return fn.LogAddExp(*logs)
        signs = [weak_sign(term) for term in terms]
        if sorted(signs) == [-1, 1] and _has_exponential(expr):
            larger, smaller = terms if signs[0] > 0 else terms[::-1]
            upper, lower = self.log(larger), self.log(-smaller)
            if upper == 0 and type(lower) in _LOG_COMPLEMENTS:
                return _LOG_COMPLEMENTS[type(lower)](*lower.args)
            return upper + _log1mexp(sums.common_factors(lower - upper))
        value = self.value(expr)
        if isinstance(value, exp | fn.Expit):
            return self.log(value)
        return fn.Log1p(value - 1) if value.as_coeff_Add()[0] == 1 else log(value)


def _log1mexp(z: Expr) -> Expr:
    """Where z is -exp(η), η itself is the argument, since exp(η) may underflow."""
    return fn.LogExtremeCdf((-z).args[0]) if isinstance(-z, exp) else fn.Log1mexp(z)


def _without_tanh(expr: Expr) -> Expr:
    """1 - tanh z and 1 - tanh² z cancel in the tails, and their spellings with expit do not."""
    found = {term.as_coeff_Mul()[1] for term in expr.args}
    spelt = {t: 2 * fn.Expit(2 * t.args[0]) - 1 for t in found if isinstance(t, sp.tanh)}
    for square in found:
        if square.is_Pow and square.exp == 2 and isinstance(square.base, sp.tanh):
            spelt[square] = 1 - sp.cosh(square.base.args[0]) ** -2
    return Add(*(c * spelt.get(f, f) for c, f in (term.as_coeff_Mul() for term in expr.args)))


def _merged_softplus(expr: Expr) -> Expr:
    """z - softplus(z) as -softplus(-z), which does not cancel for large z."""
    for term in Add.make_args(expr):
        multiple, softplus = term.as_coeff_Mul()
        if isinstance(softplus, fn.Softplus) and multiple == -1:
            (z,) = softplus.args
            if set(Add.make_args(z)) <= set(Add.make_args(expr)):
                return expr - z - term - fn.Softplus(-z)
    return expr


def _has_exponential(expr: Expr) -> bool:
    """Whether a term has a factor that a parameter can push past the range of float64."""
    return any(
        params_of(factor)
        and (
            isinstance(factor, (exp, sp.gamma, *_SYMMETRIC_CDFS))
            or (factor.is_Pow and (not factor.exp.is_Number or _has_exponential(factor.base)))
        )
        for term in Add.make_args(expr)
        for factor in Mul.make_args(term)
    )


def _is_sum_of_exponentials(expr: Expr) -> bool:
    return _has_exponential(expr) and all(map(is_non_negative, expr.args))


def _exponential(exponent: Expr) -> Expr:
    for softplus in sorted(exponent.atoms(fn.Softplus), key=sp.default_sort_key):
        (z,) = softplus.args
        if exponent == -softplus:
            return fn.Expit(-z)
        if exponent + softplus - z == 0:
            return fn.Expit(z)
    return exp(sums.common_factors(exponent))


def _complements(expr: Expr) -> Expr:
    """c - c F(z) as c F(-z), which keeps its accuracy in the upper tail."""
    if not expr.is_Add:
        return expr
    for term in expr.args:
        scale, cdf = sums.partition(term, lambda factor: isinstance(factor, _SYMMETRIC_CDFS))
        if isinstance(cdf, _SYMMETRIC_CDFS) and -scale in expr.args:
            return _complements(expr - term + scale - scale * cdf.func(-cdf.args[0]))
    return expr


def _subtractions(expr: Expr) -> Expr:
    """c exp(z) - c as c expm1(z), and 2 Φ(z) - 1 as the error function."""
    if not expr.is_Add:
        return expr
    for term in expr.args:
        scale, varying = sums.partition(term, lambda factor: isinstance(factor, exp | fn.Ndtr))
        if isinstance(varying, exp) and -scale in expr.args:
            return expr - term + scale + scale * fn.Expm1(varying.args[0])
        if isinstance(varying, fn.Ndtr) and -scale / 2 in expr.args:
            return expr - term + scale / 2 + scale / 2 * sp.erf(varying.args[0] / sp.sqrt(2))
    return expr


def _cancelled(expr: Expr) -> Expr:
    """A sum over one denominator, where its terms then cancel, as in 1 - 1/(1 + exp(-z))."""
    if not expr.is_Add or sp.count_ops(expr) > _MOST_OPERATIONS_TO_EXPAND:
        return expr
    rational, shown = hidden(expr)
    numerator, denominator = rational.as_numer_denom()
    numerator = multiplied_out(numerator)
    if len(Add.make_args(numerator)) >= len(expr.args):
        return expr
    return (numerator / denominator).xreplace(shown)


def _normal_interval(first: Expr, second: Expr) -> tuple[Expr, Expr, Expr] | None:
    """The scale and limits of c Φ(high) - c Φ(low)."""
    (scale, high), (other, low) = first.as_coeff_Mul(), second.as_coeff_Mul()
    if not (isinstance(high, fn.Ndtr) and isinstance(low, fn.Ndtr) and scale == -other):
        return None
    if scale < 0:
        high, low = low, high
    return abs(scale), low.args[0], high.args[0]
