"""The generated functions for the log-likelihood, its derivatives and the closed forms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from derive.algebra import sums
from derive.algebra.ir import Element, Index, free_indices, rename
from derive.algebra.layout import signed_terms
from derive.algebra.notation import Notation, greek
from derive.emit import formatting
from derive.emit.functions import FunctionWriter
from derive.emit.guards import with_rounding_guards
from derive.emit.printer import subscripts
from derive.emit.scope import Scope
from derive.solve.plan import Derivatives, Step

Block = tuple[Element, Element, Expr]


def write_derivatives(
    writer: FunctionWriter,
    name: str,
    subject: str,
    derivatives: Derivatives,
    barriers: Sequence[Expr] = (),
) -> str:
    namer, params = writer.context.namer, writer.context.problem.params
    terms = [*_value_terms(derivatives.value), *barriers]
    blocks = [
        block for pair, entry in derivatives.hessian.items() for block in _blocks(*pair, entry)
    ]
    stages = [
        [("loglik", term) for term in terms],
        [(f"score_{namer(u.tensor)}", entry) for u, entry in derivatives.gradient.items()],
        [(f"hessian_{_pair_name(writer, u, v)}", entry) for u, v, entry in blocks],
    ]
    scope = writer.over_rows(name, params, stages)
    namer.role = "loglik"
    codes = [scope.code(term) for term in terms]
    scope.lines += formatting.comment(f"ℓ = {scope.notation().text(derivatives.value)}")
    scope.lines += formatting.statement("yield ", f"[{', '.join(codes)}]")
    _yield_table(
        scope,
        [
            (u.tensor.name, role, [u], entry)
            for (role, entry), u in zip(stages[1], derivatives.gradient, strict=True)
        ],
    )
    _yield_table(
        scope,
        [
            (_hessian_key(u, v), role, [u, v], entry)
            for (role, entry), (u, v, _) in zip(stages[2], blocks, strict=True)
        ],
    )
    doc = f"The terms of the {subject}, then its gradient, then its Hessian's upper blocks."
    return writer.add(name, "rows: Rows", params, "Stages", doc, scope)


def _pair_name(writer: FunctionWriter, u: Element, v: Element) -> str:
    return "_".join(dict.fromkeys(writer.context.namer(e.tensor).rstrip("_") for e in (u, v)))


def _value_terms(value: Expr) -> list[Expr]:
    """Terms that the runtime adds itself, since their sizes tell it how much cancels."""
    terms = sums.distribute(value, lambda factor: bool(factor.atoms(sp.Function)))
    return [-term if minus else term for minus, term in signed_terms(sp.Add(*terms))]


def _blocks(u: Element, v: Element, entry: Expr) -> list[Block]:
    """A Hessian entry split by its deltas, each part with the tied indices made the same."""
    parts: dict[Element, Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sums.distribute(entry, sums.has_delta):
        tied: dict[Index, Index] = {}
        for factor in sp.Mul.make_args(term):
            if sums.is_free_delta(factor):
                left, right = sorted(factor.indices, key=lambda index: index in v.indices)
                if left in u.indices and right in v.indices:
                    tied.setdefault(right, left)
        parts[_with_ties(v, tied)] += rename(term, tied)
    return [(u, tied_v, part) for tied_v, part in parts.items() if part != 0]


def _with_ties(v: Element, tied: dict[Index, Index]) -> Element:
    return v.tensor(*(tied.get(index, index) for index in v.indices))


def _hessian_key(u: Element, v: Element) -> tuple[str, ...]:
    """Two names and, for arrays, their subscripts: a letter in both marks a diagonal."""
    names = (u.tensor.name, v.tensor.name)
    if not (u.indices or v.indices):
        return names
    return (*names, ",".join(subscripts(u.indices, v.indices)))


def _yield_table(scope: Scope, rows: list[tuple[object, str, list[Element], Expr]]) -> None:
    entries = []
    for key, role, unknowns, entry in rows:
        scope.context.namer.role = role
        axes = list(dict.fromkeys(index for unknown in unknowns for index in unknown.indices))
        code = scope.code(entry, axes)
        notation = scope.notation()
        order = "²" * (len(unknowns) > 1)
        over = " ".join(f"∂{_symbol(notation, unknown)}" for unknown in unknowns)
        entries += formatting.comment(f"∂{order}ℓ/{over} = {notation.text(entry)}", 2)
        prefix = formatting.literal(key) + ": "
        entries += formatting.statement(prefix, code, ",", 2)
    scope.lines += ["    yield {", *entries, "    }"] if entries else ["    yield {}"]


def _symbol(notation: Notation, unknown: Element) -> str:
    return notation.subscripted(greek(unknown.tensor.name), unknown.indices)


def write_step(writer: FunctionWriter, step: Step, prefix: str = "estimate") -> str:
    """A function that returns the step's candidates: a list, with one value for each unknown."""
    namer = writer.context.namer
    label = "_".join(namer(param).rstrip("_") for param in step.params)
    name = namer.function(f"{prefix}_{label if len(label) < 40 else 'linear_terms'}")
    graph = writer.context.graph
    if step.system:
        matrix, side = step.system
        roots = [*(entry for row in matrix for entry in row), *side]
    else:
        roots = [with_rounding_guards(graph, root) for root in step.roots + step.alternatives]
    scope = writer.over_rows(name, step.needs, [[(label, root) for root in roots]])
    namer.role = label
    unknown = step.unknowns[0]
    if step.system:
        code = _solve(scope, step)
        formula = f"The normal equations for {', '.join(greek(p.name) for p in step.params)}"
    else:
        codes = [scope.code(root, unknown.indices) for root in roots]
        code = f"[{', '.join(codes)}]" if step.alternatives else codes[0]
        notation = scope.notation()
        left = _symbol(notation, unknown)
        formula = f"{left} = {' or '.join(map(notation.text, step.roots + step.alternatives))}"
    scope.lines += formatting.comment(formula)
    scope.lines += formatting.statement("return ", code)
    return writer.add(name, "rows: Rows", step.needs, "Array", step.rule.value, scope)


def _solve(scope: Scope, step: Step) -> str:
    assert step.system
    matrix, side = step.system
    if len(step.unknowns) > 1:
        rows = ", ".join(f"[{', '.join(map(scope.code, row))}]" for row in matrix)
        return f"rows.solve_together([{rows}], [{', '.join(map(scope.code, side))}])"
    indices = list(step.unknowns[0].indices)
    (column,) = set(free_indices(matrix[0][0])) - set(indices)
    square = scope.code(matrix[0][0], [*indices, column])
    return f"rows.solve({square}, {scope.code(side[0], indices)})"
