"""The test points of one reading, and the comparison of two trees at them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from mpmath import mpf

from derive.checker import values as v
from derive.checker import vocabulary as words
from derive.checker.evaluate import evaluate
from derive.checker.names import bare_data, form_of
from derive.checker.readings import Reading
from derive.checker.scope import ROW, Scope, Trace
from derive.checker.solving import maximise
from derive.checker.tree import LOGLIK, NONE, Node, Unbound, Unreadable, symbol
from derive.checker.uses import defined_key, is_number, key_of, literal_key
from derive.checker.values import Misfit, Value
from derive.checker.world import Book, World

_SEEDS, _MAX_CASES = 8, 150
_UNDEFINED = (ArithmeticError, ValueError, TypeError, IndexError)
Agreement = Callable[[Value, Value], bool]


@dataclass(frozen=True)
class Outcome:
    """The result of a test. One that failed has a counterexample, a `misfit` or `unreadable`."""

    holds: bool
    unknown: frozenset[str] = frozenset()
    world: World | None = None
    indices: Mapping[str, Value] = field(default_factory=dict)
    expected: Value = None
    found: Value = None
    misfit: str = ""
    unreadable: str = ""
    remark: str = ""

    def __bool__(self) -> bool:
        return self.holds


def first_success(outcomes: Iterator[Outcome]) -> Outcome:
    """The first outcome that holds, or else the failure that says the most."""
    failures = []
    for outcome in outcomes:
        if outcome:
            return outcome
        failures.append(outcome)
    return next((f for f in failures if not (f.unreadable or f.misfit)), failures[0])


def attempted(test: Callable[[Trace], Outcome]) -> Outcome:
    """The outcome of a test, whatever goes wrong in evaluating it."""
    trace = Trace()
    try:
        outcome = test(trace)
    except Misfit as error:
        outcome = Outcome(False, misfit=str(error))
    except Unbound as error:
        outcome = Outcome(False, misfit=f"nothing sums over the index {error.name}")
    except Unreadable as error:
        outcome = Outcome(False, unreadable=str(error))
    except (*_UNDEFINED, RecursionError):
        outcome = Outcome(False, unreadable="it has no value at the test point")
    return replace(outcome, unknown=frozenset(trace.unknown))


def tabulated(scope: Scope, trees: Sequence[Node]) -> Iterator[tuple[Scope, list[Value]]]:
    """The values of the trees for each value of their free indices."""
    pending = [scope]
    for _ in range(_MAX_CASES):
        if not pending:
            return
        inner = pending.pop()
        try:
            found = [inner(tree) for tree in trees]
        except Unbound as unbound:
            if unbound.name in inner.indices:
                raise Misfit(f"nothing sums over the index {unbound.name}") from None
            is_row = unbound.values == inner.row_numbers and ROW not in inner.indices
            twins = [ROW, *sorted(inner.reading.row_letters - set(inner.indices))[:1]] * is_row
            for value in reversed(unbound.values):
                indices = dict.fromkeys([unbound.name, *twins[: 1 + (unbound.name == ROW)]], value)
                pending.append(replace(inner, indices={**inner.indices, **indices}))
        else:
            yield inner, found


def expansion(book: Book, *trees: Node) -> Iterator[Node]:
    """Every node of the trees and of the definitions that they use."""
    pending, seen = list(trees), set[str]()
    while pending:
        for node in pending.pop().walk():
            yield node
            keys = {defined_key(node), key_of(node)} - seen if node.op == "sym" else set()
            seen |= keys
            pending += [d.tree for (name, _), d in book.names.items() if name in keys]


def agreement(relation: str, *trees: Node) -> Agreement:
    """Exact, except that a decimal is only as good as its last digit."""
    decimals = [len(n.text.partition(".")[2]) for t in trees if is_number(t) for n in t.walk()]
    floor = 10.0 ** -max(decimals) if any(decimals) else v.NEGLIGIBLE
    if any(node.op == "apply" for node in trees) and not any(decimals):
        floor = v.NEGLIGIBLE**4  # a density can be tiny
    tolerance = 0.01 if relation == "≈" else v.TOLERANCE
    return lambda left, right: v.close(left, right, tolerance, floor)


class Bench:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.stated: Book | None = None  # holds the objective where there is no model
        self.lagrangian: tuple[Book, Node] | None = None
        self._worlds: dict[int, World] = {}
        self._optima: dict[object, World | None] = {}

    def scope(self, world: World, book: Book, trace: Trace | None = None) -> Scope:
        return Scope(evaluate, world, book, trace or Trace())

    def world(self, seed: int) -> World:
        if seed not in self._worlds:
            self._worlds[seed] = World.drawn(self.reading, seed)
            self._worlds[seed].estimate = lambda: self.optimum(seed)
        return self._worlds[seed]

    @cached_property
    def count(self) -> int:
        truth = self.reading.truth
        return 2 if truth and truth.features else 3

    def anywhere(self) -> Iterator[World]:
        return map(self.world, range(self.count))

    def solvable(self) -> Iterator[World]:
        """Test points whose data have a maximum."""
        seeds = (seed for seed in range(_SEEDS if self.reading.truth else 3) if self._solved(seed))
        found = False
        for seed in itertools.islice(seeds, 2):
            found = True
            yield self.world(seed)
        if not found:
            self.optimum(0)

    def has_optimum(self) -> bool:
        return bool(attempted(lambda _: Outcome(bool(next(self.optima())))))

    def optima(self) -> Iterator[World]:
        return (world.estimated for world in self.solvable())

    def penalised(self) -> Iterator[World]:
        truth, layout = self.reading.truth, self.reading.layout
        for world in self.solvable():
            values = truth and truth.optimum(layout, world.seed, penalised=True)
            yield world.changed(values or world.estimated.values)

    def optimum(self, seed: int) -> World:
        world = self._solved(seed)
        if world is None:
            raise Unreadable("no maximum was found at which to test it")
        return world

    def _solved(self, seed: int) -> World | None:
        truth, key = self.reading.truth, (seed, self.stated, self.lagrangian)
        if key not in self._optima:
            start = self.world(seed).settled()
            if truth is None:
                self._optima[key] = self._maximum_as_stated(start)
            else:
                values = truth.optimum(self.reading.layout, seed)
                self._optima[key] = values and self._with_multiplier(start.changed(values))  # type: ignore[assignment]
        return self._optima[key]

    def profiled(self, free: Collection[str]) -> Iterator[World]:
        """Test points at which the named parameters are at their best, given the others."""
        truth = self.reading.truth
        for world in self.solvable():
            key = ("profiled", frozenset(free))
            if key not in world.cache:
                sources = {self.reading.views[name].source for name in free} if truth else ()
                world.cache[key] = truth and truth.maximised(
                    truth.unpenalised(world.values), sources
                )
            if not world.cache[key]:
                raise Unreadable("no maximum was found at which to test it")
            yield world.changed(world.cache[key]).settled()

    def _maximum_as_stated(self, start: World) -> World | None:
        names, book = self.reading.parameters, self.stated
        if book is None or not names or any(v.is_array(start.read(name)) for name in names):
            return None

        def at(point: Value) -> Scope:
            return self.scope(
                start.changed({f"${n}": x for n, x in zip(names, point, strict=True)}), book
            )

        gradient = Node("diff", (LOGLIK, Node("tuple", tuple(map(symbol, names)))))
        point = v.stacked([start.read(name) for name in names])
        try:
            found = maximise(
                lambda x: at(x)(LOGLIK), lambda x: v.stacked(v.flat(at(x)(gradient))), point
            )
        except Unbound:
            return None
        return None if found is None else at(found).world

    def _with_multiplier(self, world: World) -> World:
        """Give the Lagrange multiplier its value, with the sign that the notes chose."""
        views, truth = self.reading.views, self.reading.truth
        for name, shares in itertools.product(self.reading.multipliers, self.reading.parameters):
            if truth is None or truth.structure(views[shares].source) != "simplex":
                continue
            is_per_class = len(views[shares].axes) > 1
            if self.lagrangian and not is_per_class:
                book, tree = self.lagrangian
                slope = Node("diff", (tree, symbol(shares)))
                at = [self.scope(world.assigned(name, mpf(x)), book)(slope) for x in (0, 1)]
                value = v.flat(at[0])[0] / v.flat(at[0] - at[1])[0]
            else:
                score = self.scope(world, Book())(Node("diff", (LOGLIK, symbol(shares))))
                value = score[:, 0] if is_per_class else v.flat(score)[0]
            world = world.assigned(name + "[]" * is_per_class, value)
        return world

    def parameters_in(self, book: Book, *trees: Node, hatted: bool | None = None) -> list[str]:
        found = {
            name
            for node in expansion(book, *trees)
            if node.op == "sym" and hatted in (None, node.mark == "hat")
            for name in (node.text, literal_key(node))
        }
        return [name for name in self.reading.parameters if name in found]

    def variants(self, book: Book, trees: Sequence[Node]) -> Iterator[dict[str, object]]:
        """The conventions under which the trees could be meant, the plainest first."""
        nodes = list(expansion(book, *trees))
        densities = [n for n in nodes if n.op == "apply" and n.args[0].text in words.DENSITIES]
        has_bare = any(node in bare_data(self.reading, node) for node in nodes if node.op == "sym")
        has_bare |= any(n.is_letter and (n.text, 1) in book.names for t in trees for n in t.walk())
        is_unfocused = any(
            (
                n.op == "diff"
                and (NONE in n.args or not n.args[-1].names & set(self.reading.parameters))
            )
            or (n.is_letter and n.text in "Hg" and not form_of(book, n.text))
            for n in nodes
        )
        truth = self.reading.truth
        several = is_unfocused and len(self.reading.parameters) > 1
        for rowwise, abbreviated, focus in itertools.product(
            (False, True)[: 1 + has_bare],
            (False, True)[: 1 + bool(densities and truth and truth.design and not truth.labels)],
            ["", *self.reading.parameters] if several else [""],
        ):
            yield {"rowwise": rowwise, "abbreviated": abbreviated, "focus": focus}

    def compare(
        self,
        book: Book,
        left: Node,
        right: Node,
        worlds: Callable[[], Iterator[World]],
        agree: Agreement = v.close,
    ) -> Outcome:
        def test(trace: Trace, flags: dict[str, object]) -> Outcome:
            for world in worlds():
                scope = replace(self.scope(world, book, trace), **flags)  # type: ignore[arg-type]
                for inner, (expected, found) in tabulated(scope, (left, right)):
                    if not agree(expected, found) and not _is_transposed(left, expected, found):
                        return failure(inner, expected, found)
            return Outcome(True)

        variants = self.variants(book, (left, right))
        return first_success(attempted(lambda trace: test(trace, flags)) for flags in variants)  # noqa: B023


def failure(scope: Scope, expected: Value, found: Value) -> Outcome:
    misfit = ""
    if len(v.flat(expected)) != len(v.flat(found)) and any(v.flat(found)) and any(v.flat(expected)):
        misfit = f"it is {v.described(found)}, where {v.described(expected)} is needed"
    return Outcome(False, frozenset(), scope.world, scope.indices, expected, found, misfit)


def _is_transposed(left: Node, expected: Value, found: Value) -> bool:
    """Books lay out a derivative that is not square either way round."""
    is_oblong = len(set(v.shape(expected))) == 2 and left.op == "diff"
    return is_oblong and v.close(expected.T, found)
