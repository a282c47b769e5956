"""A formula as its writer meant it, before any symbol has a meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any


class Unreadable(Exception):
    """A formula, or a part of one, that cannot be given a meaning. The text says why."""


class Unbound(Exception):
    """An index that has no value yet, with the values that it can take."""

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        self.name, self.values = name, values


@dataclass(frozen=True)
class Node:
    """One operation and its operands.

    | `op` | `text` | `args` |
    |---|---|---|
    | num, sym | the digits, the name | a symbol's subscripts |
    | add, neg, mul, div, pow, transpose | | operands |
    | dot, hadamard | | two operands |
    | call | a standard function | its arguments |
    | apply | | a symbol, then its arguments, with `given` for a bar or semicolon |
    | reduce | sum, prod, max, min, median, mean or stack | body, index, first, last, condition |
    | diff | | the subject, then each target; `none` stands for all parameters |
    | at | | an expression, then the equations that say where to evaluate it |
    | rel | the relation | two sides |
    | matrix, row, tuple, cases, all | | rows, cells, entries, branches, conditions |
    | const, dots, given, none, loglik, prior | | |
    """

    op: str
    args: tuple[Node, ...] = ()
    text: str = ""
    mark: str = ""  # of a symbol: "hat" for an estimate, "step" for an iterate
    spelling: str = field(default="", compare=False)  # a symbol as typed

    def walk(self) -> Iterator[Node]:
        return iter(self._nodes)

    @cached_property
    def _nodes(self) -> tuple[Node, ...]:
        return (self, *(node for argument in self.args for node in argument._nodes))

    def with_args(self, *args: Node) -> Node:
        return replace(self, args=args)

    def rewritten(self, change: Callable[[Node], Node]) -> Node:
        """The tree with `change` applied to every node, from the leaves up."""
        return change(self.with_args(*(argument.rewritten(change) for argument in self.args)))

    def has(self, *ops: str) -> bool:
        return any(node.op in ops for node in self.walk())

    @cached_property
    def names(self) -> set[str]:
        return {node.text for node in self.walk() if node.op == "sym"}

    @property
    def is_letter(self) -> bool:
        return self.op == "sym" and not self.args

    @property
    def symbol(self) -> Node:
        """The symbol that is applied to arguments here, or else the node itself."""
        return self.args[0] if self.op == "apply" else self


NONE, LOGLIK, GIVEN = Node("none"), Node("loglik"), Node("given")


def number(value: object) -> Node:
    return Node("num", text=str(value))


ZERO, ONE, TWO = map(number, range(3))


def symbol(name: str, *subscripts: Node) -> Node:
    return Node("sym", subscripts, name)


def call(name: str, *arguments: Node) -> Node:
    return Node("call", arguments, name)


def negated(node: Node) -> Node:
    return node.args[0] if node.op == "neg" else Node("neg", (node,))


def added(*terms: Node) -> Node:
    return terms[0] if len(terms) == 1 else Node("add", terms)


def multiplied(*factors: Node) -> Node:
    return Node("mul", factors) if len(factors) > 1 else factors[0] if factors else ONE


def difference(left: Node, right: Node) -> Node:
    return added(left, negated(right))


def reduction(
    kind: str, body: Node, index: Node = NONE, first: Node = NONE, last: Node = NONE
) -> Node:
    return Node("reduce", (body, index, first, last, NONE), kind)


def free_subscripts(node: Node) -> set[str]:
    """The letters used as subscripts that no sum inside `node` runs over."""
    found = {name for argument in node.args for name in free_subscripts(argument)}
    if node.op == "call" and node.text == "entry":
        found |= {argument.text for argument in node.args[1:] if argument.is_letter}
    if node.op == "sym":
        found |= {argument.text for argument in node.args if argument.is_letter}
    if node.op == "reduce":
        found -= {"i"} if node.args[1] == NONE else node.args[1].names
    return found
