"""Deciding what each chain of equations claims, and recording what it defines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from derive.checker import equations
from derive.checker import vocabulary as words
from derive.checker.bench import Bench, Outcome, expansion, first_success
from derive.checker.calculus import key_of_targets, resolved_targets, scale_of, unmarked
from derive.checker.latex import latex
from derive.checker.ledger import Claim, Ledger
from derive.checker.names import LIKELIHOOD, LOG_LIKELIHOOD, form_of, made_by, objective_name
from derive.checker.objectives import Objective, form_of_target, possible_forms
from derive.checker.probability import mentions_response
from derive.checker.readings import Reading
from derive.checker.statements import EQUALITIES, Chain, Side
from derive.checker.steps import Step, Verdict
from derive.checker.tree import (
    LOGLIK,
    NONE,
    TWO,
    ZERO,
    Node,
    Unreadable,
    call,
    free_subscripts,
    symbol,
)
from derive.checker.updates import update
from derive.checker.uses import defined_key, is_number, is_update, named_by
from derive.checker.world import Book, Definition, Form

STRONG, WEAK = 10, 1  # the evidence for a reading in a right likelihood, and in another line
_OTHER_ESTIMATORS = r"unbiased|bessel|moments|\bMAP\b|posterior|smooth|ridge|regulari[sz]|penal"
_ONLY_SOME = r"depend|involv|terms|function of|fixed|known|drop|ignor|constant"


def is_density(tree: Node) -> bool:
    tree = tree.args[0] if tree.op == "call" and tree.text == "log" else tree
    return tree.op == "apply" and tree.args[0].text in words.DENSITIES


def objective_in(head: Node) -> Node | None:
    """The name of the objective in a left side such as ℓ(θ), `log L` or `-(1/n) log L`."""
    while head.op in ("neg", "mul", "div") or (head.op == "call" and head.text == "log"):
        others = head.args[1:] if head.op == "div" else head.args[:-1]
        if any(other.names - set("nNm") for other in others):
            return None
        head = head.args[0] if head.op == "div" else head.args[-1]
        if head.is_letter and head.text == "f":
            return head
    name = head.symbol
    at_a_point = any(n.mark == "hat" or n.op == "rel" for a in head.args[1:] for n in a.walk())
    at_a_point &= not any(a.is_letter and not a.mark for a in head.args[1:2])
    at_a_point |= head.op == "apply" and head.args[1].op == "num"
    is_named = name.is_letter and name.text in words.OBJECTIVES and not name.mark
    return head if is_named and not at_a_point else None


class Judge:
    """Judges chains in order. With `only`, just likelihoods and densities, to compare readings."""

    def __init__(self, reading: Reading, thorough: bool = True, only_anchors: bool = False) -> None:
        self.reading, self.only_anchors = reading, only_anchors
        self.ledger = Ledger(Bench(reading), thorough)
        self.bench = self.ledger.bench
        self._declared: dict[str, tuple[int, tuple[Node, ...]]] = {}
        for chain in reading.uses.defined.values():  # a name may be defined after its first use
            self._define(chain.head, chain.sides[1].tree)

    def run(self) -> list[Step]:
        for chain in self.reading.uses.passage.claims:
            self._chain(chain)
        return self.ledger.steps

    def _chain(self, chain: Chain) -> None:
        first, *rest = chain.sides
        while rest and (not first.trees or (first.tree == ZERO and rest[0].tree.has("diff"))):
            if not first.trees:
                self.ledger.unread(first, NONE, first.problem)
            first, *rest = rest
        chain = replace(chain, sides=[first, *rest])
        head = first.tree
        if self._is_general(chain):
            self.ledger.note(first, head, Verdict.DEFINITION, "A general statement.", chain)
        elif not rest:
            self._alone(chain) if len(chain.sides) == 1 and not self.only_anchors else None
        elif is_update(chain):
            self._update(chain) if not self.only_anchors else None
        elif named := self._objective_of(chain):
            self._objective(chain, named)
        elif self._introduces(chain):
            self._definition(chain)
        elif is_density(head) or not self.only_anchors:
            self._links(chain, head, rest)

    def _is_general(self, chain: Chain) -> bool:
        """Rules of probability, and sentences in words, have nothing to test."""

        def outer_names(node: Node) -> set[str]:
            if is_density(node) or node.op == "reduce" and node.text.startswith("arg"):
                return set()
            inner = node.args[:1] if node.op == "reduce" else node.args
            return {node.text} if node.op == "sym" else {n for a in inner for n in outer_names(a)}

        trees = [side.tree for side in chain.sides]
        found = {name for tree in trees for name in outer_names(tree)}
        is_worded = all(len(name) > 3 and name.isalpha() for name in found)
        has_rule = any(is_density(node) for tree in trees for node in tree.walk())
        return (
            is_worded
            and bool(found or has_rule)
            and not any(map(is_number, trees[1:2]) if not trees[0].op == "add" else ())
        )

    def _objective_of(self, chain: Chain) -> Node | None:
        head, views = chain.head, self.reading.views
        named = objective_in(head)
        if named and not (named.names - {named.symbol.text}) & set(self.reading.uses.defined) - {
            "θ"
        }:
            return named
        side = chain.sides[1].tree
        multipliers = {name for name, view in views.items() if view.kind == "multiplier"}
        if named_by(head) != NONE and side.op == "add" and side.names & multipliers:
            return head if head.symbol.text not in views else None
        is_total = side.has("reduce") or any(
            v.source == "#" and n in side.names for n, v in views.items()
        )
        is_joint = is_total and not free_subscripts(head) and not head.has("rel")
        if is_density(head) and is_joint and not free_subscripts(side):
            truth = self.reading.truth
            over_rows = any(
                n.op == "reduce" and n.args[1].names & self.reading.row_letters for n in side.walk()
            )
            return head if over_rows or not (truth and truth.features) else None
        return None

    def _introduces(self, chain: Chain) -> bool:
        name, reading = named_by(chain.head), self.reading
        if (
            name == NONE
            or name.text in words.OBJECTIVES
            and not name.args
            and chain.head.op != "apply"
        ):
            return False
        if is_density(chain.head):
            is_call = chain.head.op == "apply" and reading.truth is not None
            return is_call and not mentions_response(reading, chain.head.args[1:])
        if name.text.startswith("bar ") or name.text in "nN" and name.args:
            return not self._usual(chain)
        return defined_key(name) in reading.uses.defined

    def _usual(self, chain: Chain) -> bool:
        """Whether x̄ or n_k is spelt out with the meaning that it has anyway."""
        return defined_key(named_by(chain.head)) not in self.reading.uses.defined

    def _define(self, head: Node, tree: Node, only_written: bool = False) -> None:
        name = named_by(head)
        tree = call("sqrt", tree) if head.op == "pow" else tree
        subscripts = name.args if all(a.is_letter for a in name.args) else ()
        arguments = head.args[1:] if head.op == "apply" else ()
        if name.text not in tree.names or name.args or name.mark:
            self.ledger.define(
                defined_key(name), Definition(tree, subscripts, arguments), only_written
            )

    def _definition(self, chain: Chain) -> None:
        head, (_, first, *rest) = chain.head, chain.sides
        if not first.trees:
            self.ledger.unread(first, head, first.problem)
            readable = [side for side in rest if side.trees]
            if readable:
                self._definition(replace(chain, sides=[chain.sides[0], *readable]))
            return
        self._define(head, first.tree)
        if self.only_anchors:
            return
        implied = self._implied(chain.before) if named_by(head).text in "HgUsS" else []
        is_called = (
            named_by(head).text
            == ("H" if len(implied[0].args) == 3 else named_by(head).text.replace("H", ""))
            if implied
            else False
        )
        if is_called and not first.tree.has("diff") and self.reading.truth:
            signed = (
                re.search(r"negat|minus|information", chain.before) or not self.ledger.true.forms
            )
            implied += [Node("neg", (tree,)) for tree in implied if signed]
            step = self._against_any(first, head, implied)
            if step.verdict is Verdict.WRONG:
                self._define(head, implied[0])
                self._define(head, first.tree, only_written=True)
        else:
            self.ledger.note(first, head, Verdict.DEFINITION, f"Defines {latex(head)}.")
        subject = first.tree if first.tree.has("diff") else head
        self._links(chain, subject, rest, first.tree)

    def _implied(self, prose: str) -> list[Node]:
        """The derivatives that the sentence before a formula announces."""
        subject = symbol(next(reversed(self.ledger.true.forms), "ℓ"))
        last = re.split(r"[.!?]\s", prose.strip())[-1].lower()
        order = (
            2
            if re.search("hessian|second deriv", last)
            else 1
            if re.search("gradient|score|derivative", last)
            else 0
        )
        return [Node("diff", (subject, *[NONE] * order), "∇")] * bool(order)

    def _against_any(
        self, side: Side, head: Node, candidates: list[Node], sure: bool = True
    ) -> Step:
        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            outcome = first_success(
                (equations.identity if c.has("diff", "loglik") else equations.condition)(
                    bench, book, c, tree
                )
                for c in candidates
            )
            unsure = "nothing says what this expression is"
            return outcome if outcome or sure else Outcome(False, unreadable=unsure)

        return self.ledger.settle(Claim(side, head, test, "Holds.", "Does not hold."))

    def _alone(self, chain: Chain) -> None:
        """An expression with no left side."""
        (side,) = chain.sides
        if objective_in(side.tree) or side.tree.op == "diff":
            return
        announced = self._implied(chain.before)
        if re.search(r"likelihood[^.]*$", chain.before) and not announced:
            name = "ℓ" if re.search(r"log[^.]*$", chain.before) else "L"
            sides = [Side("", side.line, (symbol(name),)), replace(side, relation="=")]
            self._objective(replace(chain, sides=sides), symbol(name))
            return
        if re.search(r"estimat[^.]*$|MLE[^.]*$", chain.before) and not announced:
            estimates = [replace(symbol(name), mark="hat") for name in self.reading.parameters]
            announced = estimates + [Node("pow", (e, TWO)) for e in estimates if e.text == "σ"]
        usual = [*self._implied("gradient"), *self._implied("hessian"), LOGLIK, call("exp", LOGLIK)]
        self._against_any(side, NONE, announced + usual, sure=bool(announced))

    def _update(self, chain: Chain) -> None:
        head = chain.head
        newton = bool(re.search("newton", self.reading.uses.passage.prose, re.IGNORECASE))

        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            return update(bench, book, head, tree, newton)

        def as_vectors(tree: Node) -> Iterator[tuple[str, Node, Node]]:
            entries = set(head.args)
            if entries and any(node.op == "pow" for node in tree.walk()):
                whole = [
                    t.rewritten(
                        lambda n: n.with_args() if n.op == "sym" and set(n.args) == entries else n
                    )
                    for t in (head, tree)
                ]
                yield "one entry is mixed with a whole matrix", whole[0], whole[1]

        previous = None
        for side in chain.sides[1:]:
            claim = Claim(side, head, test, "", "This update does not climb the likelihood.")
            for cause, new_head, tree in as_vectors(side.tree):
                if test(self.bench, self.ledger.true, side.tree).misfit and update(
                    self.bench, self.ledger.true, new_head, tree, newton
                ):
                    self.ledger.slip(claim, cause, tree, new_head)
                    break
            else:
                if previous and not equations.identity(
                    self.bench, self.ledger.true, unmarked(previous), unmarked(side.tree)
                ):
                    claim = replace(
                        claim,
                        test=lambda bench, book, tree, p=previous: (
                            equations.identity(bench, book, unmarked(p), unmarked(tree))
                            if self.ledger.steps[-1].verdict is Verdict.RIGHT
                            else test(bench, book, tree)
                        ),
                    )
                self.ledger.settle(claim)
            previous = side.tree if side.trees else previous

    def _objective(self, chain: Chain, named: Node) -> None:
        ledger, head = self.ledger, chain.head
        name = objective_name(ledger.true, named.symbol.text)
        arguments = named.args[1:] if named.op == "apply" else ()
        is_new = head == named and not is_density(head) and self._is_new(chain, name, arguments)
        if arguments and (is_new or name not in ledger.true.arguments):
            ledger.record(arguments={name: arguments})
        previous = NONE
        for at, side in enumerate(chain.sides[1:], start=1):
            if side.relation not in EQUALITIES:
                return
            if side.tree == ZERO:
                return
            alias = objective_in(side.tree)
            if (
                alias == side.tree
                and alias.symbol.text not in ledger.true.forms
                or (alias == side.tree and alias.symbol.text in words.LOSSES)
            ):
                form = form_of(ledger.true, name) or LOG_LIKELIHOOD
                ledger.record(forms={alias.symbol.text: form})
                self._declared[alias.symbol.text] = (chain.section, alias.args[1:])
                ledger.note(side, head, Verdict.DEFINITION, f"Names it {latex(alias)}.")
            elif (name, 0) in ledger.true.names and not is_new:
                self._links(chain, head, chain.sides[at:], previous)
                return
            else:
                step = self._objective_side(chain, side, named, is_new)
                is_new &= step.verdict is Verdict.UNREAD
            previous = side.tree

    def _is_new(self, chain: Chain, name: str, arguments: tuple[Node, ...]) -> bool:
        """Whether the name is free to take another form: it is new, or reused for something else."""
        section, earlier = self._declared.get(name, (None, ()))
        is_reused = section != chain.section and arguments != earlier and name in words.LOSSES
        if section is None or is_reused:
            self._declared[name] = (chain.section, arguments)
        return section is None or is_reused

    def _objective_side(self, chain: Chain, side: Side, named: Node, is_new: bool) -> Step:
        ledger, bench, head = self.ledger, self.bench, chain.head
        name = objective_name(ledger.true, named.symbol.text)
        prose = self.reading.uses.passage.prose + chain.before
        forms = possible_forms(name, side.tree, prose) if is_new else []
        if self.reading.truth is None and ledger.true.loglik is None:
            return self._stated(chain, side, name, forms)
        chosen: list[Form | None] = []

        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            def outcomes() -> Iterator[Outcome]:
                for active in self._activities(chain, named, book, tree):
                    for form in forms or [None]:
                        target = made_by(form) if form else head
                        outcome = Objective(target, active, side.relation == "∝").test(
                            bench, book, tree
                        )
                        chosen[:] = [form] if outcome else chosen
                        yield outcome
                    if is_new and (name in words.LOSSES or re.search("squares|squared", prose)):
                        outcome = Objective(LOGLIK, active, any_scale=True).test(bench, book, tree)
                        chosen[:] = [None] if outcome else chosen
                        yield outcome
                if (
                    bench.reading.truth
                    and not is_new
                    or named.op == "apply"
                    and len(named.args) <= len(bench.reading.parameters)
                ):
                    yield self._profile(bench, book, head if not forms else made_by(forms[0]), tree)

            return first_success(outcomes())

        own = name in words.LOSSES and not re.search("likelihood|entropy", prose, re.IGNORECASE)
        title = (
            forms[0] if forms else form_of_target(bench, ledger.true, head) or LOG_LIKELIHOOD
        ).title
        claim = Claim(side, head, test, "", f"This is not {title}.", is_new and own, STRONG)
        step = ledger.settle(claim)
        if step.verdict is Verdict.UNREAD:
            return step
        form = (
            (chosen or forms or [None])[0] if is_new else form_of_target(bench, ledger.true, head)
        )
        if step.verdict is Verdict.RIGHT:
            step.reason = f"This is {form.title if form else 'a multiple of the log-likelihood'}{step.reason}."
        multipliers = {n for n, view in self.reading.views.items() if view.kind == "multiplier"}
        is_lagrangian = bool(side.tree.names & multipliers)
        if is_new and (form is None or is_lagrangian or step.verdict is Verdict.DEFINITION):
            self._define(head, step_tree(ledger, side))
            if is_lagrangian:
                bench.lagrangian = ledger.true, head.symbol
        elif form:
            if is_new:
                ledger.forget(name)
                ledger.record(forms={name: form})
            self._as_written(step_tree(ledger, side), form)
        return step

    def _profile(self, bench: Bench, book: Book, target: Node, tree: Node) -> Outcome:
        """Whether the side is the objective with some parameters replaced by their estimates."""
        kept = bench.parameters_in(book, tree, hatted=False)
        solved = [name for name in bench.reading.parameters if name not in kept]
        if not solved or bench.reading.truth is None:
            return Outcome(False, unreadable="it is not the likelihood")
        target = unmarked(target)
        outcome = bench.compare(book, target, tree, lambda: bench.profiled(solved))
        return (
            replace(outcome, remark=", maximised over " + ", ".join(solved))
            if outcome
            else Outcome(False, unreadable="it is not the likelihood")
        )

    def _activities(
        self, chain: Chain, named: Node, book: Book, tree: Node
    ) -> Iterator[tuple[str, ...]]:
        """The sets of parameters that the side may be meant as a function of."""
        bench, everything = self.bench, self.reading.parameters
        arguments = named.args[1:] if named.op == "apply" else ()
        given = [*arguments, Node("given")].index(Node("given"))
        listed = bench.parameters_in(book, *(arguments if is_density(named) else arguments[:given]))
        mentioned = bench.parameters_in(book, tree)
        targets = [name for name in mentioned if self.reading.uses.symbols[name].target]
        yield tuple(listed or targets or mentioned or everything)
        if not listed and len(targets) > 1 and re.search(_ONLY_SOME, chain.before):
            yield from (
                (name,) for name in targets if tree.has("const") or chain.sides[1].relation == "∝"
            )

    def _stated(self, chain: Chain, side: Side, name: str, forms: list[Form]) -> Step:
        """With no model, the first objective is taken as given and the rest is checked against it."""
        ledger = self.ledger
        if not side.trees:
            return ledger.unread(side, chain.head, side.problem)
        is_log = chain.head.op == "call"
        form = forms[0] if forms else LOG_LIKELIHOOD if is_log else None
        if form and self._as_written(side.tree, form):
            ledger.true = replace(ledger.true, loglik=ledger.written.loglik)
            ledger.record(forms={name: LIKELIHOOD if is_log else form})
            self.bench.stated = ledger.true
            return ledger.note(
                side, chain.head, Verdict.DEFINITION, "Taken as given, since no model fits."
            )
        self._declared.pop(name, None)
        return ledger.note(side, chain.head, Verdict.DEFINITION, "A general statement.")

    def _as_written(self, tree: Node, form: Form) -> bool:
        """Let later lines be derived from this one, unless it only refers to other lines."""
        book = self.ledger.written
        if any(
            is_density(n) or (n.op == "sym" and form_of(book, n.text))
            for n in expansion(book, tree)
        ):
            return False
        loglik = call("log", tree) if form.scale is None else Node("div", (tree, form.scale))
        self.ledger.written = replace(book, loglik=Definition(loglik), derivatives={})
        return True

    def _links(self, chain: Chain, head: Node, sides: list[Side], previous: Node = NONE) -> None:
        """Each later side against the head, which is either a quantity or one side of a condition."""
        ledger, previous = self.ledger, head if previous == NONE else previous
        for side in sides:
            if side.relation not in EQUALITIES:
                self._inequality(side, head, previous)
                return
            step = self._link(chain, side, head, previous)
            if side.tree == ZERO:
                head = ZERO
            elif step.verdict is Verdict.UNREAD and side.trees and not self._is_quantity(head):
                head = side.tree
            previous = step_tree(ledger, side) if side.trees else previous

    def _is_quantity(self, head: Node) -> bool:
        """Whether the left side has a value of its own for any parameters, so that `=` is no condition."""
        is_defined = (
            defined_key(named_by(head)) in self.reading.uses.defined and not named_by(head).mark
        )
        is_defined &= (
            not self.bench.parameters_in(self.ledger.true, head)
            or named_by(head).text not in self.reading.uses.targets
        )
        inner = head.args[0] if head.op in ("neg", "at") else head
        return (
            inner.op in ("diff", "transpose")
            and head.has("diff")
            or is_density(head)
            or is_defined
            or bool(objective_in(head))
            or (head.op == "transpose" and head.args[0].text in words.OBJECTIVES)
        )

    def _link(self, chain: Chain, side: Side, head: Node, previous: Node) -> Step:
        ledger, relation = self.ledger, side.relation
        multipliers = {n for n, view in self.reading.views.items() if view.kind == "multiplier"}
        is_condition = side.tree == ZERO or (
            side.tree.names & multipliers and not ledger.bench.lagrangian
        )
        if side.tree.op == "reduce" and side.tree.text.startswith("arg"):
            return ledger.note(side, head, Verdict.DEFINITION, "States what is maximised.")
        if is_number(side.tree) and is_number(previous):
            head = previous
        if self._is_quantity(head) and not is_condition:
            return self._quantity(side, head, previous)
        if side.tree == ZERO and head.has("diff"):
            if previous == head or ledger.steps[-1].verdict is Verdict.RIGHT:
                ledger.conditions.append(previous)
                return ledger.note(side, previous, Verdict.RIGHT, "The first-order condition.")
            head = previous
        name = named_by(head)
        is_stranger = name.mark == "hat" and not self.bench.parameters_in(ledger.true, head)
        heads = [head]
        if is_stranger:
            heads = [
                head.rewritten(lambda n, p=p: replace(symbol(p), mark="hat") if n == name else n)
                for p in self.reading.parameters
            ] + heads

        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            if relation == "∝":
                return equations.proportional(bench, book, head, tree)
            lefts, right = ([tree], ZERO) if side.tree == ZERO else (heads, tree)
            return first_success(
                equations.condition(bench, book, left, right, relation) for left in lefts
            )

        is_setting = (
            is_number(side.tree) and side.tree != ZERO or (side.tree == ZERO and name != NONE)
        )
        is_setting &= not name.mark and not is_number(head) and not ledger.is_concrete(head)
        is_other = re.search(
            _OTHER_ESTIMATORS, chain.before[-300:], re.IGNORECASE
        ) and not re.search(r"likelihood|\bML", chain.before[-300:])
        tested = replace(side, trees=(head,)) if side.tree == ZERO else side
        has_parameters = bool(self.bench.parameters_in(ledger.true, head, side.tree))
        claim = Claim(
            tested,
            head,
            test,
            "Holds.",
            "Does not hold at the maximum." if has_parameters else "The two sides differ.",
            optional=bool(is_stranger or is_setting or is_other),
            evidence=WEAK * has_parameters,
            previous=previous if previous != head else NONE,
            against_zero=side.tree == ZERO,
            is_condition=True,
        )
        return ledger.settle(claim)

    def _quantity(self, side: Side, head: Node, previous: Node) -> Step:
        ledger = self.ledger

        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            if side.relation == "∝" or tree.has("const"):
                return equations.proportional(bench, book, head, tree)
            return equations.identity(bench, book, head, tree, side.relation)

        what = "the density" if is_density(head) else "the derivative" if head.has("diff") else ""
        evidence = STRONG if is_density(head) else WEAK * head.has("diff")
        claim = Claim(
            side,
            head,
            test,
            f"This is {what}." if what else "Holds.",
            f"This is not {what}." if what else "The two sides differ.",
            evidence=evidence,
            previous=previous if previous != head else NONE,
        )
        if is_density(head) and self.reading.truth is None:
            return ledger.note(
                side, head, Verdict.DEFINITION, "Taken as given, since no model fits."
            )
        step = ledger.settle(claim)
        if step.verdict in (Verdict.WRONG, Verdict.FOLLOWS, Verdict.SLIP):
            self._inherit(head, side.tree)
        return step

    def _inherit(self, head: Node, tree: Node) -> None:
        """Record a false line in the book of what is written, to tell what follows from it."""
        ledger, reading = self.ledger, self.reading
        if is_density(head):
            row = symbol(min(reading.row_letters))
            bare = {
                n
                for n in tree.walk()
                if n.is_letter and (reading.is_data(n.text) or n.text in reading.uses.events)
            }
            data = next((name for name in reading.views if reading.is_data(name)), "x")
            indexed = tree.rewritten(
                lambda n: (
                    symbol(n.text if reading.is_data(n.text) else data, row) if n in bare else n
                )
            )
            total = Node(
                "reduce",
                (indexed if head.op == "call" else call("log", indexed), row, NONE, NONE, NONE),
                "sum",
            )
            self._as_written(total, LOG_LIKELIHOOD)
        elif head.op == "diff":
            ledger.conditions.append(tree)
            subject, targets = head.args[0], head.args[1:]
            while subject.op == "diff":
                subject, targets = subject.args[0], subject.args[1:] + targets
            scale = scale_of(ledger.written, subject)
            try:
                scope = self.bench.scope(self.bench.world(0), ledger.written)
                key, subscripts = key_of_targets(resolved_targets(scope, subject, targets))
            except Unreadable:
                return
            if scale and not any(node.op == "diff" for node in expansion(ledger.written, tree)):
                found = {key: Definition(Node("div", (tree, scale)), subscripts)}
                ledger.written = replace(
                    ledger.written, derivatives=ledger.written.derivatives | found
                )
        elif defined_key(named_by(head)) in reading.uses.defined:
            self._define(head, tree, only_written=True)

    def _inequality(self, side: Side, head: Node, previous: Node) -> None:
        if side.relation in "<>≤≥" and side.trees and head.has("diff") and not self.only_anchors:

            def test(bench: Bench, book: Book, tree: Node) -> Outcome:
                return equations.inequality(bench, book, head, tree, side.relation)

            if self.ledger.steps and self.ledger.steps[-1].verdict is Verdict.RIGHT:
                self.ledger.settle(Claim(side, previous, test, "Holds.", "The inequality fails."))


def step_tree(ledger: Ledger, side: Side) -> Node:
    """The reading of a side that the last verdict was given for."""
    return ledger.last_tree if ledger.last_tree in side.trees else side.tree
