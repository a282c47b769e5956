"""Each kind of definition as one NumPy statement, with sums of products lowered to BLAS."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp
from sympy import Expr, Mul

from derive.algebra import sums
from derive.algebra.ir import (
    Element,
    Index,
    Kind,
    Tensor,
    elements,
    free_indices,
    is_kind,
    labels_of,
)
from derive.emit.printer import ROW, Axes, Printer, arranged, axes_of, subscripts

_ROW_METHODS = {Kind.ROW_LOGSUMEXP: "logsumexp", Kind.ROW_MIN: "min", Kind.ROW_MAX: "max"}


def definition_code(
    printer: Printer, tensor: Tensor, body: Expr, bound: Axes, in_block: bool
) -> str:
    """The value of `tensor`, whose body is `body`, with its axes in the order of its formals."""
    target = [ROW] * tensor.per_row + list(tensor.formals)
    rowwise = [ROW, *tensor.formals]
    call = "remembered({}, {})" if in_block and not tensor.per_row else "{}({})"
    match tensor.kind:
        case Kind.LET if _is_outer_table(body, target):
            # Stored class by class, this and all that is made from it has long inner loops.
            return f"{printer(body, target[::-1])}.T"
        case Kind.LET:
            return printer(body, target)
        case Kind.INDICATOR:
            return f"np.where({printer(body, target)}, 1.0, 0.0)"
        case Kind.INVERSE:
            return call.format("matrix_inverse", printer(body, target))
        case Kind.LOGDET:
            return call.format("log_determinant", printer(body, [*target, *bound]))
        case Kind.LOGSUMEXP:
            return f"logsumexp({printer(body, [*target, *bound])})"
        case Kind.SUM:
            return _sum(printer, body, bound, target)
        case Kind.ROW_SUM:
            return _row_sum(printer, body, tensor.formals)
        case Kind.ROW_QUANTILE:
            values, weights, level = (printer(part, rowwise) for part in body)
            if body[2] == sp.S.Half and body[1] == 1:
                return f"block.quantile({values}, 0.5)"
            return f"block.quantile({values}, {level}, {weights})"
    return f"block.{_ROW_METHODS[tensor.kind]}({printer(body, rowwise)})"


def _is_outer_table(body: Expr, target: Axes) -> bool:
    """Whether `body` sets each row against each class, and reads no table of both."""
    return target[:-1] == [ROW] and all(len(axes_of(element)) < 2 for element in elements(body))


def distance_code(
    printer: Printer, tensor: Tensor, parts: Expr, indices: Axes, is_relative: bool
) -> str:
    (point, centre, metric), (k,), j = parts, tensor.formals, indices[0]
    arguments = [printer(point, [ROW, j]), printer(centre, [k, j])]
    arguments += [printer(metric, [k, *indices])] * (metric != 1)
    kind = "relative" if is_relative else "mahalanobis" if indices[1:] else "squared"
    return f"{kind}_distances({', '.join(arguments)})"


def _operands(product: Expr) -> list[Expr]:
    """The factors multiplied together where they have the same axes, fewest axes first."""
    rest, masks = sums.partition(product, lambda factor: is_kind(factor, Kind.INDICATOR))
    groups: dict[tuple[Index, ...], Expr] = defaultdict(lambda: sp.S.One)
    for factor in Mul.make_args(rest):
        groups[tuple(axes_of(factor))] *= factor
    groups.pop((), None)
    operands = [groups[axes] for axes in sorted(groups, key=lambda axes: (len(axes), axes))]
    # Anything but a data column could be NaN where a mask hides it.
    masked = [operand if is_kind(operand, Kind.DATA) else operand * masks for operand in operands]
    return masked if masks == 1 or masked != operands else [masks, *operands]


def _halves(product: Expr) -> tuple[Expr, Expr] | None:
    """Two factors with the same axes, whose product need not be stored before it is summed."""
    if product.is_Pow and product.exp == 2:
        return product.base, product.base
    factors = Mul.make_args(product)
    if any(is_kind(factor, Kind.INDICATOR) for factor in factors):
        return None
    above = [factor for factor in factors if not (factor.is_Pow and factor.exp.is_negative)]
    if len(above) < 2 or axes_of(above[0]) != axes_of(product / above[0]):
        return None
    return above[0], product / above[0]


def _sum(printer: Printer, body: Expr, bound: Axes, target: Axes) -> str:
    index, operands = bound[0], _operands(body)
    while len(operands) > 2:
        smallest, *others = operands
        partner = min(others, key=lambda other: len({*axes_of(other), *axes_of(smallest)}))
        operands = [other * smallest if other is partner else other for other in others]
    pair = tuple(operands) if len(operands) == 2 else _halves(operands[0])
    if pair is None and target == [ROW]:  # NumPy sums along a short last axis slowly
        return f"{printer(body, [ROW, index])} @ np.ones({printer.size(index.axis)})"
    if pair is None or bound[1:]:
        axes = _stored_order(body, [*target, *bound])
        axes = axes if [axis for axis in axes if axis in target] == target else [*target, *bound]
        return f"{printer(body, axes)}.sum({f'axis={axes.index(index)}' * bool(target)})"
    first, second = sorted(pair, key=lambda operand: _first_place(operand, target))
    left, right = ([axis for axis in target if axis in axes_of(side)] for side in (first, second))
    if left + right == list(target) and len(left) <= 1 and len(right) <= 1:
        return f"{printer(first, [*left, index])} @ {printer(second, [index, *right])}"
    is_batch = len(target) == 3 and target[0] != ROW and left == list(target[:2])
    if is_batch and right == list(target[::2]):
        return f"{printer(first, [*left, index])} @ {printer(second, [right[0], index, right[1]])}"
    groups = [_stored_order(first, [*left, index]), _stored_order(second, [*right, index])]
    arguments = ", ".join(map(printer, (first, second), groups))
    return 'contract("{},{}->{}", {})'.format(*subscripts(*groups, target), arguments)


def _stored_order(operand: Expr, axes: Axes) -> list[Index]:
    """`axes` in the order in which the operand has them, so that nothing is transposed."""
    if isinstance(operand, Element) and {*axes_of(operand)} == {*axes} and not labels_of(operand):
        return [ROW] * operand.tensor.per_row + [
            i for i in dict.fromkeys(operand.indices) if i.runs
        ]
    return sorted(axes, key=lambda index: index.axis.rank)


def _first_place(operand: Expr, target: Axes) -> int:
    return min((at for at, axis in enumerate(target) if axis in axes_of(operand)), default=99)


def _row_sum(printer: Printer, body: Expr, formals: Axes) -> str:
    summer, leading = "block", []
    for factor in Mul.make_args(body):
        classes = free_indices(factor) if is_kind(factor, Kind.DELTA) else []
        if classes and classes[0] not in free_indices(body / factor):
            label = labels_of(factor)[0]
            summer = f"block.by_class({printer.label(label)}, {printer.size(label.axis)})"
            leading, body = classes, body / factor
            break
    rest = [index for index in formals if index not in leading]
    return arranged(f"{summer}.{_summation(printer, body, rest)}", leading + rest, formals)


def _summation(printer: Printer, body: Expr, result: list[Index]) -> str:
    if body == 1:
        return "count()"
    operands = sorted(_operands(body), key=lambda operand: _first_place(operand, result))
    groups = [[axis for axis in result if axis in axes_of(operand)] for operand in operands]
    if all(group == result for group in groups):
        halves = _halves(body)
        parts = ", ".join(printer(part, [ROW, *result]) for part in halves or [body])
        return f"{'dot' if halves else 'sum'}({parts})"
    groups = [_stored_order(o, [ROW, *g])[1:] for o, g in zip(operands, groups, strict=True)]
    pairs = zip(operands, groups, strict=True)
    arguments = ", ".join(printer(operand, [ROW, *group]) for operand, group in pairs)
    sizes = list(map(len, groups))
    if sizes in ([1, 0], [1, 1], [1, 1, 0]) and sum(sizes) == len(result):
        return f"cross({arguments})"
    *inputs, output = subscripts(*groups, result)
    return f'contract("{",".join(inputs)}->{output}", {arguments})'
