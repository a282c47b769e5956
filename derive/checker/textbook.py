"""The compiler's own formula in the writer's symbols, for a line that no small edit repairs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

from derive.checker import vocabulary as words
from derive.checker.bench import Bench, Outcome, expansion
from derive.checker.heads import outer_names
from derive.checker.readings import Reading
from derive.checker.roles import ROWS
from derive.checker.sources import read_notes
from derive.checker.statements import Chain, Passage, read_passages
from derive.checker.tree import ONE, TWO, Node, call, multiplied, negated, symbol
from derive.checker.truth import Truth
from derive.checker.uses import Uses, defined_key, named_by
from derive.checker.world import Book, Definition


@lru_cache(maxsize=8)
def _derivation(truth: Truth) -> Uses:
    notes = read_notes(truth.model.derive().markdown())
    return Uses(sum(read_passages(notes.sections, {}), Passage(1, "", "")))


def right_formula(
    bench: Bench, book: Book, test: Callable[[Bench, Book, Node], Outcome]
) -> tuple[Node, list[Chain]] | None:
    """A side of the model's derivation that passes the test, and the definitions that it needs."""
    reading = bench.reading
    if reading.truth is None:
        return None
    derivation, rename = _derivation(reading.truth), _renaming(reading)
    helpers: dict[str, Chain] = {}
    for key, chain in derivation.defined.items():
        if key not in reading.uses.defined and key not in reading.views:
            head, side = chain.sides[0], chain.sides[1]
            sides = [replace(s, trees=(s.tree.rewritten(rename),)) for s in (head, side)]
            helpers[key] = replace(chain, sides=sides)
            book = book.defining(key, Definition(sides[1].tree, named_by(sides[0].tree).args))
    for chain in derivation.claims:
        written = [side.tree for side in chain.sides[1:] if outer_names(side.tree)]
        for tree in _variants(written[-1].rewritten(rename), reading) if written else ():
            if not tree.has("diff") and test(bench, book, tree):
                used = {defined_key(node) for node in expansion(book, tree) if node.op == "sym"}
                return tree, [chain for key, chain in helpers.items() if key in used]
    return None


def _renaming(reading: Reading) -> Callable[[Node], Node]:
    own: dict[str, str] = {}
    for name, view in reading.views.items():
        printed = {ROWS: "n", "sigma2": "σ"}.get(
            view.source, words.GREEK.get(view.source, view.source)
        )
        if view.how in ("", "root", "reciprocal", "label") and not view.part:
            own.setdefault(printed.lower() if view.kind == "data" else printed, name)

    def rename(node: Node) -> Node:
        accent, _, name = node.text.rpartition(" ")
        if node.op != "sym" or name not in own:
            return reading.row if node == symbol("i") else node
        use, view = reading.uses.symbols[own[name]].node, reading.views[own[name]]
        spelling = use.spelling or use.text
        spelling = rf"\{accent or node.mark}{{{spelling}}}" if accent or node.mark else spelling
        renamed = replace(node, text=f"{accent} {use.text}".strip(), spelling=spelling)
        if view.how == "reciprocal":
            return Node("div", (ONE, renamed))
        return call("sqrt", renamed) if name == "σ" and not view.how else renamed

    return rename


def _variants(tree: Node, reading: Reading) -> Iterator[Node]:
    """The formula for a loss too, and for σ where the model has σ²."""
    yield from (tree, negated(tree))
    for name, view in reading.views.items():
        if view.how == "root" and not view.axes:
            chained = multiplied(TWO, reading.uses.symbols[name].node, tree)
            yield from (call("sqrt", tree), chained, negated(chained))
