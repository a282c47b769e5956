"""The IR as ordinary SymPy, with `Sum`, `Indexed` and plain symbols."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra.functions import plain
from derive.algebra.ir import OVER_ROWS, Element, Graph, Index, Kind, free_indices
from derive.algebra.substitute import map_elements


class Extreme(ExprWithLimits):
    """Takes the arguments of `Sum`. Once the limits are numbers, `doit` writes it out."""

    written_out: type

    def doit(self, **hints: Any) -> Expr:
        ((index, first, last),) = self.limits
        if not (last - first).is_Integer:
            return self
        entries = (self.function.subs(index, at).doit(**hints) for at in range(first, last + 1))
        return self.written_out(*entries)


class Minimum(Extreme):
    written_out = sp.Min


class Maximum(Extreme):
    written_out = sp.Max


class WeightedQuantile(sp.Function):
    """The quantile at a level of `Observation`s, which evaluates once they are all numbers."""

    @classmethod
    def eval(cls, *observations: Expr) -> Expr | None:
        if not all(part.is_number for each in observations for part in each.args):
            return None
        ordered = sorted(each.args for each in observations)
        running = list(itertools.accumulate(weight for _, weight, _ in ordered))
        target = ordered[0][2] * running[-1]
        first = next(at for at, reached in enumerate(running) if reached - target >= 0)
        last = next((at for at, reached in enumerate(running) if reached - target > 0), first)
        return (ordered[first][0] + ordered[last][0]) / 2


class Observation(sp.Function):
    """A value, its weight, and the level of the quantile that is wanted."""


class Quantile(Extreme):
    written_out = WeightedQuantile


def with_values(expr: Expr, values: Mapping[str, Any]) -> Expr:
    """`expr` at the given numbers and arrays, which match its symbols by name."""
    given = {name: sp.sympify(np.asarray(value).tolist()) for name, value in values.items()}

    # `subs` and `doit` would do, but take minutes over sums within sums.
    @cache
    def worked(node: Expr, at: frozenset[tuple[Expr, Expr]] = frozenset()) -> Expr:
        def inside(body: Expr, bound: Mapping[Expr, Any]) -> Expr:
            places = {**dict(at), **bound}
            used = body.atoms(sp.Symbol)
            return worked(body, frozenset((i, sp.S(p)) for i, p in places.items() if i in used))

        if isinstance(node, sp.Symbol):
            return dict(at).get(node, given.get(node.name, node))
        if isinstance(node, sp.Indexed):
            indices = tuple(worked(index, at) for index in node.indices)
            if node.base.name in given and all(index.is_Integer for index in indices):
                return reduce(operator.getitem, indices, given[node.base.name])
            return node.base[indices]
        if isinstance(node, sp.Sum | Extreme):
            *inner, (index, first, last) = node.limits
            if (last := worked(last, at)).is_Integer:
                body = node.func(node.function, *inner) if inner else node.function
                terms = (inside(body, {index: place}) for place in range(first, last + 1))
                return getattr(node, "written_out", sp.Add)(*terms)
        if isinstance(node, sp.FunctionMatrix) and (size := worked(node.rows, at)).is_Integer:
            (row, column), entry = node.lamda.args
            return sp.ImmutableMatrix(size, size, lambda r, c: inside(entry, {row: r, column: c}))
        if not node.args:
            return node
        result = node.func(*(inside(argument, {}) for argument in node.args))
        return result.doit() if isinstance(node, sp.Inverse | sp.Determinant | sp.Subs) else result

    return worked(expr)


class Exporter:
    """Rows run from 0 to n - 1. `symbols` gives the user's own symbol for a name."""

    def __init__(self, graph: Graph, symbols: Mapping[str, sp.Basic]) -> None:
        self.graph, self.symbols = graph, symbols
        self.n = self._unused("n", integer=True, positive=True)
        self.row = self._unused("i", integer=True)
        self._depth = 0  # of sums over rows within one another
        self._indices: dict[Index, sp.Symbol] = {}
        self._used: set[sp.Symbol] = set()

    def _unused(self, name: str, **assumptions: bool) -> sp.Symbol:
        while name in self.symbols:
            name += "_"
        return sp.Symbol(name, **assumptions)

    def __call__(self, expr: Expr, first: tuple[Index, ...] = ()) -> Expr:
        self._indices, self._used = {}, set()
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
            names = (self._unused(f"{stem}{at or ''}", integer=True) for at in itertools.count())
            self._indices[index] = next(s for s in names if s not in self._used)
            self._used.add(self._indices[index])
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
        if tensor.kind is Kind.COUNTER:
            return subscripts[0]
        if tensor.kind is Kind.SLOPE:
            return 1 - sp.KroneckerDelta(subscripts[0], 0)
        own = self.symbols.get(tensor.name)
        if subscripts:
            return sp.IndexedBase(tensor.name)[subscripts]
        return own if isinstance(own, sp.Symbol) else sp.Symbol(tensor.name)

    def _definition(self, element: Element) -> Expr:
        kind = element.tensor.kind
        if kind in OVER_ROWS:
            return self._over_rows(element)
        if kind is Kind.INVERSE:
            row, column = (self.graph.fresh(axis) for axis in element.tensor.axes[-2:])
            entry = self.graph.opened(element.tensor(*element.indices[:-2], row, column))[0]
            inverse = sp.Inverse(self._matrix(entry, row, column))
            return MatrixElement(inverse, *map(self._index, element.indices[-2:]))
        body, bound = self.graph.opened(element)
        if kind is Kind.LOGDET:
            return sp.log(sp.Determinant(self._matrix(body, *bound)))
        limits, value = list(map(self._limits, bound)), self._converted(body)
        match kind:
            case Kind.INDICATOR:
                return sp.Piecewise((1, value), (0, True))
            case Kind.SUM:
                return sp.Sum(value, *limits)
            case Kind.LOGSUMEXP:
                return sp.log(sp.Sum(sp.exp(value), *limits))
        return value

    def _over_rows(self, element: Element) -> Expr:
        """Its subscripts are put in last, since the outer row's class may be one of them."""
        actual, generic = (
            list(map(self._index, element.indices)),
            self.graph.generic(element.tensor),
        )
        outer = self.row
        self.row = self._unused(f"i{self._depth or ''}", integer=True)
        self._depth += 1
        value, rows = self._converted(self.graph.opened(generic)[0]), (self.row, 0, self.n - 1)
        self.row, self._depth = outer, self._depth - 1
        match element.tensor.kind:
            case Kind.ROW_LOGSUMEXP:
                total = sp.log(sp.Sum(sp.exp(value), rows))
            case Kind.ROW_QUANTILE:
                total = Quantile(Observation(*value), rows)
            case kind:
                total = {Kind.ROW_MIN: Minimum, Kind.ROW_MAX: Maximum}.get(kind, sp.Sum)(
                    value, rows
                )
        slots = [self._indices.pop(index) for index in generic.indices]
        return total.xreplace(dict(zip(slots, actual, strict=True)))

    def _matrix(self, entry: Expr, row: Index, column: Index) -> Expr:
        size = self._limits(row)[2] + 1
        variables = (self._index(row), self._index(column))
        return sp.FunctionMatrix(size, size, sp.Lambda(variables, self._converted(entry)))
