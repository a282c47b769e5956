"""Everything that the value of a tree depends on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import mpmath

from derive.checker.readings import Reading
from derive.checker.roles import ROWS
from derive.checker.tree import Node, Unbound, Unreadable
from derive.checker.values import Misfit, Value, is_array
from derive.checker.world import Book, World

ROW = "•"  # the index of the row that data without a subscript stand for
MAX_WORK, MAX_NESTING = 40_000, 12


@dataclass
class Trace:
    """What one test has met so far."""

    unknown: set[str] = field(default_factory=set)  # symbols whose values were guessed
    work: int = 0

    def spend(self, terms: int) -> None:
        self.work += max(terms, 0)
        if self.work > MAX_WORK:
            raise Unreadable(f"it takes over {MAX_WORK:,} terms to evaluate")


@dataclass(frozen=True)
class Scope:
    evaluator: Callable[[Scope, Node], Value]
    world: World
    book: Book
    trace: Trace
    indices: Mapping[str, Value] = field(default_factory=dict)  # and a function's arguments
    rowwise: bool = False  # x without a subscript is one row, not all of them
    abbreviated: bool = False  # P(y | x) is short for P(y = 1 | x)
    focus: str = ""  # the parameter meant by a derivative that names none
    nesting: int = 0

    def __call__(self, node: Node) -> Value:
        return self.evaluator(self, node)

    @property
    def reading(self) -> Reading:
        return self.world.reading

    @property
    def row_numbers(self) -> range:
        return range(self.reading.first_row, self.reading.first_row + self.world.rows)

    @property
    def class_numbers(self) -> range:
        truth, first = self.reading.truth, self.reading.first_class
        if truth is None or not truth.labels:
            raise Unreadable("it speaks of classes, and the model has none")
        axis = next(iter(truth.labels.values())).axis
        return range(first, first + self.world.values[ROWS + axis.name])

    def within(self, world: World) -> Scope:
        return replace(self, world=world)

    def binding(self, name: str, value: Value) -> Scope:
        indices = {**self.indices, name: value}
        return Scope(
            self.evaluator,
            self.world,
            self.book,
            self.trace,
            indices,
            self.rowwise,
            self.abbreviated,
            self.focus,
            self.nesting,
        )

    def without(self, name: str) -> Scope:
        return replace(self, indices={k: v for k, v in self.indices.items() if k != name})

    def deeper(self) -> Scope:
        self.trace.spend(1)
        if self.nesting >= MAX_NESTING:
            raise Unreadable("a name is defined in terms of itself, or too many others")
        return replace(self, nesting=self.nesting + 1)

    def remembered(self, key: object, node: Node) -> Value:
        """The value of `node`, computed once in each world."""
        if key not in self.world.cache:
            trace = Trace(work=self.trace.work)
            self.world.cache[key] = replace(self, trace=trace)(node), trace.unknown
            self.trace.work = trace.work
        value, unknown = self.world.cache[key]
        self.trace.unknown |= unknown
        return value

    def position(self, subscript: Node, origin: int, length: int) -> int:
        """Which entry of an axis a subscript picks, counting from 0."""
        name, uses = subscript.text, self.reading.uses
        if subscript.is_letter and name not in self.indices:
            view = self.reading.views.get(name)
            if not (view and view.kind == "size") or name in uses.indices:
                raise Unbound(name, range(origin, origin + length))
        value = (
            self.indices[name] if subscript.is_letter and name in self.indices else self(subscript)
        )
        if is_array(value) or not mpmath.isint(value):
            raise Unreadable("a subscript is not a whole number")
        if not 0 <= int(value) - origin < length:
            problem = Misfit if int(value) > length + 1 and subscript.is_letter else Unreadable
            raise problem("a subscript runs past the end of what it indexes")
        return int(value) - origin

    def positions(
        self, value: Value, subscripts: Sequence[Node], origins: Sequence[int]
    ) -> tuple[int, ...]:
        if subscripts and (not is_array(value) or len(subscripts) > value.ndim):
            raise Unreadable("a symbol has more subscripts than it has dimensions")
        lengths = value.shape if subscripts else ()
        return tuple(map(self.position, subscripts, (*origins, 1, 1, 1), lengths))

    def picked(self, value: Value, subscripts: Sequence[Node], origins: Sequence[int]) -> Value:
        return value[self.positions(value, subscripts, origins)] if subscripts else value
