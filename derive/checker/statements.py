"""A section's formulas cut into chains of sides, each side parsed on its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from derive.checker.habits import Habits, habits_of
from derive.checker.lexer import CLOSERS, OPENERS, OPERAND_ENDS, Token, tokenize
from derive.checker.parser import parse
from derive.checker.sources import Formula, Macro, Section
from derive.checker.tree import NONE, Node, Unreadable, call

EQUALITIES = frozenset({"=", ":=", "≈", "∝", "←"})


@dataclass(frozen=True)
class Side:
    relation: str  # to the side before it
    line: int
    trees: tuple[Node, ...]  # each way to read it, the usual one first
    problem: str = ""  # why there is none
    term_lines: tuple[int, ...] = ()  # the line on which each outermost term starts

    def line_of(self, edited: Node) -> int:
        """The line of the first term that `edited` changes, where a side runs over several."""
        terms = self.tree.args if self.tree.op == edited.op == "add" else ()
        pairs = zip(self.term_lines, terms, edited.args + (NONE,), strict=False)
        changed = (line for line, term, other in pairs if term != other)
        return next(changed, self.line) if len(terms) == len(self.term_lines) else self.line

    @property
    def tree(self) -> Node:
        return self.trees[0] if self.trees else NONE


@dataclass
class Chain:
    """Sides joined by relations, which may run over several formulas."""

    sides: list[Side]
    display: bool
    before: str  # the prose that leads up to it
    section: int  # the line on which its section starts
    aside: bool = False  # a condition or a declaration, which claims nothing

    @property
    def head(self) -> Node:
        return self.sides[0].tree


@dataclass(eq=False)
class Passage:
    """One or more sections that are read together."""

    line: int
    model: str
    prose: str
    chains: list[Chain] = field(default_factory=list)

    def __add__(self, other: Passage) -> Passage:
        return Passage(self.line, self.model, self.prose + other.prose, self.chains + other.chains)

    @property
    def claims(self) -> list[Chain]:
        return [chain for chain in self.chains if not chain.aside]

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.prose, re.IGNORECASE))


def read_passages(sections: list[Section], macros: Mapping[str, Macro]) -> list[Passage]:
    passages: list[Passage] = []
    earlier = Habits()
    for section in sections:
        lexed = [(formula, _clauses(formula, macros)) for formula in section.formulas]
        earlier = habits = habits_of([c for _, found in lexed for c, _ in found], earlier)
        passage = Passage(section.line, section.model, section.prose)
        before = ""
        for formula, clauses in lexed:
            before += formula.before
            for clause, separators in clauses:
                before += " ".join(t.spelling for t in separators if t.text in ("text", "for"))
                aside = any(token.text in ("for", "…") for token in separators)
                sides = [_side(*part, habits) for part in _cut(clause)]
                chain = Chain(sides, formula.display, before, section.line, aside)
                if sides and _place(chain, passage, passages, whole=len(clauses) == 1):
                    before = ""
                else:
                    before += f" ${formula.text}$ "
        passages.append(passage)
    return passages


def _place(chain: Chain, passage: Passage, earlier: list[Passage], whole: bool) -> bool:
    """Add the chain to the passage, or to the chain that it continues. False for a mere mention."""
    first = chain.sides[0]
    open_chains = (c for p in (passage, *earlier[::-1]) for c in p.chains[::-1] if not c.aside)
    last = next(open_chains, None)
    if first.relation and last:
        shown = next((c for c in passage.chains[::-1] if c.display and not c.aside), last)
        (shown if chain.display else last).sides += chain.sides
        return True
    if len(chain.sides) == 1:
        is_formula = not first.trees or first.tree.has("add", "mul", "div", "reduce")
        chain.aside = chain.aside or not (chain.display and whole and is_formula)
        adjacent = last and last.display and not re.search(r"\w", chain.before)
        if not chain.aside and last and adjacent and last.head.has("diff") and last.sides[1:]:
            last.sides.append(Side("=", first.line, first.trees, first.problem))
            return True
    else:
        stated = {side.relation for side in chain.sides[1:]}
        is_list = any(side.tree.op == "tuple" and side.tree.has("dots") for side in chain.sides)
        declares = not stated & EQUALITIES or chain.sides[1].relation in "∈∼" or is_list
        chain.aside = chain.aside or declares
        chain.sides[:2] = _solved_for_link(*chain.sides[:2])
    passage.chains.append(chain)
    return not chain.aside


def _solved_for_link(head: Side, side: Side) -> list[Side]:
    """`log λ_i = z` as `λ_i = exp z`, and likewise for log-odds, so that it defines the name."""
    link, inner = head.tree.text, (head.tree.args or (head.tree,))[0]
    if link == "log" and inner.op == "div" and inner.args[1].op == "add":
        odds, rest = inner.args
        if [term.text or term.args for term in rest.args] == ["1", (odds,)]:
            link, inner = "logit", odds
    is_linked = head.tree.op == "call" and link in ("log", "logit")
    if not (is_linked and inner.op == "sym" and inner.args and inner.args[0].text == "i"):
        return [head, side]
    trees = tuple(call("exp" if link == "log" else "sigmoid", tree) for tree in side.trees)
    return [Side("", head.line, (inner,)), Side(side.relation, side.line, trees, side.problem)]


def _side(relation: str, line: int, tokens: list[Token], habits: Habits) -> Side:
    try:
        later = list(_with_depth(tokens))[1:]
        signs = [token.line for token, depth in later if token.kind == "SIGN" and not depth]
        return Side(relation, line, parse(tokens, habits), term_lines=(line, *signs))
    except Unreadable as error:
        return Side(relation, line, (), str(error))


def _cut(clause: list[Token]) -> Iterator[tuple[str, int, list[Token]]]:
    relation, side = "", list[Token]()
    for token, depth in _with_depth(clause):
        if token.kind == "RELATION" and depth == 0:
            if side:
                yield relation, side[0].line, side
            relation, side = token.text, []
        else:
            side.append(token)
    if side:
        yield relation, side[0].line, side


def _with_depth(tokens: list[Token]) -> Iterator[tuple[Token, int]]:
    depth = 0
    for token in tokens:
        depth = max(0, depth - (token.kind in CLOSERS))
        yield token, depth
        depth += token.kind in OPENERS


def _clauses(
    formula: Formula, macros: Mapping[str, Macro]
) -> list[tuple[list[Token], list[Token]]]:
    """The separate statements in a formula, each with the separators that lead up to it."""
    try:
        tokens = _without_stops(tokenize(formula.text, formula.line, macros))
    except Unreadable as error:
        return [([Token("PROBLEM", str(error), formula.line)], [])]
    pieces: list[tuple[list[Token], list[Token]]] = [([], [])]  # separators, then what follows
    for token, depth in _with_depth(tokens):
        if depth == 0 and token.kind in ("BREAK", "ROW", "COMMA", "GIVEN", "STOP"):
            if pieces[-1][1]:
                pieces.append(([], []))
            pieces[-1][0].append(token)
        elif depth or token.kind != "CELL":
            pieces[-1][1].append(token)
    clauses: list[tuple[list[Token], list[Token]]] = []
    for separators, piece in pieces:
        if not piece:
            continue
        if clauses and _continues(clauses[-1][0], separators, piece):
            clauses[-1][0].extend(piece)
        elif clauses and "DOTS" in (piece[0].kind, clauses[-1][0][-1].kind):
            clauses[-1][1].append(Token("DOTS", "…", formula.line))  # a list of values
        else:
            clauses.append((piece, separators))
    return clauses


def _continues(clause: list[Token], separators: list[Token], piece: list[Token]) -> bool:
    """Whether only a line break or a space separates `piece` from an unfinished clause."""
    if any(token.kind != "ROW" and token.text != " " for token in separators):
        return False
    if clause[-1].kind in ("SIGN", "TIMES", "RELATION"):
        return True
    relates = any(t.kind == "RELATION" and depth == 0 for t, depth in _with_depth(piece))
    begun = any(t.kind == "RELATION" and depth == 0 for t, depth in _with_depth(clause))
    if piece[0].kind == "RELATION":
        return not begun
    return piece[0].kind == "TIMES" or (piece[0].kind == "SIGN" and not relates)


def _without_stops(tokens: list[Token]) -> list[Token]:
    """A full stop between operands multiplies. Inside brackets any other is dropped."""
    kept: list[Token] = []
    for at, (token, depth) in enumerate(_with_depth(tokens)):
        following = tokens[at + 1].kind if tokens[at + 1 :] else ""
        if token.kind == "STOP":
            joins = following in ("NAME", "OPEN", "FRACTION", "FUNCTION", "REDUCTION")
            if joins and kept and kept[-1].kind in OPERAND_ENDS:
                token = token._replace(kind="TIMES", text="·")
            elif depth:
                continue
        kept.append(token)
    return kept
