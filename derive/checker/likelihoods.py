"""Judging the chains that state a likelihood, a log-likelihood or a loss."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from derive.checker import vocabulary as words
from derive.checker.bench import Bench, Outcome, first_success
from derive.checker.heads import arguments_of, before_bar, is_density, objective_in, outer_names
from derive.checker.latex import latex
from derive.checker.ledger import STRONG, Claim, Ledger
from derive.checker.links import judge_links
from derive.checker.names import LIKELIHOOD, LOG_LIKELIHOOD, form_of, made_by, objective_name
from derive.checker.objectives import FORMS, Objective, form_of_target, possible_forms
from derive.checker.roles import ROWS
from derive.checker.statements import EQUALITIES, Chain, Side
from derive.checker.steps import Step, Verdict
from derive.checker.tree import LOGLIK, NONE, ZERO, Node, free_subscripts
from derive.checker.uses import named_by
from derive.checker.world import Book, Form

_ONLY_SOME = r"depend|involv|terms|function of|fixed|known|drop|ignor|constant"


class Likelihoods:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.reading = ledger, ledger.bench.reading
        self._declared: dict[str, tuple[int, tuple[Node, ...]]] = {}  # section and arguments

    def named_in(self, chain: Chain) -> Node | None:
        """The objective, the Lagrangian or the joint density that the chain's left side names."""
        head, side, reading = chain.head, chain.sides[1].tree, self.reading
        if named := objective_in(head):
            return named
        if side.op == "add" and side.names & reading.multipliers:
            return head if named_by(head).text not in ("", *reading.views) else None
        if (
            not is_density(head)
            or free_subscripts(head)
            or free_subscripts(side)
            or head.has("rel")
        ):
            return None
        over_rows = any(
            node.args[1].names & {"ι", *reading.row_letters} or node.args[1] == NONE
            for node in side.walk()
            if node.op == "reduce"
        )
        counts_rows = any(
            v.source == ROWS and name in side.names for name, v in reading.views.items()
        )
        return head if over_rows or counts_rows else None

    def judge(self, chain: Chain, named: Node) -> None:
        ledger, head = self.ledger, chain.head
        name, arguments = objective_name(ledger.true, named.symbol.text), arguments_of(named)
        is_new = head == named and not is_density(head) and self._declare(chain, name, arguments)
        if arguments and (is_new or name not in ledger.true.arguments):
            ledger.record(arguments={name: arguments})
        for at, side in enumerate(chain.sides[1:], start=1):
            if side.relation not in EQUALITIES or side.tree == ZERO:
                return
            alias = side.tree.symbol.text if objective_in(side.tree) == side.tree else ""
            if alias and (alias not in ledger.true.forms or alias in words.LOSSES) and not is_new:
                ledger.record(forms={alias: form_of(ledger.true, name) or LOG_LIKELIHOOD})
                self._declared[alias] = (chain.section, arguments_of(side.tree))
                ledger.note(side, head, Verdict.DEFINITION, f"Names it {latex(side.tree)}.")
            elif (name, 0) in ledger.true.names and not is_new:
                judge_links(ledger, chain, head, chain.sides[at:], chain.sides[at - 1].tree)
                return
            elif self.reading.truth is None and ledger.true.loglik is None:
                is_new &= not self._take_as_given(chain, side, name, is_new)
            else:
                is_new &= self._side(chain, side, named, is_new).verdict is Verdict.UNREAD

    def _declare(self, chain: Chain, name: str, arguments: tuple[Node, ...]) -> bool:
        """Whether the name is free to take any form: it is new, or is a loss that is reused."""
        section, earlier = self._declared.get(name, (None, ()))
        is_reused = name in words.LOSSES and (section, earlier) != (chain.section, arguments)
        is_reused &= arguments != earlier or (name, 0) in self.ledger.true.names
        if section is None or is_reused:
            self._declared[name] = (chain.section, arguments)
        return section is None or is_reused

    def _take_as_given(self, chain: Chain, side: Side, name: str, is_new: bool) -> bool:
        """With no model, the rest is checked against the first objective that is spelt out."""
        ledger, is_log = self.ledger, chain.head.op == "call"
        form = possible_forms(name, side.tree, chain.before)[0] if is_new else LOG_LIKELIHOOD
        if not side.trees:
            ledger.unread(side, chain.head, side.problem)
        elif (is_new or is_log) and ledger.state_objective(side.tree, form):
            ledger.true = replace(ledger.true, loglik=ledger.written.loglik)
            ledger.record(forms={name: LIKELIHOOD if is_log else form})
            ledger.bench.stated = ledger.true
            ledger.note(side, chain.head, Verdict.DEFINITION, "Taken as given: no model fits.")
            return True
        else:
            ledger.note(side, chain.head, Verdict.DEFINITION, "A general statement.")
        self._declared.pop(name, None)
        return False

    def _side(self, chain: Chain, side: Side, named: Node, is_new: bool) -> Step:
        ledger, head = self.ledger, chain.head
        name, prose = (
            objective_name(ledger.true, named.symbol.text),
            self.reading.uses.passage.prose,
        )
        forms = possible_forms(name, side.tree, prose + chain.before) if is_new else []
        forms += [form for form in FORMS if is_new and not outer_names(side.tree)]
        is_loss = is_new and name in words.LOSSES
        any_scale = is_loss or (is_new and bool(re.search("squares|squared", prose)))
        found = forms[:1] or [form_of_target(ledger.bench, ledger.true, head) or LOG_LIKELIHOOD]
        claim_title = found[0].title

        def outcomes(bench: Bench, book: Book, tree: Node) -> Iterator[tuple[Form | None, Outcome]]:
            for active in self._activities(chain, named, book, tree):
                for form, target in [(f, made_by(f)) for f in forms] or [(found[0], head)]:
                    objective = Objective(target, active, proportional=side.relation == "∝")
                    yield form, objective.test(bench, book, tree)
                if any_scale:
                    yield None, Objective(LOGLIK, active, any_scale=True).test(bench, book, tree)
            listed = bench.parameters_in(book, *arguments_of(named), hatted=False)
            if ledger.thorough and 0 < len(listed) < len(self.reading.parameters) and not is_loss:
                profile = _profile(bench, book, made_by(found[0]), tree)
                yield from [(found[0], profile)] * bool(profile)

        passed: list[Form | None] = []

        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            failures = []
            for form, outcome in outcomes(bench, book, tree):
                if outcome:
                    passed.append(form)
                    title = form.title if form else "a multiple of the log-likelihood"
                    return replace(outcome, remark=f"This is {title}{outcome.remark}.")
                failures.append(outcome)
            return first_success(iter(failures))

        is_own = is_loss and not re.search("likelihood|entropy", prose, re.IGNORECASE)
        wrong = f"This is not {claim_title}."
        step = ledger.settle(Claim(side, head, test, "", wrong, is_own, is_own, STRONG))
        if step.verdict is not Verdict.UNREAD and "maximised" not in step.reason:
            form = None if step.verdict is Verdict.DEFINITION else (passed or found)[0]
            is_stretched = form and ledger.is_stretched(side)
            self._record(
                head, name, side.tree if is_stretched else ledger.read_as(side), form, is_new
            )
        return step

    def _record(self, head: Node, name: str, tree: Node, form: Form | None, is_new: bool) -> None:
        ledger = self.ledger
        is_lagrangian = bool(tree.names & self.reading.multipliers)
        if head.op != "call" and (is_lagrangian or (is_new and form is None)):
            ledger.define(head, tree)
            if is_lagrangian:
                ledger.bench.lagrangian = ledger.true, head.symbol
        elif form:
            ledger.record(forms={name: form} if is_new else None)
            ledger.state_objective(tree, form)

    def _activities(
        self, chain: Chain, named: Node, book: Book, tree: Node
    ) -> Iterator[tuple[str, ...]]:
        """The sets of parameters that a side may be meant as a function of."""
        bench, arguments = self.ledger.bench, arguments_of(named)
        listed = bench.parameters_in(
            book, *(arguments if is_density(named) else before_bar(arguments))
        )
        mentioned = bench.parameters_in(book, tree)
        targets = [name for name in mentioned if self.reading.uses.symbols[name].target]
        yield tuple(listed or targets or mentioned or self.reading.parameters)
        drops = tree.has("const") or chain.sides[1].relation == "∝"
        if drops and not listed and targets[1:] and re.search(_ONLY_SOME, chain.before):
            yield from ((name,) for name in targets)

    def profile_claim(self, side: Side, head: Node) -> Claim:
        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            return replace(_profile(bench, book, LOGLIK, tree), remark="")

        what = "the profile log-likelihood."
        return Claim(side, head, test, f"This is {what}", f"This is not {what}", True, True)


def _profile(bench: Bench, book: Book, target: Node, tree: Node) -> Outcome:
    """Whether a side is the objective with some parameters replaced by their best values."""
    kept = bench.parameters_in(book, tree, hatted=False)
    solved = [name for name in bench.reading.parameters if name not in kept]
    if not solved or bench.reading.truth is None:
        return Outcome(False, unreadable="no parameter has been maximised out")
    outcome = bench.compare(book, target, tree, lambda: bench.profiled(solved))
    return replace(outcome, remark=f", maximised over {', '.join(solved)}") if outcome else outcome
