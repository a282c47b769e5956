"""Testing an update rule: a gradient step uphill, a Newton step, or an iteration that converges."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import mpmath
import numpy as np

from derive.checker import values as v
from derive.checker.assigning import assigned, core
from derive.checker.bench import Bench, Outcome, attempted, expansion, first_success, tabulated
from derive.checker.calculus import resolved_targets, unmarked
from derive.checker.scope import ROW, Scope, Trace
from derive.checker.solving import jacobian
from derive.checker.tree import LOGLIK, Node, difference, free_subscripts, symbol
from derive.checker.values import Value
from derive.checker.world import Book

STEP_SIZES = frozenset({"η", "α", "γ", "ρ", "ε", "λ", "τ", "lr", "η_t", "α_t", "s", "t", "κ"})


def update(bench: Bench, book: Book, head: Node, side: Node, newton: bool) -> Outcome:
    """With `newton`, the notes call it Newton's method, so converging is not enough."""
    reading = bench.reading

    def current(node: Node) -> Node:
        return replace(node, mark="") if node.text in reading.parameters else node

    head, side = unmarked(head), side.rewritten(current)

    def test(trace: Trace, flags: dict[str, object]) -> Outcome:
        rows = free_subscripts(side) & reading.row_letters - free_subscripts(head)
        row = [symbol(min(rows))] if rows else [symbol(ROW)] * bool(flags["rowwise"])
        for world in bench.anywhere():
            scope = replace(bench.scope(world.settled(), book, trace), **flags)  # type: ignore[arg-type]
            (target,) = resolved_targets(scope, symbol("ℓ"), (head,))
            trace.unknown -= head.names
            new = side.rewritten(lambda node: target if node == head else node)  # noqa: B023
            step, objective = difference(new, target), _climbed(scope, row)
            outcome = _em_step(scope, target, new) or _step(scope, target, step, objective)
            if not outcome:
                is_sized = trace.unknown & STEP_SIZES or row
                return (
                    outcome
                    if is_sized
                    else _iteration(bench, scope, target, new, newton) or outcome
                )
        return outcome

    variants = bench.variants(book, (head, side))
    outcome = first_success(attempted(partial(test, flags=flags)) for flags in variants)
    return replace(outcome, unknown=outcome.unknown - STEP_SIZES)


def _climbed(scope: Scope, row: list[Node]) -> Node:
    truth = scope.reading.truth
    has_prior = truth and truth.prior(truth.unpenalised(scope.world.values))
    return Node("add", (LOGLIK, Node("prior"))) if has_prior else LOGLIK.with_args(*row)


def _em_step(scope: Scope, target: Node, side: Node) -> Outcome:
    truth, found = scope.reading.truth, core(scope, target)
    view = found and scope.reading.views.get(found.text)
    for value in truth.em_steps(scope.world.values, view.source) if truth and view else ():
        after = scope.world.changed({view.source: value})  # type: ignore[union-attr]
        table = tabulated(scope, (target, side))
        if all(v.close(inner.within(after)(target), new) for inner, (_, new) in table):
            return Outcome(True, remark="An EM step.")
    return Outcome(False)


def _columns(scope: Scope, *trees: Node) -> list[Value]:
    table = [found for _, found in tabulated(scope, trees)]
    return [v.stacked([e for row in table for e in v.flat(row[at])]) for at in range(len(trees))]


def _multiple(vector: Value, of: Value) -> Value:
    """The factor between two vectors, or None if they point different ways."""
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
    if target.op in ("tuple", "matrix") or not bench.has_optimum():
        return Outcome(False)
    if free_subscripts(target):
        is_step = newton or (side.op == "add" and side.args[0] == target)
        outcome = (
            Outcome(False) if is_step else bench.compare(scope.book, target, side, bench.optima)
        )
        return replace(outcome, remark="The maximum is a fixed point of it.")
    there = scope.within(next(bench.optima()))
    value = there(target)
    point = v.stacked(v.flat(value))

    def following(entries: Value) -> Value:
        moved = assigned(there, target, v.shaped(list(entries), v.shape(value)))
        return v.stacked(v.flat(moved(side)))

    if not v.close(following(point), point):
        return Outcome(False)
    rate = max(abs(np.linalg.eigvals(jacobian(following, point, following(point)))))
    converges = rate < (1e-8 if newton else 1)
    return Outcome(bool(converges), remark="An iteration that converges to the maximum.")
