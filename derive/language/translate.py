"""SymPy's indexed and matrix expressions, translated to the IR entry by entry."""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp
from sympy import Expr
from sympy.logic.boolalg import BooleanAtom
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra import sums
from derive.algebra.functions import ORDINARY, Special
from derive.algebra.ir import Axis, Graph, Index, Kind, Range, Tensor, rename
from derive.algebra.stabilise import stabilise
from derive.language.domains import Domain, NonNegative, Positive, Real, Slope
from derive.language.errors import ModelError
from derive.language.spellings import SPELLINGS
from derive.language.statement import Statement, name_of

Scope = Mapping[object, Index]
_STRUCTURAL = (sp.Add, sp.Mul, sp.Pow, sp.And, sp.Or, sp.Not, sp.core.relational.Relational)
_MOST_TERMS_TO_WRITE_OUT = 100


def _key(symbol: sp.Basic) -> object:
    """Symbols match by name, whatever their assumptions; dummies are each their own."""
    return symbol if isinstance(symbol, sp.Dummy) else name_of(symbol)


def _length(index: sp.Idx) -> Expr:
    if index.upper is None:
        raise ModelError(f"The index {index} needs a size, as in Idx('{index}', d).")
    return index.upper - index.lower + 1


class Translator:
    """Holds the leaves of one model, whose shapes it learns from how they are subscripted."""

    def __init__(self, statement: Statement) -> None:
        self.graph = Graph()
        self.axes: dict[Expr, Axis] = {}
        self.leaves: dict[str, Tensor] = {}
        self.labels: dict[object, Index] = {}
        self.slopes: dict[str, Tensor] = {}
        self._declared: dict[str, tuple[Kind, Domain]] = {}
        self._first: dict[Axis, int] = {}  # the subscript that users give an axis's first entry
        for kind, declared in ((Kind.DATA, statement.data), (Kind.PARAM, statement.params)):
            for symbol, domain in declared.items():
                if domain.structure == "label":
                    axis = self._axis_of(symbol)
                    self.labels[_key(symbol)] = Index(axis, 0, label=name_of(symbol))
                else:
                    self._declared[name_of(symbol)] = kind, domain
        for symbol in statement.constants:
            self._declared[name_of(symbol)] = Kind.CONSTANT, _constant_domain(symbol)
        for _, domain in self._declared.values():
            for index in domain.per:
                self._axis_of(index)
        for source in (statement.logpdf, statement.prior):
            self._learn_axes(source)
        # Leaves are made in the declared order, which is then the order of every product.
        for name, (kind, domain) in self._declared.items():
            symmetric = domain.structure == "positive_definite"
            self.leaves[name] = Tensor(
                kind, name, (), kind is Kind.DATA, domain.range, domain.integer, symmetric
            )
        self.used: set[str] = set()

    def _learn_axes(self, source: Expr) -> None:
        for node in sp.preorder_traversal(source):
            if isinstance(node, sp.MatrixSymbol):
                for size in node.shape:
                    self._running(size)
            if isinstance(node, sp.Sum | sp.Product):
                for variable, *ends in node.limits:
                    if ends and (size := ends[1] - ends[0] + 1).is_Symbol:
                        named = not isinstance(variable, sp.Dummy)
                        self._axis(size, name_of(variable) if named else "j")
            if isinstance(node, sp.Indexed):
                for index in node.indices:
                    if isinstance(index, sp.Idx) and index.upper is not None:
                        self._axis_of(index)

    def _axis_of(self, index: sp.Idx) -> Axis:
        axis = self._axis(_length(index), name_of(index))
        self._first.setdefault(axis, int(index.lower) if index.lower.is_Integer else 0)
        return axis

    def _axis(self, size: Expr, letter: str = "j") -> Axis:
        size = sp.Symbol(name_of(size)) if size.is_Symbol else size
        if size not in self.axes:
            if not (size.is_Symbol or size.is_Integer):
                raise ModelError(f"The size {size} must be a whole number or one symbol.")
            length = int(size) if size.is_Integer else None
            self.axes[size] = Axis(len(self.axes), str(size), letter, length)
        return self.axes[size]

    def scalar(self, expr: Expr, scope: Scope) -> Expr:
        if isinstance(expr, sp.MatrixExpr):
            if expr.shape != (1, 1):
                raise ModelError(f"{expr} is a {expr.shape} matrix where a number is needed.")
            return self._entry(expr, None, None, scope)
        if isinstance(expr, sp.Float):
            return sp.Rational(repr(float(expr)))
        if isinstance(expr, BooleanAtom | sp.Number | sp.NumberSymbol):
            return expr
        if isinstance(expr, sp.Idx) or (expr.is_Symbol and _key(expr) in scope):
            raise ModelError(f"The index {expr} can only be a subscript, not a number.")
        if isinstance(expr, sp.Indexed):
            return self._indexed(expr, scope)
        if isinstance(expr, sp.Symbol | sp.IndexedBase):
            return self._symbol(expr, scope)
        if isinstance(expr, sp.Sum | sp.Product):
            return self._reduction(expr, scope)
        if isinstance(expr, MatrixElement):
            matrix = expr.parent
            row, column = (
                None if size == 1 else self._subscript(index, self._axis(size), scope, expr)
                for index, size in zip(expr.args[1:], matrix.shape, strict=True)
            )
            return self._entry(matrix, row, column, scope)
        if isinstance(expr, sp.Trace | sp.Determinant):
            return self._invariant(expr, scope)
        return self._call(expr, scope)

    def _call(self, expr: Expr, scope: Scope) -> Expr:
        if isinstance(expr, Slope):
            column = self.scalar(expr.args[0], scope)
            if not getattr(column, "indices", ()) or column.tensor.kind is not Kind.DATA:
                raise ModelError(f"{expr} needs a column of a Design, such as Slope(X[j]).")
            name, axes = column.tensor.name, column.tensor.axes
            slope = Tensor(Kind.SLOPE, name, axes, False, Range(0, 1, False, False), True)
            return self.slopes.setdefault(name, slope)(*column.indices)
        if isinstance(expr, sp.KroneckerDelta):
            if all(isinstance(s, sp.Symbol | sp.Idx) and _key(s) in scope for s in expr.args[:2]):
                return self.graph.delta(*(scope[_key(side)] for side in expr.args[:2]))
            return self.scalar(sp.Piecewise((1, sp.Eq(*expr.args[:2])), (0, True)), scope)
        if isinstance(expr, sp.Piecewise):
            pairs = [[self.scalar(part, scope) for part in pair.args] for pair in expr.args]
            if pairs[-1][1] is not sp.true:
                pairs.append([sp.nan, sp.true])
            return sp.Piecewise(*pairs, evaluate=False)
        if isinstance(expr, sp.ITE):
            return self.scalar(expr.to_nnf(), scope)
        known = type(expr) in SPELLINGS or type(expr) in ORDINARY
        if not (known or isinstance(expr, (*_STRUCTURAL, Special))):
            raise ModelError(
                f"The term {expr} cannot be compiled: {type(expr).__name__} is not supported."
            )
        arguments = [self.scalar(argument, scope) for argument in expr.args]
        if isinstance(expr, sp.log):
            return sp.log(arguments[0], evaluate=False)
        return SPELLINGS.get(type(expr), expr.func)(*arguments)

    def _symbol(self, symbol: sp.Basic, scope: Scope) -> Expr:
        size = sp.Symbol(name_of(symbol))
        if (
            size in self.axes
            and self._declared.get(name_of(symbol), [Kind.CONSTANT])[0] is Kind.CONSTANT
        ):
            self.used.add(name_of(symbol))
            return self.graph.size(self.axes[size])
        return self._leaf(symbol, (), scope)

    def _leaf(self, symbol: sp.Basic, indices: tuple[Index, ...], scope: Scope) -> Expr:
        name = name_of(symbol)
        if name not in self.leaves:
            raise ModelError(f"{name} is not declared. List it in data=, params= or constants=.")
        per = self._declared[name][1].per
        indices = (*(self._subscript(index, None, scope, symbol) for index in per), *indices)
        tensor, axes = self.leaves[name], tuple(index.axis for index in indices)
        if name in self.used and tensor.axes != axes:
            raise ModelError(f"{name} is used with subscripts of different sizes or number.")
        if tensor.symmetric and (len(axes) < 2 or axes[-1] != axes[-2]):
            raise ModelError(f"{name} is PositiveDefinite, so it must be a square MatrixSymbol.")
        tensor.axes = axes
        self.used.add(name)
        return tensor(*indices)

    def _indexed(self, expr: sp.Indexed, scope: Scope) -> Expr:
        tensor = self.leaves.get(name_of(expr.base))
        known: list[Axis | None] = [None] * len(expr.indices)
        if expr.base.shape is not None:
            known = [self._axis(size) for size in expr.base.shape]
        elif tensor and len(tensor.axes) == len(expr.indices):
            known = list(tensor.axes)
        pairs = zip(expr.indices, known, strict=True)
        indices = tuple(self._subscript(index, axis, scope, expr) for index, axis in pairs)
        return self._leaf(expr.base, indices, scope)

    def _subscript(self, index: Expr, axis: Axis | None, scope: Scope, term: sp.Basic) -> Index:
        if index.is_Integer and axis:
            first = 0 if isinstance(term, MatrixElement) else self._first.get(axis, 0)
            return Index(axis, int(index) - first, position=True)
        if index.is_Integer:
            raise ModelError(f"The size of {term} is unknown. Give its IndexedBase a shape=.")
        if not isinstance(index, sp.Symbol | sp.Idx):
            raise ModelError(f"The subscript in {term} must be a plain index.")
        if _key(index) not in scope:
            raise ModelError(
                f"The index {index} in {term} is free. Sum over it, or declare it a Label in data=."
            )
        return scope[_key(index)]

    def _reduction(self, expr: sp.Sum | sp.Product, scope: Scope) -> Expr:
        *inner, (variable, *ends) = expr.limits
        body = expr.func(expr.function, *inner) if inner else expr.function
        size = ends[1] - ends[0] + 1 if ends else _length(variable)
        subscripts = {
            index for node in body.atoms(sp.Indexed, MatrixElement) for index in node.args[1:]
        }
        if size.is_Integer and variable not in subscripts and not isinstance(variable, sp.Idx):
            if size > _MOST_TERMS_TO_WRITE_OUT:
                raise ModelError(f"{expr} has more than {_MOST_TERMS_TO_WRITE_OUT} terms.")
            terms = [body.xreplace({variable: ends[0] + at}) for at in range(size)]
            return self.scalar((sp.Add if expr.func is sp.Sum else sp.Mul)(*terms), scope)
        declared = size.is_Symbol and name_of(size) in self._declared
        if not (size.is_Symbol or size.is_Integer) or (
            declared and self._declared[name_of(size)][0] is not Kind.CONSTANT
        ):
            raise ModelError(f"{expr} cannot be compiled: a sum must run over a whole vector.")
        letter = "j" if isinstance(variable, sp.Dummy) else name_of(variable)
        index = self.graph.fresh(self._axis(size, letter))
        term = self.scalar(body, {**scope, _key(variable): index})
        if isinstance(expr, sp.Product):
            logs = stabilise(self.graph, sp.log(term, evaluate=False))
            return sp.exp(sums.total(self.graph, logs, index))
        return sums.total(self.graph, stabilise(self.graph, term), index)

    def _running(self, size: Expr) -> Index | None:
        return None if size == 1 else self.graph.fresh(self._axis(size))

    def _invariant(self, expr: sp.Trace | sp.Determinant, scope: Scope) -> Expr:
        matrix = expr.arg
        row, column = self._running(matrix.rows), self._running(matrix.cols)
        if row is None or column is None:
            return self._entry(matrix, None, None, scope)
        if isinstance(expr, sp.Trace):
            return sums.total(self.graph, self._entry(matrix, row, row, scope), row)
        return sp.exp(sums.logdet(self.graph, self._entry(matrix, row, column, scope), row, column))

    def _entry(self, matrix: Expr, row: Index | None, column: Index | None, scope: Scope) -> Expr:
        """One entry of a matrix expression. A side of length one has no index."""
        if isinstance(matrix, sp.MatrixSymbol):
            return self._leaf(matrix, tuple(index for index in (row, column) if index), scope)
        if isinstance(matrix, sp.Transpose | sp.Adjoint):
            return self._entry(matrix.arg, column, row, scope)
        if isinstance(matrix, sp.Identity):
            return self.graph.delta(row, column) if row and column else sp.S.One
        if isinstance(matrix, sp.MatAdd):
            entry = sp.Add(*(self._entry(term, row, column, scope) for term in matrix.args))
            return sums.let(self.graph, entry) if sums.is_residual(entry) else entry
        if isinstance(matrix, sp.MatPow) and matrix.exp == -1:
            a, b = self._running(matrix.rows), self._running(matrix.cols)
            entry = self._entry(matrix.base, a, b, scope)
            if not (a and b and row and column):
                return 1 / entry
            return rename(sums.inverse(self.graph, entry, a, b), {a: row, b: column})
        if isinstance(matrix, sp.MatMul):
            scale, (first, *others) = matrix.as_coeff_matrices()
            if not others:
                return self.scalar(scale, scope) * self._entry(first, row, column, scope)
            inner = self._running(first.cols)
            rest = others[0] if len(others) == 1 else sp.MatMul(*others)
            product = self._entry(first, row, inner, scope) * self._entry(
                rest, inner, column, scope
            )
            return self.scalar(scale, scope) * sums.total(
                self.graph, product, *filter(None, [inner])
            )
        raise ModelError(
            f"The term {matrix} cannot be compiled: {type(matrix).__name__} is not supported."
        )


def _constant_domain(symbol: sp.Symbol) -> Domain:
    """A constant has no declared domain, so its symbol's assumptions give its sign."""
    return Positive if symbol.is_positive else NonNegative if symbol.is_nonnegative else Real
