"""Whether a few statistics hold all that the likelihood needs of the rows, and which they are."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf

import sympy as sp
from sympy import Expr, Mul

from derive.algebra.ir import Element, Index, Kind, Tensor, has_data, is_kind, params_of
from derive.algebra.signs import weak_sign
from derive.emit.context import Context
from derive.emit.functions import FunctionWriter
from derive.emit.tidy import base_and_power


@dataclass
class Sufficiency:
    """Columns are data, or hoisted functions of the data."""

    columns: list[Tensor] = field(default_factory=list)
    weighted_by: dict[Tensor, int] = field(default_factory=dict)
    totals: list[Tensor] = field(default_factory=list)
    class_totals: list[Tensor] = field(default_factory=list)


def find_sufficiency(writer: FunctionWriter) -> Sufficiency | None:
    """Each sum that parameters enter must be quadratic in some columns, perhaps times a weight."""
    context, found = writer.context, Sufficiency()
    labels = [column for column in context.problem.data.values() if isinstance(column, Index)]
    varying = [tensor for one_pass in writer.passes for tensor in one_pass.reductions]
    if labels[1:] or any(tensor.kind is not Kind.ROW_SUM for tensor in varying):
        return None
    for tensor in varying:
        if _degree(context, context.named_body(tensor), []) > 2:
            found.weighted_by |= dict(_weights(context, tensor)[:1])
    if not all(_is_quadratic(context, tensor, found, found.columns) for tensor in varying):
        return None
    for tensor in writer.statistics.reductions:
        needed: list[Tensor] = []
        is_quadratic = tensor.kind is Kind.ROW_SUM and _is_quadratic(context, tensor, found, needed)
        if varying and is_quadratic and {*needed} <= {*found.columns}:
            continue
        by_class = [at for at, axis in enumerate(tensor.axes) if labels and axis == labels[0].axis]
        if by_class == [0] and tensor.kind is Kind.ROW_SUM and _is_within_classes(tensor):
            found.class_totals.append(tensor)
        elif by_class or tensor.kind is Kind.ROW_QUANTILE or _names_a_class(tensor):
            return None
        else:
            found.totals.append(tensor)
    return None if any(map(_names_a_class, varying)) else found


def _is_within_classes(tensor: Tensor) -> bool:
    deltas = [factor for factor in Mul.make_args(tensor.body) if is_kind(factor, Kind.DELTA)]
    return len(deltas) == 1 and tensor.formals[0] in deltas[0].indices


def _names_a_class(tensor: Tensor) -> bool:
    """Whether a sum singles out the first class, say, which a batch need not have."""
    bodies = (used.body for used in (tensor, *tensor.uses) if used.body is not None)
    deltas = (e for body in bodies for e in body.atoms(Element) if is_kind(e, Kind.DELTA))
    return any(index.position for delta in deltas for index in delta.indices)


def _is_column(context: Context, expr: Expr) -> bool:
    return is_kind(expr, Kind.DATA) or (
        isinstance(expr, Element) and expr.tensor in context.hoisted
    )


def _factors(context: Context, product: Expr) -> list[tuple[Expr, Expr]]:
    """Each base and its power, through the names that only share a square."""
    factors = []
    for base, power in map(base_and_power, Mul.make_args(product)):
        is_square = is_kind(base, Kind.LET) and base_and_power(base.tensor.body)[1] == 2
        is_shared = is_square and base.tensor in context.calls and not base.indices
        factors.append((base.tensor.body.base, 2 * power) if is_shared else (base, power))
    return factors


def _weights(context: Context, tensor: Tensor) -> list[tuple[Tensor, int]]:
    """The factors of a sum that could be taken as weights of its rows."""
    return [
        (base.tensor, int(power))
        for base, power in _factors(context, context.body(tensor))
        if _is_column(context, base) and not base.indices and not params_of(base)
        if power.is_Integer and power > 0 and weak_sign(base**power) > 0
    ]


def _is_quadratic(context: Context, tensor: Tensor, found: Sufficiency, read: list[Tensor]) -> bool:
    factors = _factors(context, context.body(tensor))
    weights = [
        (base, power)
        for base, power in factors
        if isinstance(base, Element) and found.weighted_by.get(base.tensor) == power
    ]
    rest = Mul(*(base**power for base, power in factors if (base, power) not in weights[:1]))
    return _degree(context, rest, read) <= 2 and found.weighted_by.keys().isdisjoint(read)


def _degree(context: Context, expr: Expr, read: list[Tensor]) -> float:
    """The degree of `expr` as a polynomial in the columns, which are added to `read`."""
    if not has_data(expr) or is_kind(expr, Kind.DELTA):
        return 0
    if _is_column(context, expr):
        read += [expr.tensor] * (expr.tensor not in read)
        return 1
    if is_kind(expr, Kind.LET, Kind.SUM):
        return _degree(context, context.body(expr.tensor), read)
    if isinstance(expr, sp.Tuple):  # a distance, which starts with its point
        return 2 * _degree(context, expr[0], read)
    if expr.is_Add or expr.is_Mul:
        degrees = [_degree(context, argument, read) for argument in expr.args]
        return max(degrees) if expr.is_Add else sum(degrees)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return int(expr.exp) * _degree(context, expr.base, read)
    return inf
