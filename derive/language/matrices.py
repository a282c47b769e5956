"""Matrix expressions, entry by entry. A side of length one has no index."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import sympy as sp
from sympy import Expr
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.diagonal import DiagMatrix

from derive.algebra import sums
from derive.algebra.ir import Graph, Index, Kind, elements, rename
from derive.algebra.stabilise import stabilise
from derive.language.errors import unsupported
from derive.language.shapes import Extent, plain_size

if TYPE_CHECKING:
    from derive.language.translate import Scope, Translator

_HIGHEST_POWER = 8


def with_inverses(graph: Graph, expr: Expr) -> Expr:
    """Undoes SymPy's habit of writing a small matrix's inverse as cofactors over a determinant."""
    entries = [e for e in elements(expr) if e.tensor.symmetric and e.tensor.body is None]
    for tensor, batch in dict.fromkeys((e.tensor, e.indices[:-2]) for e in entries):
        axis = tensor.axes[-1]
        if not 2 <= (axis.length or 0) <= 4 or tensor.kind is not Kind.PARAM:
            continue
        at = [Index(axis, number, position=True) for number in range(axis.length or 0)]
        matrix = sp.Matrix([[tensor(*batch, i, j) for j in at] for i in at])
        determinant = matrix.det(method="berkowitz").expand()
        multiples = {part: part.primitive() for part in expr.atoms(sp.Add)}
        if not any(body in (determinant, -determinant) for _, body in multiples.values()):
            continue
        a, b = graph.fresh(axis), graph.fresh(axis)
        size = sp.exp(sums.logdet(graph, tensor(*batch, a, b), a, b))
        inverse = sums.inverse(graph, tensor(*batch, a, b), a, b)
        named = {determinant: size}
        for i, j in itertools.combinations_with_replacement(range(len(at)), 2):
            cofactor = matrix.cofactor(i, j, method="berkowitz").expand()
            named[cofactor] = size * rename(inverse, {a: at[i], b: at[j]})
        named |= {-old: -new for old, new in named.items()}
        scaled = {part: c * named[body] for part, (c, body) in multiples.items() if body in named}
        expr = expr.xreplace(named | scaled)
    return expr


class Matrices:
    def __init__(self, translator: Translator, scope: Scope) -> None:
        self.translator, self.graph, self.scope = translator, translator.graph, scope

    def _running(self, size: Expr) -> Index | None:
        return None if size == 1 else self.graph.fresh(self.translator.shapes.axis(size))

    def scalar(self, expr: Expr) -> Expr:
        """An entry, the trace or the determinant of a matrix."""
        matrix = expr.args[0]
        if not isinstance(expr, sp.Trace | sp.Determinant):
            sides = zip(expr.args[1:], matrix.shape, strict=True)
            return self.entry(matrix, *(self._subscript(*side, expr) for side in sides))
        row, column = self._running(matrix.rows), self._running(matrix.cols)
        if row is None or column is None:
            return self.entry(matrix, None, None)
        if isinstance(expr, sp.Trace):
            return sums.total(self.graph, self.entry(matrix, row, row), row)
        return sp.exp(sums.logdet(self.graph, self.entry(matrix, row, column), row, column))

    def _subscript(self, index: Expr, size: Expr, term: Expr) -> Index | None:
        extent = Extent(sp.S.Zero, plain_size(size))
        return None if size == 1 else self.translator.subscript(index, extent, self.scope, term)

    def entry(self, matrix: Expr, row: Index | None, column: Index | None) -> Expr:
        match matrix:
            case sp.MatrixSymbol():
                return self.translator.leaf(matrix, tuple(filter(None, (row, column))), self.scope)
            case sp.Transpose() | sp.Adjoint():
                return self.entry(matrix.arg, column, row)
            case sp.Identity():
                return self._delta(row, column)
            case sp.ZeroMatrix() | sp.OneMatrix():
                return sp.Integer(isinstance(matrix, sp.OneMatrix))
            case DiagMatrix():
                sides = (row, None) if matrix.args[0].cols == 1 else (None, row)
                return self._delta(row, column) * self.entry(matrix.args[0], *sides)
            case sp.MatrixBase():
                return self._explicit(matrix, row, column)
            case sp.MatAdd():
                entry = sp.Add(*(self.entry(term, row, column) for term in matrix.args))
                return sums.let(self.graph, entry) if sums.is_residual(entry) else entry
            case sp.HadamardProduct():
                return sp.Mul(*(self.entry(factor, row, column) for factor in matrix.args))
            case sp.HadamardPower() if not matrix.exp.is_Matrix:
                power = self.translator.scalar(matrix.exp, self.scope)
                return stabilise(self.graph, self.entry(matrix.base, row, column) ** power)
            case ElementwiseApplyFunction() if matrix.shape == (1, 1):
                return self.translator.scalar(matrix.function(sp.Trace(matrix.expr)), self.scope)
            case sp.MatPow():
                return self._power(matrix, row, column)
            case sp.MatMul():
                scale, factors = matrix.as_coeff_matrices()
                return self.translator.scalar(scale, self.scope) * self._product(
                    factors, row, column
                )
        raise unsupported(matrix)

    def _delta(self, first: Index | None, second: Index | None) -> Expr:
        return self.graph.delta(first, second) if first and second else sp.S.One

    def _explicit(self, matrix: sp.MatrixBase, row: Index | None, column: Index | None) -> Expr:
        def selects(index: Index | None, at: int) -> Expr:
            return self._delta(index, index and Index(index.axis, at, position=True))

        return sp.Add(
            *(
                stabilise(self.graph, self.translator.scalar(matrix[i, j], self.scope))
                * selects(row, i)
                * selects(column, j)
                for i, j in itertools.product(range(matrix.rows), range(matrix.cols))
            )
        )

    def _power(self, matrix: sp.MatPow, row: Index | None, column: Index | None) -> Expr:
        base, power = matrix.base, matrix.exp
        if not (row and column):
            return self.entry(base, None, None) ** self.translator.scalar(power, self.scope)
        if not power.is_Integer or not 0 < abs(power) <= _HIGHEST_POWER:
            raise unsupported(matrix, f"a matrix takes whole powers up to {_HIGHEST_POWER}.")
        if power != -1:
            return self._product(
                [base if power > 0 else sp.Inverse(base)] * abs(power), row, column
            )
        a, b = self.graph.fresh(row.axis), self.graph.fresh(row.axis)
        return rename(sums.inverse(self.graph, self.entry(base, a, b), a, b), {a: row, b: column})

    def _product(self, factors: list[Expr], row: Index | None, column: Index | None) -> Expr:
        first, *others = factors
        if not others:
            return self.entry(first, row, column)
        inner = self._running(first.cols)
        product = self.entry(first, row, inner) * self._product(others, inner, column)
        return sums.total(self.graph, product, *filter(None, [inner]))
