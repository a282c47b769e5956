"""The normal form: constructors for sums that hoist factors and remove deltas."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra.ir import (
    Element,
    Graph,
    Index,
    Kind,
    Range,
    elements,
    free_indices,
    has_data,
    is_kind,
    labels_of,
    params_of,
    per_row,
    rename,
    tensors,
    varies,
)
from derive.algebra.signs import range_of, range_of_total, weak_sign

RESIDUAL = "residual"
# A derivative with more varying terms than this is summed as one expression.
_MOST_SEPARATE_SUMS = 4


def partition(expr: Expr, test: Callable[[Expr], bool]) -> tuple[Expr, Expr]:
    """The product of the factors that fail `test`, and of those that pass."""
    factors = Mul.make_args(expr)
    return Mul(*(f for f in factors if not test(f))), Mul(*(f for f in factors if test(f)))


def distribute(expr: Expr, test: Callable[[Expr], bool]) -> list[Expr]:
    """The terms of `expr`, with products multiplied out over the sums that pass `test`."""
    if expr.is_Add:
        return [term for part in expr.args for term in distribute(part, test)]
    factors = Mul.make_args(expr)
    for at, factor in enumerate(factors):
        if factor.is_Add and test(factor):
            rest = Mul(*factors[:at], *factors[at + 1 :])
            return [term for part in factor.args for term in distribute(rest * part, test)]
    return [Mul(*map(_without_idle_power, factors))]


def _without_idle_power(factor: Expr) -> Expr:
    base, exponent = factor.as_base_exp()
    zero_or_one = (
        isinstance(base, Element) and base.tensor.integer and base.tensor.range[:2] == (0, 1)
    )
    return base if zero_or_one and exponent.is_Integer and exponent > 0 else factor


def is_free_delta(expr: Expr) -> bool:
    return is_kind(expr, Kind.DELTA) and not labels_of(expr)


def has_delta(expr: Expr) -> bool:
    return any(is_free_delta(element) for element in elements(expr))


def is_residual(expr: Expr) -> bool:
    """Whether `expr` is a sum of data and a fitted value, which is never multiplied out."""
    return (
        expr.is_Add
        and bool(params_of(expr))
        and any(has_data(term) and not params_of(term) for term in expr.args)
    )


def let(graph: Graph, expr: Expr, name: str = "") -> Expr:
    """`expr` behind a name, if it is computed for each row. Numbers and signs stay outside."""
    if not has_data(expr):
        return expr
    number, body = expr.as_coeff_Mul()
    if body.is_Add:
        content, primitive = body.primitive()
        # Clearing the denominator of a decimal such as 8.314 would only disguise it.
        content, body = (content, primitive) if content.q <= 12 else (sp.S.One, body)
        observed = [term for term in body.args if has_data(term) and not params_of(term)]
        flip = (observed[0] if observed else body).could_extract_minus_sign()
        number, body = (-number * content, -body) if flip else (number * content, body)
    if body.is_Atom or not (body.is_Add or params_of(body)):
        return number * body
    name = RESIDUAL if is_residual(body) and _is_difference(body) else name
    return number * graph.define(Kind.LET, body, name=name, range=range_of(body))


def _is_difference(expr: Expr) -> bool:
    return any(term.could_extract_minus_sign() for term in expr.args)


def indicator(graph: Graph, condition: Expr) -> Expr:
    if condition in (sp.true, sp.false):
        return sp.Integer(bool(condition))
    return graph.define(Kind.INDICATOR, condition, range=Range(0, 1, False, False))


def is_linear_form(body: Expr) -> bool:
    """Whether `body` is a data column times its coefficient."""
    factors = Mul.make_args(body)
    return len(factors) == 2 and all(
        any(is_kind(factor, kind) and factor.indices for factor in factors)
        for kind in (Kind.DATA, Kind.PARAM)
    )


def total(graph: Graph, expr: Expr, *indices: Index) -> Expr:
    """The sum of `expr` over each of `indices`."""
    for index in indices:
        terms = distribute(expr, partial(_splits_along, index))
        expr = Add(*(_total_of_product(graph, term, index) for term in terms))
    return expr


def _splits_along(index: Index, factor: Expr) -> bool:
    return index in free_indices(factor) and (bool(params_of(factor)) or has_delta(factor))


def _total_of_product(graph: Graph, term: Expr, index: Index) -> Expr:
    outside, body = partition(term, lambda factor: index in free_indices(factor))
    if body == 1:
        return outside * graph.size(index.axis)
    for factor in Mul.make_args(body):
        if is_kind(factor, Kind.DELTA):
            (other,) = set(factor.indices) - {index}
            return outside * rename(body / factor, {index: other})
    if is_class_count(body):
        return outside * graph.count
    linear = is_linear_form(body)
    return outside * graph.define(
        Kind.SUM, body, bound=(index,), range=range_of_total(body), any_class=linear
    )


def is_class_count(expr: Expr) -> bool:
    return is_kind(expr, Kind.ROW_SUM) and is_kind(expr.tensor.body, Kind.DELTA)


def logsumexp(graph: Graph, expr: Expr, index: Index) -> Expr:
    if index not in free_indices(expr):
        return expr + sp.log(graph.size(index.axis))
    if not expr.is_Atom:
        expr = graph.define(Kind.LET, expr, name="log_joint")
    return graph.define(Kind.LOGSUMEXP, expr, bound=(index,))


def inverse(graph: Graph, entry: Expr, row: Index, column: Index) -> Expr:
    """Entry (row, column) of the inverse of the matrix whose entry there is `entry`."""
    scale, entry = _scaled_matrix(entry, row, column)
    if is_kind(entry, Kind.DELTA):
        return entry / scale
    if is_kind(entry, Kind.INVERSE):
        return graph.opened(entry)[0] / scale
    return graph.define(Kind.INVERSE, entry, tail=(row, column)) / scale


def _scaled_matrix(entry: Expr, row: Index, column: Index) -> tuple[Expr, Expr]:
    return partition(entry, lambda factor: not {row, column}.isdisjoint(free_indices(factor)))


def logdet(graph: Graph, entry: Expr, row: Index, column: Index) -> Expr:
    scale, entry = _scaled_matrix(entry, row, column)
    scaled = graph.size(row.axis) * sp.log(scale)
    if is_kind(entry, Kind.DELTA):
        return scaled
    if is_kind(entry, Kind.INVERSE):
        return scaled - logdet(graph, graph.opened(entry)[0], row, column)
    return scaled + graph.define(Kind.LOGDET, entry, bound=(row, column))


def row_extreme(graph: Graph, kind: Kind, expr: Expr) -> Expr:
    """The least (`ROW_MIN`) or greatest (`ROW_MAX`) value of `expr` over the rows."""
    terms = distribute(expr, per_row)
    shift = Add(*(term for term in terms if not per_row(term)))
    body = Add(*(term for term in terms if per_row(term)))
    if body == 0:
        return shift
    scale, unscaled = partition(sp.factor_terms(body), per_row)
    if not weak_sign(scale):
        scale, unscaled = sp.S.One, body
    if weak_sign(scale) < 0:
        kind = Kind.ROW_MIN if kind is Kind.ROW_MAX else Kind.ROW_MAX
    return shift + scale * graph.define(kind, unscaled, range=range_of(unscaled))


def row_total(graph: Graph, expr: Expr, merge: bool = False) -> Expr:
    """The sum of `expr` over the rows, with all that is the same in each row taken outside.

    Terms that multiply the same design columns stay in one sum, as in Xᵀ(y - p). With `merge`,
    so do the terms of a long expression.
    """
    groups: dict[tuple[Expr, tuple[Index, ...]], list[Expr]] = defaultdict(list)
    single = []
    for term in distribute(expr, _needs_splitting):
        rest, shared = partition(term, lambda f: _is_data_column(f) or is_free_delta(f))
        if has_data(shared) or (merge and varies(term) and not free_indices(term)):
            groups[shared, tuple(free_indices(rest))].append(rest)
        else:
            single.append(term)
    for (shared, _), rests in groups.items():
        most = 1 if has_data(shared) else _MOST_SEPARATE_SUMS
        if len(rests) > most and any(map(varies, rests)):
            outside, body = partition(common_factors(Add(*rests)), has_data)
            single.append(shared * outside * let(graph, body, "row_factor"))
        else:
            single += [shared * rest for rest in rests]
    return Add(*(_row_total_of_product(graph, term) for term in single))


def common_factors(expr: Expr) -> Expr:
    """`expr` with the factors that all its terms share taken out of the sum."""
    if not expr.is_Add:
        return expr
    first, *others = (Mul.make_args(term.as_coeff_Mul()[1]) for term in expr.args)
    shared = Mul(*(factor for factor in first if all(factor in other for other in others)))
    if shared == 1:
        return expr
    return shared * Add(*(term / shared for term in expr.args))


def _needs_splitting(factor: Expr) -> bool:
    return per_row(factor) and (bool(params_of(factor)) or has_delta(factor))


def _is_data_column(factor: Expr) -> bool:
    base = factor.as_base_exp()[0]
    return is_kind(base, Kind.DATA) and bool(free_indices(base))


def _row_total_of_product(graph: Graph, term: Expr) -> Expr:
    outside, body = partition(term, per_row)
    if body == 1:
        return outside * graph.count
    body = _without_idle_guard(body)
    factors = Mul.make_args(body)
    memberships = [f for f in factors if is_kind(f, Kind.DELTA)]
    for membership in memberships:
        # Within class k, whatever was looked up by the row's class is that class's.
        label, other = sorted(membership.indices, key=lambda index: not index.label)
        looked_up = Mul(
            *(
                f
                for f in factors
                if f != membership and label in labels_of(f)
                if f in memberships or not has_data(f)
            )
        )
        if looked_up != 1 and not other.label:
            moved = rename(looked_up, {label: other})
            return outside * row_total(graph, body / looked_up * moved)
    for factor in factors:
        if not has_data(factor):
            label = labels_of(factor)[0]
            k = graph.fresh(label.axis)
            return outside * total(graph, row_total(graph, body * graph.delta(label, k)), k)
    measured = [f for f in factors if f not in memberships]
    for factor in measured:
        if _moves_outside(factor, Mul(*measured) / factor):
            inner, bound = graph.opened(factor)
            return outside * total(graph, row_total(graph, body / factor * inner), *bound)
    return outside * graph.define(Kind.ROW_SUM, body, range=range_of_total(body))


def _without_idle_guard(body: Expr) -> Expr:
    """[k ≠ 0] k as k, once the logarithm that it guarded has left the sum."""
    factors = Mul.make_args(body)
    for guard in factors:
        condition = guard.tensor.body if is_kind(guard, Kind.INDICATOR) else None
        if isinstance(condition, sp.Ne) and condition.rhs == 0 and condition.lhs in factors:
            parts = (part for f in factors for part in Add.make_args(f) if not part.is_number)
            if all(is_kind(part.as_coeff_Mul()[1], Kind.DATA, Kind.INDICATOR) for part in parts):
                return body / guard
    return body


def _moves_outside(factor: Expr, others: Expr) -> bool:
    """Whether to sum over rows first, as a quadratic form becomes a trace with the scatter."""
    return (
        is_kind(factor, Kind.SUM)
        and not is_linear_form(factor.tensor.body)
        and not any(tensor.kind is Kind.SUM for tensor in tensors(others))
        and set(free_indices(others)) <= set(free_indices(factor))
    )
