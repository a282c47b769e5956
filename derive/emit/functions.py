"""Generated functions, and the passes over the rows that they call."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sympy import Expr

from derive.algebra.ir import OVER_ROWS, Kind, Tensor, elements, in_order, tensors
from derive.emit import formatting
from derive.emit.context import Context
from derive.emit.scope import Scope
from derive.emit.words import Namer

Roots = Sequence[Sequence[tuple[str, Expr]]]  # stage by stage, each with its role, for names

# Estimators come first in a module, each kind of function before the sums that it needs.
_ORDER = ("estimate_", "statistics", "update_", "expected_", "sums_for_", "derivatives", "row_sums")


@dataclass
class Function:
    name: str
    arguments: list[str]
    returns: str
    doc: str
    body: list[str]


@dataclass
class Pass:
    """One pass over the rows: the reductions of each stage, and what they are computed from."""

    name: str
    result: str  # the variable that its callers keep the sums in
    doc: str
    namer: Namer
    stages: list[list[Tensor]] = field(default_factory=lambda: [[]])
    arguments: list[Tensor] = field(default_factory=list)

    @property
    def reductions(self) -> list[Tensor]:
        return [tensor for stage in self.stages for tensor in stage]


class FunctionWriter:
    """Collects a module's functions. Reductions that no parameter enters share one pass."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.functions: list[Function] = []
        doc = "The statistics of a block of rows that no parameter enters."
        self.statistics = Pass("statistics", "stats", doc, context.namer())
        doc = "The statistics of a block of rows, weighted by each component's share."
        self._expected = Pass("expected_statistics", "expected", doc, context.namer())
        self.passes: list[Pass] = []  # those that parameters enter
        self._count = context.graph.count.tensor

    def over_rows(self, name: str, params: Sequence[Tensor], stages: Roots) -> Scope:
        """The scope of a function of whole columns."""
        self.context.expose_in_order(root for stage in stages for _, root in stage)
        roles: dict[Tensor, str] = {}
        own: list[list[Tensor]] = []
        for stage in stages:
            own.append([])
            for role, root in stage:
                for tensor in in_order(tensors(root)):
                    if tensor.kind in OVER_ROWS and tensor not in (self._count, *roles):
                        roles[tensor] = role
                        shared = self._shared_pass(tensor)
                        reductions = shared.stages[0] if shared else own[-1]
                        reductions += [tensor] * (tensor not in reductions)
        passes = [self.statistics, self._expected, *self._plan_passes(name, own, params, roles)]
        called: set[str] = set()

        def given(tensor: Tensor) -> str:
            if tensor is self._count:
                return "rows.n"
            source = next(found for found in passes if tensor in found.reductions)
            if source.name not in called:
                called.add(source.name)
                call = ", ".join([source.name, *map(scope.whole, source.arguments)])
                scope.lines += formatting.statement(f"{source.result} = ", f"rows.reduce({call})")
            scope.namer.adopt(tensor, source.namer(tensor))
            return f"{source.result}.{source.namer(tensor)}"

        passed = [t(*t.formals) for found in passes for t in found.arguments if t.body is not None]
        roots = [*(root for stage in stages for _, root in stage), *passed]
        context = self.context
        scope = Scope(context, context.namer(), roots, "rows", lambda t: t.kind in OVER_ROWS, given)
        return scope

    def rowwise(self, roots: Iterable[Expr]) -> Scope:
        """The scope of a function that gives one value for each row of a block."""
        return Scope(self.context, self.context.namer(), roots, "block")

    def add(
        self, name: str, first: str, params: Iterable[Tensor], returns: str, doc: str, scope: Scope
    ) -> str:
        arguments = [first, *(f"{scope.namer(param)}: Array" for param in params)]
        self.functions.append(Function(name, arguments, returns, doc, scope.finish()))
        return name

    def finish(self) -> list[Function]:
        for shared in (self.statistics, self._expected):
            if shared.reductions:
                self._write_pass(shared, {})

        def place(function: Function) -> int:
            return next((at for at, s in enumerate(_ORDER) if function.name.startswith(s)), 99)

        return sorted(self.functions, key=place)

    def _shared_pass(self, tensor: Tensor) -> Pass | None:
        if any(used.kind is Kind.PARAM or used.kind in OVER_ROWS for used in tensor.uses):
            return None
        declared = self.context.problem.data.values()
        is_latent = any(used.kind is Kind.DATA and used not in declared for used in tensor.uses)
        return self._expected if is_latent else self.statistics

    def _plan_passes(
        self,
        name: str,
        stages: list[list[Tensor]],
        params: Sequence[Tensor],
        roles: dict[Tensor, str],
    ) -> list[Pass]:
        needed = {tensor for stage in stages for tensor in stage}
        if not needed:
            return []
        for earlier in self.passes:
            # Sharing a pass lets the runtime reuse its sums, so the rows are read once less.
            if needed <= {*earlier.stages[0]} and {*earlier.arguments} <= {*params}:
                return [earlier]
        depths: dict[Tensor, int] = {}
        for tensor in in_order(needed):
            depths[tensor] = 1 + max((depths[t] for t in tensor.uses & needed), default=0)
        passes: list[Pass] = []
        for depth in sorted(set(depths.values())):
            own = [[tensor for tensor in stage if depths[tensor] == depth] for stage in stages]
            while not own[-1]:
                own.pop()
            title = "row_sums" if name == "derivatives" else f"sums_for_{name.partition('_')[2]}"
            doc = f"The sums over a block of rows that `{name}` needs"
            doc += ", an order at a time." if own[1:] else "."
            title, result = self.context.names.function(title), "further_" * len(passes) + "sums"
            passes.append(Pass(title, result, doc, self.context.namer(), own))
            self._write_pass(passes[-1], roles)
        self.passes += passes
        return passes

    def _write_pass(self, found: Pass, roles: dict[Tensor, str]) -> None:
        context, namer = self.context, found.namer
        found.arguments = in_order(_inputs(context, found.reductions))
        roots = [tensor(*tensor.formals) for tensor in found.reductions]
        source = "statistics" if found is self.statistics else "block"
        is_given = found.arguments.__contains__
        scope = Scope(context, namer, roots, source, is_given, hoists=bool(found.arguments))
        for stage in found.stages:
            entries = []
            for tensor in stage:
                namer.role = roles.get(tensor, "data")
                code = scope.definition(tensor)
                entries += formatting.formula_comment(scope.formula(tensor), 2)
                entries += formatting.statement(f'"{namer(tensor)}": ', code, ",", 2)
            scope.lines += yielding(entries)
        self.add(found.name, "block: Block", found.arguments, "Sums", found.doc, scope)


def yielding(entries: list[str]) -> list[str]:
    return ["    yield {", *entries, "    }"] if entries else ["    yield {}"]


def _inputs(context: Context, reductions: list[Tensor]) -> set[Tensor]:
    """The parameters, and the values that are the same in every row, that a pass is handed."""
    inputs: set[Tensor] = set()
    seen: set[Tensor] = set()
    pending = [e.tensor for tensor in reductions for e in elements(context.body(tensor))]
    while pending:
        tensor = pending.pop()
        if tensor in seen:
            continue
        seen.add(tensor)
        if tensor.per_row and tensor.body is not None or tensor.kind in (Kind.LET, Kind.INDICATOR):
            pending += [element.tensor for element in elements(context.body(tensor))]
        elif tensor.kind is Kind.PARAM or tensor.body is not None:
            inputs.add(tensor)
    return inputs
