"""A test point in the writer's symbols, and the book of what the notes have defined."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from mpmath import mpf

from derive.checker.readings import Reading
from derive.checker.roles import ROWS
from derive.checker.tree import Node, Unreadable
from derive.checker.truth import Values
from derive.checker.values import Value, shaped, shown


@dataclass(frozen=True, eq=False)
class Definition:
    tree: Node
    subscripts: tuple[Node, ...] = ()
    arguments: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Form:
    """How an objective is made from the log-likelihood: `scale` times it, or else its exp."""

    scale: Node | None
    title: str


@dataclass(frozen=True, eq=False)
class Book:
    """What names mean. One book holds the truth and another holds the notes as written."""

    names: dict[tuple[str, int], Definition] = field(default_factory=dict)
    forms: dict[str, Form] = field(default_factory=dict)
    arguments: dict[str, tuple[Node, ...]] = field(default_factory=dict)  # of each objective
    loglik: Definition | None = None  # in place of the model's
    derivatives: dict[tuple[Node, ...], Definition] = field(default_factory=dict)  # of that

    def defining(self, name: str, definition: Definition) -> Book:
        return replace(self, names={**self.names, (name, len(definition.subscripts)): definition})


@dataclass(eq=False)
class World:
    """Values for the model's names and, under `$name`, for symbols that it does not have."""

    reading: Reading
    values: Values
    seed: int
    estimate: Callable[[], World] | None = None  # where hats are read; None is this world
    cache: dict[object, Value] = field(default_factory=dict)

    @classmethod
    def drawn(cls, reading: Reading, seed: int) -> World:
        if reading.truth is None:
            return cls(reading, {ROWS: 4 + seed % 2}, seed)
        values = reading.truth.draw(reading.layout, seed)
        return cls(reading, {**values, ROWS: reading.truth.rows(values)}, seed)

    @property
    def rows(self) -> int:
        return int(self.values[ROWS])

    @property
    def estimated(self) -> World:
        return self.estimate() if self.estimate else self

    def changed(self, values: Values) -> World:
        return World(self.reading, {**self.values, **values}, self.seed, self.estimate)

    def settled(self) -> World:
        """This world, with hats meaning its own values."""
        return World(self.reading, self.values, self.seed)

    def read(self, name: str, depth: int = 0) -> Value:
        if f"${name}" in self.values:
            return self.values[f"${name}"]
        if name not in self.cache:
            view = self.reading.views.get(name)
            if view and view.kind != "multiplier":
                self.cache[name] = view.read(self.values, self.reading.first_class)
            else:
                self.cache[name] = self._arbitrary(name, depth, self.seed)
        return self.cache[name]

    def _arbitrary(self, name: str, depth: int, seed: int) -> Value:
        use = self.reading.uses.symbols.get(name)
        like = (self.rows,) * min(max(depth, use.depth if use else 0), 3)
        rng = random.Random(f"{name} {seed}")
        low, high = (110, 390) if like and not (use and use.target) else (15, 85)
        return shaped(
            [mpf(rng.randint(low, high)) / 100 for _ in range(self.rows ** len(like))], like
        )

    def assigned(self, name: str, value: Value) -> World:
        view = self.reading.views.get(name)
        if view is None or view.kind not in ("param", "data", "constant"):
            return self.changed({f"${name}": value})
        if view.how == "one-hot":
            raise Unreadable(f"{name} cannot be given another value")
        return self.changed(
            {view.source: view.written(self.values, value, self.reading.first_class)}
        )

    def moved(self, names: Collection[str], seed: int) -> World:
        """The same data, with other values for the named parameters."""
        truth, views = self.reading.truth, self.reading.views
        key = ("moved", frozenset(names), seed)
        if key not in self.cache:
            if truth is None:
                values = {f"${n}": self._arbitrary(n, 0, self.seed + 100 * seed) for n in names}
                self.cache[key] = self.changed(values)
            else:
                other = truth.moved(self.values, {views[name].source for name in names}, seed)
                self.cache[key] = self
                for name in names:
                    value = views[name].read(other, self.reading.first_class)
                    self.cache[key] = self.cache[key].assigned(name, value)
        world: World = self.cache[key]
        return world

    def listing(self, names: Collection[str]) -> dict[str, str]:
        """The values of the data and of the named symbols, for a counterexample."""
        reading, listed = self.reading, {}
        for name in reading.uses.symbols:
            view = reading.views.get(name)
            if name in names or (view and view.kind in ("data", "statistic", "param")):
                listed[name.removesuffix("[]") + "_k" * name.endswith("[]")] = shown(
                    self.read(name)
                )
        return listed
