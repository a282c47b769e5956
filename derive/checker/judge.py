"""Deciding what each chain of equations claims."""

from __future__ import annotations

import re
from dataclasses import replace

from derive.checker import equations
from derive.checker.bench import Bench, Outcome, first_success
from derive.checker.calculus import unmarked
from derive.checker.heads import is_density, is_general, objective_in
from derive.checker.latex import latex
from derive.checker.ledger import WEAK, Claim, Ledger
from derive.checker.likelihoods import Likelihoods
from derive.checker.links import judge_links
from derive.checker.probability import mentions_response
from derive.checker.readings import Reading
from derive.checker.roles import ROWS
from derive.checker.statements import Chain, Side
from derive.checker.steps import Step, Verdict
from derive.checker.tree import LOGLIK, NONE, TWO, ZERO, Node, call, negated, symbol
from derive.checker.updates import update
from derive.checker.uses import defined_key, is_update, named_by
from derive.checker.world import Book


def _last_sentence(prose: str) -> str:
    return re.split(r"[.!?]\s|\n\n", prose.strip())[-1].lower()


class Judge:
    """Judges a passage's chains in order.

    To compare readings it need not be `thorough`, and can keep to likelihoods and densities.
    """

    def __init__(self, reading: Reading, thorough: bool = True, only_anchors: bool = False) -> None:
        self.reading, self.only_anchors = reading, only_anchors
        self.ledger = Ledger(Bench(reading), thorough)
        self.likelihoods = Likelihoods(self.ledger)
        for chain in reading.uses.defined.values():  # a name may be defined after its first use
            if chain.sides[1].trees:
                self.ledger.define(chain.head, chain.sides[1].tree)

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
        is_alone = len(chain.sides) == 1
        chain = replace(chain, sides=[first, *rest])
        if is_alone and objective_in(chain.head):
            return
        if is_general(chain, set(self.reading.views)):
            self.ledger.general(chain)
        elif rest and not is_update(chain) and (named := self.likelihoods.named_in(chain)):
            self.likelihoods.judge(chain, named)
        elif rest and not is_update(chain) and self._introduces(chain.head):
            self._definition(chain)
        elif self.only_anchors and not (rest and is_density(chain.head)):
            return
        elif is_update(chain):
            self._update(chain)
        elif rest:
            judge_links(self.ledger, chain, chain.head, rest)
        elif is_alone:
            self._alone(chain)

    def _introduces(self, head: Node) -> bool:
        if head.op == "apply" and is_density(head):  # p(x_i), for the chance that y_i is 1
            return bool(self.reading.truth) and not mentions_response(self.reading, head.args[1:])
        return defined_key(named_by(head)) in self.reading.uses.defined

    def _definition(self, chain: Chain) -> None:
        ledger, head, (_, first, *rest) = self.ledger, chain.head, chain.sides
        if not first.trees:
            ledger.unread(first, head, first.problem)
            if rest:
                self._definition(replace(chain, sides=[chain.sides[0], *rest]))
            return
        ledger.define(head, first.tree)
        if self.only_anchors:
            return
        claim = self._implied_by_name(chain, first) if self.reading.truth else None
        if claim is None:
            ledger.note(first, head, Verdict.DEFINITION, f"Defines {latex(head)}.")
        else:
            ledger.settle(claim)
        subject = first.tree if first.tree.op == "diff" else head
        judge_links(ledger, chain, subject, rest, first.tree)

    def _implied_by_name(self, chain: Chain, side: Side) -> Claim | None:
        """The claim in a definition of H as "the Hessian", of I as "the information", and so on."""
        head, name = chain.head, named_by(chain.head).text
        announced = self._announced(chain.before)
        if side.tree.has("diff"):
            return None
        if name == "ℓ_pen":
            target = Node("add", (LOGLIK, Node("prior")))
            return self._one_of(side, head, [target], "the penalised log-likelihood", sure=False)
        if name in ("ℓ_p", "l_p"):
            return self.likelihoods.profile_claim(side, head)
        if name in ("I", "𝓘", "I_n") and self.reading.uses.passage.says("information"):
            return self._information(side, head)
        is_of_a_row = self.reading.row in named_by(head).args
        if (
            announced
            and not is_of_a_row
            and name in ("H" if len(announced[0].args) == 3 else "gUsS")
        ):
            is_signed = re.search("negat|minus", chain.before) or not self.ledger.true.forms
            candidates = announced + [negated(tree) for tree in announced if is_signed]
            return self._one_of(side, head, candidates, "the derivative that the text announces")
        return None

    def _information(self, side: Side, head: Node) -> Claim:
        """Where the expected information is the observed one at the maximum, it can be tested."""
        targets = named_by(head).args if len(named_by(head).args) == 2 else (NONE, NONE)
        observed = negated(Node("diff", (LOGLIK, *targets)))
        candidates = [observed, Node("div", (observed, symbol(ROWS)))]

        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            return first_success(bench.compare(book, c, tree, bench.optima) for c in candidates)

        right, wrong = "This is the information.", "This is not the information."
        return Claim(side, head, test, right, wrong, optional=True, tentative=True)

    def _announced(self, prose: str) -> list[Node]:
        """The derivative that the sentence before a formula announces, if any."""
        subject = symbol(next(reversed(self.ledger.true.forms), "ℓ"))
        sentence = _last_sentence(prose)
        for order, words in ((2, "hessian|second deriv"), (1, "gradient|score|derivative")):
            if re.search(words, sentence):
                return [Node("diff", (subject, *[NONE] * order), "∇")]
        return []

    def _one_of(
        self, side: Side, head: Node, candidates: list[Node], what: str, sure: bool = True
    ) -> Claim:
        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            return first_success(
                (equations.condition if named_by(c).mark else equations.identity)(
                    bench, book, c, tree
                )
                for c in candidates
            )

        return Claim(
            side,
            head,
            test,
            f"This is {what}.",
            f"This is not {what}.",
            tentative=not sure,
            evidence=WEAK,
        )

    def _alone(self, chain: Chain) -> None:
        """An expression with no left side, which the text or its value has to identify."""
        (side,) = chain.sides
        if side.tree.op == "diff" or side.tree.text.startswith("arg"):
            return
        sentence = _last_sentence(chain.before)
        candidates, what = self._announced(sentence), "the derivative"
        if not candidates and re.search("estimat|mle", sentence):
            hats = [replace(symbol(name), mark="hat") for name in self.reading.parameters]
            squares = [Node("pow", (hat, TWO)) for hat in hats if hat.text == "σ"]
            candidates, what = squares + hats, "the estimate"
        elif not candidates and "likelihood" in sentence:
            name = symbol("NLL" if "negative" in sentence else "ℓ" if "log" in sentence else "L")
            sides = [Side("", side.line, (name,)), replace(side, relation="=")]
            self.likelihoods.judge(replace(chain, sides=sides), name)
            return
        if candidates:
            self.ledger.settle(self._one_of(side, NONE, candidates, what))
            return
        usual = [*self._announced("gradient"), *self._announced("hessian")]
        usual += [LOGLIK, call("exp", LOGLIK)]
        what = "the likelihood, its logarithm or a derivative"
        self.ledger.settle(self._one_of(side, NONE, usual, what, sure=False))

    def _update(self, chain: Chain) -> None:
        ledger, head = self.ledger, chain.head
        newton = self.reading.uses.passage.says("newton")
        earlier: list[Node] = []  # sides of this chain that are right, which later ones must equal

        def test(bench: Bench, book: Book, tree: Node) -> Outcome:
            if earlier:
                return equations.identity(bench, book, unmarked(earlier[0]), unmarked(tree))
            return update(bench, book, head, tree, newton)

        def whole(tree: Node) -> Node:
            return tree.rewritten(lambda n: n.with_args() if n.args == head.args else n)

        for side in chain.sides[1:]:
            claim = Claim(side, head, test, "Holds.", "This update does not climb the likelihood.")
            is_mixed = (
                head.op == "sym"
                and head.args
                and not earlier
                and test(ledger.bench, ledger.true, side.tree).misfit
            )
            if is_mixed and update(
                ledger.bench, ledger.true, whole(head), whole(side.tree), newton
            ):
                cause = "one entry is mixed with a whole matrix"
                ledger.slip(claim, cause, whole(side.tree), whole(head))
            elif ledger.settle(replace(claim, is_update=True)).verdict is Verdict.RIGHT:
                earlier.append(ledger.read_as(side))
