"""Derivatives of whatever the notes write, by central differences at 60 digits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from derive.checker import names
from derive.checker import values as v
from derive.checker import vocabulary as words
from derive.checker.assigning import assigned, can_assign, core
from derive.checker.scope import Scope
from derive.checker.tree import LOGLIK, NONE, ONE, Node, Unreadable, negated, number, symbol
from derive.checker.uses import defined_key
from derive.checker.values import STEP, Value
from derive.checker.world import Book


def unmarked(tree: Node) -> Node:
    return tree.rewritten(lambda node: replace(node, mark="") if node.op == "sym" else node)


def scale_of(book: Book, subject: Node) -> Node | None:
    """The factor by which `subject` is the log-likelihood, if it is a plain multiple of that."""
    if subject == LOGLIK:
        return ONE
    if subject.op == "neg":
        inner = scale_of(book, subject.args[0])
        return inner and negated(inner)
    is_log = subject.op == "call" and subject.text == "log"
    name = (subject.args[0] if is_log else subject).symbol
    form = names.form_of(book, name.text) if name.is_letter else None
    if form is None or (form.scale is None) != is_log:
        return None
    return form.scale or ONE


def key_of_targets(targets: tuple[Node, ...]) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """Targets with their subscripts blanked and transposes removed, and those subscripts."""
    plain = [target.args[0] if target.op == "transpose" else target for target in targets]
    symbols = [node for target in plain for node in target.walk() if node.op == "sym"]
    subscripts = tuple(a for node in symbols for a in node.args if a.is_letter)

    def blank(node: Node) -> Node:
        return NONE if node in subscripts else node

    return tuple(target.rewritten(blank) for target in plain), subscripts


def derivative(scope: Scope, node: Node) -> Value:
    subject, *targets = node.args
    while subject.op == "diff" and node.text == "'" == subject.text:
        subject, targets = subject.args[0], targets + list(subject.args[1:])
    if len(targets) > 3:
        raise Unreadable("only derivatives up to the third are read")
    function = subject.args[0] if subject.op == "call" and subject.text == "log" else subject
    if function.op == "apply" and function.args[0].op == "sym":
        name = function.args[0]
        if node.text == "'" and len(function.args) == 2 and _is_of_one_variable(scope, name):
            dummy = symbol("·")
            inner = scope.binding(dummy.text, scope(function.args[1]))
            return _partial(inner, function.with_args(name, dummy), (dummy,) * len(targets))
        if name.text not in words.DENSITIES and name.text not in words.FUNCTION_LETTERS:
            moved = names.with_arguments(scope, function)
            if moved.indices == scope.indices and moved.world is not scope.world:
                scope = moved
                subject = name if function is subject else subject.with_args(name)
    resolved = resolved_targets(scope, function, tuple(targets))
    scale = scale_of(scope.book, subject)
    if scale is None:
        return _partial(scope, subject, resolved)
    return v.multiply(scope(scale), _partial(scope, LOGLIK, resolved))


def _is_of_one_variable(scope: Scope, name: Node) -> bool:
    definition = scope.book.names.get((defined_key(name), 0))
    if definition:
        return len(definition.arguments) == 1 and not can_assign(scope, definition.arguments[0])
    return name.text in words.FUNCTION_LETTERS


def resolved_targets(scope: Scope, function: Node, targets: tuple[Node, ...]) -> tuple[Node, ...]:
    """The targets of a derivative, with those that it leaves unsaid or misnames filled in."""
    name = names.objective_name(scope.book, function.symbol.text)
    listed = function.args[1:] if function.op == "apply" else scope.book.arguments.get(name, ())
    listed = listed or next(
        (d.arguments for (n, _), d in scope.book.names.items() if n == name), ()
    )
    meant = [unmarked(a) for a in listed if can_assign(scope, a)]
    meant = meant or [symbol(parameter) for parameter in scope.reading.parameters]
    if scope.focus and len(meant) > 1:
        meant = [m for m in meant if scope.focus in m.names] or [symbol(scope.focus)]
    meant = [entry for parameter in meant for entry in _free_entries(scope, parameter)]
    resolved = []
    for target in map(unmarked, targets):
        found = core(scope, target)
        definition = scope.book.names.get((target.text, 0))
        if definition and definition.tree.op in ("tuple", "matrix", "transpose"):
            entries = definition.tree.walk()
            target = next(
                (n for n in entries if n.op == "tuple"),
                Node("tuple", tuple(r.args[0] for r in definition.tree.args if r.op == "row")),
            )
        elif target == NONE or (found and _is_stranger(scope, found, function)):
            if not meant:
                raise Unreadable("a derivative does not say what it is taken with respect to")
            scope.trace.unknown |= target.names - {"θ"}
            target = meant[0] if len(meant) == 1 else Node("tuple", tuple(meant))
        resolved.append(target)
    return tuple(resolved)


def _free_entries(scope: Scope, parameter: Node) -> list[Node]:
    """Where the notes speak of "the free entries", a class that is held at 0 is left out."""
    truth, view = scope.reading.truth, scope.reading.views.get(parameter.text)
    is_meant = view and len(view.axes) > 1 and scope.reading.uses.passage.says("the free entries")
    if truth and view and is_meant and truth.params[view.source] in truth.model.plan.pinned:
        return [parameter.with_args(number(k)) for k in scope.class_numbers[1:]]
    return [parameter]


def _is_stranger(scope: Scope, target: Node, function: Node) -> bool:
    """Whether an objective is differentiated in a symbol that it cannot depend on."""
    is_defined = any(name == defined_key(target) for name, _ in scope.book.names)
    is_known = is_defined or names.is_known(scope, target.text) or target.text in function.names
    return (
        not is_known and scope.reading.truth is not None and bool(function.names & words.OBJECTIVES)
    )


def _partial(scope: Scope, subject: Node, targets: tuple[Node, ...]) -> Value:
    if not targets:
        return scope(subject)
    if subject == LOGLIK:
        key, subscripts = key_of_targets(targets)
        if key in scope.book.derivatives:
            return names.expanded(scope, scope.book.derivatives[key], subscripts)
    *inner, target = targets
    target = target.args[0] if target.op == "transpose" else target
    slopes = []
    parts = target.args if target.op in ("tuple", "matrix") else (target,)
    for part in (part.args[0] if part.op == "row" else part for part in parts):
        value = scope(part)
        for at in range(len(v.flat(value))):
            ends = [_partial(s, subject, tuple(inner)) for s in _nudged(scope, part, value, at)]
            slopes.append(v.add(ends[0], -ends[1]) / (2 * STEP))
    like = (len(slopes),) if len(parts) > 1 else v.shape(value)
    result = v.stacked(slopes) if like else slopes[0]
    if v.is_array(slopes[0]) and like:
        return np.squeeze(np.moveaxis(result, 0, -1).reshape(v.shape(slopes[0]) + like))
    return result.reshape(like) if like else result


def _nudged(scope: Scope, target: Node, value: Value, at: int) -> list[Scope]:
    """The scopes a step above and below in one entry. Their worlds are kept for reuse."""
    scope.trace.spend(10)
    subscripts = tuple(scope.indices.get(name) for name in sorted(target.names))
    key = ("nudged", target, at, str(subscripts), tuple(scope.book.names))
    if key in scope.world.cache:
        return [scope.within(world) for world in scope.world.cache[key]]
    scopes = []
    for step in (STEP, -STEP):
        entries = v.flat(value)
        entries[at] += step
        scopes.append(assigned(scope, target, v.shaped(entries, v.shape(value))))
    if scopes[0].world is not scope.world:
        scope.world.cache[key] = [inner.world for inner in scopes]
    return scopes


def evaluated_at(scope: Scope, node: Node) -> Value:
    """`f|_{θ = θ̂}`, or `f|_{θ̂}`."""
    subject, where = node.args
    inner = scope
    for part in where.args if where.op == "tuple" else (where,):
        if part.op == "rel" and part.text == "=":
            inner = assigned(inner, part.args[0], scope(part.args[1]))
        elif can_assign(scope, part):
            inner = assigned(inner, unmarked(part), scope(part))
        elif any(entry.mark == "hat" for entry in part.walk()):
            inner = inner.within(scope.world.estimated)
        elif not part.names <= {*scope.reading.parameters, "θ"}:
            raise Unreadable("it is not clear where an expression is evaluated")
    return inner(subject)
