"""Polynomial algebra on expressions whose other functions are left as they stand."""

from __future__ import annotations

import itertools
import math
from functools import lru_cache

import sympy as sp
from sympy import Expr

from derive.algebra.budget import within_budget

MOST_OPERATIONS = 600  # past this, factoring is not tried
MOST_TERMS = 300  # nor is multiplying out
HIGHEST_DEGREE = 24


def opaque_parts(expr: Expr) -> list[Expr]:
    """The outermost parts of `expr` that are not rational in what they contain."""
    is_low_power = expr.is_Pow and expr.exp.is_Integer and abs(expr.exp) <= HIGHEST_DEGREE
    if expr.is_Add or expr.is_Mul or is_low_power:
        return list(dict.fromkeys(part for term in expr.args for part in opaque_parts(term)))
    return [] if expr.is_Rational or expr.is_Symbol else [expr]


def hidden(expr: Expr, split: bool = False) -> tuple[Expr, dict[Expr, Expr]]:
    """A rational function, and the replacements that turn it back into `expr`.

    With `split`, exp(a - 2 b) counts as exp(a) / exp(b)², so that more can cancel.
    """
    symbols: dict[Expr, Expr] = {}

    def symbol(part: Expr) -> Expr:
        return symbols.setdefault(part, sp.Symbol(f"~{len(symbols):04d}"))

    def rational(part: Expr) -> Expr:
        if not (split and isinstance(part, sp.exp)):
            return symbol(part)
        terms = sp.Add.make_args(multiplied_out(part.args[0]))
        counts = [term.as_coeff_Mul(rational=True)[0].p for term in terms]
        counts = [count if abs(count) <= HIGHEST_DEGREE else 1 for count in counts]
        return sp.Mul(*(symbol(sp.exp(t / k)) ** k for t, k in zip(terms, counts, strict=True)))

    changed = expr.xreplace({part: rational(part) for part in opaque_parts(expr)})
    return changed, {symbol: part for part, symbol in symbols.items()}


def count_terms(expr: Expr) -> int:
    """How many terms `expr` has once its products of sums are multiplied out."""
    if expr.is_Add or expr.is_Mul:
        return (sum if expr.is_Add else math.prod)(map(count_terms, expr.args))
    return 1


def multiplied_out(expr: Expr) -> Expr:
    """`expr` as a sum of products, or unchanged where that would be long."""
    if count_terms(expr) > MOST_TERMS or not (expr.is_Add or expr.is_Mul):
        return expr
    parts = [sp.Add.make_args(multiplied_out(part)) for part in expr.args]
    if expr.is_Add:
        return sp.Add(*(term for part in parts for term in part))
    return sp.Add(*(sp.Mul(*choice) for choice in itertools.product(*parts)))


@lru_cache(maxsize=1 << 10)
def factored(expr: Expr, split: bool = False) -> Expr:
    """`expr` as a ratio of irreducible factors, or unchanged where it is too large."""
    rational, shown = hidden(expr, split)
    if not rational.has(sp.Add) or sp.count_ops(rational) > MOST_OPERATIONS:
        return expr
    found = within_budget(lambda: sp.factor(rational), 0.5)
    return expr if found is None else found.xreplace(shown)


def tidy(expr: Expr) -> Expr:
    """The shorter of `expr` and its factored form."""
    return min(factored(expr), expr, key=lambda form: (len(form.free_symbols), sp.count_ops(form)))
