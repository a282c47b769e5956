"""The body of one generated function: which values get a line of their own, and in what order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import sympy as sp
from sympy import Expr

from derive.algebra.ir import (
    OVER_ROWS,
    Axis,
    Element,
    Graph,
    Index,
    Kind,
    Tensor,
    elements,
    has_data,
    is_kind,
)
from derive.algebra.notation import Notation
from derive.algebra.signs import range_of
from derive.emit import formatting
from derive.emit.contractions import definition_code
from derive.emit.naming import Namer
from derive.emit.printer import Axes, Printer
from derive.language.problem import Problem

_MOST_OPERATIONS_TO_INLINE = 3


class Context:
    """What the functions of one module share."""

    def __init__(self, problem: Problem, namer: Namer) -> None:
        self.problem, self.namer = problem, namer
        self.graph: Graph = problem.graph
        self.calls: set[Tensor] = set()  # the values that `exposed` put behind a name
        self.exposed: Callable[[Expr], Expr] = cache(self._exposed)

    def _exposed(self, expr: Expr) -> Expr:
        """`expr` with each function call behind a name, so that repeated ones can be shared."""
        if expr.is_Atom or expr.is_number or isinstance(expr, sp.Tuple) and not elements(expr):
            return expr
        arguments = list(map(self.exposed, expr.args))
        if expr.is_Relational or isinstance(expr, sp.atan2 | sp.Min | sp.Max):
            return expr.func(*arguments, evaluate=False)
        if expr.is_Pow and expr.exp.is_negative and has_data(expr) and not expr.base.is_Atom:
            return self._shared(arguments[0]) ** expr.exp
        if expr.is_Function and not expr.is_Boolean:
            return self._shared(expr.func(*arguments, evaluate=False))
        return expr.func(*arguments)

    def _shared(self, expr: Expr) -> Expr:
        if expr.is_Atom:
            return expr
        element = self.graph.define(Kind.LET, expr, range=range_of(expr))
        self.calls.add(element.tensor)
        return element

    def body(self, tensor: Tensor) -> Expr:
        if tensor in self.calls:
            return tensor.body
        if tensor.kind is Kind.LET and tensor.body.is_Function:
            return tensor.body.func(*map(self.exposed, tensor.body.args), evaluate=False)
        return self.exposed(tensor.body)


class Scope:
    """Writes statements, each after the definitions that it uses.

    `given` returns the code for a definition that is computed elsewhere, and None for the rest.
    """

    def __init__(
        self,
        context: Context,
        roots: Iterable[Expr],
        source: str,
        given: Callable[[Tensor], str | None],
        hoists: bool = False,
    ) -> None:
        self.context, self.source, self._given = context, source, given
        self.lines: list[str] = []
        self.printer = Printer(self._variable, self._label, self._size)
        self._hoists = hoists
        self._written: set[Tensor] = set()
        self._preamble: dict[str, str] = {}
        self._uses: Counter[Tensor] = Counter()
        self._is_local = cache(lambda tensor: tensor.body is not None and given(tensor) is None)
        for root in roots:
            self._count(context.exposed(root))

    def _count(self, expr: Expr) -> None:
        for element in _occurrences(expr):
            tensor = element.tensor
            self._uses[tensor] += 1
            if self._uses[tensor] == 1 and tensor.body is not None and not self._elsewhere(tensor):
                self._count(self.context.body(tensor))

    def _elsewhere(self, tensor: Tensor) -> bool:
        if self.source == "rows":
            return tensor.kind in OVER_ROWS
        return not self._is_local(tensor)

    def _inlines(self, tensor: Tensor) -> bool:
        if tensor.kind is not Kind.LET or self._is_hoisted(tensor):
            return False
        trivial = tensor.name in ("", "argument", "base", "exponent") and not tensor.origin
        short = sp.count_ops(self.context.body(tensor)) <= _MOST_OPERATIONS_TO_INLINE
        return self._uses[tensor] <= 1 and (tensor in self.context.calls or (trivial and short))

    def _is_hoisted(self, tensor: Tensor) -> bool:
        """Whether to keep a column that no parameter changes, from one iteration to the next."""
        return (
            self._hoists
            and tensor in self.context.calls
            and tensor.per_row
            and not tensor.axes
            and all(used.kind in (Kind.DATA, Kind.CONSTANT, Kind.LET) for used in tensor.uses)
        )

    def _resolved(self, expr: Expr) -> Expr:
        """`expr` with single-use values written out, and a line written for each other one."""

        def change(element: Element) -> Expr:
            if self._inlines(element.tensor):
                body = self.context.body(element.tensor)
                return self._resolved(_at_indices(body, element))
            self._define(element.tensor)
            return element

        return _rebuilt(expr, {element: change(element) for element in elements(expr)})

    def _define(self, tensor: Tensor) -> None:
        if tensor.body is None or tensor in self._written or self._given(tensor) is not None:
            return
        self._written.add(tensor)
        code, formula = self.definition(tensor)
        name = self.context.namer(tensor)
        if self._is_hoisted(tensor):
            code = f"block.once({name!r}, lambda: {code})"
        if tensor.kind not in (Kind.LET, Kind.INDICATOR) or tensor.name in ("residual", "share"):
            self.lines += formatting.comment(formula)
        self.lines += formatting.statement(f"{name} = ", code)

    def definition(self, tensor: Tensor) -> tuple[str, str]:
        """The code and the formula for a definition, once what it uses has been written."""
        body = self._resolved(self.context.body(tensor))
        formula = self.notation(tensor).text(tensor(*tensor.formals))
        return definition_code(self.printer, tensor, body), formula

    def code(self, expr: Expr, target: Axes = ()) -> str:
        return self.printer(self._resolved(self.context.exposed(expr)), target)

    def whole(self, tensor: Tensor) -> str:
        self._define(tensor)
        return self._variable(tensor)

    def notation(self, subject: Tensor | None = None) -> Notation:
        """Formulas write a definition out if it is short, and otherwise use its variable."""

        def named(element: Element) -> str | None:
            tensor = element.tensor
            if tensor is subject or self._inlines(tensor) or _written_size(tensor) <= 8:
                return None
            return self.context.namer(tensor)

        return Notation(self.context.graph, named)

    def finish(self) -> list[str]:
        return [f"    {name} = {code}" for name, code in self._preamble.items()] + self.lines

    def _variable(self, tensor: Tensor) -> str:
        if tensor.body is not None:
            return self._given(tensor) or self.context.namer(tensor)
        tables = {Kind.DATA: "data", Kind.CONSTANT: "constants", Kind.SIZE: "sizes"}
        name = self.context.namer(tensor)
        if tensor.kind is Kind.SLOPE:
            self._preamble[name] = f"{self.source}.is_slope({formatting.literal(tensor.name)})"
        elif tensor.kind is not Kind.PARAM:
            self._preamble[name] = (
                f"{self.source}.{tables[tensor.kind]}[{formatting.literal(tensor.name)}]"
            )
        return name

    def _label(self, label: Index) -> str:
        return self._variable(Tensor(Kind.DATA, label.label))

    def _size(self, axis: Axis) -> str:
        return self.printer(self.context.graph.size(axis))


def _occurrences(expr: Expr) -> Iterator[Element]:
    if isinstance(expr, Element):
        yield expr
    elif expr.is_Pow and expr.exp == 2 and is_kind(expr.base, Kind.LET):
        yield from (expr.base, expr.base)  # a sum of squares passes its base twice
    else:
        for argument in expr.args:
            yield from _occurrences(argument)


def _written_size(tensor: Tensor) -> int:
    """About how many symbols a definition takes when it is written out in full."""
    if tensor.body is None:
        return 1
    if len(tensor.uses) > 12:
        return 99
    return 1 + sum(_written_size(element.tensor) for element in elements(tensor.body))


def _at_indices(body: Expr, element: Element) -> Expr:
    mapping = dict(zip(element.tensor.formals, element.indices, strict=True))
    moved = {e: e.tensor(*(mapping.get(i, i) for i in e.indices)) for e in elements(body)}
    return _rebuilt(body, moved)


def _rebuilt(expr: Expr, values: dict[Element, Expr]) -> Expr:
    """`expr` with elements replaced, and no function or condition evaluated again."""
    if expr.is_Atom:
        return values.get(expr, expr)
    arguments = [_rebuilt(argument, values) for argument in expr.args]
    if expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Boolean or isinstance(expr, sp.Tuple):
        return expr.func(*arguments)
    return expr.func(*arguments, evaluate=False)
