"""Polynomial algebra on expressions whose other functions are left as they stand."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

MOST_OPERATIONS = 250  # past this, factoring could take seconds


def opaque_parts(expr: Expr) -> list[Expr]:
    """The outermost parts of `expr` that are not rational in what they contain."""
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return list(dict.fromkeys(part for term in expr.args for part in opaque_parts(term)))
    return [] if expr.is_Rational or expr.is_Symbol else [expr]


def hidden(expr: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    """A rational function, and the replacements that turn it back into `expr`."""
    symbols = {part: sp.Symbol(f"~{at:04d}") for at, part in enumerate(opaque_parts(expr))}
    return expr.xreplace(symbols), {symbol: part for part, symbol in symbols.items()}


def factored(expr: Expr) -> Expr:
    """`expr` as a ratio of irreducible factors, or unchanged where it is too large."""
    rational, shown = hidden(expr)
    if not rational.has(sp.Add) or sp.count_ops(rational) > MOST_OPERATIONS:
        return expr
    return sp.factor(rational).xreplace(shown)


def tidy(expr: Expr) -> Expr:
    """The shorter of `expr` and its factored form."""
    return min(factored(expr), expr, key=lambda form: (len(form.free_symbols), sp.count_ops(form)))
