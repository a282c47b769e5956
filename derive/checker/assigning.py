"""Giving a value to σ², Σ⁻¹, log λ or β_j, by giving one to the symbol inside it."""

from __future__ import annotations

from dataclasses import replace

from mpmath import mpf

from derive.checker import values as v
from derive.checker.scope import Scope
from derive.checker.tree import ONE, Node, Unreadable
from derive.checker.uses import is_number, key_of, literal_key
from derive.checker.values import Value


def _inner(node: Node) -> Node | None:
    """The operand of a step that can be undone."""
    if node.op == "transpose" or (node.op == "call" and node.text in ("log", "sqrt")):
        return node.args[0]
    if node.op == "pow" and is_number(node.args[1]):
        return node.args[0]
    return node.args[1] if node.op == "div" and node.args[0] == ONE else None


def core(scope: Scope, node: Node) -> Node | None:
    """The one symbol that `node` is a reversible function of, through definitions too."""
    for _ in range(10):
        definition = scope.book.names.get((node.text, 0)) if node.is_letter else None
        following = definition.tree if definition else _inner(node)
        if following is None or (definition and following.op != "sym" and not _inner(following)):
            break
        node = following
    if node.op != "sym":
        return None
    literal = literal_key(node)
    return replace(node, text=literal, args=()) if literal in scope.reading.uses.symbols else node


def can_assign(scope: Scope, node: Node) -> bool:
    found = core(scope, node)
    return found is not None and found.text in scope.reading.parameters


def assigned(scope: Scope, target: Node, value: Value) -> Scope:
    """The scope in which `target` has `value`."""
    found = core(scope, target)
    if found is None:
        raise Unreadable("a derivative or an argument is not a simple function of one symbol")
    if target.op != "sym":
        inner = _inner(target)
        assert inner is not None
        return assigned(scope, inner, _undone(scope, target, value))
    if found.text not in (target.text, literal_key(target)):
        return assigned(scope, scope.book.names[target.text, 0].tree, value)
    key = key_of(found)
    if key in scope.indices:
        return scope.binding(key, value)
    whole = replace(scope, rowwise=False)(Node("sym", (), found.text))
    if found.args:
        view = scope.reading.views.get(key)
        at = scope.positions(whole, found.args, view.origins if view else ())
        changed = whole.copy()
        changed[at] = value
        value = changed
    if v.shape(value) != v.shape(whole):
        raise Unreadable(f"{key} is given a value of another shape")
    return scope.within(scope.world.assigned(key, _kept_symmetric(scope, key, value)))


def _kept_symmetric(scope: Scope, key: str, value: Value) -> Value:
    """Half of a change to one entry goes to its mirror, which gives the usual matrix derivative."""
    view, truth = scope.reading.views.get(key), scope.reading.truth
    if truth and view and view.kind == "param" and truth.params[view.source].symmetric:
        return (value + value.swapaxes(-1, -2)) / 2
    return value


def _undone(scope: Scope, step: Node, value: Value) -> Value:
    if step.op == "transpose":
        return v.transpose(value)
    if step.op == "call":
        return v.FUNCTIONS["exp"](value) if step.text == "log" else v.power(value, mpf(2))
    if scope.reading.is_table(step.args[0]):
        return v.each(v.power, value, 1 / scope(step.args[1]))
    return v.power(value, 1 / scope(step.args[1]) if step.op == "pow" else mpf(-1))
