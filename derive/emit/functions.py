"""Generated functions, and the passes over the rows that they call."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sympy import Expr

from derive.algebra.ir import OVER_ROWS, Kind, Tensor, elements, in_order, tensors
from derive.emit import formatting
from derive.emit.scope import Context, Scope

STATISTICS = "statistics"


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
    stages: list[list[Tensor]]
    arguments: list[Tensor] = field(default_factory=list)

    @property
    def reductions(self) -> list[Tensor]:
        return [tensor for stage in self.stages for tensor in stage]


class FunctionWriter:
    """Collects a module's functions. Reductions that no parameter enters share one pass."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.functions: list[Function] = []
        self._statistics = Pass(STATISTICS, [[]])
        self._passes: list[Pass] = []
        self._count = context.graph.count.tensor

    def over_rows(
        self,
        name: str,
        params: Sequence[Tensor],
        stages: Sequence[Sequence[tuple[str, Expr]]],
    ) -> Scope:
        """The scope of a function of whole columns. Each root comes with its role, for names."""
        reductions = self._reductions_by_stage(stages)
        own = [[t for t in stage if not self._is_statistic(t)] for stage in reductions]
        self._statistics.stages[0] += [
            tensor
            for stage in reductions
            for tensor in stage
            if self._is_statistic(tensor) and tensor not in self._statistics.reductions
        ]
        passes = [self._statistics, *self._plan_passes(name, own, params)]
        results: dict[str, str] = {}

        def given(tensor: Tensor) -> str | None:
            if tensor is self._count:
                return "rows.n"
            if tensor.kind not in OVER_ROWS:
                return None
            source = next(found for found in passes if tensor in found.reductions)
            if source.name not in results:
                arguments = [scope.whole(argument) for argument in source.arguments]
                number = passes.index(source)
                results[source.name] = ("stats", "sums", *(f"{p.name}_" for p in passes[2:]))[
                    number
                ]
                call = f"rows.reduce({', '.join([source.name, *arguments])})"
                scope.lines += formatting.statement(f"{results[source.name]} = ", call)
            return f"{results[source.name]}.{self.context.namer(tensor)}"

        passed = [t(*t.formals) for found in passes for t in found.arguments if t.body is not None]
        roots = [root for stage in stages for _, root in stage]
        scope = Scope(self.context, [*roots, *passed], "rows", given)
        return scope

    def rowwise(self, roots: Iterable[Expr]) -> Scope:
        """The scope of a function that gives one value for each row of a block."""
        return Scope(self.context, roots, "block", lambda _: None)

    def add(
        self, name: str, first: str, params: Iterable[Tensor], returns: str, doc: str, scope: Scope
    ) -> str:
        arguments = [first, *(f"{self.context.namer(param)}: Array" for param in params)]
        self.functions.append(Function(name, arguments, returns, doc, scope.finish()))
        return name

    def finish(self) -> list[Function]:
        if self._statistics.reductions:
            doc = "The statistics of a block of rows that no parameter enters."
            self._write_pass(self._statistics, doc, {})
            self.functions.insert(0, self.functions.pop())
        return self.functions

    def _is_statistic(self, tensor: Tensor) -> bool:
        """Whether a reduction needs only the user's data, and not an earlier pass."""
        declared = self.context.problem.data.values()
        return not any(
            used.kind is Kind.PARAM
            or used.kind in OVER_ROWS
            or (used.kind is Kind.DATA and used not in declared)
            for used in tensor.uses
        )

    def _reductions_by_stage(
        self, stages: Sequence[Sequence[tuple[str, Expr]]]
    ) -> list[list[Tensor]]:
        self._roles: dict[Tensor, str] = {}
        found: list[list[Tensor]] = []
        for stage in stages:
            found.append([])
            for role, root in stage:
                for tensor in in_order(tensors(root)):
                    fresh = tensor not in self._roles and tensor is not self._count
                    if tensor.kind in OVER_ROWS and fresh:
                        self._roles[tensor] = role
                        found[-1].append(tensor)
        return found

    def _plan_passes(
        self, name: str, stages: list[list[Tensor]], params: Sequence[Tensor]
    ) -> list[Pass]:
        needed = {tensor for stage in stages for tensor in stage}
        if not needed:
            return []
        for earlier in self._passes:
            # Sharing a pass lets the runtime reuse its sums, so the rows are read once less.
            if needed <= {*earlier.stages[0]} and {*earlier.arguments} <= {*params}:
                return [earlier]
        depths: dict[Tensor, int] = {}
        for tensor in in_order(needed):
            depths[tensor] = 1 + max((depths[t] for t in tensor.uses & needed), default=0)
        passes = []
        for depth in sorted(set(depths.values())):
            own = [[tensor for tensor in stage if depths[tensor] == depth] for stage in stages]
            title = (
                "row_sums" if name == "derivatives" else f"{name.removeprefix('estimate_')}_sums"
            )
            passes.append(Pass(self.context.namer.function(title), own))
            doc = f"The sums over a block of rows that `{name}` needs"
            self._write_pass(
                passes[-1], doc + (", an order at a time." if len(own) > 1 else "."), self._roles
            )
        self._passes += passes
        return passes

    def _write_pass(self, found: Pass, doc: str, roles: dict[Tensor, str]) -> None:
        context, namer = self.context, self.context.namer
        found.arguments = in_order(_inputs(context, found.reductions))

        def given(tensor: Tensor) -> str | None:
            return namer(tensor) if tensor in found.arguments else None

        roots = [tensor(*tensor.formals) for tensor in found.reductions]
        scope = Scope(context, roots, "block", given, hoists=len(found.stages) > 1)
        for stage in found.stages:
            entries = []
            for tensor in stage:
                namer.role = roles.get(tensor, "data")
                code, formula = scope.definition(tensor)
                entries += formatting.comment(formula, 2)
                entries += formatting.statement(f'"{namer(tensor)}": ', code, ",", 2)
            scope.lines += ["    yield {", *entries, "    }"] if entries else ["    yield {}"]
        self.add(found.name, "block: Block", found.arguments, "Sums", doc, scope)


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
