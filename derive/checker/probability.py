"""The value of f(x_i; θ), P(Y = 1 | x) and their kin, from the model's density."""

from __future__ import annotations

from collections.abc import Sequence

import mpmath
from mpmath import mpf

from derive.checker import values as v
from derive.checker.assigning import assigned, can_assign
from derive.checker.readings import Reading
from derive.checker.roles import ROWS, View
from derive.checker.scope import ROW, Scope
from derive.checker.tree import GIVEN, LOGLIK, ONE, Node, Unbound, Unreadable, call, symbol
from derive.checker.truth import Truth, Values
from derive.checker.values import Misfit, Value


def normal_density(x: Value, mean: Value, variance: Value) -> Value:
    offset, size = v.add(x, -mean), len(v.flat(x))
    distance = v.multiply(offset, v.multiply(v.power(variance, mpf(-1)), offset))
    volume = v.determinant(variance) if v.is_array(variance) else variance**size
    return mpmath.exp(-distance / 2) / mpmath.sqrt((2 * mpmath.pi) ** size * volume)


def _view(reading: Reading, node: Node) -> View | None:
    """The data that a symbol names, whichever its case."""
    views, truth = reading.views, reading.truth
    for name in (node.text, node.text.swapcase()) if node.op == "sym" else ():
        if reading.is_data(name):
            return views[name]
        if truth and name in truth.problem.data and name not in views:
            return View("data", name, how="label" if name in truth.labels else "")
    return None


def mentions_response(reading: Reading, arguments: Sequence[Node]) -> bool:
    truth = reading.truth
    if truth is None:
        return False
    event = arguments[: [*arguments, GIVEN].index(GIVEN)]
    views = [_view(reading, node) for item in event for node in item.walk()]
    return (
        not truth.design
        or any(i.op == "rel" for i in event)
        or any(view and view.source in truth.response for view in views)
    )


def density(scope: Scope, arguments: Sequence[Node]) -> Value:
    truth = scope.reading.truth
    if truth is None:
        raise Unreadable("it speaks of a density, and no model fits")
    split = [*arguments, GIVEN].index(GIVEN)
    for item in arguments[split + 1 :]:
        if item.op == "rel" and can_assign(scope, item.args[0]):
            scope = assigned(scope, item.args[0], scope(item.args[1]))
    items = [(at < split, item) for at, item in enumerate(arguments) if item != GIVEN]
    items = [(is_event, item) for is_event, item in items if _is_about_data(scope, item, is_event)]
    row = _row(scope, [item for _, item in items])
    if row is None:
        return _joint(scope, truth, items)
    values = {**scope.world.values, ROWS: 1}
    values |= {name: values[name][row : row + 1] for name in truth.problem.data}
    events, conditions = set[str](), set[str]()
    for is_event, item in items:
        view, value = _stated(
            scope.binding(ROW, row + scope.reading.first_row), truth, item, is_event
        )
        (events if is_event else conditions).add(view.source)
        if value is not None:
            stated = view.written(values, v.stacked([value]), scope.reading.first_class)
            if stated.shape != values[view.source].shape:
                raise Misfit("an event gives a row a value of another shape")
            if view.source in truth.labels and value not in scope.class_numbers:
                raise Unreadable("an event names a class that the model does not have")
            values[view.source] = stated
    if not truth.supports(values):
        return mpf(0)
    return _conditional(scope, truth, values, events, conditions)


def _is_about_data(scope: Scope, item: Node, is_event: bool) -> bool:
    subject = item.args[0] if item.op == "rel" else item
    if can_assign(scope, subject):
        if is_event:
            raise Unreadable("it speaks of a distribution of the parameters")
        return False
    is_class = item.op == "rel" or item.text in ("C", "𝓒", "k", "c")
    return is_event or is_class or any(_view(scope.reading, node) for node in item.walk())


def _row(scope: Scope, items: list[Node]) -> int | None:
    """The row that the arguments speak of, or None for all rows."""
    first, rows = scope.reading.first_row, scope.world.rows
    if any(item.has("dots") or item.text in ("stack", "D", "data") for item in items):
        return None
    data = [node for item in items for node in item.walk() if _view(scope.reading, node)]
    subscripts = [node.args[0] for node in data if node.args]
    if any(s.is_letter and s.text in set("jkl") - scope.reading.row_letters for s in subscripts):
        raise Unreadable("it speaks of the density of a single feature")
    if len(set(subscripts)) > 1:
        raise Unreadable("it speaks of the density of some of the rows")
    if subscripts:
        return scope.position(subscripts[0], first, rows)
    if rows == 1:
        return 0
    is_one = scope.rowwise or any(item.op == "rel" for item in items) or not data
    return scope.position(symbol(ROW), first, rows) if is_one else None


def _joint(scope: Scope, truth: Truth, items: list[tuple[bool, Node]]) -> Value:
    if truth.labels and truth.features and not truth.design and not all(e for e, _ in items):
        raise Unreadable("it speaks of the density of all rows, given their classes")
    return scope(call("exp", LOGLIK))


def _stated(scope: Scope, truth: Truth, item: Node, is_event: bool) -> tuple[View, Value | None]:
    """The data that one argument is about, and the value that it gives them, if any."""
    subject = item.args[0] if item.op == "rel" else item
    view = next(filter(None, (_view(scope.reading, node) for node in subject.walk())), None)
    if view is None:
        if subject.op != "sym" or len(subject.text) > 1:
            raise Unreadable("it speaks of an event that is not in the model")
        name = next(iter(truth.labels), truth.response[0])
        view = View("data", name, how="label" if truth.labels else "")
    elif item.op == "sym":
        is_short = scope.abbreviated and is_event and view.source in truth.response
        return view, mpf(1) if is_short else None
    elif item.op != "rel":  # 1 - y, for the other outcome
        if not scope.abbreviated:
            raise Misfit("an event is an expression in the data")
        return view, scope(item.rewritten(lambda node: ONE if _view(scope.reading, node) else node))
    if item.op == "rel" and item.text != "=":
        raise Unreadable("it speaks of the chance of an inequality")
    value = item.args[1] if item.op == "rel" else item
    if view.source in truth.labels:
        view = View("data", view.source, how="label")
    if _view(scope.reading, value):
        return view, None
    if view.source in truth.labels and value.op == "sym":
        classes = scope.class_numbers
        return view, mpf(
            classes[scope.position((value.args or (value,))[0], classes[0], len(classes))]
        )
    if (
        value.is_letter
        and value.text not in scope.indices
        and value.text not in scope.reading.views
    ):
        raise Unbound(value.text, list(scope.world.values[view.source][:3]))
    return view, scope(value)


def _conditional(
    scope: Scope, truth: Truth, values: Values, events: set[str], conditions: set[str]
) -> Value:
    joint = mpmath.exp(truth.loglik(values))
    label = next(iter(truth.labels), "")
    if label not in truth.response or len(truth.problem.data) == 1 or truth.design:
        return joint
    if label in conditions or events == {label} == events | conditions:
        prior = mpmath.exp(truth.log_densities(values, truth.class_prior)[0])
        return joint / prior if label in conditions else prior
    if label in events and not conditions:
        return joint
    others = ({**values, label: v.stacked([mpf(k)])} for k in range(len(scope.class_numbers)))
    marginal = mpmath.fsum(mpmath.exp(truth.loglik(other)) for other in others)
    return joint / marginal if label in events else marginal
