"""From the outcomes of tests to verdicts, keeping track of what is true and what is written."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from derive.checker import equations
from derive.checker.bench import Bench, Outcome, expansion, first_success
from derive.checker.calculus import unmarked
from derive.checker.latex import command, latex
from derive.checker.readings import examples
from derive.checker.repairs import Letters, edits, slips
from derive.checker.scope import ROW
from derive.checker.statements import Chain, Side
from derive.checker.steps import Counterexample, Step, Verdict
from derive.checker.tree import NONE, ZERO, Node, Unreadable, difference
from derive.checker.uses import is_number
from derive.checker.values import shown
from derive.checker.world import Book, Definition, Form, World

Test = Callable[[Bench, Book, Node], Outcome]
_MAX_EXAMPLES = 40


@dataclass(frozen=True)
class Claim:
    """That `side` passes `test`, with what to say if it does and if it does not."""

    side: Side
    head: Node
    test: Test
    if_right: str
    if_wrong: str
    optional: bool = False  # it may be no claim at all, so failing makes it a definition
    evidence: int = 0
    previous: Node = NONE  # the side before it in its chain
    against_zero: bool = False  # the side is the left of `= 0`
    is_condition: bool = False

    def formula(self, tree: Node, head: Node | None = None) -> str:
        head = self.head if head is None else head
        if self.against_zero:
            return f"{latex(tree)} = 0"
        relation = command(self.side.relation or "=")
        return latex(tree) if head == NONE else f"{latex(head)} {relation} {latex(tree)}"


class Ledger:
    def __init__(self, bench: Bench, thorough: bool) -> None:
        self.bench, self.thorough = bench, thorough
        self.true = self.written = Book()
        self.steps: list[Step] = []
        self.conditions: list[Node] = []  # expressions that the notes set to zero, or may
        self.last_tree = NONE
        self._fault: Step | None = None  # the latest line that later ones may inherit from
        self._false: list[tuple[Node, Node]] = []  # heads and sides that did not hold
        self._solved: World | None = None  # the estimates, as the notes have them

    def define(self, name: str, definition: Definition, only_written: bool = False) -> None:
        self.written = self.written.defining(name, definition)
        self.true = self.true if only_written else self.true.defining(name, definition)

    def forget(self, name: str) -> None:
        self._change(
            lambda book: replace(book, names={k: d for k, d in book.names.items() if k[0] != name})
        )

    def record(
        self,
        forms: Mapping[str, Form] | None = None,
        arguments: Mapping[str, tuple[Node, ...]] | None = None,
    ) -> None:
        for name in forms or ():
            self.forget(name)
        self._change(
            lambda book: replace(
                book,
                forms={**book.forms, **(forms or {})},
                arguments={**book.arguments, **(arguments or {})},
            )
        )

    def _change(self, change: Callable[[Book], Book]) -> None:
        self.true, self.written = change(self.true), change(self.written)

    def note(
        self, side: Side, head: Node, verdict: Verdict, reason: str, chain: Chain | None = None
    ) -> Step:
        if chain:
            formula = " ".join(
                f"{command(s.relation)} {latex(s.tree)}" for s in chain.sides
            ).strip()
        else:
            formula = Claim(side, head, lambda *_: Outcome(True), "", "").formula(side.tree)
        self.steps.append(Step(side.line, verdict, reason, formula if side.trees else ""))
        return self.steps[-1]

    def unread(self, side: Side, head: Node, why: str) -> Step:
        return self.note(side, head, Verdict.UNREAD, f"Not checked: {why}.")

    def slip(self, claim: Claim, cause: str, tree: Node, head: Node | None = None) -> Step:
        step = self._add(claim, Verdict.SLIP, f"Ill-formed as written: {cause}.")
        step.correction = claim.formula(tree, head)
        self._fault = self._fault if self._fault and self._fault.verdict is Verdict.WRONG else step
        return step

    def is_concrete(self, head: Node) -> bool:
        """Whether `head` has a parameter whose estimate is a number that the notes determine."""
        reading, stated = self.bench.reading, self.true.loglik
        is_numeric = stated is not None and stated.tree.names <= {*reading.parameters, "e", "π"}
        return bool(reading.layout.data or is_numeric) and bool(
            self.bench.parameters_in(self.true, head)
        )

    def settle(self, claim: Claim) -> Step:
        side = claim.side
        if not side.trees:
            return self.unread(side, claim.head, side.problem)
        self.last_tree = side.tree
        outcome = self._tried(claim, self.bench, self.true)
        if not outcome and self.thorough and self._is_example(claim):
            benches = map(Bench, itertools.islice(examples(self.bench.reading), _MAX_EXAMPLES))
            unsure = Outcome(False, unreadable="it uses numbers that the notes do not determine")
            outcome = next(
                filter(None, (self._tried(claim, b, self.true) for b in benches)), unsure
            )
        if outcome:
            return self._right(claim, outcome)
        if self.thorough and (step := self._derived(claim)):
            return step
        if claim.optional and not (claim.evidence > 1 and self._repair(claim)):
            return self._add(claim, Verdict.DEFINITION, "Taken as given.")
        doubt = outcome.unreadable or self._doubt(claim, outcome)
        if doubt:
            return self._add(claim, Verdict.UNREAD, f"Not checked: {doubt}.")
        if not self.thorough:
            return self._add(claim, Verdict.WRONG, claim.if_wrong)
        letters = Letters.of(self.bench.reading, claim.head, side.tree)
        for cause, tree in slips(side.tree, claim.head, letters):
            if claim.test(self.bench, self.true, tree):
                return self.slip(claim, cause, tree)
        return self._wrong(claim, outcome)

    def _tried(self, claim: Claim, bench: Bench, book: Book) -> Outcome:
        def tested(tree: Node) -> Outcome:
            outcome = claim.test(bench, book, tree)
            self.last_tree = tree if outcome else self.last_tree
            return outcome

        outcomes = []
        for tree in claim.side.trees:
            outcomes.append(tested(tree))
            if outcomes[-1]:
                break
        return first_success(iter(outcomes))

    def _add(self, claim: Claim, verdict: Verdict, reason: str) -> Step:
        tree = self.last_tree if self.last_tree in claim.side.trees else claim.side.tree
        self.steps.append(Step(claim.side.line, verdict, reason, claim.formula(tree)))
        if verdict in (Verdict.WRONG, Verdict.FOLLOWS, Verdict.SLIP):
            self._false.append((claim.head, tree))
        if claim.is_condition and verdict not in (Verdict.UNREAD, Verdict.DEFINITION):
            self.conditions.append(tree if claim.against_zero else difference(claim.head, tree))
        return self.steps[-1]

    def _right(self, claim: Claim, outcome: Outcome) -> Step:
        step = self._add(claim, Verdict.RIGHT, outcome.remark or claim.if_right)
        if claim.is_condition and not outcome.remark:
            self.conditions.pop()  # an identity says nothing of the maximum
        elif self.bench.parameters_in(
            self.true, claim.head if claim.is_condition else NONE, _outside_calls(self.last_tree)
        ):
            step.evidence = claim.evidence
        return step

    def _is_example(self, claim: Claim) -> bool:
        """Whether a line has numbers where the model has data."""
        reading = self.bench.reading
        trees = (claim.side.tree, claim.head) if claim.is_condition else (claim.side.tree,)
        nodes = list(expansion(self.true, *trees))
        has_data = any(
            n.text.removeprefix("bar ") in reading.views and n.text not in reading.parameters
            for n in nodes
        )
        has_figures = is_number(claim.side.tree) or any(
            n.op == "num" and float(n.text) > 2 and not has_data for n in nodes
        )
        is_about_estimate = (
            bool(self.bench.parameters_in(self.true, claim.head, claim.side.tree))
            or not claim.is_condition
        )
        return (
            has_figures
            and not has_data
            and is_about_estimate
            and not reading.layout.data
            and reading.truth is not None
        )

    def _doubt(self, claim: Claim, outcome: Outcome) -> str:
        """Why a failed test may not be the writer's fault."""
        reading = self.bench.reading
        nodes = list(expansion(self.true, claim.head, claim.side.tree))
        unknown = set(outcome.unknown)
        if reading.truth is None or not claim.is_condition:
            stated = [self.true.loglik.tree] if self.true.loglik else []
            unknown -= {
                node.text
                for node in expansion(self.true, claim.head, *stated)
                if not claim.head.has("diff")
                or reading.truth is None
                or node.text not in claim.head.args[-1].names
            }
        if (
            reading.truth is None
            and not self.true.loglik
            and claim.is_condition
            and not is_number(claim.head)
        ):
            return "it may be a condition, and no model fits"
        if unknown:
            return f"nothing says what {' and '.join(sorted(unknown))} stand{'s' * (len(unknown) == 1)} for"
        has_matrices = any(n.op == "transpose" or n.text in ("tr", "det", "norm") for n in nodes)
        if has_matrices and (reading.truth is None or not reading.truth.features):
            return "the shapes of its matrices are not known"
        if claim.side.relation == "≈" and not is_number(claim.side.tree):
            return "it is an approximation"
        return ""

    def _derived(self, claim: Claim) -> Step | None:
        """The verdict on a line that is not true of the model but follows from what is written."""
        bench, book, tree = self.bench, self.written, claim.side.tree
        is_false = any(side == claim.previous for _, side in self._false)
        earlier = [side for head, side in self._false if unmarked(head) == unmarked(claim.head)]
        earlier += [claim.previous] * (
            claim.previous != NONE and (is_false or not claim.against_zero)
        )
        inherits = (
            is_false
            and claim.against_zero
            or (claim.against_zero and any(side == tree for _, side in self._false))
        )
        follows = (
            inherits
            or bool(self._tried(claim, bench, book))
            or any(
                equations.identity(bench, book, unmarked(side), unmarked(tree))
                for side in earlier
                if side != ZERO
            )
        )
        if not follows and claim.is_condition:
            follows = self._solves_earlier(claim)
        if not follows:
            return None
        if self._fault is None:
            return self._add(claim, Verdict.RIGHT, "Follows from the lines above.")
        if self._fault.verdict is Verdict.SLIP:
            if not any(
                side == claim.previous or book.derivatives or book.loglik for _, side in self._false
            ):
                return None
            self._fault.verdict = Verdict.WRONG
            self._fault.reason += f" Line {claim.side.line} inherits the fault."
        return self._add(
            claim, Verdict.FOLLOWS, f"Carries on the mistake in line {self._fault.line}."
        )

    def _solves_earlier(self, claim: Claim) -> bool:
        bench, book = self.bench, self.written
        left, right = (
            (claim.side.tree, ZERO) if claim.against_zero else (claim.head, claim.side.tree)
        )
        solved = self._solved
        if solved and bench.compare(book, left, right, lambda: iter([solved])):
            return True
        try:
            start = solved or next(bench.optima())
        except Unreadable:
            start = bench.world(0).settled()
        follows, found = equations.consequence(
            bench, book, left, right, self.conditions[-4:], start
        )
        self._solved = found if found is not start and not claim.optional else solved
        return follows

    def _repair(self, claim: Claim) -> tuple[str, Node] | None:
        tree = claim.side.tree
        candidates = edits(tree, Letters.of(self.bench.reading, claim.head, tree))
        return next(
            (edit for edit in candidates if claim.test(self.bench, self.true, edit[1])), None
        )

    def _wrong(self, claim: Claim, outcome: Outcome) -> Step:
        remark = f"As written, {outcome.misfit}." if outcome.misfit else outcome.remark
        step = self._fault = self._add(claim, Verdict.WRONG, f"{claim.if_wrong} {remark}".strip())
        if outcome.world:
            values = outcome.world.listing(outcome.unknown | (claim.side.tree.names & {"η"}))
            indices = {"i" if k == ROW else k: shown(at) for k, at in outcome.indices.items()}
            found, expected = shown(outcome.found), shown(outcome.expected)
            pair = (expected, found) if claim.against_zero else (found, expected)
            step.counterexample = Counterexample(values | indices, *pair)
        if repair := self._repair(claim):
            step.cause, step.correction = repair[0], claim.formula(repair[1])
        return step


def _outside_calls(tree: Node) -> Node:
    """The tree without the arguments of its densities and objectives, which prove nothing."""
    return tree.rewritten(
        lambda n: NONE if n.op == "apply" and n.args[0].text not in "σΓψΦB" else n
    )
