"""One sum over rows for each derivative, where multiplying out has made too many to read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from sympy import Add, Expr, Mul

from derive.algebra import sums
from derive.algebra.ir import Graph, Kind, Tensor, elements, is_kind, params_of, tensors
from derive.emit.tidy import reads_rows

_MOST_SUMS_TO_READ = 14


def fused(graph: Graph, value: Expr, entries: Sequence[Expr]) -> list[Expr]:
    """`entries`, each with the scalar sums that only it needs added up row by row instead."""
    uses = Counter(
        element.tensor
        for entry in (value, *entries)
        for element in elements(entry)
        if is_kind(element, Kind.ROW_SUM) and params_of(element)
    )
    if len(uses) <= _MOST_SUMS_TO_READ:
        return list(entries)
    own = {tensor for tensor, count in uses.items() if count == 1 and not tensor.axes}
    # A parameter that no sum holds stays outside, so that its closed form can share the pass.
    inside = {used for tensor in uses for used in tensor.uses if used.body is None}
    return [_fused(graph, entry, own, inside) for entry in entries]


def _fused(graph: Graph, entry: Expr, own: set[Tensor], inside: set[Tensor]) -> Expr:
    groups: dict[Expr, list[tuple[Expr, Expr]]] = defaultdict(list)
    others = []
    for term in sums.distribute(entry, reads_rows):
        coefficient, total = sums.partition(term, reads_rows)
        if is_kind(total, Kind.ROW_SUM) and total.tensor in own:
            outside, within = sums.partition(coefficient, lambda f: tensors(f) <= inside)
            groups[outside].append((within, total))
        else:
            others.append(term)
    if not any(len({total for _, total in parts}) > 1 for parts in groups.values()):
        return entry
    for outside, parts in groups.items():
        if len({total for _, total in parts}) == 1:
            others += [outside * within * total for within, total in parts]
            continue
        each = Add(*(_comparable(within) * total.tensor.body for within, total in parts))
        named = graph.define(Kind.LET, each, name="row_factor")
        others.append(outside * graph.define(Kind.ROW_SUM, named))
    return Add(*others)


def _comparable(coefficient: Expr) -> Expr:
    """With one spelling for a − b, b − a and 2a − 2b, so that terms can share the bracket."""
    factors = []
    for factor in Mul.make_args(coefficient):
        number, rest = factor.primitive()
        sign = -1 if rest.is_Add and rest.could_extract_minus_sign() else 1
        factors += [sign * number, sign * rest]
    return Mul(*factors)
