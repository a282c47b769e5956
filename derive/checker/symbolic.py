"""A SymPy expression in a model's own symbols, as a tree."""

from __future__ import annotations

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra.ir import Index
from derive.checker.tree import (
    ONE,
    Node,
    Unreadable,
    added,
    call,
    multiplied,
    negated,
    number,
    reduction,
    symbol,
)
from derive.checker.truth import Truth
from derive.checker.values import FUNCTIONS

ROW = symbol("i")
_NAMES = {"Abs": "abs", "Determinant": "det", "Trace": "tr"}
_RELATIONS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥"}


def from_sympy(expr: sp.Basic, truth: Truth) -> Node:
    """Data without a subscript for the row stand for row i. Subscripts move from 0 to 1."""

    def leaf(name: str, subscripts: tuple[sp.Basic, ...]) -> Node:
        column = truth.problem.data.get(name)
        rank = 0 if column is None or isinstance(column, Index) else len(column.axes)
        row = (ROW,) * (column is not None and len(subscripts) <= rank)
        return symbol(name, *row, *map(position, subscripts))

    def position(index: sp.Basic) -> Node:
        return tree(index + 1 if index.is_number else index)

    def tree(node: sp.Basic) -> Node:
        if isinstance(node, sp.Indexed):
            return leaf(str(node.base), node.indices)
        if isinstance(node, sp.Symbol | sp.Idx | sp.MatrixSymbol | sp.IndexedBase):
            return leaf(node.name, ())
        if node.is_Number:
            top, bottom = abs(sp.nsimplify(node, rational=True)).as_numer_denom()
            size = number(top) if bottom == 1 else Node("div", (number(top), number(bottom)))
            return negated(size) if node < 0 else size
        if node in (sp.pi, sp.E, sp.true):
            return {sp.pi: symbol("π"), sp.E: call("exp", ONE), sp.true: ONE}[node]
        if isinstance(node, sp.Sum | sp.Product):
            body, kind = tree(node.function), "sum" if isinstance(node, sp.Sum) else "prod"
            for index, *ends in node.limits:
                body = reduction(kind, body, symbol(index.name), *(tree(end + 1) for end in ends))
            return body
        if isinstance(node, sp.FunctionMatrix):
            body = tree(node.lamda.expr)
            for index in reversed(node.lamda.variables):
                body = reduction("stack", body, tree(index), ONE, tree(node.shape[0]))
            return body
        if isinstance(node, MatrixElement):
            return call("entry", tree(node.parent), position(node.i), position(node.j))
        if isinstance(node, sp.KroneckerDelta):
            return call("indicator", Node("rel", tuple(map(position, node.args)), "="))
        if isinstance(node, sp.Piecewise):
            rows = (Node("row", tuple(map(tree, branch.args))) for branch in node.args)
            return Node("cases", tuple(rows))
        if isinstance(node, sp.polygamma) and node.args[0] in (0, 1):
            return call("trigamma" if node.args[0] else "digamma", tree(node.args[1]))
        if node.is_Add:
            return added(*map(tree, node.args))
        if node.is_Mul:
            return _product(node)
        return _operation(node, tuple(map(tree, node.args)))

    def _product(node: sp.Expr) -> Node:
        if node.could_extract_minus_sign() and node.args[0].is_number:
            return negated(tree(-node))
        above, below = (node, sp.S.One) if node.is_Matrix else sp.fraction(node, exact=True)
        if below != 1:
            return Node("div", (tree(above), tree(below)))
        return multiplied(*map(tree, node.args))

    return tree(sp.sympify(expr, strict=True))


def _operation(node: sp.Basic, operands: tuple[Node, ...]) -> Node:
    name = _NAMES.get(type(node).__name__, type(node).__name__)
    if isinstance(node, sp.Inverse):
        return Node("pow", (operands[0], negated(ONE)))
    if isinstance(node, sp.Pow | sp.MatPow | sp.Transpose):
        return Node("pow" if operands[1:] else "transpose", operands)
    if node.is_Relational:
        return Node("rel", operands, _RELATIONS.get(node.rel_op, node.rel_op))
    if name in ("min", "max", "median"):
        return reduction(name, operands[0], ROW)
    if name not in FUNCTIONS:
        raise Unreadable(f"SymPy's {name} is not read")
    return call(name, *operands)
