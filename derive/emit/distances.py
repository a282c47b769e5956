"""Recognising each row's squared distance from each class, which needs no n×K×d array."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp
from sympy import Add, Expr

from derive.algebra import sums
from derive.algebra.ir import (
    Element,
    Graph,
    Index,
    Kind,
    Tensor,
    elements,
    free_indices,
    is_kind,
    per_row,
)


class Distance(NamedTuple):
    """Σ (point − centre) metric (point − centre), along one or two `indices`."""

    point: Expr
    centre: Expr
    metric: Expr
    indices: tuple[Index, ...]


def find_distance(graph: Graph, tensor: Tensor) -> Distance | None:
    if tensor.kind is not Kind.SUM or not tensor.per_row or len(tensor.formals) != 1:
        return None
    (k,), (j,) = tensor.formals, tensor.bound
    metric, rowwise = sums.partition(tensor.body, per_row)
    residuals = [e for e in elements(rowwise) if is_kind(e, Kind.LET) and {*e.indices} == {j, k}]
    if len(residuals) != 1 or k.axis == j.axis:
        return None
    terms = Add.make_args(graph.opened(residuals[0])[0])
    point = Add(*filter(per_row, terms))
    centre = point - Add(*terms)
    if free_indices(point) != [j] or {*free_indices(centre)} != {j, k}:
        return None
    other = rowwise / residuals[0]
    if other == residuals[0]:
        return Distance(point, centre, metric, (j,))
    if metric != 1 or not is_kind(other, Kind.SUM):
        return None
    inner, (column,) = graph.opened(other)
    metric = inner / residuals[0].tensor(*(column if i == j else i for i in residuals[0].indices))
    if per_row(metric) or not {j, column} <= {*free_indices(metric)}:
        return None
    return Distance(point, centre, metric, (j, column))


def only_differences_matter(graph: Graph, scores: Expr, k: Index) -> set[Tensor]:
    """The distances in class scores from which any one amount may be taken for all classes."""

    def is_shared(element: Element) -> bool:
        distance = find_distance(graph, element.tensor)
        if distance is None or element.tensor.formals[0] in free_indices(distance.metric):
            return False
        elsewhere = any(element.tensor in other.tensor.uses for other in elements(scores))
        return not elsewhere and k not in free_indices(sp.diff(scores, element))

    return {element.tensor for element in elements(scores) if is_shared(element)}
