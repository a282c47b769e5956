"""Rewrites that make equivalent spellings of a density into one that cannot overflow."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp
from sympy import Add, Expr, Mul, exp, log

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import (
    Element,
    Graph,
    Kind,
    has_data,
    is_kind,
    params_of,
    per_row,
    varies,
)
from derive.algebra.rational import hidden
from derive.algebra.signs import is_non_negative, is_positive, weak_sign
from derive.algebra.substitute import inline_lets

_SYMMETRIC_CDFS = (fn.Ndtr, fn.Expit)  # 1 - F(z) = F(-z)
_LOG_COMPLEMENTS = {fn.LogLowerGamma: fn.LogUpperGamma, fn.LogUpperGamma: fn.LogLowerGamma}
_ARGUMENT_ROLES = {exp: "exponent", sp.Pow: "base", fn.LogAddExp: "log_term"}
_MOST_OPERATIONS_TO_EXPAND = 60


def stabilise(graph: Graph, expr: Expr) -> Expr:
    """`expr` in stable form, with each value that a function is applied to behind a name."""
    return name_arguments(graph, _collect(graph, Stabiliser(graph).value(expr)))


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
        return expr.func(*map(self.value, expr.args))

    def _branches(self, piecewise: Expr) -> list[tuple[Expr, Expr]]:
        branches, untaken = [], sp.true
        for branch, condition in piecewise.args:
            branches.append((sums.indicator(self.graph, sp.And(untaken, condition)), branch))
            untaken = sp.And(untaken, sp.Not(condition))
        return branches

    def _product(self, expr: Expr) -> Expr:
        """Factors that could overflow apart are joined in one exponential."""
        exponents, kept = [], []
        for factor in Mul.make_args(expr):
            base, power = (factor, sp.S.One) if isinstance(factor, exp) else factor.as_base_exp()
            if isinstance(base, exp):
                exponents.append(self.value(base.args[0]))
            elif not power.is_Number and not weak_sign(base) < 0:
                exponents.append(self.value(power) * self._log_of_base(base))
            elif (isinstance(base, sp.gamma) and is_positive(base)) or (
                power.is_negative and base.is_Add and _is_sum_of_exponentials(base)
            ):
                exponents.append(power * self.log(base))
            else:
                kept.append(self.value(base) ** self.value(power))
        return Mul(*kept) * _exponential(Add(*exponents))

    def _log_of_base(self, base: Expr) -> Expr:
        def may_be_zero(node: Expr) -> bool:
            inner = node.args[0] if isinstance(node, log) else sp.S.One
            return has_data(inner) and not params_of(inner) and not is_positive(inner)

        return self.log(base).replace(may_be_zero, lambda node: fn.FlooredLog(node.args[0]))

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
            if power.is_even and not is_non_negative(base):
                return power * log(fn.Magnitude(self.value(base)))
            return self.value(power) * self.log(base)
        if expr.is_Add:
            return self._log_of_sum(expr)
        if expr.is_Atom:
            return -log(expr.q) if expr.is_Rational and expr.p == 1 else log(expr)
        z = self.value(expr.args[0])
        rules = {
            sp.gamma: lambda: sp.loggamma(z),
            fn.Ndtr: lambda: fn.LogNdtr(z),
            fn.Expit: lambda: -fn.Softplus(-z),
            fn.Expm1: lambda: z + fn.Log1mexp(-z),
            sp.cosh: lambda: fn.LogAddExp(z, -z) - log(2),
            sp.sinh: lambda: z + fn.Log1mexp(-2 * z) - log(2),
        }
        return rules.get(type(expr), lambda: log(self.value(expr)))()

    def _log_of_element(self, element: Element) -> Expr:
        if element.tensor.kind is Kind.SUM:
            body, (index,) = self.graph.opened(element)
            if _has_exponential(body) and is_non_negative(body):
                terms = name_arguments(self.graph, self.log(body))
                return sums.logsumexp(self.graph, terms, index)
        return log(element)

    def _log_of_product(self, expr: Expr) -> Expr:
        known: list[Expr] = []
        unknown: list[Expr] = []
        for factor in expr.args:
            if weak_sign(factor) < 0:
                unknown.append(sp.S.NegativeOne)
                factor = -factor
            splits = is_non_negative(factor) or isinstance(factor, sp.gamma | sp.Piecewise)
            base = factor.as_base_exp()[0]
            (known if splits or isinstance(base, sp.gamma) else unknown).append(factor)
        logs = Add(*map(self.log, known))
        rest = Mul(*unknown)
        if not rest.is_Mul:
            return logs + self.log(rest)
        sign, rest = rest.as_coeff_Mul()
        if rest.is_Pow and rest.exp.is_odd:
            return logs + rest.exp * self.log(sign * rest.base)
        if isinstance(rest, fn.Expm1):
            return logs + fn.Log1mexp(self.value(rest.args[0]))
        return logs + log(self.value(sign * rest))

    def _log_of_sum(self, expr: Expr) -> Expr:
        expr = _complements(expr.replace(sp.tanh, lambda z: 2 * fn.Expit(2 * z) - 1))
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
            return upper + fn.Log1mexp(sums.common_factors(lower - upper))
        value = self.value(expr)
        if not value.is_Add and value != expr and not value.has(fn.Expm1):
            return self.log(value)
        return fn.Log1p(value - 1) if value.as_coeff_Add()[0] == 1 else log(value)


def _has_exponential(expr: Expr) -> bool:
    """Whether a term has a factor that a parameter can push past the range of float64."""
    return any(
        params_of(factor)
        and (
            isinstance(factor, (exp, *_SYMMETRIC_CDFS))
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
    numerator = sp.expand_mul(numerator)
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


def _collect(graph: Graph, expr: Expr) -> Expr:
    """One term for each function of the parameters, with the data that multiply it added up."""
    coefficients = _coefficients(graph, expr)
    for function in list(coefficients):
        if isinstance(function, fn.Softplus) and function.args[0].could_extract_minus_sign():
            (z,) = function.args
            mirrored = expr.xreplace({function: fn.Softplus(-z) + z})
            if len(shorter := _coefficients(graph, mirrored)) <= len(coefficients):
                expr, coefficients = mirrored, shorter
    terms = []
    for function, coefficient in coefficients.items():
        if coefficient.is_Add and function != 1:
            coefficient = min(coefficient, sp.expand_mul(coefficient), key=sp.count_ops)
        terms.append(_guarded(graph, coefficient, function))
    return _joined_logs(_like_terms(Add(*terms)))


def _like_terms(expr: Expr) -> Expr:
    """(1 - k) log s - log s as -k log s."""
    multiples: dict[Expr, list[Expr]] = defaultdict(list)
    for term in Add.make_args(expr):
        multiple, shared = sums.partition(
            term, lambda factor: per_row(factor) or factor.is_Function
        )
        multiples[shared].append(multiple)
    terms = []
    for shared, found in multiples.items():
        total = sp.expand_mul(Add(*found))
        shorter = len(Add.make_args(total)) < len(found)
        terms += [shared * multiple for multiple in ([total] if shorter else found)]
    return Add(*terms)


def _joined_logs(expr: Expr) -> Expr:
    """log 2 + log π as log 2π."""
    if not (expr.is_Add or expr.is_Mul):
        return expr
    if expr.is_Mul:
        return Mul(*map(_joined_logs, expr.args))
    numbers: dict[Expr, Expr] = defaultdict(lambda: sp.S.One)
    others = []
    for term in map(_joined_logs, expr.args):
        multiple, logs = sums.partition(term, lambda f: isinstance(f, log) and f.is_number)
        if isinstance(logs, log):
            numbers[multiple] *= logs.args[0]
        else:
            others.append(term)
    return Add(*others, *(multiple * log(number) for multiple, number in numbers.items()))


def _coefficients(graph: Graph, expr: Expr) -> dict[Expr, Expr]:
    coefficients: dict[Expr, Expr] = defaultdict(lambda: sp.S.Zero)
    for term in _terms(graph, expr):
        coefficient, function = sums.partition(term, lambda factor: bool(params_of(factor)))
        coefficients[function] += coefficient
    return coefficients


def _terms(graph: Graph, expr: Expr) -> list[Expr]:
    """The terms of `expr`, with residuals kept whole, so that their sums stay centred."""
    if expr.is_Add:
        return [term for part in expr.args for term in _terms(graph, part)]
    factors = Mul.make_args(expr)
    shared = sum(map(varies, factors)) > 1
    factors = [
        sums.let(graph, factor)
        if sums.is_residual(factor) and (shared or any(is_kind(t, Kind.DATA) for t in factor.args))
        else factor
        for factor in factors
    ]
    for at, factor in enumerate(factors):
        if factor.is_Add and per_row(factor) and params_of(factor):
            rest = Mul(*factors[:at], *factors[at + 1 :])
            return [term for part in factor.args for term in _terms(graph, rest * part)]
    return [Mul(*factors)]


def _guarded(graph: Graph, coefficient: Expr, function: Expr) -> Expr:
    """The product, taken as 0 where the data are 0 even if a logarithm is infinite there."""
    data = sums.partition(coefficient, lambda f: has_data(f) and not is_kind(f, Kind.INDICATOR))[1]
    unbounded = any(
        varies(factor)
        and (
            (isinstance(factor, log) and not is_positive(factor.args[0]))
            or (isinstance(factor, fn.Log1p) and not is_positive(1 + factor.args[0]))
        )
        for factor in Mul.make_args(function)
    )
    if unbounded and is_non_negative(data) and not is_positive(data):
        return sums.indicator(graph, sp.Ne(data, 0, evaluate=False)) * coefficient * function
    return coefficient * function


def name_arguments(graph: Graph, expr: Expr, nested: bool = False) -> Expr:
    """`expr` with a name for each varying argument of a function or power, and each residual."""
    if expr.is_Atom or not varies(expr):
        return expr
    if expr.is_Add:
        return Add(*(name_arguments(graph, term, nested) for term in expr.args))
    if expr.is_Mul:
        factors = [name_arguments(graph, factor, nested) for factor in expr.args]
        return Mul(
            *(sums.let(graph, f) if nested and f.is_Add and varies(f) else f for f in factors)
        )
    arguments = [name_arguments(graph, argument, True) for argument in expr.args]
    role = _ARGUMENT_ROLES.get(type(expr), "argument")
    return expr.func(*(sums.let(graph, a, role) if varies(a) else a for a in arguments))
