"""The value of a tree at one test point.

Nothing declares what an index runs over. Reading `x_i` with no value for `i` raises `Unbound`
with the range of that subscript, and the enclosing sum, or else the claim, runs over it.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace

import mpmath
import numpy as np
from mpmath import mpf

from derive.checker import calculus, names
from derive.checker import values as v
from derive.checker.scope import ROW, Scope
from derive.checker.tree import NONE, Node, Unbound, Unreadable, free_subscripts, reduction
from derive.checker.values import Value

_COMPARISONS = {
    "=": lambda a, b: v.close(a, b),
    "≠": lambda a, b: not v.close(a, b),
    "<": operator.lt,
    ">": operator.gt,
    "≤": lambda a, b: a <= b or v.close(a, b),
    "≥": lambda a, b: a >= b or v.close(a, b),
}


def evaluate(scope: Scope, node: Node) -> Value:
    rule = _RULES.get(node.op)
    if rule is None:
        raise Unreadable("an ellipsis or a separator stands where a value is needed")
    return rule(scope, node)


def _product(scope: Scope, node: Node) -> Value:
    if any(f.text == "indicator" and not scope(f) for f in node.args):
        return mpf(0)
    factors = [_pi_or(scope, node.args, at) for at in range(len(node.args))]
    product = factors[0]
    for factor in factors[1:]:
        by_row = v.shape(product) == v.shape(factor) == (scope.world.rows,) and node.op == "mul"
        product = product * factor if by_row else v.multiply(product, factor)
    return product


def _pi_or(scope: Scope, factors: tuple[Node, ...], at: int) -> Value:
    """The π of 2π is the number, even in notes that also have a parameter π."""
    is_pi = at and factors[at].text == "π" and factors[at].is_letter and factors[at - 1].text == "2"
    return +mpmath.pi if is_pi else scope(factors[at])


def _power(scope: Scope, node: Node) -> Value:
    base, exponent = node.args
    if base.is_letter and base.text == "e":
        return v.FUNCTIONS["exp"](scope(exponent))
    value, raised = scope(base), scope(exponent)
    if scope.reading.is_table(base):
        return v.each(v.power, value, raised)
    is_point = len(v.shape(value)) == 1 and len(value) != scope.world.rows
    if is_point and exponent.text == "2":
        return value @ value  # (x - μ)², for the squared length
    return v.power(value, raised)


def _transpose(scope: Scope, node: Node) -> Value:
    value = scope(node.args[0])
    if node.spelling == "'" and not v.is_array(value) and not names.is_data(scope, node.args[0]):
        return calculus.derivative(scope, Node("diff", (node.args[0], NONE), "'"))
    if node.spelling == "^T" and not v.is_array(value) and names.is_known(scope, "T"):
        return v.power(value, scope(Node("sym", text="T")))
    return v.transpose(value)


def _call(scope: Scope, node: Node) -> Value:
    first = node.args[0] if node.args else NONE
    if node.text == "indicator":
        return scope(first)
    if node.text == "count":
        return scope(reduction("sum", (first.args or (first,))[-1], scope.reading.row))
    is_class = first.op == "sym" and first.text in tuple("CSDGI") and first.args
    if node.text == "abs" and is_class and not names.is_known(scope, first.text):
        row = scope.reading.row
        return scope(reduction("sum", Node("rel", (row, first), "∈"), row))
    if node.text == "order":
        ordered = v.stacked(sorted(v.flat(replace(scope, rowwise=False)(first))))
        return scope.picked(ordered, node.args[1:], (1,))
    if node.text == "entry":
        return scope.picked(scope(first), node.args[1:], (1, 1, 1))
    if node.text == "diag" and (node.args[1:] or first.op == "reduce"):
        return v.FUNCTIONS["diag"](scope(Node("tuple", node.args)))
    if node.text == "diag" and (free := free_subscripts(first) - set(scope.indices)):
        entries = [inner(first) for inner in _running(scope, min(free), first)]
        return v.FUNCTIONS["diag"](v.stacked(entries))
    if (
        node.text == "log"
        and first.op == "apply"
        and first.args[0].text == "Γ"
        and not first.args[2:]
    ):
        return v.FUNCTIONS["loggamma"](scope(first.args[1]))
    return names.called(node.text, [scope(argument) for argument in node.args])


def _running(scope: Scope, index: str, *bodies: Node) -> list[Scope]:
    """A scope for each value of an index whose range only its use shows."""
    free = probe = scope.without(index)
    while index != ROW:
        try:
            for body in bodies:
                probe(body)
            break
        except Unbound as unbound:
            if unbound.name == index:
                return [free.binding(index, value) for value in unbound.values]
            probe = probe.binding(unbound.name, unbound.values[0])
    if index not in scope.reading.row_letters | {ROW}:
        raise Unreadable(f"nothing shows what {index} runs over")
    return [free.binding(index, row) for row in scope.row_numbers]


def _implied_index(scope: Scope, body: Node) -> str:
    """What a sum without limits runs over: the rows if it can, or else a subscript."""
    free = free_subscripts(body)
    rows = free & scope.reading.row_letters or {ROW for _ in names.bare_data(scope.reading, body)}
    return min(rows or free - set(scope.indices) or free or {ROW})


def _terms(scope: Scope, node: Node) -> Iterator[Scope]:
    body, index, first, last, condition = node.args
    letters = [letter.text for letter in (index.args if index.op == "tuple" else (index,))]
    if index == NONE:
        letters = [_implied_index(scope, Node("all", (body, condition)))]
        scope = replace(scope.without(ROW), rowwise=True) if letters == [ROW] else scope
    scopes = [scope]
    for letter in letters:
        if last != NONE:
            start, stop = (_integer(scope(limit)) for limit in (first, last))
            scope.trace.spend((stop - start + 1) * len(scopes))
            scopes = [s.binding(letter, at) for s in scopes for at in range(start, stop + 1)]
        else:
            bodies = (body,) if condition == NONE else (condition, body)
            scopes = [inner for outer in scopes for inner in _running(outer, letter, *bodies)]
            scope.trace.spend(len(scopes))
            if first != NONE:
                scopes = [inner for inner in scopes if inner.indices[letter] >= scope(first)]
    return (inner for inner in scopes if condition == NONE or inner(condition))


def _integer(value: Value) -> int:
    if v.is_array(value) or not mpmath.isint(value):
        raise Unreadable("a limit of a sum is not a known whole number")
    return int(value)


def _reduce(scope: Scope, node: Node) -> Value:
    body, kind = node.args[0], node.text
    if kind in ("argmax", "argmin"):
        raise Unreadable(f"{kind} is read only as a whole side")
    if kind not in ("sum", "prod", "stack") and (body.op == "tuple" or body.text == "stack"):
        terms = v.flat(scope(body))
    elif kind in ("max", "min") and node.args[1].text in scope.reading.parameters:
        raise Unreadable("it takes a maximum over a parameter")
    else:
        terms = [inner(body) for inner in _terms(scope, node)]
    if kind in ("sum", "prod"):
        combine, neutral = (v.add, 0) if kind == "sum" else (v.multiply, 1)
        return functools.reduce(combine, terms) if terms else mpf(neutral)
    if not terms or (kind not in ("stack", "mean") and v.is_array(terms[0])):
        raise Unreadable(f"the {kind} of nothing, or of vectors, has no value")
    if kind == "mean":
        return functools.reduce(v.add, terms) / len(terms)
    return {"max": max, "min": min, "median": v.median, "stack": v.stacked}[kind](terms)  # type: ignore[operator]


def _relation(scope: Scope, node: Node) -> Value:
    left, right = node.args
    if node.text == "∈":
        return mpf(names.is_member(scope, left, right))
    if node.text not in _COMPARISONS:
        raise Unreadable(f"{node.text} cannot be tested")
    for letter, other in ((left, right), (right, left)):
        if letter.is_letter and not names.is_known(scope, letter.text) and other.op == "sym":
            view = scope.reading.views.get(other.text)
            if view and view.how == "label":
                raise Unbound(letter.text, scope.class_numbers)
    return v.each(lambda a, b: mpf(_COMPARISONS[node.text](a, b)), scope(left), scope(right))


def _listed(scope: Scope, nodes: tuple[Node, ...]) -> list[Value]:
    """The entries of a list, with each ellipsis written out."""
    return [e for n in nodes for e in (scope(n) if n.text == "stack" else [scope(n)])]


def _tuple(scope: Scope, node: Node) -> Value:
    return v.stacked([entry for part in _listed(scope, node.args) for entry in v.flat(part)])


def _row(scope: Scope, node: Node) -> Value:
    """A row of cells. Vectors side by side are columns, but a vector alone is the row itself."""
    cells = _listed(scope, node.args)
    if len(cells) == 1 and v.is_array(cells[0]):
        return np.atleast_2d(cells[0])
    try:
        return np.hstack([c if len(v.shape(c)) == 2 else np.reshape(c, (-1, 1)) for c in cells])
    except ValueError:
        raise Unreadable("the blocks of a matrix do not fit together") from None


def _matrix(scope: Scope, node: Node) -> Value:
    rows = _listed(scope, node.args)
    if len({row.shape[1] for row in rows}) > 1:
        return v.stacked([entry for row in rows for entry in v.flat(row)])
    matrix = np.vstack(rows)
    return matrix[:, 0] if matrix.shape[1] == 1 else matrix


def _cases(scope: Scope, node: Node) -> Value:
    for branch in node.args:
        value, *conditions = branch.args
        if all(all(v.flat(scope(test))) for test in conditions if test.op in ("rel", "all")):
            return scope(value)
    raise Unreadable("no case applies")


_RULES: dict[str, Callable[[Scope, Node], Value]] = {
    "num": lambda scope, node: mpf(node.text),
    "const": lambda scope, node: mpf(0),
    "sym": names.symbol_value,
    "apply": names.applied,
    "loglik": names.loglik,
    "prior": lambda scope, node: scope.reading.truth.prior(scope.world.values),  # type: ignore[union-attr]
    "diff": calculus.derivative,
    "at": calculus.evaluated_at,
    "add": lambda scope, node: functools.reduce(v.add, map(scope, node.args)),
    "neg": lambda scope, node: -scope(node.args[0]),
    "mul": _product,
    "dot": _product,
    "hadamard": lambda scope, node: v.each(operator.mul, *map(scope, node.args)),
    "div": lambda scope, node: v.divide(*map(scope, node.args)),
    "pow": _power,
    "transpose": _transpose,
    "call": _call,
    "reduce": _reduce,
    "rel": _relation,
    "all": lambda scope, node: mpf(all(all(v.flat(scope(test))) for test in node.args)),
    "tuple": _tuple,
    "row": _row,
    "matrix": _matrix,
    "cases": _cases,
}
