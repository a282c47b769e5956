"""From the outcomes of tests to verdicts, keeping track of what is true and what is written."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from derive.checker import equations
from derive.checker.bench import Bench, Outcome, expansion, first_success
from derive.checker.calculus import unmarked
from derive.checker.examples import examples
from derive.checker.heads import arguments_of, is_density, outer_names
from derive.checker.latex import command, latex
from derive.checker.names import form_of
from derive.checker.repairs import Letters, edits, slips
from derive.checker.scope import ROW
from derive.checker.statements import Chain, Side
from derive.checker.steps import Counterexample, Step, Verdict
from derive.checker.textbook import right_formula
from derive.checker.tree import NONE, ZERO, Node, Unreadable, call, difference
from derive.checker.uses import defined_key, is_number, named_by
from derive.checker.values import shown
from derive.checker.world import Book, Definition, Form, World

Test = Callable[[Bench, Book, Node], Outcome]
STRONG, WEAK = 100, 1  # the evidence for a reading in a right likelihood, and in another line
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
    tentative: bool = False  # failing makes it wrong if, and only if, a small edit repairs it
    evidence: int = 0
    previous: Node = NONE  # the side before it in its chain
    against_zero: bool = False  # the side is the left of `= 0`
    is_condition: bool = False
    is_update: bool = False

    def formula(self, tree: Node, head: Node | None = None) -> str:
        if self.against_zero:
            return f"{latex(tree)} = 0"
        return _equation(head or self.head, self.side.relation, tree)


def _equation(head: Node, relation: str, tree: Node) -> str:
    return latex(tree) if head == NONE else f"{latex(head)} {command(relation)} {latex(tree)}"


@dataclass(frozen=True)
class _Falsehood:
    head: Node
    tree: Node
    origin: Step  # the line that first made the mistake


class Ledger:
    def __init__(self, bench: Bench, thorough: bool) -> None:
        self.bench, self.thorough = bench, thorough
        self.true = self.written = Book()
        self.steps: list[Step] = []
        self.conditions: list[Node] = []  # expressions that the notes set to zero, or may
        self._accepted: dict[Side, Node] = {}
        self._false: list[_Falsehood] = []
        self._fault: Step | None = None  # the latest mistake that later lines can build on
        self._solved: World | None = None  # the estimates, as the notes have them

    def read_as(self, side: Side) -> Node:
        """The reading of a side that held, or else its usual one."""
        return self._accepted.get(side, side.tree)

    def is_stretched(self, side: Side) -> bool:
        """Whether a side held only with a sum taken to reach over terms that lack its index.

        It is right unless a later line shows that the writer meant the usual reading.
        """
        trees = (side.tree, self.read_as(side))
        usual, accepted = ([n for n in tree.walk() if n.mark == "gathered"] for tree in trees)
        return sum(len(n.args[0].args) for n in accepted) > sum(len(n.args[0].args) for n in usual)

    def define(self, head: Node, tree: Node, only_written: bool = False) -> None:
        name = named_by(head)
        is_block = name.text == "𝓘" and name.args
        if is_block or (name.text in tree.names and not (name.args or name.mark)):
            return
        subscripts = name.args if all(index.is_letter for index in name.args) else ()
        tree = call("sqrt", tree) if head.op == "pow" else tree
        entry = defined_key(name), Definition(tree, subscripts, arguments_of(head))
        self.written = self.written.defining(*entry)
        self.true = self.true if only_written else self.true.defining(*entry)

    def record(
        self,
        forms: Mapping[str, Form] | None = None,
        arguments: Mapping[str, tuple[Node, ...]] | None = None,
    ) -> None:
        """Note in both books what kind of objective a name is, or what it is a function of."""
        self.true, self.written = (
            replace(
                book,
                names={key: d for key, d in book.names.items() if key[0] not in (forms or ())},
                forms={**book.forms, **(forms or {})},
                arguments={**book.arguments, **(arguments or {})},
            )
            for book in (self.true, self.written)
        )

    def state_objective(self, tree: Node, form: Form) -> bool:
        """Let later lines be derived from this objective, unless it only refers to others."""
        book, nodes = self.written, list(expansion(self.written, tree))
        if any(
            is_density(node) or (node.op == "sym" and form_of(book, node.text)) for node in nodes
        ):
            return False
        loglik = call("log", tree) if form.scale is None else Node("div", (tree, form.scale))
        self.written = replace(book, loglik=Definition(loglik), derivatives={})
        return True

    def is_concrete(self, head: Node) -> bool:
        """Whether `head` has a parameter whose estimate is a number that the notes determine."""
        reading, stated = self.bench.reading, self.true.loglik
        is_numeric = stated is not None and stated.tree.names <= {*reading.parameters, "e", "π"}
        return bool(
            (reading.layout.data or is_numeric) and self.bench.parameters_in(self.true, head)
        )

    def note(self, side: Side, head: Node, verdict: Verdict, reason: str) -> Step:
        formula = _equation(head, side.relation, side.tree) if side.trees else ""
        self.steps.append(Step(side.line, verdict, reason, formula))
        return self.steps[-1]

    def general(self, chain: Chain) -> None:
        self.note(chain.sides[-1], chain.head, Verdict.DEFINITION, "A general statement.")

    def unread(self, side: Side, head: Node, why: str) -> Step:
        return self.note(side, head, Verdict.UNREAD, f"Not checked: {why}.")

    def slip(self, claim: Claim, cause: str, tree: Node, head: Node | None = None) -> Step:
        step = self._add(claim, Verdict.SLIP, f"Ill-formed as written: {cause}.")
        step.correction = claim.formula(tree, head)
        if self._fault is None or self._fault.verdict is not Verdict.WRONG:
            self._fault = step
        return step

    def settle(self, claim: Claim) -> Step:
        side = claim.side
        if not side.trees:
            return self.unread(side, claim.head, side.problem)
        outcome = self._tried(claim, self.bench, self.true)
        if not outcome and self.thorough and self._has_figures(claim):
            outcome = self._in_examples(claim)
        if outcome:
            return self._right(claim, outcome)
        if self.thorough and (step := self._derived(claim)):
            return step
        doubt = outcome.unreadable or self._doubt(claim, outcome)
        is_repairable = claim.tentative and self.thorough and not doubt and self._repair(claim)
        if claim.optional and not is_repairable and not (doubt and claim.evidence == STRONG):
            return self._add(claim, Verdict.DEFINITION, "Taken as given.")
        if doubt or (claim.tentative and not is_repairable):
            doubt = doubt or "nothing says what this expression is"
            return self._add(claim, Verdict.UNREAD, f"Not checked: {doubt}.")
        if not self.thorough:
            return self._add(claim, Verdict.WRONG, claim.if_wrong)
        letters = Letters.of(self.bench.reading, claim.head, side.tree)
        for cause, tree in slips(side.tree, claim.head, letters):
            if claim.test(self.bench, self.true, tree):
                step = self.slip(claim, cause, tree)
                step.line = side.line_of(tree)
                return step
        return self._wrong(claim, outcome)

    def _tried(self, claim: Claim, bench: Bench, book: Book) -> Outcome:
        outcomes = []
        for tree in claim.side.trees:
            outcomes.append(claim.test(bench, book, tree))
            if outcomes[-1]:
                self._accepted[claim.side] = tree
                break
        return first_success(iter(outcomes))

    def _add(self, claim: Claim, verdict: Verdict, reason: str, origin: Step | None = None) -> Step:
        tree = self.read_as(claim.side)
        step = Step(claim.side.line, verdict, reason, claim.formula(tree))
        self.steps.append(step)
        if verdict.is_false:
            self._false.append(_Falsehood(unmarked(claim.head), tree, origin or step))
        if claim.is_condition and (verdict.is_false or reason == equations.AT_MAXIMUM):
            self.conditions.append(tree if claim.against_zero else difference(claim.head, tree))
        return step

    def _right(self, claim: Claim, outcome: Outcome) -> Step:
        step = self._add(claim, Verdict.RIGHT, outcome.remark or claim.if_right)
        if claim.is_condition:
            is_telling = outcome.remark == equations.AT_MAXIMUM and not claim.optional
        else:
            is_telling = bool(outer_names(claim.side.tree) - {"L", "𝓛", "ℓ", "l", "n", "N"})
        step.evidence = claim.evidence * is_telling
        if self.is_stretched(claim.side):
            step.reason += " Its sum was taken to reach over the terms after it."
            self._fault = self._fault or step
        return step

    def _has_figures(self, claim: Claim) -> bool:
        """Whether a line about the parameters has numbers where the model has data."""
        reading, tree = self.bench.reading, claim.side.tree
        nodes = list(expansion(self.true, tree, *[claim.head] * claim.is_condition))
        names = {node.text.removeprefix("bar ") for node in nodes}
        if reading.truth is None or reading.layout.data or reading.truth.features:
            return False
        if names & set(reading.views) - set(reading.parameters):
            return False
        if claim.is_condition and not self.bench.parameters_in(self.true, claim.head, tree):
            return False
        return is_number(tree) or any(node.op == "num" and float(node.text) > 2 for node in nodes)

    def _in_examples(self, claim: Claim) -> Outcome:
        benches = map(Bench, itertools.islice(examples(self.bench.reading), _MAX_EXAMPLES))
        unsure = Outcome(False, unreadable="it uses numbers that the notes do not determine")
        return next(filter(None, (self._tried(claim, b, self.true) for b in benches)), unsure)

    def _doubt(self, claim: Claim, outcome: Outcome) -> str:
        """Why a failed test may not be the writer's fault."""
        truth, head, stated = self.bench.reading.truth, claim.head, self.true.loglik
        is_testable = stated and self.bench.parameters_in(self.true, head, claim.side.tree)
        if truth is None and not is_testable and claim.is_condition and not is_number(head):
            return "it may be a condition, and no model fits"
        # Symbols of unknown meaning do no harm in what is derived from the same symbols.
        sources = [stated.tree] if stated else []
        if not claim.is_condition and not claim.is_update:
            sources.append((head.args[0] if head.op == "diff" else head).symbol)
        unknown = sorted(outcome.unknown - {node.text for node in expansion(self.true, *sources)})
        if unknown:
            return f"nothing says what is meant by {' and '.join(unknown)}"
        nodes = expansion(self.true, head, claim.side.tree)
        has_matrices = any(n.op == "transpose" or n.text in ("tr", "det", "norm") for n in nodes)
        if has_matrices and (truth is None or not truth.features):
            return "the shapes of its matrices are not known"
        is_rough = claim.side.relation == "≈" and not is_number(claim.side.tree)
        return "it is an approximation" * is_rough

    def _derived(self, claim: Claim) -> Step | None:
        """The verdict on a line that is not true of the model but follows from what is written."""
        bench, book, tree = self.bench, self.written, claim.side.tree

        def equals(other: Node) -> bool:
            return other == tree or bool(
                equations.identity(bench, book, unmarked(other), unmarked(tree))
            )

        akin = (
            f
            for f in self._false[::-1]
            if f.head == unmarked(claim.head) or f.tree == claim.previous
        )
        origin = next((f.origin for f in itertools.islice(akin, 3) if equals(f.tree)), None)
        if origin is None:
            is_restated = (
                claim.previous != NONE and not claim.against_zero and equals(claim.previous)
            )
            if not (is_restated or self._tried(claim, bench, book) or self._solves_earlier(claim)):
                return None
            origin = self._fault
        if origin is None or (origin.verdict is Verdict.RIGHT and origin.line == claim.side.line):
            return self._add(claim, Verdict.RIGHT, "Follows from the lines above.")
        if origin.verdict is Verdict.RIGHT:
            origin.reason = "This holds only if its sum reaches further than it is later taken to."
        if origin.verdict is not Verdict.WRONG and origin.line < claim.side.line:
            origin.verdict = Verdict.WRONG
            origin.reason += f" Line {claim.side.line} inherits the fault."
        reason = f"Carries on the mistake in line {origin.line}."
        return self._add(claim, Verdict.FOLLOWS, reason, origin)

    def _solves_earlier(self, claim: Claim) -> bool:
        if not claim.is_condition or (claim.optional and self.bench.reading.truth):
            return False
        bench, book, solved, tree = self.bench, self.written, self._solved, claim.side.tree
        left, right = (tree, ZERO) if claim.against_zero else (claim.head, tree)
        if solved and bench.compare(book, left, right, lambda: iter([solved])):
            return True
        try:
            start = solved or next(bench.optima() if bench.has_optimum() else bench.anywhere())
        except Unreadable:
            return False
        follows, found = equations.consequence(
            bench, book, left, right, self.conditions[-4:], start.settled()
        )
        self._solved = found if found and not claim.optional else solved
        return follows

    def _repair(self, claim: Claim) -> tuple[str, Node] | None:
        tree = claim.side.tree
        candidates = edits(tree, Letters.of(self.bench.reading, claim.head, tree))
        return next(
            (edit for edit in candidates if claim.test(self.bench, self.true, edit[1])), None
        )

    def _wrong(self, claim: Claim, outcome: Outcome) -> Step:
        remark = f"As written, {outcome.misfit}." if outcome.misfit else outcome.remark
        step = self._add(claim, Verdict.WRONG, f"{claim.if_wrong} {remark}".strip())
        self._fault = self._fault if claim.is_update and self._fault else step
        if outcome.world:
            indices = {"i" if k == ROW else k: shown(at) for k, at in outcome.indices.items()}
            values = outcome.world.listing(outcome.unknown | claim.side.tree.names & {"η", "α"})
            pair = shown(outcome.found), shown(outcome.expected)
            step.counterexample = Counterexample(
                values | indices, *pair[:: 1 - 2 * claim.against_zero]
            )
        if repair := self._repair(claim):
            step.cause, step.correction = repair[0], claim.formula(repair[1])
            step.line = claim.side.line_of(repair[1])
        elif found := right_formula(self.bench, self.true, claim.test):
            helpers = (_equation(chain.head, "=", chain.sides[1].tree) for chain in found[1])
            step.correction = r", \quad ".join([claim.formula(found[0]), *helpers])
        return step
