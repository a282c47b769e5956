"""The body of one generated function: which values get a line of their own, and in what order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.ir import Axis, Element, Index, Kind, Tensor, elements, is_kind
from derive.algebra.notation import Notation
from derive.emit import formatting
from derive.emit.context import Context
from derive.emit.contractions import definition_code, distance_code
from derive.emit.guards import Resolved
from derive.emit.printer import Axes, Printer
from derive.emit.tidy import rebuilt
from derive.emit.words import Namer

_MOST_OPERATIONS_TO_INLINE = 3
_LONGEST_FOLDED_CODE = 56
_LONGEST_WRITTEN_VALUE, _LONGEST_WRITTEN_SUM = 9, 20
_BRIEF = (fn.Softplus, fn.Expit, fn.Log1p, fn.Expm1, fn.LogNdtr, fn.FlooredLog, fn.Magnitude)
_TABLES = {Kind.DATA: "data", Kind.CONSTANT: "constants", Kind.SIZE: "sizes"}


class Scope:
    """Writes statements, each after the definitions that it uses.

    `given` returns the code for each definition that `is_given`, which is computed elsewhere.
    With `hoists`, columns that no parameter changes are kept from one iteration to the next.
    """

    def __init__(
        self,
        context: Context,
        namer: Namer,
        roots: Iterable[Expr],
        source: str,
        is_given: Callable[[Tensor], bool] = lambda _: False,
        given: Callable[[Tensor], str] | None = None,
        hoists: bool = False,
    ) -> None:
        self.context, self.namer, self.source = context, namer, source
        self._is_given, self._given, self._hoists = is_given, given or namer, hoists
        self.lines: list[str] = []
        self.printer = Printer(self._variable, self._label, self._size)
        self._code: dict[Tensor, str] = {}
        self._preamble: dict[str, str] = {}
        self._uses: Counter[Tensor] = Counter()
        self._bodies: dict[Tensor, Expr] = {}
        for root in roots:
            self._count(context.exposed(root), False)

    def _count(self, expr: Expr, within_kept: bool) -> None:
        for element in _occurrences(expr):
            tensor = element.tensor
            # A table that rows look up by class is computed once, not for each row.
            self._uses[tensor] += 1 + any(index.label for index in element.indices)
            if tensor.body is None or self._is_given(tensor):
                continue
            if self._hoists and not within_kept and self._is_worth_keeping(tensor):
                self.context.hoist(tensor)
            if tensor not in self._bodies:
                self._bodies[tensor] = self._from_softplus(self.context.body(tensor))
                self._count(self._bodies[tensor], within_kept or self._is_hoisted(tensor))

    def _is_worth_keeping(self, tensor: Tensor) -> bool:
        is_fixed = all(used.kind in (Kind.DATA, Kind.CONSTANT, Kind.LET) for used in tensor.uses)
        is_column = tensor.per_row and not tensor.axes and tensor in self.context.calls
        is_cheap = tensor.body.is_Add or (tensor.body.is_Pow and tensor.body.exp == 2)
        return is_fixed and is_column and not is_cheap

    def _is_hoisted(self, tensor: Tensor) -> bool:
        return tensor in self.context.hoisted and (self._hoists or self.source == "statistics")

    def _from_softplus(self, body: Expr) -> Expr:
        """expit(±z) from a softplus(z) that is there already, which saves half its work."""
        for tensor, known in self._bodies.items() if isinstance(body, fn.Expit) else ():
            if isinstance(known, fn.Softplus) and not tensor.axes:
                if known.args[0] == body.args[0]:
                    return -fn.Expm1(-tensor(), evaluate=False)
                if known.args[0] == -body.args[0]:
                    return sp.exp(-tensor(), evaluate=False)
        return body

    def _inlines(self, tensor: Tensor) -> bool:
        if tensor.kind is not Kind.LET or tensor not in self._bodies or self._is_hoisted(tensor):
            return False
        body = self._bodies[tensor]
        if self._uses[tensor] > 1 or body != self.context.body(tensor):
            return False
        if isinstance(body, Resolved):
            return False
        trivial = tensor.name in ("", "argument", "base", "exponent") and not tensor.origin
        short = trivial and sp.count_ops(body) <= _MOST_OPERATIONS_TO_INLINE
        return short or tensor in self.context.calls

    def _resolved(self, expr: Expr) -> Expr:
        """`expr` with single-use values written out, and a line written for each other one."""

        def change(element: Element) -> Expr:
            if self._inlines(element.tensor):
                return self._resolved(_at_indices(self._bodies[element.tensor], element))
            self._define(element.tensor)
            return element

        return rebuilt(expr, {element: change(element) for element in elements(expr)})

    def _define(self, tensor: Tensor) -> None:
        if tensor.body is None or tensor in self._code:
            return
        if self._is_given(tensor):
            self._code[tensor] = self._given(tensor)
            return
        code = self.definition(tensor)
        is_brief = self._uses[tensor] == 1 and len(code) <= _LONGEST_FOLDED_CODE
        if is_brief and tensor.kind in (Kind.SUM, Kind.LOGDET) and not tensor.per_row:
            self._code[tensor] = f"({code})"
            return
        if self._is_hoisted(tensor):
            code = f"block.once({self.context.hoisted[tensor]!r}, lambda: {code})"
        if tensor.kind is Kind.SUM and not code.replace(" @ ", "").isidentifier():
            self.lines += formatting.comment(self.formula(tensor))
        self._code[tensor] = self.namer(tensor)
        self.lines += formatting.statement(f"{self._code[tensor]} = ", code)

    def definition(self, tensor: Tensor) -> str:
        """The code for a definition, once what it uses has been written."""
        body, bound = self._resolved(self._bodies[tensor]), self.context.opened(tensor)[1]
        if self.context.distance(tensor):
            return distance_code(self.printer, tensor, body, bound, tensor in self.context.relative)
        return definition_code(self.printer, tensor, body, bound, self.source != "rows")

    def formula(self, tensor: Tensor) -> str:
        subject = tensor(*tensor.formals)
        if tensor.kind is Kind.ROW_SUM and _written_size(tensor) > _LONGEST_WRITTEN_SUM:
            subject = self.context.graph.define(tensor.kind, self.context.named_body(tensor))
        return self.notation(tensor).text(subject)

    def code(self, expr: Expr, target: Axes = ()) -> str:
        return self.printer(self._resolved(self.context.exposed(expr)), target)

    def whole(self, tensor: Tensor) -> str:
        self._define(tensor)
        return self._variable(tensor)

    def notation(self, subject: Tensor | None = None) -> Notation:
        """Formulas write a definition out if it is short, and otherwise use its variable."""

        def named(element: Element) -> str | None:
            code = self._code.get(element.tensor, "(")
            longest = _LONGEST_WRITTEN_VALUE if element.tensor.per_row else _LONGEST_WRITTEN_SUM
            if element.tensor is subject or "(" in code or _written_size(element.tensor) <= longest:
                return None
            return code.rpartition(".")[2]

        return Notation(self.context.graph, named)

    def finish(self) -> list[str]:
        order = [self.context.names.declared(name) for name in self.context.problem.data]
        names = sorted(self._preamble, key=lambda n: order.index(n) if n in order else len(order))
        return [f"    {name} = {self._preamble[name]}" for name in names] + self.lines

    def _variable(self, tensor: Tensor) -> str:
        if tensor.body is not None:
            return self._code[tensor]
        name, key = self.namer(tensor), formatting.literal(tensor.name)
        source = "rows" if self.source == "rows" else "block"
        if tensor.kind is Kind.SLOPE:
            self._preamble[name] = f"{source}.is_slope({key})"
        elif tensor.kind is Kind.COUNTER:
            self._preamble[name] = f"np.arange({tensor.axes[0].length}.0)"
        elif tensor.kind is not Kind.PARAM:
            self._preamble[name] = f"{source}.{_TABLES[tensor.kind]}[{key}]"
        return name

    def _label(self, label: Index) -> str:
        return self._variable(Tensor(Kind.DATA, label.label))

    def _size(self, axis: Axis) -> str:
        return self.printer(self.context.graph.size(axis))


def _occurrences(expr: Expr) -> Iterator[Element]:
    if isinstance(expr, Element):
        yield expr
    elif expr.is_Pow and expr.exp.is_Integer and expr.exp >= 2 and is_kind(expr.base, Kind.LET):
        yield from (expr.base, expr.base)  # a sum of squares passes its base twice
    else:
        for argument in expr.args:
            yield from _occurrences(argument)


@lru_cache(maxsize=1024)
def _written_size(tensor: Tensor) -> int:
    """About how many symbols a definition takes when it is written out in full."""
    if tensor.body is None:
        return 1
    if len(tensor.uses) > 12:
        return 99
    calls = tensor.body.atoms(sp.Function)
    spelt_out = sum(isinstance(call, fn.Special) and not isinstance(call, _BRIEF) for call in calls)
    parts = sum(_written_size(element.tensor) for element in _occurrences(tensor.body))
    return 1 + parts + len(calls) + 12 * spelt_out


def _at_indices(body: Expr, element: Element) -> Expr:
    mapping = dict(zip(element.tensor.formals, element.indices, strict=True))
    moved = {e: e.tensor(*(mapping.get(i, i) for i in e.indices)) for e in elements(body)}
    return rebuilt(body, moved)
