"""How a passage uses each of its symbols: the evidence for what the symbol means."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from derive.checker import vocabulary as words
from derive.checker.latex import latex
from derive.checker.statements import Chain, Passage
from derive.checker.tree import NONE, Node

DATA_LETTERS = frozenset("xXyYt")
COUNT_LETTERS = frozenset("nNmM")


@dataclass
class Use:
    node: Node  # one occurrence
    depth: int = 0  # the most subscripts that it is given
    letters: set[str] = field(default_factory=set)  # its first subscripts
    literals: set[int] = field(default_factory=set)  # its last subscripts, where they are numbers
    bare: bool = False
    target: bool = False  # estimated, differentiated in, or an argument of the likelihood
    limits: set[str] = field(default_factory=set)  # the indices that run up to it
    computed: bool = False  # with, and so more than the name of an estimate
    called: str = ""  # the word before it in the prose


def key_of(node: Node) -> str:
    """The name under which a symbol is looked up. The counts n_k are not the size n."""
    return node.text + "[]" * (node.text in COUNT_LETTERS) * len(node.args)


def literal_key(node: Node) -> str:
    """The name of a symbol such as β_0 when it is not taken as an entry of β."""
    is_literal = len(node.args) == 1 and node.args[0].op == "num"
    return f"{node.text}_{node.args[0].text}" if is_literal else ""


def defined_key(node: Node) -> str:
    return "hat " * (node.mark == "hat") + (literal_key(node) or key_of(node))


def named_by(head: Node) -> Node:
    """The symbol that an equation with this left side could define."""
    is_square = head.op == "pow" and head.args[1].text == "2"
    found = (head.args[0] if is_square else head).symbol
    return found if found.op == "sym" else NONE


def is_number(tree: Node) -> bool:
    return tree.has("num") and not tree.names - {"π", "e"}


def is_update(chain: Chain) -> bool:
    if len(chain.sides) < 2 or chain.head.op not in ("sym", "pow", "matrix", "tuple"):
        return False
    head, side = chain.head, chain.sides[1]
    entries = [head.args[0]] if head.op == "pow" else head.walk()
    marked = [node for node in entries if node.op == "sym"][:1]
    again = any(node.text == first.text for node in side.tree.walk() for first in marked)
    leads = side.tree.op == "add" and side.tree.args[0] == head
    is_step = any(node.mark == "step" for node in marked)
    again |= any(re.search(r"new|\+ 1", node.spelling) for node in marked)
    return side.relation == "←" or leads or (again and (is_step or side.relation == ":="))


def _is_setting(chain: Chain) -> bool:
    """`n = 10` or `σ² = 4`: a value that is given, unless the symbol is being solved for."""
    name, side = named_by(chain.head), chain.sides[-1]
    is_plain = name.is_letter and not name.mark and chain.head.op != "apply"
    return is_plain and len(chain.sides) == 2 and side.tree.op == "num" and side.relation == "="


def _is_rule(chain: Chain) -> bool:
    """A rule of probability, such as Bayes', whose letters are not the model's."""
    is_bare = not any(name for side in chain.sides for name in _valued(side.tree))
    return is_bare and not chain.head.names & words.OBJECTIVES


class Uses:
    """The symbols of a passage that need a meaning, and the names that it defines itself."""

    def __init__(self, passage: Passage, split: bool = False) -> None:
        self.passage, self.split = passage, split
        self.settings = [chain for chain in passage.claims if _is_setting(chain)]
        self.claims = [
            chain for chain in passage.claims if not (_is_setting(chain) or _is_rule(chain))
        ]
        self.trees = [side.tree for chain in self.claims for side in chain.sides]
        nodes = [node for tree in self.trees for node in tree.walk()]
        self.sums = [node for node in nodes if node.op == "reduce"]
        self.has_vectors = any(
            node.op in ("transpose", "dot")
            or node.text == "norm"
            or node.args[1:]
            and node.op == "sym"
            for node in nodes
        )
        self.indices = {name for total in self.sums for name in total.args[1].names}
        self.subscripts = {
            a.text for node in nodes if node.op == "sym" for a in node.args if a.is_letter
        }
        self.targets = {self.key(found) for node in nodes for found in _targets(node)}
        self.targets |= {n.text for c in self.claims if is_update(c) for n in _entries(c.head)}
        self.targets -= DATA_LETTERS - {"t"} | {"n", "N", "D"}
        self.defined = self._defined()
        self.symbols: dict[str, Use] = {}
        self.events: set[str] = set()  # the k of P(X = k)
        for chain in sorted(self.claims, key=is_update):
            before = set(self.symbols)
            formals = self._formals(chain.head)
            for side in chain.sides:
                self._collect(side.tree, frozenset(formals))
            if is_update(chain):  # a symbol that is new here is a step size
                for name in set(self.symbols) - before - self.targets:
                    if name in "ηαγρελτ" or name.startswith(("η", "lr")):
                        del self.symbols[name]
        is_listed = "θ" in {
            name
            for c in self.claims
            if not is_update(c)
            for s in c.sides
            for name in _valued(s.tree)
        }
        if not is_listed and self.targets - {"θ"}:  # θ is then short for all the parameters
            self.symbols.pop("θ", None)
        for tree in (side.tree for chain in self.claims for side in chain.sides):
            for node in tree.walk() if named_by(tree).mark != "hat" else ():
                if node.op == "sym" and self.key(node) in self.symbols:
                    self.symbols[self.key(node)].computed = True
        for total in self.sums:
            for name in total.args[3].names & set(self.symbols):
                self.symbols[name].limits |= total.args[1].names or {"i"}
        for word, spelling in re.findall(
            r"([A-Za-z]+)(?: parameter)? +\$([^$=<>]+)", passage.prose
        ):
            for use in self.symbols.values():
                if spelling.strip() in (latex(use.node), latex(use.node) + "^2"):
                    use.called = use.called or word.lower()

    def key(self, node: Node) -> str:
        own = self.split and node.text not in "XyY" and (node.text != "x" or latex(node) == "x_0")
        return (own and literal_key(node)) or key_of(node)

    def _formals(self, head: Node) -> set[str]:
        is_function = head.op == "apply" and head.args[0].text not in words.OBJECTIVES
        formals = {a.text for a in head.args[1:] if a.is_letter} if is_function else set()
        if head.symbol.text in words.DENSITIES:
            outcomes = [a.args[1] if a.op == "rel" else a for a in head.args[1:2]]
            letters = {a.text for a in outcomes if a.is_letter} & set("kjmruz") - self.targets
            self.events |= letters
            return letters
        return formals - self.targets - DATA_LETTERS

    def _defined(self) -> dict[str, Chain]:
        """Each name that the passage introduces, with the chain that first does so."""
        defined: dict[str, Chain] = {}
        seen: set[str] = set()
        for chain in self.claims:
            name = named_by(chain.head)
            if name != NONE and chain.sides[1:] and self._defines(chain, name, seen):
                defined.setdefault(defined_key(name), chain)
            seen |= {name for side in chain.sides for name in side.tree.names}
        return defined

    def _defines(self, chain: Chain, name: Node, seen: set[str]) -> bool:
        side, letter = chain.sides[1].tree, name.text
        is_row = bool(name.args) and name.args[0].text in ("i", "n")
        of_parameters = bool(side.names & self.targets - {letter})
        if letter == "𝓘":
            return True
        if self._is_given_elsewhere(chain, name) or is_update(chain) or is_number(side):
            return False
        if name.mark == "hat":
            return letter in "yY" or (is_row and of_parameters)
        if side.op in ("tuple", "transpose", "matrix") and not side.has("add", "div", "mul"):
            return side.names <= self.targets - {letter}
        if letter in side.names and not name.args and chain.head.op != "apply":
            return False
        if letter not in seen or (is_row and of_parameters):
            return True
        is_announced = re.search(r"(?i)where|with|let|defin|denot|write|here", chain.before[-80:])
        is_statistic = not of_parameters and letter != "λ"
        return self.key(name) not in self.targets and bool(is_announced or is_statistic)

    def _is_given_elsewhere(self, chain: Chain, name: Node) -> bool:
        """Whether the name belongs to the data, or to something that the model determines."""
        letter = name.text
        if letter == "y" and any(n.text == "t" and n.args for t in self.trees for n in t.walk()):
            return False  # t holds the targets, and y the predictions
        return (
            (letter in DATA_LETTERS - {"t"} and name.mark != "hat")
            or (letter in words.DENSITIES and chain.head.op == "apply")
            or (letter in words.OBJECTIVES and not name.args)
            or (letter.startswith("tilde ") and self.passage.says("penalty|prior"))
            or letter in ("𝔼", "Var", "Cov")
        )

    def _collect(self, node: Node, bound: frozenset[str]) -> None:
        children = node.args
        if node.op == "reduce":
            bound |= node.args[1].names
        elif (
            node.op == "pow"
            and node.args[0].text == "e"
            and not node.args[0].args
            or node.op == "apply"
            and self._is_function(node.args[0])
        ):
            children = tuple(a for a in node.args[1:] if a.text not in ("D", "data"))
        elif node.text == "abs" and node.args[0].text == "C":
            children = ()
        elif node.op == "call" and node.text == "entry":
            children = children[:1]
        elif node.op == "rel":
            children = tuple(a for a in children if not (a.is_letter and a.text in self.subscripts))
            children = children[:1] if node.text == "∈" else children
        elif node.op == "sym":
            children = tuple(argument for argument in children if not argument.is_letter)
            if node.text not in bound:
                self._note(node)
        for child in children:
            self._collect(child, bound)

    def _is_function(self, name: Node) -> bool:
        return name.text in words.DENSITIES or name.text in words.FUNCTION_LETTERS

    def _note(self, node: Node) -> None:
        if node.text.startswith("bar "):
            node = Node("sym", (Node("sym", text="ι"),), node.text[4:])
        key = self.key(node)
        is_defined = {defined_key(node), key} & set(self.defined) or node.text.startswith("tilde ")
        is_fixed = node.text in ("𝟙", "∞", "𝔼", "j") or (node.text in "πI" and not node.args)
        is_fixed |= node.text == "D" and self.passage.says("identity")
        if is_defined or node.text in words.OBJECTIVES or (is_fixed and key not in self.targets):
            return
        own = key == literal_key(node)
        use = self.symbols.setdefault(key, Use(Node("sym", node.args * own, node.text)))
        if not node.mark and not use.node.spelling:
            use.node = Node("sym", node.args * own, node.text, spelling=node.spelling)
        subscripts = () if own else node.args
        use.depth = max(use.depth, len(subscripts))
        use.bare |= not subscripts
        use.target = key in self.targets
        use.letters |= {first.text for first in subscripts[:1] if first.op == "sym"}
        use.literals |= {int(s.text) for s in subscripts[-1:] if s.text.isdigit()}


def _entries(node: Node) -> Iterator[Node]:
    """The symbols of a list or a formula, without their subscripts."""
    if node.op == "sym":
        yield node
    else:
        for argument in node.args[:1] if node.op == "reduce" else node.args:
            yield from _entries(argument)


def _valued(node: Node) -> Iterator[str]:
    """The symbols that are computed with, and not only passed to a density or differentiated in."""
    is_call = node.op == "apply" and node.args[0].text in words.OBJECTIVES | words.DENSITIES
    if node.op == "sym":
        yield node.text
    elif not is_call:
        for argument in node.args[:1] if node.op == "diff" else node.args:
            yield from _valued(argument)


def _targets(node: Node) -> Iterator[Node]:
    if node.op == "sym" and node.mark == "hat":
        yield node
    if node.op == "diff":
        yield from (entry for target in node.args[1:] for entry in _entries(target))
    if node.op == "apply" and node.args[0].text in words.OBJECTIVES:
        for argument in node.args[1:]:
            if argument.op == "given":
                break
            yield from _entries(argument)
