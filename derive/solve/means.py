"""The mean of a continuous response, from its density's symmetry or from a standard integral."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from math import inf

import sympy as sp
from sympy import Add, Expr

from derive.algebra import functions as fn
from derive.algebra.ir import Element, Graph, Kind, Tensor, elements, is_kind, tensors
from derive.algebra.rational import tidy
from derive.algebra.signs import is_positive
from derive.algebra.substitute import inline_lets

_U = sp.Dummy("u", real=True)


def mean_by_integration(graph: Graph, logpdf: Expr, y: Tensor) -> Expr | None:
    """`logpdf` is a density of y over its whole domain, up to a factor that is free of y."""
    density = inline_lets(graph, logpdf, partial(_uses, y))
    if y.integer or any(y in element.tensor.uses for element in elements(density)):
        return None
    density = density.replace(fn.FlooredLog, sp.log)
    match y.range[:2]:
        case (0, 1):
            return _beta_mean(density, y)
        case (0, high) if high == inf:
            in_logs = density.xreplace({sp.log(y()): _U}).xreplace({y(): sp.exp(_U)})
            return _mean_of_exponential(_varying(in_logs + _U))
        case (low, high) if (low, high) == (-inf, inf):
            centre = _centre(graph, logpdf, y)
            return _gumbel_mean(_varying(density.xreplace({y(): _U}))) if centre is None else centre
    return None


def _centre(graph: Graph, logpdf: Expr, y: Tensor) -> Expr | None:
    """The point about which the density is symmetric, which is the mean wherever there is one."""
    for residual in sorted(tensors(logpdf), key=lambda tensor: tensor.serial):
        if residual.kind is not Kind.LET or residual.axes or y not in residual.uses:
            continue
        slope = residual.body.diff(y())
        if slope == 0 or y in tensors(slope) or y in tensors(residual.body.xreplace({y(): 0})):
            continue
        even = inline_lets(graph, logpdf, partial(_uses, residual))
        even = even.replace(fn.Magnitude, sp.Abs).xreplace({residual(): _U})
        if not any(y is e.tensor or y in e.tensor.uses for e in _known(even)) and _is_even(even):
            return -residual.body.xreplace({y(): 0}) / slope
    return None


def _uses(tensor: Tensor, named: Element) -> bool:
    return tensor in named.tensor.uses


def _known(expr: Expr) -> list[Expr]:
    return [symbol for symbol in expr.free_symbols if is_kind(symbol, *Kind)]


def _is_even(expr: Expr) -> bool:
    difference = expr - expr.xreplace({_U: -_U})
    # softplus(z) − softplus(−z) = z
    for call in sorted(difference.atoms(fn.Softplus), key=sp.default_sort_key):
        if call.args[0].could_extract_minus_sign():
            difference = difference.xreplace({call: fn.Softplus(-call.args[0]) + call.args[0]})
    return bool(sp.expand_mul(difference) == 0)


def _varying(density: Expr) -> dict[Expr, Expr]:
    """Each function of u among the terms, with its coefficient."""
    found: dict[Expr, Expr] = defaultdict(lambda: sp.S.Zero)
    pending = [(sp.S.One, density)]
    while pending:
        outer, expr = pending.pop()
        for term in Add.make_args(expr):
            coefficient, shape = term.as_independent(_U, as_Add=False)
            if shape.is_polynomial(_U) and not shape.is_Add:
                shape = sp.expand(shape)
            if shape.is_Add or shape.as_independent(_U, as_Add=False)[0] != 1:
                pending.append((outer * coefficient, shape))
            elif shape != 1:
                found[shape] += outer * coefficient
    return {shape: tidy(coefficient) for shape, coefficient in found.items() if coefficient != 0}


def _gamma_kernel(terms: dict[Expr, Expr]) -> tuple[Expr, Expr, Expr] | None:
    """a, c and log b, if the terms are a u − b exp(c u)."""
    others = [shape for shape in terms if shape != _U]
    if len(others) != 1 or _U not in terms:
        return None
    rate = tidy(others[0].diff(_U) / others[0])
    if rate.has(_U):
        return None
    height = -terms[others[0]] * others[0].xreplace({_U: 0})
    parts = (factor.as_base_exp() for factor in sp.Mul.make_args(height))
    return terms[_U], rate, Add(*(power * sp.log(base) for base, power in parts))


def _log_gamma_ratio(base: Expr, shift: Expr) -> Expr:
    """log Γ(base + shift) − log Γ(base), and infinite where that moment does not exist."""
    base = tidy(base)
    top = base + shift
    return sp.loggamma(top if is_positive(top) else sp.Max(top, 0)) - sp.loggamma(base)


def _mean_of_exponential(terms: dict[Expr, Expr]) -> Expr | None:
    """E exp(u), where u is normal, or the logarithm of a gamma or a beta prime variable."""
    linear = terms.get(_U, sp.S.Zero)
    others = [shape for shape in terms if shape != _U]
    if others == [_U**2]:
        return sp.exp(_expanded(-(linear + sp.S.Half) / (2 * terms[_U**2])))
    if len(others) == 1 and isinstance(others[0], fn.Softplus):
        rate, start = others[0].args[0].diff(_U), others[0].args[0].xreplace({_U: 0})
        if rate.has(_U):
            return None
        rising, falling = linear / rate, -terms[others[0]] - linear / rate
        ratios = _log_gamma_ratio(rising, 1 / rate) + _log_gamma_ratio(falling, -1 / rate)
        return sp.exp(ratios - _expanded(start / rate))
    if kernel := _gamma_kernel(terms):
        linear, rate, log_height = kernel
        return sp.exp(_log_gamma_ratio(linear / rate, 1 / rate) - _expanded(log_height / rate))
    return None


def _gumbel_mean(terms: dict[Expr, Expr]) -> Expr | None:
    if kernel := _gamma_kernel(terms):
        linear, rate, log_height = kernel
        return _expanded((sp.polygamma(0, tidy(linear / rate)) - log_height) / rate)
    return None


def _beta_mean(density: Expr, y: Tensor) -> Expr | None:
    logs = {sp.log(y()): _U, sp.log(1 - y()): sp.exp(_U), fn.Log1p(-y()): sp.exp(_U)}
    hidden = density.xreplace(logs)
    terms = _varying(hidden)
    if hidden.has(y()) or set(terms) != {_U, sp.exp(_U)}:
        return None
    return tidy((terms[_U] + 1) / sp.expand_mul(terms[_U] + terms[sp.exp(_U)] + 2))


def _expanded(expr: Expr) -> Expr:
    return min(sp.expand_mul(expr), tidy(expr), key=sp.count_ops)
