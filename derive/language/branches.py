"""The support that a density states through its branches."""

from __future__ import annotations

from enum import Enum

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.conditions import negated, pinned_by, taken_branches
from derive.algebra.ir import has_data, params_of
from derive.algebra.signs import is_positive

_MOST_LIFTED = 4  # branchings taken out of one sum; each may double its size


class Role(Enum):
    """What a part of the log-density stands for, by the values that put a row outside."""

    VALUE = (sp.nan,)
    DENSITY = (sp.nan, sp.S.Zero)
    LOG_DENSITY = (sp.nan, sp.zoo, sp.oo, -sp.oo)


def split_support(logpdf: Expr) -> tuple[Expr, list[Expr]]:
    """A log-density without its branches of density 0, and the conditions that avoid them."""
    return _split(_by_group(logpdf), Role.LOG_DENSITY)


def _by_group(logpdf: Expr) -> Expr:
    """Several parameters that switch on one test of the data, as one branching of the whole."""
    nodes = [node for node in logpdf.atoms(sp.Piecewise) if params_of(node)]
    tests = {tuple(pair.cond for pair in node.args) for node in nodes}
    if len(nodes) < 2 or len(tests) > 1 or any(map(params_of, conditions := tests.pop())):
        return logpdf
    branches = (assuming(logpdf, taken) for _, taken in taken_branches(nodes[0]))
    return fn.Piecewise(*zip(branches, conditions, strict=True))


def assuming(expr: Expr, condition: Expr) -> Expr:
    """`expr` without the branches that `condition` rules out."""
    parts = sp.And.make_args(condition)
    known = {part.canonical if part.is_Relational else part: sp.true for part in parts}
    known |= {negated(part): sp.false for part in known}
    return _decided(expr, known)


def _decided(expr: Expr, known: dict[Expr, Expr]) -> Expr:
    if expr.is_Relational:
        return known.get(expr.canonical, expr)
    if expr.is_Atom or expr in known:
        return known.get(expr, expr)
    if isinstance(expr, sp.Piecewise):
        return fn.Piecewise(*([_decided(part, known) for part in pair] for pair in expr.args))
    return _with_arguments(expr, [_decided(argument, known) for argument in expr.args])


def _with_arguments(expr: Expr, arguments: list[Expr]) -> Expr:
    if tuple(arguments) == expr.args:
        return expr
    return sp.log(arguments[0], evaluate=False) if expr.func is sp.log else expr.func(*arguments)


def _split(expr: Expr, role: Role) -> tuple[Expr, list[Expr]]:
    if not expr.has(sp.Piecewise):
        return expr, []
    if role is Role.DENSITY and expr.is_Add:
        expr = _lifted(expr)
    if isinstance(expr, sp.Piecewise):
        return _split_branches(expr, role)
    arguments, conditions = [], []
    for at, argument in enumerate(expr.args):
        inner, found = _split(argument, _role_of(expr, at, role))
        arguments.append(inner)
        conditions += [sp.Or(_is_idle(expr, at, role), condition) for condition in found]
    return _with_arguments(expr, arguments), conditions


def _role_of(parent: Expr, at: int, role: Role) -> Role:
    if role is Role.LOG_DENSITY and isinstance(parent, sp.log):
        return Role.DENSITY
    if role is Role.DENSITY and isinstance(parent, sp.exp):
        return Role.LOG_DENSITY
    inherits = parent.is_Add if role is Role.LOG_DENSITY else parent.is_Pow and at == 0
    return role if inherits or parent.is_Mul else Role.VALUE


def _is_idle(parent: Expr, at: int, role: Role) -> Expr:
    """The condition that a count of 0 switches the argument off, as in f**k and k log f."""
    count = sp.S.One
    if role is Role.DENSITY and parent.is_Pow and at == 0:
        count = parent.exp
    elif role is Role.LOG_DENSITY and parent.is_Mul:
        others = (*parent.args[:at], *parent.args[at + 1 :])
        count = sp.Mul(*(f for f in others if not params_of(f) and not f.has(sp.Piecewise)))
    counts = has_data(count) and not params_of(count) and not is_positive(count)
    return sp.Eq(count, 0) if counts and not count.has(sp.Piecewise) else sp.false


def _split_branches(piecewise: Expr, role: Role) -> tuple[Expr, list[Expr]]:
    kept: list[tuple[Expr, Expr]] = []
    conditions, nested = [], []
    for (branch, taken), pair in zip(taken_branches(piecewise), piecewise.args, strict=True):
        if _is_outside(branch, role):
            conditions.append(sp.Or(*(earlier for _, earlier in kept), negated(pair.cond)))
        else:
            branch, found = _split(assuming(branch, taken), role)
            kept.append((branch, pair.cond))
            nested += [(taken, condition) for condition in found]
    if not kept:
        return piecewise, [sp.false]
    conditions += [sp.Or(negated(taken), c) if kept[1:] else c for taken, c in nested]
    return fn.Piecewise(*kept[:-1], (kept[-1][0], True)), conditions


def _is_outside(branch: Expr, role: Role) -> bool:
    if role is Role.LOG_DENSITY and isinstance(branch, sp.log):
        return _is_outside(branch.args[0], Role.DENSITY)
    return branch in role.value


def _lifted(expr: Expr, room: int = _MOST_LIFTED) -> Expr:
    """A sum with a term that is 0 in some branch, as branches that are sums."""
    switches = _switches(expr)
    if not switches or len(switches) > room:
        return expr
    pairs = []
    for (branch, taken), pair in zip(taken_branches(switches[0]), switches[0].args, strict=True):
        case = assuming(expr.xreplace({switches[0]: branch}), taken)
        # With k = 0, λ**k / k! is 1. Where that gives no number the general form stays.
        special = case.xreplace(pinned_by(taken))
        case = case if special.has(sp.nan, sp.zoo) else special
        pairs.append((_lifted(case, room - 1), pair.cond))
    return fn.Piecewise(*pairs)


def _switches(expr: Expr) -> list[Expr]:
    """The branchings that can make a term of `expr` vanish."""
    if isinstance(expr, sp.Piecewise):
        vanishes = any(pair.expr == 0 or _switches(pair.expr) for pair in expr.args)
        return [expr] if vanishes else []
    parts = expr.args if expr.is_Add or expr.is_Mul else expr.args[: int(expr.is_Pow)]
    return list(dict.fromkeys(found for part in parts for found in _switches(part)))
