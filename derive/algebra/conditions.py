"""Logic on the conditions of branches, without SymPy's slow simplification."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from derive.algebra.ir import Kind, is_kind


def negated(condition: Expr) -> Expr:
    return sp.Not(condition).to_nnf(simplify=False)


def pinned_by(condition: Expr) -> dict[Expr, Expr]:
    """The data that `condition` sets equal to a number."""
    equalities = [part for part in sp.And.make_args(condition) if isinstance(part, sp.Eq)]
    sides = [pair for part in equalities for pair in (part.args, part.args[::-1])]
    return {left: right for left, right in sides if is_kind(left, Kind.DATA) and right.is_number}


def all_of(condition: Expr) -> Expr:
    """`condition` without the parts that an equality in it settles: k = 1 and k ≠ 0 is k = 1."""
    pinned = pinned_by(condition)
    parts = sp.And.make_args(condition)
    pins = [part for part in parts if isinstance(part, sp.Eq) and pinned_by(part)]
    return sp.And(*pins, *(part.xreplace(pinned) for part in parts))


def taken_branches(piecewise: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Each branch, with the condition that it and no earlier one is taken."""
    untaken = sp.true
    for branch, condition in piecewise.args:
        yield branch, sp.And(untaken, condition)
        untaken = sp.And(untaken, negated(condition))
