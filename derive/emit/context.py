"""What the functions of one module share: its names, and each definition as code will have it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache

import sympy as sp
from sympy import Expr, Mul

from derive.algebra.ir import (
    Graph,
    Index,
    Kind,
    Tensor,
    elements,
    free_indices,
    has_data,
    in_order,
    is_kind,
    tensors,
)
from derive.algebra.signs import range_of
from derive.emit.distances import Distance, find_distance
from derive.emit.facts import Facts
from derive.emit.naming import Names
from derive.emit.tidy import SumNormaliser, base_and_power, nested, rebuilt, without_named_products
from derive.emit.words import Namer
from derive.language.problem import Problem


class Context:
    def __init__(self, problem: Problem, names: Names) -> None:
        self.problem, self.names = problem, names
        self.graph: Graph = problem.graph
        self.calls: set[Tensor] = set()  # the values that `exposed` put behind a name
        self._facts = Facts(problem.logpdf, self.named_body)
        self._exponents: set[Expr] = set()
        self._spellings: dict[Expr, Expr] = {}
        self.hoisted: dict[Tensor, str] = {}  # columns that are kept between passes, by their keys
        self.relative: set[Tensor] = set()  # distances of which only differences matter
        self.normalised = SumNormaliser(self.graph, tensors(problem.logpdf))
        self.exposed: Callable[[Expr], Expr] = cache(self._exposed)
        self.opened: Callable[[Tensor], tuple[Expr, tuple[Index, ...]]] = cache(self._opened)
        self.distance: Callable[[Tensor], Distance | None] = cache(
            lambda tensor: find_distance(self.graph, tensor)
        )
        self._keys = self.namer()

    def namer(self) -> Namer:
        """Names for the values of one function."""
        return Namer(self.names, self._facts)

    def expose_in_order(self, roots: Iterable[Expr]) -> None:
        """Of two spellings of one value the first is kept, and the earliest is the plainest."""
        for tensor in in_order({tensor for root in roots for tensor in tensors(root)}):
            if tensor.body is not None:
                self.named_body(tensor)

    def hoist(self, tensor: Tensor) -> None:
        self.hoisted[tensor] = self._keys(tensor)

    def _exposed(self, expr: Expr) -> Expr:
        """`expr` with each function call behind a name, so that repeated ones can be shared."""
        if expr.is_Atom or expr.is_number or isinstance(expr, sp.Tuple) and not elements(expr):
            return expr
        arguments = list(map(self.exposed, expr.args))
        if expr.is_Relational or isinstance(expr, sp.atan2 | sp.Min | sp.Max):
            return expr.func(*arguments, evaluate=False)
        if expr.is_Pow and has_data(expr) and not expr.exp.is_Integer:
            if expr.exp.is_Number and expr.exp < 0:
                return 1 / self._shared(arguments[0] ** -expr.exp)
            return self._shared(expr.func(*arguments))
        if expr.is_Pow and has_data(expr) and (expr.exp < 0 or expr.exp > 2):
            base = self._shared(arguments[0])
            self._facts.denominators.update([base.tensor] * bool(expr.exp < 0))
            return base**expr.exp
        if isinstance(expr, sp.exp) and has_data(expr) and not free_indices(expr):
            return self._exponential(arguments[0])
        if expr.is_Function and not expr.is_Boolean:
            return self._shared(expr.func(*arguments, evaluate=False))
        return expr.func(*arguments)

    def _exponential(self, exponent: Expr) -> Expr:
        """exp(k a) as a power of the first exp(±a) that was met, so that such factors cancel."""
        multiple, unit = exponent.primitive()
        if not multiple.is_Integer or multiple > 4:
            multiple, unit = sp.S.One, exponent
        if -unit in self._exponents:
            multiple, unit = -multiple, -unit
        self._exponents.add(unit)
        return self._shared(sp.exp(unit, evaluate=False)) ** multiple

    def _shared(self, expr: Expr) -> Expr:
        if expr.is_Atom:
            return expr
        if expr.is_Add and not free_indices(expr):
            expr = self._spellings.setdefault(without_named_products(self.graph, expr), expr)
        element = self.graph.define(Kind.LET, expr, range=range_of(expr))
        self.calls.add(element.tensor)
        return element

    def named_body(self, tensor: Tensor) -> Expr:
        body = tensor.body
        if tensor in self.calls:
            return body
        if tensor.kind is Kind.LET and body.is_Function:
            return body.func(*map(self.exposed, body.args), evaluate=False)
        return self.exposed(body)

    def body(self, tensor: Tensor) -> Expr:
        return self.opened(tensor)[0]

    def _opened(self, tensor: Tensor) -> tuple[Expr, tuple[Index, ...]]:
        """The expression that a definition's code evaluates, and the indices that it sums over."""
        if distance := self.distance(tensor):
            return sp.Tuple(*map(self.exposed, distance[:3])), distance.indices
        if tensor.kind is Kind.SUM and not (tensor.per_row or tensor.formals):
            body, bound = tensor.body, tensor.bound
            while is_kind(body, Kind.SUM):
                body, inner = self.graph.opened(body)
                bound += inner
            return self.exposed(body), bound
        body = self.named_body(tensor)
        if tensor.kind is Kind.ROW_SUM:
            return Mul(*map(self._by_squares, Mul.make_args(body))), ()
        if tensor.kind is not Kind.LET:
            return body, tensor.bound
        body = nested(body)
        squares = [p for p in body.atoms(sp.Pow) if p.exp == 2 and p != body and p.base.is_Symbol]
        ordered = sorted(squares, key=lambda square: square.base.name)
        return rebuilt(body, {square: self._by_squares(square) for square in ordered}), ()

    def _by_squares(self, factor: Expr) -> Expr:
        """A power through a named reciprocal and square, which other sums are likely to share."""
        base, power = base_and_power(factor)
        if not (power.is_Integer and base.is_Symbol and has_data(base)):
            return factor
        if power < 0:
            base, power = self._shared(1 / base), -power
        return self._shared(base**2) ** (power // 2) * base ** (power % 2) if power > 1 else base
