"""SymPy's indexed and matrix expressions, translated to the IR entry by entry."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction

import sympy as sp
from sympy import Expr
from sympy.logic.boolalg import BooleanAtom, BooleanFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import Element, Graph, Index, Kind, Range, Tensor, rename
from derive.algebra.stabilise import Stabiliser, stabilise
from derive.language.calculus import evaluated
from derive.language.domains import Domain, NonNegative, Positive, Real, Slope
from derive.language.errors import ModelError, quoted, unsupported
from derive.language.matrices import Matrices
from derive.language.shapes import Extent, Shapes, key_of, plain_size
from derive.language.spellings import SPELLINGS
from derive.language.statement import Statement, name_of

Scope = Mapping[object, Index]
LONGEST_SERIES = 10_000
_LONGEST_SHORT_SERIES = 4  # which is written out, so that closed forms can be found
_MOST_TERMS_TO_WRITE_OUT = 50
_WHOLE_NUMBERS = (sp.S.Integers, sp.S.Naturals, sp.S.Naturals0)


class Translator:
    """Holds the leaves of one model. `narrowed` gives what the support adds to a domain."""

    def __init__(self, statement: Statement, narrowed: Mapping[str, Domain] | None = None) -> None:
        self.graph, self.statement = Graph(), statement
        declared = statement.data | statement.params
        labels = [symbol for symbol, domain in declared.items() if domain.structure == "label"]
        per = [index for domain in declared.values() for index in domain.per]
        sources = (statement.logpdf, statement.prior, statement.support)
        self.shapes = Shapes(labels + per, sources)
        self.labels: dict[object, Index] = {
            key_of(label): Index(self.shapes.axis(Extent.of(label).size), 0, name_of(label))
            for label in labels
        }
        self.domains: dict[str, Domain] = {}
        self.leaves: dict[str, Tensor] = {}
        self._implicit: dict[object, Tensor] = {}  # leaves that no one declares
        self._counters: dict[object, Expr] = {}  # the values of the series being translated
        self._used: set[str] = set()
        constants = {symbol: _constant_domain(symbol) for symbol in statement.constants}
        kinds = {Kind.DATA: statement.data, Kind.PARAM: statement.params, Kind.CONSTANT: constants}
        # Leaves are made in the declared order, which is then the order of every product.
        for kind, symbols in kinds.items():
            for symbol, domain in symbols.items():
                self._declare(kind, name_of(symbol), domain, (narrowed or {}).get(name_of(symbol)))

    def _declare(self, kind: Kind, name: str, domain: Domain, narrowed: Domain | None) -> None:
        self.domains[name] = domain = narrowed if narrowed and kind is Kind.PARAM else domain
        if domain.structure == "label":
            return
        symmetric = domain.structure == "positive_definite"
        leaf = Tensor(kind, name, (), kind is Kind.DATA, domain.range, domain.integer, symmetric)
        if narrowed:
            leaf()  # made with its declared sign, or SymPy would drop the support as always true
            leaf.range = narrowed.range
        self.leaves[name] = leaf

    def scalar(self, expr: Expr, scope: Scope) -> Expr:
        if isinstance(expr, sp.MatrixExpr | sp.MatrixBase):
            if expr.shape != (1, 1):
                raise ModelError(f"{quoted(expr)} is a {expr.shape} matrix, not a number.")
            return Matrices(self, scope).entry(expr, None, None)
        if isinstance(expr, sp.Float):
            return _decimal(expr)
        if isinstance(expr, sp.Number | sp.NumberSymbol) or expr is sp.zoo:
            return expr
        if isinstance(expr, sp.Symbol | sp.Idx) and key_of(expr) in self._counters:
            return self._counters[key_of(expr)]
        if isinstance(expr, sp.Idx) or (expr.is_Symbol and key_of(expr) in scope):
            raise ModelError(
                f"The index {expr} can only be a subscript, not a number, "
                "unless it is summed between fixed numbers."
            )
        if isinstance(expr, sp.Indexed):
            return self._indexed(expr, scope)
        if isinstance(expr, sp.Symbol | sp.IndexedBase):
            return self._symbol(expr, scope)
        if isinstance(expr, sp.Sum | sp.Product):
            return self._reduction(expr, scope)
        if isinstance(expr, MatrixElement | sp.Trace | sp.Determinant):
            return Matrices(self, scope).scalar(expr)
        if isinstance(expr, sp.Integral | sp.Derivative | sp.Subs):
            return self._evaluated(expr, scope)
        return self._call(expr, scope)

    def condition(self, expr: Expr, scope: Scope) -> Expr:
        if isinstance(expr, BooleanAtom):
            return expr
        if isinstance(expr, sp.And | sp.Or):
            return expr.func(*(self.condition(part, scope) for part in expr.args))
        if isinstance(expr, sp.Contains):
            return self._membership(expr, scope)
        if isinstance(expr, sp.Symbol):  # a flag
            return sp.Ne(self.scalar(expr, scope), 0)
        if isinstance(expr, sp.Not) and isinstance(expr.args[0], sp.Symbol | sp.Contains):
            return sp.Not(self.condition(expr.args[0], scope)).to_nnf(simplify=False)
        if isinstance(expr, BooleanFunction) and (spelt := expr.to_nnf(simplify=False)) != expr:
            return self.condition(spelt, scope)
        if not expr.is_Relational:
            raise unsupported(expr, "it is not a condition.")
        sides = [sp.Integer(bool(s)) if isinstance(s, BooleanAtom) else s for s in expr.args]
        values = [Stabiliser(self.graph).value(self.scalar(side, scope)) for side in sides]
        try:
            return expr.func(*values)
        except TypeError as error:
            raise unsupported(expr, "a side is not a real number.") from error

    def _membership(self, expr: sp.Contains, scope: Scope) -> Expr:
        member, members = expr.args
        if isinstance(members, sp.Interval | sp.FiniteSet):
            return self.condition(members.as_relational(member), scope)
        if not isinstance(members, sp.Range) and members not in _WHOLE_NUMBERS:
            raise unsupported(expr, "state it with inequalities.")
        value = self.scalar(member, scope)
        is_whole = isinstance(value, Element) and value.tensor.integer
        within = sp.Interval(members.inf, members.sup).as_relational(member)
        return sp.And(self.condition(within, scope), is_whole or sp.Eq(sp.floor(value), value))

    def _call(self, expr: Expr, scope: Scope) -> Expr:
        if isinstance(expr, Slope):
            return self._slope(expr, scope)
        if isinstance(expr, sp.KroneckerDelta):
            return self._delta(expr, scope)
        if isinstance(expr, sp.Piecewise):
            pairs = [(self.scalar(b, scope), self.condition(c, scope)) for b, c in expr.args]
            return fn.Piecewise(*pairs, (sp.nan, True))
        if not (type(expr) in SPELLINGS or type(expr) in fn.ORDINARY or expr.is_Add or expr.is_Mul):
            raise unsupported(expr)
        arguments = [self.scalar(argument, scope) for argument in expr.args]
        if isinstance(expr, sp.log):
            return sp.log(arguments[0], evaluate=False)
        spelling = SPELLINGS.get(type(expr), expr.func)
        if type(expr) in (sp.Max, sp.Min, sp.Heaviside, sp.sinc):  # these become conditions
            arguments = list(map(Stabiliser(self.graph).value, arguments))
        try:
            return spelling(*arguments)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise unsupported(expr, "it is not supported with these arguments.") from error

    def _slope(self, expr: Slope, scope: Scope) -> Expr:
        column = self.scalar(expr.args[0], scope)
        if not getattr(column, "indices", ()) or column.tensor.kind is not Kind.DATA:
            raise ModelError(f"{expr} needs a column of a Design, such as Slope(X[j]).")
        name, axes = column.tensor.name, column.tensor.axes
        slope = Tensor(Kind.SLOPE, name, axes, False, Range(0, 1, False, False), True)
        return self._implicit.setdefault(name, slope)(*column.indices)

    def _delta(self, expr: sp.KroneckerDelta, scope: Scope) -> Expr:
        sides = expr.args[:2]
        if all(isinstance(side, sp.Symbol | sp.Idx) and key_of(side) in scope for side in sides):
            first, second = (scope[key_of(side)] for side in sides)
            if first.axis != second.axis:
                raise unsupported(expr, "its indices have different sizes.")
            return self.graph.delta(first, second)
        return fn.Piecewise((1, self.condition(sp.Eq(*sides), scope)), (0, True))

    def _symbol(self, symbol: sp.Basic, scope: Scope) -> Expr:
        name = name_of(symbol)
        if name not in self.leaves or self.leaves[name].kind is Kind.CONSTANT:
            for size, axis in self.shapes.axes.items():
                if (offset := size - sp.Symbol(name)).is_Integer and (
                    not offset
                    or (name not in self.leaves and size - offset not in self.shapes.axes)
                ):
                    return self.graph.size(axis) - offset
        return self.leaf(symbol, (), scope)

    def leaf(self, symbol: sp.Basic, indices: tuple[Index, ...], scope: Scope) -> Expr:
        name = name_of(symbol)
        if name not in self.leaves:
            raise ModelError(f"{name} is not declared. List it in data=, params= or constants=.")
        per = (self.subscript(i, Extent.of(i), scope, symbol) for i in self.domains[name].per)
        indices = (*per, *indices)
        tensor, axes = self.leaves[name], tuple(index.axis for index in indices)
        if (name in self._used or tensor.kind is Kind.CONSTANT) and tensor.axes != axes:
            raise ModelError(f"{name} is used with subscripts of different sizes or number.")
        if tensor.symmetric and (len(axes) < 2 or axes[-1] != axes[-2]):
            raise ModelError(f"{name} is PositiveDefinite, so it must be a square MatrixSymbol.")
        tensor.axes = axes
        self._used.add(name)
        return tensor(*indices)

    def _indexed(self, expr: sp.Indexed, scope: Scope) -> Expr:
        extents = [self.shapes.extents.get((name_of(expr.base), at)) for at in range(expr.rank)]
        pairs = zip(expr.indices, extents, strict=True)
        return self.leaf(expr.base, tuple(self.subscript(*p, scope, expr) for p in pairs), scope)

    def subscript(self, index: Expr, extent: Extent | None, scope: Scope, term: sp.Basic) -> Index:
        if index.is_Integer and extent:
            position, axis = int(index - extent.first), self.shapes.axis(extent.size)
            if not 0 <= position < (axis.length or position + 1):
                raise ModelError(f"The subscript {index} in {quoted(term)} is out of range.")
            return Index(axis, position, position=True)
        if not isinstance(index, sp.Symbol | sp.Idx):
            raise ModelError(f"The subscript in {quoted(term)} must be a plain index.")
        if key_of(index) not in scope:
            raise ModelError(
                f"The index {index} in {quoted(term)} is free. "
                "Sum over it, or declare it a Label in data=, as Idx('c', K)."
            )
        if extent and scope[key_of(index)].axis != self.shapes.axis(extent.size):
            raise ModelError(
                f"{quoted(term)} has {extent.size} entries, but {index} runs over "
                f"{scope[key_of(index)].axis.name}. Give an entry that stands apart, "
                "such as an intercept, a symbol of its own."
            )
        return scope[key_of(index)]

    def _reduction(self, expr: sp.Sum | sp.Product, scope: Scope) -> Expr:
        *inner, (variable, *ends) = expr.limits
        body = expr.func(expr.function, *inner) if inner else expr.function
        span = Extent.between(*ends) if ends else Extent.of(variable)
        extents = self._extents_under(body, variable)
        is_whole = {extent.size for extent in extents} == {span.size}
        if span.size.is_Integer and not (is_whole and _only_subscripts(body, variable)):
            if not extents and _LONGEST_SHORT_SERIES < span.size <= LONGEST_SERIES:
                return self._series(expr.func, body, variable, span, scope)
            if span.size > _MOST_TERMS_TO_WRITE_OUT:
                return self._evaluated(expr, scope)
            terms = [body.xreplace({variable: ends[0] + at}) for at in range(span.size)]
            return self.scalar((sp.Add if expr.func is sp.Sum else sp.Mul)(*terms), scope)
        if not extents and (body.has(variable) or not self._is_size(span.size)):
            if not (body.has(sp.KroneckerDelta, sp.MatrixSymbol) and self._is_size(span.size)):
                return self._evaluated(expr, scope)
        elif not extents and not any(domain.per for domain in self.domains.values()):
            count = self.scalar(span.size, scope)
            term = self.scalar(body, scope)
            return count * term if expr.func is sp.Sum else term**count
        if not self._is_size(span.size):
            raise unsupported(expr, "a sum must run over a whole vector.")
        whole = span if is_whole or len(set(extents)) != 1 else extents[0]
        if whole.first + whole.size != span.first + span.size:
            raise unsupported(expr, "a sum must run to the end of its vector.")
        index = self.graph.fresh(self.shapes.axis(whole.size))
        term = self.scalar(body, {**scope, key_of(variable): index})
        is_product = isinstance(expr, sp.Product)
        term = stabilise(self.graph, sp.log(term, evaluate=False) if is_product else term)
        total = sums.total(self.graph, term, index)
        for skipped in range(span.first - whole.first):
            total -= rename(term, {index: Index(index.axis, skipped, position=True)})
        return sp.exp(total) if is_product else total

    def _series(self, kind: type, body: Expr, variable: Expr, span: Extent, scope: Scope) -> Expr:
        """A sum or product whose terms are numbered, such as Σⱼ λʲ / j!."""
        index, outer = self.graph.fresh(self.shapes.axis(span.size)), self._counters
        values = Range(0, int(span.size) - 1, False, False)
        counter = self._implicit.setdefault(
            index.axis, Tensor(Kind.COUNTER, "", (index.axis,), False, values, True)
        )
        first = self.scalar(span.first, scope)
        self._counters = outer | {key_of(variable): first + counter(index)}
        term = self.scalar(body, scope)
        self._counters = outer
        if kind is sp.Product:
            logs = stabilise(self.graph, sp.log(term, evaluate=False))
            return sp.exp(sums.total(self.graph, logs, index))
        return sums.total(self.graph, stabilise(self.graph, term), index)

    def _extents_under(self, body: Expr, variable: Expr) -> list[Extent]:
        """The extent of each array that `variable` subscripts."""
        found = []
        for node in sp.preorder_traversal(body):
            if isinstance(node, sp.Indexed):
                slots = [
                    (name_of(node.base), at) for at, i in enumerate(node.indices) if i == variable
                ]
                found += [self.shapes.extents[slot] for slot in slots]
            elif isinstance(node, MatrixElement):
                sides = zip(node.args[1:], node.parent.shape, strict=True)
                found += [Extent(sp.S.Zero, plain_size(size)) for i, size in sides if i == variable]
            elif isinstance(node, sp.MatrixSymbol | sp.Symbol) and name_of(node) in self.domains:
                found += [Extent.of(i) for i in self.domains[name_of(node)].per if i == variable]
        return found

    def _is_size(self, size: Expr) -> bool:
        kinds = {self.leaves[s.name].kind for s in size.free_symbols if s.name in self.leaves}
        return size.is_finite is not False and kinds <= {Kind.CONSTANT}

    def _evaluated(self, expr: Expr, scope: Scope) -> Expr:
        return self.scalar(evaluated(expr, self.domains), scope)


def _only_subscripts(expr: sp.Basic, variable: Expr) -> bool:
    if isinstance(expr, sp.Indexed | MatrixElement):
        return all(index == variable or not index.has(variable) for index in expr.args[1:])
    return expr != variable and all(_only_subscripts(part, variable) for part in expr.args)


def _decimal(number: sp.Float) -> Expr:
    """A short decimal or a simple fraction, exactly, so that terms cancel as they do on paper."""
    value = float(number)
    if not 1e-6 < abs(value) < 1e9:
        return number if number else sp.S.Zero
    for exact in (Fraction(f"{value:.6g}"), Fraction(value).limit_denominator(1000)):
        if abs(exact - Fraction(value)) <= 4e-16 * abs(value):
            return sp.Rational(exact.numerator, exact.denominator)
    return sp.Float(value)


def _constant_domain(symbol: sp.Symbol) -> Domain:
    """A constant has no declared domain, so its symbol's assumptions give its sign."""
    return Positive if symbol.is_positive else NonNegative if symbol.is_nonnegative else Real
