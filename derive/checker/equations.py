"""Testing an equation: as an identity, as a condition on the maximum, or as a consequence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from derive.checker import values as v
from derive.checker.bench import (
    Bench,
    Outcome,
    agreement,
    attempted,
    first_success,
    tabulated,
)
from derive.checker.scope import Trace
from derive.checker.solving import find_root
from derive.checker.tree import LOGLIK, ZERO, Node, difference, symbol
from derive.checker.uses import named_by
from derive.checker.values import Value
from derive.checker.world import Book, World

AT_MAXIMUM = "Holds at the maximum."


def identity(bench: Bench, book: Book, left: Node, right: Node, relation: str = "=") -> Outcome:
    """Whether the sides agree for all values of the parameters.

    An estimate may stand for any value, for the maximum, or for the best value given the rest.
    """
    agree = agreement(relation, left, right)
    hatted = bench.parameters_in(book, left, right, hatted=True)

    def readings() -> Iterator[Outcome]:
        if not hatted:
            yield bench.compare(book, left, right, bench.anywhere, agree)
        else:
            yield bench.compare(book, left, right, lambda: map(_settled, bench.anywhere()), agree)
            yield bench.compare(book, left, right, bench.solvable, agree)
        is_open = not any(
            node.op == "diff" and node.text in "∇'" and node.text for node in left.walk()
        )
        variable = bench.parameters_in(book, left, right, hatted=False)
        variable = variable if left.op != "at" else bench.parameters_in(book, right, hatted=False)
        solved = [name for name in bench.reading.parameters if name not in variable]
        if (
            solved
            and bench.reading.truth
            and (hatted or (variable and is_open))
            and left.has("diff")
        ):
            yield bench.compare(book, left, right, lambda: bench.profiled(solved), agree)

    return first_success(readings())


def _settled(world: World) -> World:
    if "settled" not in world.cache:
        world.cache["settled"] = world.settled()
    settled: World = world.cache["settled"]
    return settled


def condition(bench: Bench, book: Book, left: Node, right: Node, relation: str = "=") -> Outcome:
    """Whether the sides agree everywhere or, failing that, at the maximum."""
    agree = agreement(relation, left, right)
    everywhere = bench.compare(book, left, right, lambda: map(_settled, bench.anywhere()), agree)
    is_free = (left.names | right.names) & bench.reading.multipliers
    if (
        everywhere
        or everywhere.unreadable
        or not (is_free or bench.parameters_in(book, left, right))
    ):
        return everywhere
    is_penalised = any(name.startswith("tilde ") for name in left.names)
    there = bench.compare(
        book, left, right, bench.penalised if is_penalised else bench.optima, agree
    )
    if not there and bench.parameters_in(book, left, right, hatted=True):
        there = bench.compare(book, left, right, bench.solvable, agree) or there
    return replace(there, remark=AT_MAXIMUM) if there else there


def proportional(bench: Bench, book: Book, left: Node, right: Node) -> Outcome:
    """Whether one side is the other times something that the parameters do not change."""
    targets = [node for part in left.walk() if part.op == "diff" for node in part.args[1:]]
    active = bench.parameters_in(book, *targets) or bench.parameters_in(book, right)
    is_additive = right.has("const")

    def test(trace: Trace, flags: dict[str, object]) -> Outcome:
        for world in bench.anywhere():
            scope = replace(bench.scope(world, book, trace), **flags)  # type: ignore[arg-type]
            for inner, (a, b) in tabulated(scope, (left, right)):
                moved = inner.within(world.moved(active, 1))
                c, d = moved(left), moved(right)
                pair = (
                    (a - b, c - d)
                    if is_additive
                    else (np.outer(v.flat(a), v.flat(d)), np.outer(v.flat(b), v.flat(c)))
                )
                if not v.close(*pair):
                    return Outcome(False, unreadable="it is not clear what is held constant")
        return Outcome(True, remark="Holds up to a constant.")

    variants = bench.variants(book, (left, right))
    return first_success(attempted(lambda trace: test(trace, flags)) for flags in variants)  # noqa: B023


def inequality(bench: Bench, book: Book, left: Node, right: Node, relation: str) -> Outcome:
    """Whether it holds everywhere or at the maximum. For a matrix, it is about definiteness."""

    def agree(first: Value, second: Value) -> bool:
        gaps = np.array(v.add(first, -second), dtype=float) * (1 if relation in ">≥" else -1)
        gaps = np.linalg.eigvalsh(gaps) if gaps.ndim == 2 else gaps
        return bool(np.all(gaps > (0 if relation in "<>" else -1e-12)))

    anywhere = bench.compare(book, left, right, bench.anywhere, agree)
    return anywhere or bench.compare(book, left, right, bench.optima, agree)


def _solved_for(bench: Bench, book: Book, residual: Node, name: str, start: World) -> World | None:
    like = v.shape(start.read(name))

    def at(point: Value) -> World:
        return start.assigned(name, v.shaped(list(point), like))

    def gaps(point: Value) -> Value:
        table = tabulated(bench.scope(at(point), book), (residual,))
        return v.stacked([entry for _, (gap,) in table for entry in v.flat(gap)])

    root = find_root(gaps, v.stacked(v.flat(start.read(name))))
    return None if root is None else at(root)


def consequence(
    bench: Bench, book: Book, left: Node, right: Node, earlier: Sequence[Node], start: World
) -> tuple[bool, World | None]:
    """Whether an equation's solution solves an earlier one or maximises the stated objective.

    The point that solves it is returned too, since later lines may substitute it.
    """
    residual, found = difference(left, right), None
    unknowns = bench.parameters_in(book, named_by(left)) or bench.parameters_in(book, residual)
    for name in unknowns[:3]:
        solved = _solved_for(bench, book, residual, name, start)
        found = found or solved
        scores = [tree for tree in earlier if name in bench.parameters_in(book, tree)]
        if solved is None:
            continue
        # An equation that also holds at another value says nothing of this parameter.
        other = solved.assigned(name, solved.read(name) * 0.93)
        for score in [*scores, Node("diff", (LOGLIK, symbol(name)))]:
            is_pinned = not any(v.flat(solved.read(name))) or not _vanishes(
                bench, book, score, other
            )
            if is_pinned and _vanishes(bench, book, score, solved):
                return True, solved
    return False, found


def _vanishes(bench: Bench, book: Book, tree: Node, world: World) -> bool:
    agree = partial(v.close, floor=1e-18)
    return bool(bench.compare(book, tree, ZERO, lambda: iter([world]), agree))
