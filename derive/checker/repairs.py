"""Small edits to a formula, each with the mistake that it would undo."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from derive.checker.ellipses import closed_up
from derive.checker.latex import latex
from derive.checker.names import bare_data
from derive.checker.readings import Reading
from derive.checker.roles import ROWS
from derive.checker.tree import (
    NONE,
    ONE,
    TWO,
    Node,
    Unreadable,
    added,
    call,
    difference,
    free_subscripts,
    multiplied,
    negated,
    number,
    reduction,
    symbol,
)

MAX_EDITS = 500
Edit = tuple[str, Node]  # the likely cause, and the formula without it
_Rule = Callable[[Node, "Letters"], Iterator[Edit]]


@dataclass(frozen=True)
class Letters:
    """The writer's symbols that an edit may bring in."""

    row: Node
    count: Node
    sizes: tuple[Node, ...]
    factors: tuple[Node, ...]
    indices: tuple[Node, ...]
    reading: Reading

    @classmethod
    def of(cls, reading: Reading, *trees: Node) -> Letters:
        nodes = {name: reading.uses.symbols[name].node for name in reading.views}
        sizes = {name: view for name, view in reading.views.items() if view.kind == "size"}
        count = next((nodes[name] for name in sizes if sizes[name].source == ROWS), NONE)
        row = reading.row
        free = sorted({name for tree in trees for name in free_subscripts(tree)} - {row.text})
        counts = [nodes[name] for name in sizes]
        if reading.truth and reading.truth.features and not reading.truth.design and not counts[1:]:
            counts.append(symbol("d"))
        for name, view in reading.views.items():
            counts += [nodes[name].with_args(symbol(k)) for k in free[:2] if view.how == "counts"]
        factors = [nodes[name] for name in reading.parameters if name in nodes]
        factors += [Node("pow", (node, TWO)) for node in factors if node.text == "σ"]
        for name, view in reading.views.items():
            if view.source in reading.layout.shared:
                factors.append(nodes[name])
            elif view.kind == "data" and reading.uses.symbols[name].depth:
                factors.append(nodes[name].with_args(row))
                factors += [nodes[name].with_args(row, symbol(j)) for j in free if view.axes[1:]]
        return cls(
            row,
            count,
            tuple(counts),
            tuple(factors),
            tuple(map(symbol, [*free, row.text])),
            reading,
        )


def _anywhere(node: Node, rule: _Rule, letters: Letters) -> Iterator[Edit]:
    yield from rule(node, letters)
    skipped = {"sym": 0, "reduce": 1, "diff": 0, "apply": len(node.args)}.get(
        node.op, len(node.args)
    )
    for at, argument in enumerate(node.args[:skipped]):
        if node.op != "apply" or at:
            for cause, edited in _anywhere(argument, rule, letters):
                yield cause, node.with_args(*node.args[:at], edited, *node.args[at + 1 :])


def _replaced(node: Node, at: int, *new: Node) -> Node:
    parts = (*node.args[:at], *new, *node.args[at + 1 :])
    return added(*parts) if node.op == "add" else multiplied(*parts)


def _times(term: Node, factor: Node, last: bool = False) -> Node:
    if term.op == "neg":
        return negated(_times(term.args[0], factor, last))
    if term.op == "div" and not last:
        return term.with_args(_times(term.args[0], factor), term.args[1])
    if term.op == "reduce" and last:
        return term.with_args(_times(term.args[0], factor, last), *term.args[1:])
    parts = term.args if term.op == "mul" else () if term == ONE else (term,)
    return multiplied(*parts, factor) if last else multiplied(factor, *parts)


def _over(term: Node, factor: Node) -> Node:
    if term.op == "neg":
        return negated(_over(term.args[0], factor))
    if term.op == "div":
        return term.with_args(term.args[0], _times(term.args[1], factor))
    if term.op == "mul" and term.args[0].op == "div":
        return _replaced(term, 0, _over(term.args[0], factor))
    return (
        multiplied(Node("div", (ONE, factor)), term)
        if term.has("reduce")
        else Node("div", (term, factor))
    )


def _signs(node: Node, letters: Letters) -> Iterator[Edit]:
    if node.op == "add":
        for at, term in enumerate(node.args):
            yield "a sign", _replaced(node, at, negated(term))
    elif node.op == "pow" or (node.op == "call" and node.text == "exp"):
        yield "the sign of an exponent", node.with_args(*node.args[:-1], negated(node.args[-1]))


def _removals(node: Node, letters: Letters) -> Iterator[Edit]:
    if node.op == "add":
        for at, term in enumerate(node.args):
            is_bias = term == negated(ONE) and node.args[0] in letters.sizes
            cause = f"{latex(node)} for {latex(node.args[0])}" if is_bias else "an extra term"
            yield cause, _replaced(node, at)
    elif node.op == "mul":
        for at, factor in enumerate(node.args):
            yield f"an extra factor of {latex(factor)}", _replaced(node, at)
    elif node.op == "div":
        yield f"an extra division by {latex(node.args[1])}", node.args[0]
        yield "a fraction upside down", node.with_args(*node.args[::-1])
    elif node.op == "call" and node.text in ("log", "sqrt", "abs", "exp"):
        yield f"an extra {node.text}", node.args[0]


def _powers(node: Node, letters: Letters) -> Iterator[Edit]:
    if node.op == "pow":
        base, exponent = node.args
        yield "a power that should not be there", base
        if exponent.text.isdigit():
            options = [
                n for n in (2, 3, 4, int(exponent.text) + 1, int(exponent.text) - 1) if n > 1
            ]
            for option in dict.fromkeys(options):
                yield "a wrong power", node.with_args(base, number(option))
        else:
            yield "an exponent that is off by one", node.with_args(base, difference(exponent, ONE))
            yield "an exponent that is off by one", node.with_args(base, added(exponent, ONE))
            yield "a wrong power", node.with_args(base, _over(exponent, TWO))
            yield "a wrong power", node.with_args(base, _times(exponent, TWO))
        for size in letters.sizes:
            yield (
                f"a factor not raised to the power {latex(size)}",
                node.with_args(base, _times(exponent, size)),
            )
    elif node.op in ("sym", "add") or (node.op == "call" and node.text in ("norm", "abs")):
        yield "a lost square", Node("pow", (node, TWO))
        for size in letters.sizes if node not in letters.sizes else ():
            yield f"a factor not raised to the power {latex(size)}", Node("pow", (node, size))


def _subscripts(node: Node, letters: Letters) -> Iterator[Edit]:
    if node.op == "sym":
        for at, subscript in enumerate(node.args):
            for index in letters.indices:
                if index != subscript:
                    subscripts = (*node.args[:at], index, *node.args[at + 1 :])
                    yield (
                        f"the index {latex(subscript)} for {index.text}",
                        node.with_args(*subscripts),
                    )


def _matrices(node: Node, letters: Letters) -> Iterator[Edit]:
    truth = letters.reading.truth
    if truth is None or not truth.features:
        return
    if node.op == "mul":
        for at, (first, second) in enumerate(itertools.pairwise(node.args)):
            rest = node.args[at + 2 :]
            if "transpose" in (first.op, second.op):
                pair = [
                    f.args[0] if f.op == "transpose" else Node("transpose", (f,))
                    for f in (first, second)
                ]
                yield (
                    "an inner product and an outer one confused",
                    multiplied(*node.args[:at], *pair, *rest),
                )
            yield "matrices in the wrong order", multiplied(*node.args[:at], second, first, *rest)
        yield "matrices in the wrong order", multiplied(node.args[-1], *node.args[:-1])
    if node.op == "transpose":
        yield "a transpose that should not be there", node.args[0]
    elif node.op in ("sym", "add", "mul") and node not in letters.sizes:
        yield "a lost transpose", Node("transpose", (node,))
        yield "a lost inverse", Node("pow", (node, negated(ONE)))


def _logarithms(node: Node, letters: Letters) -> Iterator[Edit]:
    inner = node.args[0] if node.args else NONE
    if {node.text, inner.text} == {"log", "sum"}:
        swapped = inner.with_args(node.with_args(inner.args[0], *node.args[1:]), *inner.args[1:])
        yield "the log of a sum and a sum of logs confused", swapped
    if node.op == "reduce" and node.text in _TWINS:
        yield f"{node.text} for {_TWINS[node.text]}", replace(node, text=_TWINS[node.text])
    if node.op == "reduce" and node.args[4] != NONE:
        yield "a sum over too few rows", node.with_args(*node.args[:4], NONE)
    if node.op == "sym" and node.text in letters.reading.views and node not in letters.sizes:
        yield "a lost logarithm", call("log", node)
    if node.op == "sym" and letters.reading.is_data(node.text):
        yield "a count that starts from the wrong value", difference(node, ONE)
    if node.is_letter or node in letters.sizes:
        for other in (*letters.sizes, *letters.factors):
            if other != node and (other in letters.sizes) == (node in letters.sizes):
                yield f"{latex(node)} for {latex(other)}", replace(other, mark=node.mark)


_TWINS = {"sum": "prod", "prod": "sum", "max": "min", "min": "max", "median": "mean"}


def _scaled(term: Node, letters: Letters) -> Iterator[Edit]:
    for factor in (TWO, *letters.sizes):
        yield f"a lost factor of {latex(factor)}", _times(term, factor)
        yield f"a lost division by {latex(factor)}", _over(term, factor)


def _weighted(term: Node, letters: Letters) -> Iterator[Edit]:
    for factor in letters.factors:
        yield f"a lost factor of {latex(factor)}", _times(term, factor, last=bool(factor.args))
        yield f"a lost division by {latex(factor)}", _over(term, factor)


def _in_terms(rule: _Rule) -> _Rule:
    def applied(node: Node, letters: Letters) -> Iterator[Edit]:
        is_exponential = (
            node.op == "pow" and node.args[0].text == "e" or node.text in ("exp", "log")
        )
        for at, term in enumerate(node.args):
            if node.op == "add" or (is_exponential and at == len(node.args) - 1):
                for cause, edited in rule(term, letters):
                    yield cause, node.with_args(*node.args[:at], edited, *node.args[at + 1 :])

    return applied


def edits(tree: Node, letters: Letters) -> Iterator[Edit]:
    """Single edits, the commonest mistakes first."""
    found = itertools.chain(
        [("the overall sign", negated(tree))],
        *(_anywhere(tree, rule, letters) for rule in (_signs, _removals, _subscripts)),
        _scaled(tree, letters),
        *(
            _anywhere(tree, r, letters)
            for r in (_in_terms(_scaled), _powers, _matrices, _logarithms)
        ),
        _weighted(tree, letters),
        _anywhere(tree, _in_terms(_weighted), letters),
    )
    return itertools.islice(found, MAX_EDITS)


def _row_faults(node: Node, letters: Letters) -> Iterator[Edit]:
    """Repairs for a sum or product whose body is not written in its index."""
    if node.op == "reduce" and node.text in ("sum", "prod"):
        body, index = node.args[0], node.args[1] if node.args[1].is_letter else letters.row
        if index.text in letters.reading.row_letters:
            bare = [datum for datum in bare_data(letters.reading, body) if not datum.args]
            if bare:
                indexed = body.rewritten(lambda n: n.with_args(index) if n in bare else n)
                yield f"the index {index.text} is missing", node.with_args(indexed, *node.args[1:])
            if index.text not in free_subscripts(body):
                indexed = body.rewritten(
                    lambda n: (
                        n.with_args(index, *n.args[1:])
                        if n.args and letters.reading.is_data(n.text)
                        else n
                    )
                )
                yield f"the index should be {index.text}", node.with_args(indexed, *node.args[1:])
    if node.op == "neg" and node.args[0].mark == "gathered":
        total = node.args[0]
        first, *rest = total.args[0].args
        bracketed = total.with_args(added(first, *map(negated, rest)), *total.args[1:])
        yield "the reach of the sum and of its sign is unclear", negated(bracketed)
    if (
        node.op in ("add", "mul")
        and len(node.args) > 2
        and node.args[-1].names & letters.count.names
    ):
        dotted = [*node.args[:-1], Node("dots"), node.args[-1]]
        try:
            closed = closed_up(dotted, "sum" if node.op == "add" else "prod")
        except Unreadable:
            return
        yield "an ellipsis is missing", (added if node.op == "add" else multiplied)(*closed)


def slips(tree: Node, head: Node, letters: Letters) -> Iterator[Edit]:
    """Plain repairs for a formula that is ill-formed."""
    yield from _anywhere(tree, _row_faults, letters)
    stray = (free_subscripts(tree) - free_subscripts(head)) & letters.reading.row_letters
    if stray - letters.count.names:
        index = symbol(min(stray))
        for kind in ("sum", "prod"):

            def totalled(node: Node, letters: Letters, kind: str = kind) -> Iterator[Edit]:
                if index.text in free_subscripts(node):
                    yield (
                        f"a {kind.replace('prod', 'product')} over {index.text} is missing",
                        reduction(kind, node, index),
                    )

            yield from _anywhere(tree, totalled, letters)
