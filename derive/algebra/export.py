"""The IR as ordinary SymPy, with `Sum`, `Indexed` and plain symbols."""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp
from sympy import Expr

from derive.algebra.functions import plain
from derive.algebra.ir import Element, Graph, Index, Kind, free_indices
from derive.algebra.substitute import map_elements


class Exporter:
    """Rows run from 0 to n - 1. `symbols` gives the user's own symbol for a name."""

    def __init__(self, graph: Graph, symbols: Mapping[str, sp.Basic]) -> None:
        self.graph, self.symbols = graph, symbols
        self.n = self._unused("n", integer=True, positive=True)
        self.row = self._unused("i", integer=True)
        self._indices: dict[Index, sp.Symbol] = {}

    def _unused(self, name: str, **assumptions: bool) -> sp.Symbol:
        while name in self.symbols:
            name += "_"
        return sp.Symbol(name, **assumptions)

    def __call__(self, expr: Expr, first: tuple[Index, ...] = ()) -> Expr:
        self._indices = {}
        for index in (*first, *free_indices(expr)):
            self._index(index)
        return self._converted(expr)

    def _converted(self, expr: Expr) -> Expr:
        return map_elements(plain(expr), self._element)

    def _index(self, index: Index) -> Expr:
        if not index.runs:
            return (
                sp.IndexedBase(index.label)[self.row] if index.label else sp.Integer(index.number)
            )
        if index not in self._indices:
            stem = "j" if index.axis.letter == "j" else "k"
            used = sum(other.name.startswith(stem) for other in self._indices.values())
            self._indices[index] = self._unused(f"{stem}{used or ''}", integer=True)
        return self._indices[index]

    def _limits(self, index: Index) -> tuple[Expr, int, Expr]:
        return self._index(index), 0, self._converted(self.graph.size(index.axis)) - 1

    def _element(self, element: Element) -> Expr:
        tensor = element.tensor
        if element == self.graph.count:
            return self.n
        if tensor.body is not None:
            return self._definition(element)
        subscripts = [self.row] * tensor.per_row + list(map(self._index, element.indices))
        if tensor.kind is Kind.DELTA:
            return sp.KroneckerDelta(*subscripts)
        if tensor.kind is Kind.SLOPE:
            return 1 - sp.KroneckerDelta(subscripts[0], 0)
        if subscripts:
            return sp.IndexedBase(tensor.name)[subscripts]
        return self.symbols.get(tensor.name) or sp.Symbol(tensor.name, integer=True, positive=True)

    def _definition(self, element: Element) -> Expr:
        kind = element.tensor.kind
        if kind is Kind.INVERSE:
            row, column = (self.graph.fresh(axis) for axis in element.tensor.axes[-2:])
            entry = self.graph.opened(element.tensor(*element.indices[:-2], row, column))[0]
            inverse = sp.Inverse(self._matrix(entry, row, column))
            return sp.matrices.expressions.matexpr.MatrixElement(
                inverse, *map(self._index, element.indices[-2:])
            )
        body, bound = self.graph.opened(element)
        if kind is Kind.LOGDET:
            return sp.log(sp.Determinant(self._matrix(body, *bound)))
        limits = list(map(self._limits, bound)) or [(self.row, 0, self.n - 1)]
        value = self._converted(body)
        match kind:
            case Kind.LET:
                return value
            case Kind.INDICATOR:
                return sp.Piecewise((1, value), (0, True))
            case Kind.SUM | Kind.ROW_SUM:
                return sp.Sum(value, *limits)
            case Kind.LOGSUMEXP | Kind.ROW_LOGSUMEXP:
                return sp.log(sp.Sum(sp.exp(value), *limits))
            case Kind.ROW_QUANTILE:
                is_median = tuple(value[1:]) == (1, sp.S.Half)
                return (
                    sp.Function("median")(value[0])
                    if is_median
                    else sp.Function("quantile")(*value)
                )
        return sp.Function("min" if kind is Kind.ROW_MIN else "max")(value)

    def _matrix(self, entry: Expr, row: Index, column: Index) -> Expr:
        size = self._limits(row)[2] + 1
        variables = (self._index(row), self._index(column))
        return sp.FunctionMatrix(size, size, sp.Lambda(variables, self._converted(entry)))
