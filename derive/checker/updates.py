"""Testing an update rule: a gradient step uphill, a Newton step, or an iteration that converges."""

from __future__ import annotations

from dataclasses import replace

import mpmath
import numpy as np

from derive.checker import values as v
from derive.checker.assigning import assigned
from derive.checker.bench import Bench, Outcome, attempted, expansion, first_success, tabulated
from derive.checker.calculus import resolved_targets, unmarked
from derive.checker.scope import ROW, Scope, Trace
from derive.checker.solving import jacobian
from derive.checker.tree import LOGLIK, NONE, Node, Unreadable, difference, free_subscripts, symbol
from derive.checker.values import Value
from derive.checker.world import Book

STEP_SIZES = frozenset({"η", "α", "γ", "ρ", "ε", "λ", "τ", "lr", "η_t", "α_t", "s", "t", "κ"})


def update(bench: Bench, book: Book, head: Node, side: Node, newton: bool) -> Outcome:
    """With `newton`, the notes call it Newton's method, so converging is not enough."""
    head, side = unmarked(head), unmarked(side) if "y" not in side.names else side
    step = difference(side, head)

    def test(trace: Trace, flags: dict[str, object]) -> Outcome:
        rows = free_subscripts(side) & bench.reading.row_letters - free_subscripts(head)
        row = [symbol(min(rows))] if rows else [symbol(ROW)] * bool(flags["rowwise"])
        for world in bench.anywhere():
            scope = replace(bench.scope(world.settled(), book, trace), **flags)  # type: ignore[arg-type]
            (target,) = resolved_targets(scope, symbol("ℓ"), (head,))
            outcome = _step(scope, target, step, LOGLIK.with_args(*row))
            if not outcome:
                sized = trace.unknown & STEP_SIZES
                return (
                    outcome
                    if sized or row
                    else _iteration(bench, scope, target, side, newton) or outcome
                )
        return outcome

    variants = bench.variants(book, (head, side))
    outcome = first_success(attempted(lambda trace: test(trace, flags)) for flags in variants)  # noqa: B023
    return replace(outcome, unknown=outcome.unknown - STEP_SIZES)


def _columns(scope: Scope, *trees: Node) -> list[Value]:
    table = [found for _, found in tabulated(scope, trees)]
    return [v.stacked([e for row in table for e in v.flat(row[at])]) for at in range(len(trees))]


def _multiple(vector: Value, of: Value) -> Value | None:
    factor = (vector @ of) / (of @ of)
    return factor if v.close(vector, of * factor, 1e-12) else None


def _step(scope: Scope, target: Node, step: Node, loglik: Node) -> Outcome:
    slope = Node("diff", (loglik, target))
    gradient, taken = _columns(scope, slope, step)
    if len(taken) != len(gradient):
        return Outcome(False, misfit="the step and the parameter differ in shape")
    names = [name for name in scope.reading.parameters if name in target.names]
    moved = _columns(scope.within(scope.world.moved(names, 1)), slope, step) if names else None
    uphill = _multiple(taken, gradient)
    is_steady = uphill is not None and (not moved or v.close(moved[1], moved[0] * uphill, 1e-12))
    if is_steady and uphill > 0:
        return Outcome(True, remark="A gradient step that raises the likelihood.")
    size = abs(uphill) if is_steady else mpmath.norm(list(taken)) / mpmath.norm(list(gradient))
    expected = gradient * size
    if not is_steady and any(n.op in ("div", "pow") for n in expansion(scope.book, step)):
        (curvature,) = _columns(scope, Node("diff", (loglik, target, target)))
        if len(curvature) == len(gradient) ** 2:
            inverse = v.power(curvature.reshape(len(gradient), -1), mpmath.mpf(-1))
            expected = -(inverse @ gradient)
        elif len(curvature) == len(gradient):
            expected = -gradient / curvature
        factor = _multiple(taken, expected)
        sizes = [scope.world.read(name) for name in scope.trace.unknown & STEP_SIZES]
        if factor is not None and any(v.close(factor, size, 1e-12) for size in (1, *sizes)):
            return Outcome(True, remark="A Newton step.")
    remark = "It moves downhill, so the likelihood falls." if taken @ gradient < 0 else ""
    return Outcome(False, world=scope.world, expected=expected, found=taken, remark=remark)


def _iteration(bench: Bench, scope: Scope, target: Node, side: Node, newton: bool) -> Outcome:
    """Whether the maximum is a fixed point that attracts: quadratically, if it is Newton's."""
    if free_subscripts(target) or target == NONE:
        return _fixed(bench, scope, target, side, newton)
    try:
        there = scope.within(next(bench.optima()))
    except Unreadable:
        return Outcome(False)
    value = there(target)
    point = v.stacked(v.flat(value))

    def following(entries: Value) -> Value:
        if target.op in ("tuple", "matrix"):
            raise Unreadable("only gradient and Newton steps are read for a list of parameters")
        return v.stacked(
            v.flat(assigned(there, target, v.shaped(list(entries), v.shape(value)))(side))
        )

    if target.op in ("tuple", "matrix") or not v.close(following(point), point):
        return Outcome(False)
    rate = max(abs(np.linalg.eigvals(jacobian(following, point, following(point)))))
    converges = rate < (1e-8 if newton else 1)
    return Outcome(bool(converges), remark="An iteration that converges to the maximum.")


def _fixed(bench: Bench, scope: Scope, target: Node, side: Node, newton: bool) -> Outcome:
    if newton or side.op == "add" and side.args[0] == target:
        return Outcome(False)
    outcome = bench.compare(scope.book, target, side, bench.optima)
    if outcome.unreadable:
        raise Unreadable(outcome.unreadable)
    return replace(outcome, remark="The maximum is a fixed point of it.")
