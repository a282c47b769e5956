"""Testing a likelihood, a log-likelihood or a loss, which may drop terms that are constant."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import mpmath
import sympy as sp
from mpmath import mpf

from derive.algebra.ir import params_of, per_row
from derive.checker import values as v
from derive.checker import vocabulary as words
from derive.checker.bench import Bench, Outcome, attempted, expansion, failure
from derive.checker.names import LIKELIHOOD, LOG_LIKELIHOOD, NEGATED
from derive.checker.roles import CONSTANT_LETTERS, ROWS
from derive.checker.scope import Scope, Trace
from derive.checker.tree import LOGLIK, ONE, TWO, Node, multiplied, negated, symbol
from derive.checker.values import Misfit, Value
from derive.checker.world import Book, Form, World

_PER_ROW = Node("div", (ONE, symbol(ROWS)))
AVERAGED = Form(_PER_ROW, "the mean log-likelihood")
NEGATED_AVERAGED = Form(negated(_PER_ROW), "minus the mean log-likelihood")
DEVIANCE = Form(negated(TWO), "minus twice the log-likelihood")
FORMS = (LIKELIHOOD, LOG_LIKELIHOOD, NEGATED, AVERAGED, NEGATED_AVERAGED, DEVIANCE)
_LOSS_WORDS = r"negat|minus|loss|cost|minimi[sz]|entropy|error"
_MAX_TERMS = 8


def possible_forms(name: str, side: Node, prose: str) -> list[Form]:
    """What an objective of this name could be, the likeliest first."""
    says_loss = bool(re.search(_LOSS_WORDS, prose, re.IGNORECASE))
    outer = side.args[0] if side.op == "neg" else side
    divides = any(
        n.op == "div" and n.args[1].names & set("nNmM") and not n.args[1].has("add")
        for n in (outer, *outer.args[:1])
    )
    says_mean = bool(re.search(r"averag|per[- ](obs|sample|exam|row)|mean (log|neg)", prose))
    positive, negative = [LOG_LIKELIHOOD], [NEGATED]
    if divides or says_mean:
        positive.insert(int(not divides), AVERAGED)
        negative.insert(int(not divides), NEGATED_AVERAGED)
    if name in words.NEGATED_LOG_LIKELIHOODS:
        return negative
    if name in words.LOSSES:
        return negative + positive * (not says_loss)
    if name in words.LOG_LIKELIHOODS:
        is_negated = re.search(r"(negative|minus the) log|loss", prose[-200:], re.IGNORECASE)
        return negative + positive if is_negated else positive + negative * says_loss
    logs = negative + positive if says_loss else positive
    is_sum = outer.op == "add" or any(n.text in ("sum", "log") for n in (outer, *outer.args))
    return [*logs, LIKELIHOOD] if is_sum else [LIKELIHOOD, *logs]


@dataclass(frozen=True)
class Objective:
    """A test of sides against `target`, as a function of the `active` parameters."""

    target: Node
    active: tuple[str, ...]
    proportional: bool = False  # any positive multiple will do
    any_scale: bool = False  # any multiple will do, of either sign

    def test(self, bench: Bench, book: Book, side: Node) -> Outcome:
        def run(trace: Trace) -> Outcome:
            for world in bench.anywhere():
                outcome = self._at(bench.scope(world, book, trace), side)
                if not outcome:
                    return outcome
            return self._outside_support(bench, book, side, trace) or outcome

        outcome = attempted(run)
        return replace(outcome, unknown=outcome.unknown - CONSTANT_LETTERS)

    def _at(self, scope: Scope, side: Node) -> Outcome:
        worlds = [scope.world, scope.world.moved(self.active, 1)]
        worlds += [scope.world.moved(self.active, 2)] * (self.proportional or self.any_scale)
        scopes = [scope.within(world.settled() if _has_hats(side) else world) for world in worlds]
        found = [inner(side) for inner in scopes]
        expected = [inner(self.target) for inner in scopes]
        wrong = failure(scope, expected[0], found[0])
        if v.is_array(found[0]):
            return wrong
        logliks = [inner(LOGLIK) for inner in scopes[:2]]
        is_product = v.close(expected[0], mpmath.exp(logliks[0]), floor=0)
        if is_product:
            if min(found) <= 0:
                return wrong
            found, expected = [*map(mpmath.log, found)], [*map(mpmath.log, expected)]
        if v.close(expected[0], expected[1]):
            raise Misfit("the likelihood does not change with the parameters named")
        ratios = [
            (f - found[0]) / (e - expected[0]) for f, e in zip(found[1:], expected[1:], strict=True)
        ]
        if self.any_scale or (self.proportional and not is_product):
            is_multiple = v.close(*ratios) and not v.close(ratios[0], 0)
            return Outcome(True) if is_multiple and (self.any_scale or ratios[0] > 0) else wrong
        if not v.close(ratios[0], mpf(1)):
            return wrong
        scale = (expected[1] - expected[0]) / (logliks[1] - logliks[0])
        if v.close(found[0], expected[0]):
            return Outcome(True)
        if self._may_drop(scope, side, (expected[0] - found[0]) / scale, is_product):
            return Outcome(True, remark=", up to a constant")
        return replace(wrong, remark="Only a term that is free of the parameters is off.")

    def _may_drop(self, scope: Scope, side: Node, dropped: Value, is_product: bool) -> bool:
        """Whether the difference is constants left out, rather than a constant written wrongly."""
        reading, truth = scope.reading, scope.reading.truth
        nodes = list(expansion(scope.book, side))
        is_declared = side.has("const") or scope.trace.unknown & CONSTANT_LETTERS
        # Counts have a combinatorial factor that the rows behind them do not.
        of_counts = any(view.kind == "statistic" for view in reading.views.values())
        of_counts &= any(node.text in ("binomial", "factorial") for node in nodes)
        if is_declared or self.proportional or of_counts or reading.layout.data:
            return True
        written = self._constants(scope.book, side, is_product)
        if scope.book.loglik or truth is None:
            stated = scope.book.loglik.tree if scope.book.loglik else side
            return written < max(1, self._constants(scope.book, stated, False))
        terms = truth.terms_free_of({reading.views[name].source for name in self.active})
        numbers = [term for term in terms if not params_of(term) and not per_row(term)]
        groups = [sp.Add(*numbers), *(term for term in terms if term not in numbers)][:_MAX_TERMS]
        totals = [mpmath.fsum(truth.log_densities(scope.world.values, g)) for g in groups]
        subsets = itertools.product(*((0, total) for total in totals))
        return not written or any(v.close(mpmath.fsum(subset), dropped) for subset in subsets)

    def _constants(self, book: Book, node: Node, in_log: bool) -> int:
        """How many terms of the tree, or of its logarithm, are free of the active parameters."""

        def moves(part: Node) -> bool:
            names = {n.text for n in expansion(book, part)}
            return any(name.partition("_")[0] in names or name in names for name in self.active)

        if not moves(node):
            is_neutral = node == ONE and in_log or node.has("apply", "loglik", "rel")
            return int(not is_neutral and not node.names & words.OBJECTIVES)
        op, parts = node.text if node.op in ("call", "reduce") else node.op, node.args
        if op in ("log", "exp") and in_log == (op == "exp"):
            return self._constants(book, parts[0], not in_log)
        if op == "pow" and in_log and not moves(parts[0]):
            return self._constants(book, parts[1], False)
        if op in (("mul", "dot", "div") if in_log else ("add", "neg")):
            return sum(self._constants(book, part, in_log) for part in parts)
        moving = [part for part in parts if moves(part)]
        scales = ("prod", "pow", "sqrt") if in_log else ("sum", "mul", "dot", "div")
        is_scaled = op in scales and len(moving) == 1 and (op in "mul dot" or moving[0] is parts[0])
        return self._constants(book, moving[0], in_log) if is_scaled else 0

    def _outside_support(
        self, bench: Bench, book: Book, side: Node, trace: Trace
    ) -> Outcome | None:
        """A likelihood that states its support must vanish just past the edge of it."""
        truth = bench.reading.truth
        states = any(n.text == "indicator" or n.op == "cases" for n in side.walk())
        if not (states and truth and not book.loglik and truth.model.plan.bounds):
            return None
        world = next(bench.solvable())
        for name in self.active:
            edge = world.estimated.read(name)
            outside = world.assigned(name, edge + (edge - world.read(name)) / 50)
            if not truth.supports(outside.values):
                found = bench.scope(outside, book, trace)(side)
                if found and mpmath.isfinite(found):
                    raise Misfit(f"it is not zero where {name} puts a row outside the support")
        return None


def _has_hats(tree: Node) -> bool:
    return any(node.mark == "hat" and node.text not in "yY" for node in tree.walk())


def form_of_target(bench: Bench, book: Book, target: Node) -> Form | None:
    """Which of the usual forms a left side such as `-2 log L` is."""

    def agree(left: Value, right: Value) -> bool:
        return v.close(left, right, floor=0)

    def one() -> Iterator[World]:
        return iter([bench.world(0)])

    for form in FORMS:
        made = (
            Node("call", (LOGLIK,), "exp") if form.scale is None else multiplied(form.scale, LOGLIK)
        )
        if bench.compare(book, target, made, one, agree):
            return form
    return None


def totals_one(bench: Bench, book: Book, density: Node, lowest: Collection[int]) -> bool:
    """Whether a formula for one row is a density, and so some model, if not this one.

    Counts are totalled from each of the `lowest` values.
    """
    reading, truth = bench.reading, bench.reading.truth
    if truth is None or truth.axes or len(truth.columns) != 1:
        return False
    ((name, column),) = truth.columns.items()
    if any(map(params_of, truth.problem.support)):
        return False
    single = Bench(replace(reading, layout=replace(reading.layout, rows=1)))

    def total(trace: Trace) -> Outcome:
        world = single.world(0)
        indices = dict.fromkeys(reading.row_letters, reading.first_row)

        def at(x: Value) -> Value:
            inner = single.scope(world.changed({name: v.stacked([mpf(x)])}), book)
            return replace(inner, indices=indices | dict.fromkeys(reading.uses.events, mpf(x)))(
                density
            )

        low, high = column.range[:2]
        if column.integer:
            totals = [mpmath.fsum(map(at, range(s, int(min(high, 120)) + 1))) for s in lowest]
        else:
            cuts = [x for x in (-40, -3, -1, 0, 1, 3, 10, 40, 400) if low < x < high]
            with mpmath.workdps(8):
                totals = [mpmath.quad(at, [max(low, -400), *cuts, min(high, 4000)], maxdegree=2)]
        return Outcome(any(abs(found - 1) < 5e-3 for found in totals))

    return bool(attempted(total))
