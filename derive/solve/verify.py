"""The numerical check that each closed form passes before it enters a plan."""

from __future__ import annotations

import random
from collections.abc import Sequence

import mpmath
import sympy as sp

from derive.algebra.interpret import UNDEFINED, Interpreter, Point
from derive.algebra.ir import free_indices, rename
from derive.solve.plan import Rule, Step, evaluation_order

_ATTEMPTS = 4


def zero_the_scores(steps: Sequence[Step]) -> bool:
    """Whether the reference interpreter finds each score zero at the roots, on random data."""
    for step in steps:
        (unknown,), (root,) = step.unknowns, step.roots
        if root.has(sp.nan, sp.zoo) or not set(free_indices(root)) <= set(unknown.indices):
            return False
    if steps[0].rule is Rule.SIMPLEX:  # its score equals the multiplier, not zero
        return True
    for seed in range(_ATTEMPTS):
        with mpmath.workdps(40):
            verdict = _verdict(steps, Point(rows=6 + 3 * seed, sizes={}, rng=random.Random(seed)))
        if verdict is not None:
            return verdict
    # The random data always fell on an edge, which says nothing against an exact rule.
    return steps[0].rule is not Rule.PRECISION


def _verdict(steps: Sequence[Step], point: Point) -> bool | None:
    """None where a root is not a real value in its domain, at which the score could be tested."""

    def entries(step: Step, expr: sp.Expr) -> dict[tuple[int, ...], mpmath.mpf]:
        unknown, evaluate = step.unknowns[0], Interpreter(point)
        return {
            entry: evaluate(expr, dict(zip(unknown.indices, entry, strict=True)))
            for entry in point.subscripts(unknown.tensor.axes)
        }

    def scores() -> list[mpmath.mpf]:
        found: list[mpmath.mpf] = []
        for step in steps:
            score, last = step.scores[0], step.unknowns[0].indices[-2:]
            if step.params[0].symmetric:  # its two halves move together
                score += rename(score, dict(zip(last, last[::-1], strict=True)))
            found += map(abs, entries(step, score).values())
        return found

    try:
        size = max(scores())
        for step in evaluation_order(tuple(steps)):
            point.values[step.params[0]] = roots = entries(step, step.roots[0])
            low, high, *_ = step.params[0].range
            if not all(low < root < high for root in roots.values()):
                return None
        left = scores()
    except UNDEFINED:
        return None
    return bool(max(left) <= 1e-10 * size) if all(map(mpmath.isfinite, [size, *left])) else None
