"""Logic on the conditions of branches, without SymPy's slow simplification."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.ir import Kind, is_kind, params_of
from derive.algebra.signs import weak_sign

INEQUALITIES = (sp.Ge, sp.Gt, sp.Le, sp.Lt)


def negated(condition: Expr) -> Expr:
    return sp.Not(condition).to_nnf(simplify=False)


def pinned_by(condition: Expr) -> dict[Expr, Expr]:
    """The data that `condition` sets equal to a number."""
    equalities = [part for part in sp.And.make_args(condition) if isinstance(part, sp.Eq)]
    sides = [pair for part in equalities for pair in (part.args, part.args[::-1])]
    return {left: right for left, right in sides if is_kind(left, Kind.DATA) and right.is_number}


def all_of(condition: Expr) -> Expr:
    """`condition` without the parts that its others settle: k = 1 and k ≠ 0 is k = 1."""
    parts = sp.And.make_args(condition)
    plain = [part for part in parts if not isinstance(part, sp.Or)]
    known = dict.fromkeys(plain, sp.true) | dict.fromkeys(map(negated, plain), sp.false)
    parts = [part if part in known else part.xreplace(known) for part in parts]
    pinned = pinned_by(sp.And(*parts))
    pins = [part for part in parts if isinstance(part, sp.Eq) and pinned_by(part)]
    return sp.And(*pins, *(part.xreplace(pinned) for part in parts))


def taken_branches(piecewise: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Each branch, with the condition that it and no earlier one is taken."""
    untaken = sp.true
    for branch, condition in piecewise.args:
        yield branch, all_of(sp.And(untaken, condition))
        untaken = sp.And(untaken, negated(condition))


def margins(condition: Expr) -> list[Expr]:
    """Expressions that are all non-negative just where an inequality holds."""
    if not isinstance(condition, INEQUALITIES):
        return []
    margin = condition.gts - condition.lts
    for distance in margin.atoms(fn.Magnitude):
        if params_of(distance) and weak_sign(margin.coeff(distance)) < 0:
            return [margin.xreplace({distance: side * distance.args[0]}) for side in (1, -1)]
    return [margin]
