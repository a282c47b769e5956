"""Judging each `=` of a chain, whose head is a quantity or else one side of a condition."""

from __future__ import annotations

import re
from dataclasses import replace

from derive.checker import equations
from derive.checker import vocabulary as words
from derive.checker.bench import Bench, Outcome, expansion, first_success
from derive.checker.calculus import key_of_targets, resolved_targets, scale_of
from derive.checker.heads import is_density, objective_in
from derive.checker.ledger import STRONG, WEAK, Claim, Ledger
from derive.checker.names import LOG_LIKELIHOOD
from derive.checker.statements import EQUALITIES, Chain, Side
from derive.checker.steps import Step, Verdict
from derive.checker.tree import NONE, ZERO, Node, Unreadable, call, reduction, symbol
from derive.checker.uses import defined_key, is_number, named_by
from derive.checker.world import Book, Definition

_OTHER_ESTIMATORS = r"(?i)unbiased|bessel|moments|\bMAP\b|posterior|smooth|ridge|regulari|penal"


def judge_links(
    ledger: Ledger, chain: Chain, head: Node, sides: list[Side], previous: Node = NONE
) -> None:
    for side in sides:
        if side.relation not in EQUALITIES:
            _inequality(ledger, side, head, previous)
            return
        step = _link(ledger, chain, side, head, previous)
        is_lost = step.verdict is Verdict.UNREAD and not _is_quantity(ledger, head)
        if side.tree == ZERO or (is_lost and side.trees):
            head, previous = side.tree, NONE
        elif side.trees:
            previous = ledger.read_as(side)


def _is_quantity(ledger: Ledger, head: Node) -> bool:
    """Whether the left side has a value for any parameters, so that `=` states no condition."""
    uses, name = ledger.bench.reading.uses, named_by(head)
    is_defined = defined_key(name) in uses.defined and name.text not in uses.targets
    inner = head.args[0] if head.op in ("neg", "at") else head
    while inner.op == "transpose":
        inner = inner.args[0]
    is_objective = inner.symbol.text in words.OBJECTIVES or bool(objective_in(head))
    return inner.op == "diff" or is_density(head) or is_defined or is_objective


def _link(ledger: Ledger, chain: Chain, side: Side, head: Node, previous: Node) -> Step:
    if side.tree.op == "reduce" and side.tree.text.startswith("arg"):
        return ledger.note(side, head, Verdict.DEFINITION, "States what is maximised.")
    if is_number(side.tree) and is_number(previous) and previous != ZERO:
        return _condition(ledger, chain, side, previous, NONE)
    has_multiplier = side.tree.names & ledger.bench.reading.multipliers
    is_condition = side.tree == ZERO or (has_multiplier and not ledger.bench.lagrangian)
    if _is_quantity(ledger, head) and not is_condition:
        return _quantity(ledger, side, head, previous)
    if side.tree == ZERO and head.op in ("diff", "neg", "transpose") and _is_quantity(ledger, head):
        if previous == NONE or ledger.steps[-1].verdict is Verdict.RIGHT:
            zeroed = head if previous == NONE else previous
            ledger.conditions.append(zeroed)
            return ledger.note(side, zeroed, Verdict.RIGHT, "The first-order condition.")
        head = previous
    return _condition(ledger, chain, side, head, previous)


def _condition(ledger: Ledger, chain: Chain, side: Side, head: Node, previous: Node) -> Step:
    name, parameters = named_by(head), ledger.bench.reading.parameters
    heads, against_zero = [head], side.tree == ZERO
    # A hat on a new symbol may be another name for one of the estimates.
    is_stranger = name.mark == "hat" and not ledger.bench.parameters_in(ledger.true, head)
    for hat in (replace(symbol(p), mark="hat") for p in parameters if is_stranger):
        heads.insert(0, head.rewritten(lambda node: hat if node == name else node))  # noqa: B023

    def test(bench: Bench, book: Book, tree: Node) -> Outcome:
        if side.relation == "∝":
            return equations.proportional(bench, book, head, tree)
        pairs = [(tree, ZERO)] if against_zero else [(left, tree) for left in heads]
        return first_success(equations.condition(bench, book, *p, side.relation) for p in pairs)

    is_setting = is_number(side.tree) and (name != NONE or not against_zero)
    is_setting &= not (name.mark == "hat" or is_number(head) or ledger.is_concrete(head))
    has_parameters = bool(ledger.bench.parameters_in(ledger.true, head, side.tree))
    is_setting &= name != NONE or not has_parameters
    lead = chain.before[-300:]
    is_other = re.search(_OTHER_ESTIMATORS, lead) and not re.search(r"likelihood|\bML", lead)
    is_penalised = name.text.startswith("tilde ") and ledger.bench.reading.layout.constants
    claim = Claim(
        replace(side, trees=chain.sides[0].trees if head == chain.head else (head,))
        if against_zero
        else side,
        head,
        test,
        "Holds.",
        "Does not hold at the maximum." if has_parameters else "The two sides differ.",
        optional=bool(is_stranger or is_setting or (is_other and not is_penalised)),
        evidence=WEAK,
        previous=previous,
        against_zero=against_zero,
        is_condition=True,
    )
    return ledger.settle(claim)


def _quantity(ledger: Ledger, side: Side, head: Node, previous: Node) -> Step:
    if is_density(head) and ledger.bench.reading.truth is None:
        return ledger.note(side, head, Verdict.DEFINITION, "Taken as given: no model fits.")

    def test(bench: Bench, book: Book, tree: Node) -> Outcome:
        if side.relation == "∝" or tree.has("const"):
            return equations.proportional(bench, book, head, tree)
        return equations.identity(bench, book, head, tree, side.relation)

    right, wrong, evidence = "Holds.", "The two sides differ.", 0
    if is_density(head) or head.has("diff"):
        what, evidence = ("density", STRONG) if is_density(head) else ("derivative", WEAK)
        right, wrong = f"This is the {what}.", f"This is not the {what}."
    step = ledger.settle(
        Claim(side, head, test, right, wrong, evidence=evidence, previous=previous)
    )
    # A false line goes into the book of what is written, to tell what follows from it.
    if step.verdict.is_false and is_density(head):
        _state_density(ledger, head, side.tree)
    elif (step.verdict.is_false or ledger.is_stretched(side)) and head.op == "diff":
        _state_derivative(ledger, head, side.tree)
    elif step.verdict.is_false and defined_key(named_by(head)) in ledger.bench.reading.uses.defined:
        ledger.define(head, side.tree, only_written=True)
    return step


def _state_density(ledger: Ledger, head: Node, tree: Node) -> None:
    reading = ledger.bench.reading
    row = reading.row
    data = next(filter(reading.is_data, reading.views), "x")

    def indexed(node: Node) -> Node:
        if node.is_letter and (reading.is_data(node.text) or node.text in reading.uses.events):
            return symbol(node.text if reading.is_data(node.text) else data, row)
        return node

    term = tree.rewritten(indexed)
    total = reduction("sum", term if head.op == "call" else call("log", term), row)
    ledger.state_objective(total, LOG_LIKELIHOOD)


def _state_derivative(ledger: Ledger, head: Node, tree: Node) -> None:
    ledger.conditions.append(tree)
    book, subject, targets = ledger.written, head.args[0], head.args[1:]
    while subject.op == "diff":
        subject, targets = subject.args[0], subject.args[1:] + targets
    scale = scale_of(book, subject)
    if scale is None or any(node.op == "diff" for node in expansion(book, tree)):
        return
    try:
        scope = ledger.bench.scope(ledger.bench.world(0), book)
        key, subscripts = key_of_targets(resolved_targets(scope, subject, targets))
    except Unreadable:
        return
    stated = {key: Definition(Node("div", (tree, scale)), subscripts)}
    ledger.written = replace(book, derivatives=book.derivatives | stated)


def _inequality(ledger: Ledger, side: Side, head: Node, previous: Node) -> None:
    """The sign that is claimed for a derivative which was just found right."""

    def test(bench: Bench, book: Book, tree: Node) -> Outcome:
        return equations.inequality(bench, book, previous, tree, side.relation)

    is_after_right = previous != NONE and ledger.steps[-1].verdict is Verdict.RIGHT
    if side.relation in "<>≤≥" and head.has("diff") and is_after_right:
        ledger.settle(Claim(side, previous, test, "Holds.", "The inequality fails."))
