"""The IR in textbook notation: matrix products where they exist, and subscripts elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra import typeset as ts
from derive.algebra.chains import EntrywiseError, Link, find_chains
from derive.algebra.ir import (
    Element,
    Graph,
    Index,
    Kind,
    Tensor,
    free_indices,
    is_kind,
    labels_of,
    per_row,
    tensors,
)
from derive.algebra.layout import fraction, signed_terms
from derive.algebra.scalars import ScalarPrinter, Shape, logarithm, related
from derive.algebra.sums import is_class_count, is_linear_form, partition
from derive.algebra.symbols import Symbols
from derive.algebra.typeset import Binding, Math

_EXTREMES = {Kind.ROW_MIN: Math("min", r"\min"), Kind.ROW_MAX: Math("max", r"\max")}
_SUMS = (Kind.SUM, Kind.ROW_SUM)


def greek(name: str) -> str:
    """A name with a spelt-out Greek letter as that letter, and sigma2 as σ²."""
    return Symbols().name(name).text


class Notation(ScalarPrinter):
    """Prints expressions; `named` gives a definition's name, or None to have it written out."""

    def __init__(
        self,
        graph: Graph,
        named: Callable[[Element], str | None] = lambda _: None,
        symbols: Symbols | None = None,
    ) -> None:
        super().__init__(symbols or Symbols())
        self.graph, self.named = graph, named
        self.diagonals: dict[Tensor, str] = {}  # weights of rows that have a matrix, as in XᵀWX

    def text(self, expr: Expr) -> str:
        """`expr` in Unicode, as a vector or matrix if it is one."""
        return self.sides(lambda _: Math("", ""), free_indices(expr), [expr])[1].text

    def equation(self, left: Element, *values: Expr) -> Math:
        """That `left` is one of `values`."""
        symbol, *sides = self.sides(lambda shape: self.printed(left, shape), left.indices, values)
        return related(symbol, "=", ts.joined(sides, " or ", r" \text{ or } "))

    def derivative(self, unknowns: Sequence[Element], value: Expr, of: str = "ℓ") -> Math:
        subject = Math(of, r"\ell") if of == "ℓ" else ts.word(of)
        indices = [index for unknown in unknowns for index in unknown.indices]
        left, right = self.sides(lambda s: self.partial(subject, unknowns, s), indices, [value])
        return related(left, "=", right)

    def unknown(self, element: Element, shape: Shape) -> Math:
        return self.printed(element, tuple(index for index in element.indices if index in shape))

    def partial(self, subject: Math, unknowns: Sequence[Element], shape: Shape) -> Math:
        parts = [self.unknown(u, shape) for u in unknowns]
        if len(parts) == 2 and sum(index in shape for u in unknowns for index in u.indices) > len(
            shape
        ):
            raise EntrywiseError  # the diagonal of a matrix is not a vector
        if len(parts) == 2 and len(shape) == 2:
            if any(len(set(shape) & set(u.indices)) != 1 for u in unknowns):
                raise EntrywiseError
            parts[1] = ts.transposed(parts[1])
        elif len(parts) == 2 and parts[0] == parts[1]:
            parts = [ts.raised(parts[0], ts.verbatim("2"))]
        over = ts.joined((ts.form("∂%s", r"\partial %s", part) for part in parts), " ", r" \, ")
        top = ("∂²%s/%s", r"\frac{\partial^2 %s}{%s}") if len(unknowns) == 2 else None
        return ts.form(*top or ("∂%s/%s", r"\frac{\partial %s}{%s}"), subject, over)

    def sides(
        self, left: Callable[[Shape], Math], indices: Sequence[Index], values: Sequence[Expr]
    ) -> list[Math]:
        """A left side and its values: all in matrix form if all have one, else all entrywise."""
        for value in values:
            self.symbols.declare(_own_names(value))
        indices = list(dict.fromkeys(index for index in indices if index.runs))
        shape = tuple(index for index in indices if self.symbols.is_vector(index.axis))

        def attempt(shape: Shape) -> list[Math]:
            for index in (*indices, *(i for value in values for i in free_indices(value))):
                if index not in shape:
                    self.symbols.index(index)
            return [left(shape), *(self.printed(value, shape) for value in values)]

        if 0 < len(shape) <= 2:
            with suppress(EntrywiseError):
                return attempt(shape)
        return attempt(())

    def _name(self, element: Element) -> str | None:
        if element == self.graph.count or is_class_count(element):
            return "n"
        return element.tensor.name if element.tensor.body is None else self.named(element)

    def _written_out(self, expr: Expr, *kinds: Kind) -> bool:
        return is_kind(expr, *kinds) and not self._name(expr)

    def _runs_along_vector(self, expr: Expr) -> bool:
        return self._written_out(expr, Kind.SUM) and self.symbols.is_vector(
            expr.tensor.bound[0].axis
        )

    def is_operator(self, factor: Expr) -> bool:
        if self._runs_along_vector(factor):
            return not is_linear_form(factor.tensor.body)
        return self._written_out(factor, *_SUMS, *_EXTREMES, Kind.LOGSUMEXP, Kind.ROW_LOGSUMEXP)

    def term(self, expr: Expr, shape: Shape) -> Math:
        if not shape or expr == 0:
            return super().term(expr, ())
        negative, above, below = fraction(expr)
        factors = [sp.S.NegativeOne] * negative + above + [1 / factor for factor in below]
        return self._contraction(Mul(*factors, evaluate=False), shape, ())

    def element(self, element: Element, power: Expr = 1) -> Math:
        tensor = element.tensor
        if tensor.body is None and tensor.kind not in (Kind.DELTA, Kind.SLOPE, Kind.COUNTER):
            return self.symbols.leaf(tensor, element.indices, power)
        if power != 1:
            return ts.raised(self.element(element), ts.verbatim(str(power)))
        if element == self.graph.count or is_class_count(element):
            return self.symbols.count(*element.indices)
        if tensor.kind is Kind.COUNTER:
            return self.symbols.index(element.indices[0])
        if tensor.kind is Kind.DELTA:
            return ts.indicator(self._membership(element))
        if tensor.kind is Kind.SLOPE:
            return ts.subscripted(self._mask(), [self.symbols.index(element.indices[0])] * 2)
        if self._name(element):
            return self._whole(element, ())
        for index in element.indices:
            self.symbols.index(index)
        outer = dict(self.symbols.letters)
        try:
            return self._definition(element)
        finally:
            self.symbols.letters = outer

    def _mask(self) -> Math:
        return ts.word(self.symbols.spare("D", "M"))

    def _membership(self, delta: Element) -> Math:
        first, second = sorted(delta.indices, key=lambda index: (not index.label, index.position))
        return related(self.symbols.index(first), "=", self.symbols.index(second))

    def _whole(self, element: Element, shape: Shape) -> Math:
        """A leaf or a named definition, without the subscripts in `shape`."""
        tensor = element.tensor
        shown = [index for index in element.indices if index not in shape]
        if shape and any(self.symbols.is_vector(index.axis) for index in shown):
            raise EntrywiseError
        if tensor.body is None:
            whole = self.symbols.leaf(tensor, shown)
        else:
            subscripts = [self.symbols.row] * tensor.per_row + list(map(self.symbols.index, shown))
            whole = self.symbols.name(self._name(element) or "", subscripts)
        hidden = tuple(index for index in element.indices if index in shape)
        if len(hidden) != len(shape):
            raise EntrywiseError
        return whole if hidden == shape or tensor.symmetric else ts.transposed(whole)

    def _definition(self, element: Element) -> Math:
        kind = element.tensor.kind
        if kind is Kind.INVERSE:
            places = tuple(self.graph.fresh(axis) for axis in element.tensor.axes[-2:])
            entry = self.graph.opened(element.tensor(*element.indices[:-2], *places))[0]
            inverse = ts.fenced(ts.inverted(self._matrix(entry, places)), "[]")
            return ts.subscripted(inverse, list(map(self.symbols.index, element.indices[-2:])))
        body, bound = self.graph.opened(element)
        match kind:
            case Kind.LET:
                return self.printed(body)
            case Kind.INDICATOR:
                return ts.indicator(self.printed(body))
            case Kind.LOGDET:
                matrix = self._matrix(body, bound).within(Binding.ATOM)
                return logarithm(ts.form("det %s", r"\det %s", matrix))
            case Kind.LOGSUMEXP | Kind.ROW_LOGSUMEXP:
                return logarithm(self._summed(sp.exp(body, evaluate=False), (), bound))
            case Kind.ROW_QUANTILE:
                with self.symbols.over_rows():
                    return self._quantile(*body)
            case Kind.ROW_MIN | Kind.ROW_MAX:
                with self.symbols.over_rows():
                    operator = ts.subscripted(_EXTREMES[kind], [self.symbols.row])
                    return ts.applied(operator, self.printed(body))
        with suppress(EntrywiseError):
            return self._sum(element, ())
        shape = tuple(i for i in free_indices(element) if self.symbols.is_vector(i.axis))
        if 0 < len(shape) <= 2:
            with suppress(EntrywiseError):
                entries = ts.fenced(self._contraction(element, shape, ()), "[]")
                return ts.subscripted(entries, list(map(self.symbols.index, shape)))
        return self._summed(body, (), bound)

    def _matrix(self, entry: Expr, places: Shape) -> Math:
        with suppress(EntrywiseError):
            return self.printed(entry, places)
        subscripts = list(map(self.symbols.index, places))
        return ts.fenced(ts.subscripted(ts.fenced(self.printed(entry), "[]"), subscripts))

    def _quantile(self, value: Expr, weight: Expr, level: Expr) -> Math:
        arguments = [self.printed(value)] + [self.printed(level)] * (level != sp.S.Half)
        if weight != 1:
            arguments.append(related(ts.word("weight"), "=", self.printed(weight)))
        name = ts.word("median" if level == sp.S.Half else "quantile")
        return ts.call(ts.subscripted(name, [self.symbols.row]), *arguments)

    def _sum(self, element: Element, shape: Shape) -> Math:
        if self._runs_along_vector(element):
            return self._contraction(element, shape, ())
        body, bound = self.graph.opened(element)
        if not bound:
            with suppress(EntrywiseError):
                return self._stacked_sum(body, shape)
        return self._summed(body, shape, bound)

    def _summed(self, body: Expr, shape: Shape, over: Shape, bound: Shape = ()) -> Math:
        """The sum over `over`, or over rows, of `body` contracted along `bound`."""
        with nullcontext() if over else self.symbols.over_rows():
            return self._sum_of_terms(body, shape, over, bound)

    def _sum_of_terms(self, body: Expr, shape: Shape, over: Shape, bound: Shape) -> Math:
        row, outer = self.symbols.row, dict(self.symbols.letters)
        classes = [f for f in Mul.make_args(body) if is_kind(f, Kind.DELTA) and per_row(f)]
        if over:
            letter, size = self.symbols.index(over[0]), self.printed(self.graph.size(over[0].axis))
            operator = ts.big_operator("∑", letter, size)
            if over[0].axis in self.symbols.from_zero or _counts(body, over[0]):
                last = self.printed(self.graph.size(over[0].axis) - 1)
                operator = ts.form("∑[%s = 0..%s]", r"\sum_{%s=0}^{%s}", letter, last)
        elif len(classes) == 1 and body != classes[0]:
            body, within = body / classes[0], self._membership(classes[0])
            operator = ts.form("∑[%s: %s]", r"\sum_{%s : %s}", row, within)
        else:
            operator = ts.big_operator("∑", row, self.symbols.count())
        try:
            inner = self._contraction(body, shape, bound) if bound else self.printed(body, shape)
        finally:
            self.symbols.letters = outer
        return ts.applied(operator, inner)

    def _contraction(self, term: Expr, shape: Shape, bound: Shape) -> Math:
        """A product, summed over `bound`, as a number times products of matrices."""
        scale, factors, bound = self._flattened(term, shape, bound)
        inner = [f for f in factors if self._written_out(f, *_SUMS)]
        if bound and inner and (len(factors) == 1 or inner[0].tensor.kind is Kind.SUM):
            # A sum over rows or classes goes outside, which leaves ‖xᵢ − μ‖² whole.
            body, over = self.graph.opened(inner[0])
            tail = self._summed(Mul(*factors) / inner[0] * body, shape, over, bound)
        elif len(factors) == 1 and bound and is_kind(factors[0], Kind.INVERSE, Kind.PARAM):
            tail = self._trace(factors[0], shape, bound)
        else:
            chains = find_chains(factors, shape, bound)
            parts = list(map(self._closed, chains.closed))
            tail = ts.multiplied(parts + ([self._chain(chains.open)] if shape else []))
        return self.product(scale, tail)

    def _flattened(self, term: Expr, shape: Shape, bound: Shape) -> tuple[Expr, list[Expr], Shape]:
        """A product's scalar part, its factors with nested sums opened, and all it sums over."""
        scale, factors = sp.S.One, []
        pending = sorted(Mul.make_args(term), key=sp.default_sort_key)
        whole = term if not shape and not bound else None
        while pending:
            factor = pending.pop(0)
            if factor is not whole and {*shape, *bound}.isdisjoint(free_indices(factor)):
                scale *= factor
            elif factor.is_Pow and factor.exp == 2:
                pending += [factor.base] * 2
            elif self._runs_along_vector(factor) or self._written_out(factor, Kind.LET):
                body, more = self.graph.opened(factor)
                bound += more
                pending += Mul.make_args(body)
            else:
                factors.append(factor)
        return scale, factors, bound

    def _trace(self, entry: Element, shape: Shape, bound: Shape) -> Math:
        if shape or entry.indices[-2:] != bound * 2:
            raise EntrywiseError
        places = tuple(self.graph.fresh(index.axis) for index in bound * 2)
        matrix = self._link(Link(entry.tensor(*entry.indices[:-2], *places), *places))
        return ts.call(ts.word("tr"), matrix)

    def _closed(self, links: list[Link]) -> Math:
        if links[0].row:
            return ts.call(ts.word("tr"), self._chain(links))
        if len(links) == 2 and links[0].factor == links[1].factor:
            return ts.squared_norm(self._link(links[1]))
        if per_row(links[-1].factor) and is_kind(links[0].factor, Kind.PARAM):
            links = [link.transposed() for link in reversed(links)]
        return self._chain(links)

    def _chain(self, links: list[Link]) -> Math:
        kept = [link for link in links if not is_kind(link.factor, Kind.DELTA)] or links[:1]
        parts = list(map(self._link, kept))
        return ts.tight(parts) if len(parts) > 1 else parts[0]

    def _link(self, link: Link) -> Math:
        factor, row, column = link
        if row is None:
            return ts.transposed(self._link(link.transposed()))
        shape = (row, column) if column else (row,)
        if is_kind(factor, Kind.SLOPE):
            return self._mask()
        if is_kind(factor, Kind.DELTA) and column:
            return ts.word(self.symbols.spare("I", "Id"))
        if factor.is_Add:
            return self.printed(factor, shape)
        if not isinstance(factor, Element) or is_kind(factor, Kind.DELTA, Kind.COUNTER):
            raise EntrywiseError
        if self._name(factor):
            return self._whole(factor, shape)
        if factor.tensor.kind is Kind.INVERSE and set(factor.indices[-2:]) == set(shape):
            return ts.inverted(self.printed(self.graph.opened(factor)[0], shape))
        if factor.tensor.kind in _SUMS:
            return self._sum(factor, shape)
        raise EntrywiseError

    def _stacked_sum(self, body: Expr, shape: Shape) -> Math:
        """A sum over rows as a product with the matrix of data: XᵀWX, Xᵀ(y − p) or ‖y − Xβ‖²."""
        if not shape and body.is_Pow and body.exp == 2:
            residual = self._opened(body.base)
            if any(map(self._is_predictor, Add.make_args(-residual))):
                return ts.squared_norm(self._stacked(residual))
        rest, columns = partition(body, lambda f: not set(shape).isdisjoint(free_indices(f)))
        entries = sorted(Mul.make_args(columns), key=lambda f: shape[:1] != tuple(free_indices(f)))
        if not shape or len(entries) != len(shape) or not all(map(_is_design_entry, entries)):
            raise EntrywiseError
        first, *second = (ts.word(entry.tensor.name) for entry in entries)
        if not second:
            return ts.tight([ts.transposed(first), self._stacked(rest)])
        if rest != 1 and getattr(rest, "tensor", None) not in self.diagonals:
            raise EntrywiseError
        weights = [] if rest == 1 else [ts.word(self.diagonals[rest.tensor])]
        return ts.tight([ts.transposed(first), *weights, *second])

    def _opened(self, expr: Expr) -> Expr:
        return self.graph.opened(expr)[0] if self._written_out(expr, Kind.LET) else expr

    def _is_predictor(self, expr: Expr) -> bool:
        return (
            self._runs_along_vector(expr)
            and not (expr.indices or labels_of(expr))
            and is_linear_form(expr.tensor.body)
            and any(map(_is_design_entry, expr.tensor.body.args))
        )

    def _stacked(self, expr: Expr) -> Math:
        """The vector with one entry a row, where `expr` only adds and subtracts such vectors."""
        terms = []
        for minus, term in signed_terms(self._opened(expr)):
            if self._is_predictor(term):
                body, bound = self.graph.opened(term)
                coefficient, column = partition(body, per_row)
                vector = ts.tight([ts.word(column.tensor.name), self._whole(coefficient, bound)])
            elif is_kind(term, Kind.DATA, Kind.LET) and not term.indices and self._name(term):
                vector = self.symbols.name(self._name(term) or "")
            else:
                raise EntrywiseError
            terms.append((minus, vector))
        return ts.added(terms)


def _counts(body: Expr, index: Index) -> bool:
    """Whether `body` uses `index` as a number, which counts from 0."""
    return any(t.kind is Kind.COUNTER and t.axes == (index.axis,) for t in tensors(body))


def _is_design_entry(factor: Expr) -> bool:
    is_row = is_kind(factor, Kind.DATA) and factor.tensor.per_row and len(factor.indices) == 1
    return is_row and factor.tensor.name.isupper()


def _own_names(expr: Expr) -> list[str]:
    kinds = (Kind.DATA, Kind.PARAM, Kind.CONSTANT, Kind.SIZE)
    return [tensor.name for tensor in tensors(expr) if tensor.kind in kinds]
