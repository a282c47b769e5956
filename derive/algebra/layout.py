"""The order in which people write terms and factors, shared by the code and prose printers."""

from __future__ import annotations

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra.ir import OVER_ROWS, elements, has_data, params_of
from derive.algebra.signs import weak_sign
from derive.algebra.sums import is_residual


def is_negative(term: Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def signed_terms(expr: Expr) -> list[tuple[bool, Expr]]:
    """Whether each term is subtracted, and the term without its sign. Added terms come first."""
    terms = []
    for term in Add.make_args(expr):
        negative = fraction(term)[0]
        terms.append((negative, -term if negative else term))
    return sorted(terms, key=lambda pair: (pair[0], _place(pair[1])))


def fraction(expr: Expr) -> tuple[bool, list[Expr], list[Expr]]:
    """Whether a product is negated, and the factors above and below its line."""
    number, rest = expr.as_coeff_Mul()
    negative, number = bool(number.is_negative), abs(number)
    factors = sorted(Mul.make_args(rest), key=_place)
    # A bracket that is negative is always turned round; one that may be either, to save a minus.
    for to_save_minus in (False, True) if expr.is_Mul else ():
        for at, factor in enumerate(factors):
            base, power = factor.args if factor.is_Pow and factor.exp == -1 else (factor, 1)
            if base.is_Add and _turns(base, negative and to_save_minus, power == -1):
                negative, factors[at] = not negative, (-base) ** power
    above, below = [], []
    for factor in factors:
        if factor.is_Pow and factor.exp.is_Number and factor.exp < 0:
            below.append(factor**-1)
        elif factor != 1:
            above.append(factor)
    top, bottom = number.as_numer_denom()
    if number.is_Rational and bottom > 100 and 10**20 % bottom == 0:
        top, bottom = sp.Float(str(float(number))), sp.S.One
    return negative, [top] * (top != 1) + above, [bottom] * (bottom != 1) + below


def _turns(bracket: Expr, to_save_minus: bool, is_divisor: bool) -> bool:
    subtracted = sum(map(is_negative, bracket.args))
    if sign := weak_sign(bracket):
        return sign < 0 < subtracted
    if subtracted == len(bracket.args):
        return True
    if is_residual(bracket):
        return oriented(bracket) != bracket
    if any(term.is_Number for term in bracket.args):
        return False
    if is_divisor and not any(element.tensor.kind in OVER_ROWS for element in elements(bracket)):
        return False
    return to_save_minus and 2 * subtracted >= len(bracket.args)


def oriented(expr: Expr) -> Expr:
    """Whichever of `expr` and its negative is positive, or else adds the data as x − μ does."""
    if expr.is_Add and (sign := weak_sign(expr)):
        return sign * expr
    terms = Add.make_args(expr)
    observed = [term for term in terms if has_data(term) and not params_of(term)] or terms
    return -expr if all(map(is_negative, observed)) else expr


def _place(expr: Expr) -> tuple[object, ...]:
    """Numbers, sizes and statistics come before parameters, and functions last."""
    is_function = bool(expr.atoms(sp.Function))
    key = sp.default_sort_key(expr)
    return (is_function, not expr.is_number, bool(params_of(expr)), has_data(expr), key)
