"""What the left side of a chain says that the chain is about."""

from __future__ import annotations

from derive.checker import vocabulary as words
from derive.checker.statements import Chain
from derive.checker.tree import GIVEN, Node
from derive.checker.uses import is_number


def without_log(tree: Node) -> Node:
    return tree.args[0] if tree.op == "call" and tree.text == "log" else tree


def is_density(tree: Node) -> bool:
    """Whether the tree is f(…), P(…) or the logarithm of one."""
    tree = without_log(tree)
    return tree.op == "apply" and tree.args[0].text in words.DENSITIES and not tree.args[0].args


def arguments_of(named: Node) -> tuple[Node, ...]:
    return named.args[1:] if named.op == "apply" else ()


def before_bar(arguments: tuple[Node, ...]) -> tuple[Node, ...]:
    return arguments[: (*arguments, GIVEN).index(GIVEN)]


def objective_in(head: Node) -> Node | None:
    """The objective in a left side such as ℓ(θ), `log L` or `-(1/n) log L`, but not in ℓ(θ̂)."""
    while head.op in ("neg", "mul", "div") or without_log(head) != head:
        factors = head.args[1:] if head.op == "div" else head.args[:-1]
        if any(factor.names - set("nNm") for factor in factors):
            return None
        head = head.args[0] if head.op == "div" else head.args[-1]
        if head.is_letter and head.text == "f":
            return head
    name, arguments = head.symbol, before_bar(arguments_of(head))
    is_fixed = [a.op in ("num", "rel") or any(n.mark == "hat" for n in a.walk()) for a in arguments]
    is_named = name.is_letter and name.text in words.OBJECTIVES and not name.mark
    return head if is_named and not (is_fixed and all(is_fixed)) else None


def outer_names(node: Node) -> set[str]:
    """The symbols outside any density, objective or arg max."""
    is_call = is_density(node) or (node.op == "apply" and node.args[0].text in words.OBJECTIVES)
    if is_call or (node.op == "reduce" and node.text.startswith("arg")):
        return set()
    inner = node.args[:1] if node.op == "reduce" else node.args
    return {node.text} if node.op == "sym" else {name for a in inner for name in outer_names(a)}


def is_general(chain: Chain, known: set[str]) -> bool:
    """Rules of probability, and sentences in words, have nothing to test."""
    trees = [side.tree for side in chain.sides]
    if objective_in(chain.head) or (is_density(chain.head) and any(map(is_number, trees))):
        return False
    names = {name for tree in trees for name in outer_names(tree)}
    has_densities = any(is_density(node) for tree in trees for node in tree.walk())
    is_worded = all(len(name) > 3 and name.isalpha() for name in names) and not names & known
    return is_worded and bool(names or has_densities)
