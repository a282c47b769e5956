"""The generated functions for the log-likelihood, its derivatives and the closed forms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.algebra import sums
from derive.algebra.ir import Element, Index, free_indices, rename
from derive.algebra.layout import signed_terms
from derive.algebra.notation import greek
from derive.emit import formatting
from derive.emit.functions import FunctionWriter, yielding
from derive.emit.fusion import fused
from derive.emit.guards import with_rounding_guards
from derive.emit.printer import subscripts
from derive.emit.scope import Scope
from derive.emit.tidy import collected
from derive.solve.plan import Derivatives, Step

_MOST_OPERATIONS_TO_EXPLAIN = 14
Block = tuple[Element, Element, Expr]


class _Entry(NamedTuple):
    key: object
    unknowns: list[Element]
    value: Expr


def write_derivatives(
    writer: FunctionWriter,
    name: str,
    subject: str,
    derivatives: Derivatives,
    barriers: Sequence[Expr] = (),
) -> str:
    context, params = writer.context, writer.context.problem.params
    value = context.normalised(derivatives.value)
    terms = [*_value_terms(value), *barriers]
    entries = [
        _Entry(u.tensor.name, [u], context.normalised(entry))
        for u, entry in derivatives.gradient.items()
        if entry != 0 or subject == "ℓ"
    ] + [
        _Entry(_hessian_key(u, v), [u, v], part)
        for pair, entry in derivatives.hessian.items()
        for u, v, part in _blocks(*pair, context.normalised(entry))
    ]
    values = map(collected, fused(context.graph, value, [entry.value for entry in entries]))
    entries = [entry._replace(value=new) for entry, new in zip(entries, values, strict=True)]
    gradient, hessian = ([e for e in entries if len(e.unknowns) == order] for order in (1, 2))
    stages = [[(_role(writer, e), e.value) for e in table] for table in (gradient, hessian)]
    scope = writer.over_rows(name, params, [[("loglik", term) for term in terms], *stages])
    codes = [scope.code(term) for term in terms]
    scope.lines += formatting.comment(f"{subject} = {scope.notation().text(derivatives.value)}")
    scope.lines += formatting.statement("yield ", f"[{', '.join(codes)}]")
    for table in (gradient, hessian):
        lines = [line for entry in table for line in _entry_lines(writer, scope, subject, entry)]
        scope.lines += yielding(lines)
    whole = "log-likelihood" if subject == "ℓ" else "log-prior"
    doc = f"The terms of the {whole}, then its gradient, then its Hessian's upper blocks."
    return writer.add(name, "rows: Rows", params, "Stages", doc, scope)


def _role(writer: FunctionWriter, entry: _Entry) -> str:
    stems = dict.fromkeys(writer.context.names.stem(u.tensor.name) for u in entry.unknowns)
    return "_".join(["curvature" if entry.unknowns[1:] else "score", *stems])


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


def _entry_lines(writer: FunctionWriter, scope: Scope, subject: str, entry: _Entry) -> list[str]:
    key, unknowns, value = entry
    scope.namer.role = _role(writer, entry)
    code = scope.code(value, list(dict.fromkeys(i for u in unknowns for i in u.indices)))
    prefix = formatting.literal(key) + ": "
    if unknowns[1:] and any(unknown.tensor.symmetric for unknown in unknowns):
        prefix += "lambda: "  # it has up to d⁴ entries, and few callers need it
    comment = []
    # A long second derivative would be no easier to check in a comment than in its code.
    if not unknowns[1:] or sp.count_ops(value) <= _MOST_OPERATIONS_TO_EXPLAIN:
        formula = scope.notation().derivative(unknowns, value, of=subject).text
        comment = formatting.formula_comment(formula, 2)
    if unknowns[1:] and comment[1:]:
        comment = []
    return comment + formatting.statement(prefix, code, ",", 2)


def write_step(writer: FunctionWriter, step: Step, prefix: str = "estimate") -> str:
    """A function that returns the step's candidates: a list, with one value for each unknown."""
    context = writer.context
    label = "_".join(context.names.stem(param.name) for param in step.params)
    name = context.names.function(f"{prefix}_{label if len(label) < 40 else 'linear_terms'}")
    if step.system:
        matrix, side = step.system
        roots = [*(entry for row in matrix for entry in row), *side]
    else:
        plain = [context.normalised(root) for root in step.roots + step.alternatives]
        roots = [with_rounding_guards(context.graph, root) for root in plain]
    scope = writer.over_rows(name, step.needs, [[(label, root) for root in roots]])
    scope.namer.role = label
    unknown = step.unknowns[0]
    if step.system:
        code = _solve(scope, step)
        formula = f"The normal equations for {', '.join(greek(p.name) for p in step.params)}"
    else:
        codes = [scope.code(root, unknown.indices) for root in roots]
        code = f"[{', '.join(codes)}]" if step.alternatives else codes[0]
        formula = scope.notation().equation(unknown, *plain).text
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
