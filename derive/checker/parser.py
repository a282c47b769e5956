"""Tokens as a tree. Where the writing is ambiguous, every usual reading is returned."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import lark

from derive.checker import vocabulary as words
from derive.checker.ellipses import closed_up
from derive.checker.habits import Habits
from derive.checker.lexer import Token
from derive.checker.scripts import accented, scripted
from derive.checker.tree import (
    GIVEN,
    NONE,
    ONE,
    TWO,
    Node,
    Unreadable,
    added,
    call,
    free_subscripts,
    multiplied,
    negated,
    symbol,
)

Parse = Any  # a Lark tree or token
MAX_SIDE_TOKENS, MAX_OPERATORS = 2_000, 24
# Departures from the usual reach of an operator, each of which gives another reading.
_STYLES = ("", "wide sum", "narrow product", "tight slash", "tight function", "power inside")
_OPERATORS = ("function", "big", "partial", "nabla", "operator")


class _Prepared(lark.lexer.Lexer):
    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[lark.Token]:  # type: ignore[override]
        return (lark.Token(token.kind, token) for token in tokens)


@cache
def _grammar() -> lark.Lark:
    return lark.Lark.open("grammar.lark", __file__, start="sum", parser="lalr", lexer=_Prepared)


def parse(tokens: list[Token], habits: Habits) -> tuple[Node, ...]:
    for token in tokens:
        if token.kind in ("PROBLEM", "UNKNOWN"):
            known = token.kind == "PROBLEM"
            raise Unreadable(token.text if known else f"{token.text} is not known notation")
    if len(tokens) > MAX_SIDE_TOKENS:
        raise Unreadable(f"one side has over {MAX_SIDE_TOKENS:,} tokens")
    try:
        parsed = _grammar().parse(tokens)
    except lark.UnexpectedToken as error:
        found = error.token.value
        where = f"at {found.spelling or found.text}" if found else "at its end; is a bracket open?"
        raise Unreadable(f"the formula breaks off {where}") from None
    usual = _Builder(habits, "")
    trees = [usual.sum(parsed, True)]
    trees += [
        _Builder(habits, style).sum(parsed, True) for style in _STYLES if style in usual.doubts
    ]
    return tuple(dict.fromkeys(trees))


def _kind(parsed: Parse) -> str:
    return str(parsed.type if isinstance(parsed, lark.Token) else parsed.data)


class _Builder:
    """Builds one reading. Until a run is resolved, its operators are nodes among the factors."""

    def __init__(self, habits: Habits, style: str) -> None:
        self.habits, self.style = habits, style
        self.doubts: set[str] = set()
        self.operators = 0

    def _styled(self, style: str) -> bool:
        self.doubts.add(style)
        return self.style == style

    def sum(self, parsed: Parse, outermost: bool = False) -> Node:
        terms, minus = [], False
        for child in parsed.children:
            if _kind(child) == "SIGN":
                minus ^= child.value.text == "-"
            else:
                term = self._product(self._items(child.children))
                terms.append(negated(term) if minus else term)
                minus = False
        return added(*self._gathered(closed_up(terms, "sum"), outermost))

    def _gathered(self, terms: list[Node], outermost: bool) -> list[Node]:
        """Let a sum without brackets take in the later terms that use its index."""
        for at, term in enumerate(terms[:-1]):
            total = _trailing_sum(term)
            if total is None:
                continue
            index = total.args[1].names or {"i"}
            using = [k for k in range(at + 1, len(terms)) if index & free_subscripts(terms[k])]
            end = max(using, default=at) + 1
            rest = terms[end:] if outermost else []  # a writer who brackets is precise
            if rest and not any(t.has("reduce", "const") or t.names & set("nN") for t in rest):
                end = len(terms) if total.mark == "open" and self._styled("wide sum") else end
            if end > at + 1:
                body = added(total.args[0], *terms[at + 1 : end])
                wider = replace(total, args=(body, *total.args[1:]), mark="gathered")
                term = term.rewritten(lambda node: wider if node == total else node)  # noqa: B023
                return [*terms[:at], term, *self._gathered(terms[end:], outermost)]
        return terms

    def _items(self, children: list[Parse]) -> list[Node]:
        items: list[Node] = []
        for child in children:
            if _kind(child) in ("TIMES", "SLASH"):
                items.append(Node("sign", text=child.value.text))
                continue
            base, scripts = self._atom(child.children[0]), self._scripts(child.children[1:])
            if base.op == "brackets" and items and self._takes(items[-1], base):
                base = self._applied(items.pop(), base, scripts)
            if base.op in (*_OPERATORS, "evaluated"):
                items.append(self._with_limits(base, scripts))
            else:
                items.append(scripted(_opened(base) if scripts else base, scripts, self.habits))
                if base.op == "brackets" and scripts:
                    items[-1] = Node("brackets", (items[-1],), "scripted")
        return items

    def _scripts(self, children: list[Parse]) -> list[tuple[str, Node]]:
        scripts: list[tuple[str, Node]] = []
        for child in children:
            if _kind(child) == "braces":
                script, inner = self._atom(child), _only_run(child)
                if [_kind(c) for item in inner for c in getattr(item, "children", ())] == [
                    "brackets"
                ]:
                    script = replace(script, spelling="()")  # x^{(i)} is no power
                scripts[-1] = (scripts[-1][0], script)
            else:
                scripts.append((child.value.text, NONE))
        if len(scripts) > 6:
            raise Unreadable("a symbol has more than six scripts")
        return scripts

    def _with_limits(self, base: Node, scripts: list[tuple[str, Node]]) -> Node:
        found = dict(scripts)
        if base.op == "operator":
            return base
        return base.with_args(*(found.get(kind, NONE) for kind in "_^"))

    def _takes(self, before: Node, brackets: Node) -> bool:
        """Whether the brackets hold the arguments of what stands before them."""
        if before.op == "function":
            return brackets.text != "{" or before.text != "log"
        name = before
        while name.op in ("transpose", "pow") and name.args[1:] in ((), (TWO,)):
            name = name.args[0]
        plain = all(a.op == "sym" or a == GIVEN or a.args[1:] == (TWO,) for a in brackets.args)
        if before.op == "diff":
            return plain and brackets.text == "("
        if name.op != "sym":
            return False
        if len(brackets.args) > 1 or brackets.args[0].op in ("rel", "all"):
            return brackets.text == "(" or name.text in words.DENSITIES | {"𝟙", "I", "E", "𝔼"}
        if name.text in ("𝔼", "𝟙", "Var", "Cov", "P", "f", "Γ") or name.text in words.OBJECTIVES:
            return True
        known = self.habits.functions | words.DENSITIES | set(words.FUNCTION_LETTERS)
        is_function = name.text in known - self.habits.values - {"N"} and before.op != "pow"
        is_function &= name.text not in words.DENSITIES
        takes_symbol = plain and brackets.args[0].op == "sym" and before.op != "pow"
        takes_symbol |= name.text == "I" and bool(name.args)
        return brackets.text == "(" and (is_function or takes_symbol)

    def _applied(self, before: Node, brackets: Node, scripts: list[tuple[str, Node]]) -> Node:
        arguments = brackets.args
        if before.op == "function":
            # log(x)^2 is read as a square, but log(1 - p)^n as the logarithm of a power.
            is_power = any(kind in "^!" for kind, _ in scripts) and before.text in ("log", "det")
            if is_power and self._styled("power inside") == (scripts[0][1] == TWO):
                arguments = (scripted(_opened(brackets), scripts, self.habits),)
                scripts.clear()
            return _called(before, *arguments)
        if before.op == "diff":
            return before.with_args(Node("apply", (before.args[0], *arguments)), *before.args[1:])
        if before.op == "pow":
            return before.with_args(self._applied(before.args[0], brackets, []), before.args[1])
        if before.op == "transpose":
            return Node("diff", (self._applied(before.args[0], brackets, []), NONE), "'")
        if before.text in ("𝟙", "I") and arguments[0].op in ("rel", "all"):
            return call("indicator", Node("all", arguments))
        is_random = arguments[0].has("diff") or arguments[0].names & set("xXyYi")
        if before.text == "E" and (is_random or brackets.text == "["):
            before = replace(before, text="𝔼", spelling="E")
        return Node("apply", (before, *arguments))

    def _atom(self, parsed: Parse) -> Node:
        kind = _kind(parsed)
        if isinstance(parsed, lark.Token):
            token = parsed.value
            ops = {"NAME": "sym", "NUMBER": "num", "REDUCTION": "big", "CONSTANT": "const"}
            ops["AT"] = "evaluated"
            return Node(ops.get(kind, kind.lower()), (), token.text, spelling=token.spelling)
        opener, *parts = parsed.children
        text = opener.value.text
        if kind == "fraction":
            return self._fraction(*parts)
        if kind == "binomial":
            return call("binomial", *map(self._atom, parts))
        if kind == "accent":
            return accented(opener.value, self._atom(parts[0]))
        if kind == "matrix":
            return self._matrix(text, parts[0])
        entries = self._entries(parts[0].children)
        if not entries:
            raise Unreadable("a pair of brackets is empty")
        if kind == "bars":
            return call("abs" if text == "|" else "norm", _opened(Node("brackets", entries)))
        brackets = Node("brackets", entries, text)
        return brackets if kind == "brackets" else _opened(brackets, conditions=False)

    def _entries(self, children: list[Parse]) -> tuple[Node, ...]:
        """The entries of a list, with each chain of relations as one entry."""
        entries: list[Node] = []
        relation, last = "", NONE
        for child in children:
            if _kind(child) == "sum":
                side = self.sum(child)
                if relation and entries:
                    link = Node("rel", (last, side), relation)
                    before = entries.pop()
                    entries.append(link if before is last else Node("all", (before, link)))
                else:
                    entries.append(side)
                relation, last = "", side
            elif _kind(child) == "RELATION":
                relation = child.value.text
            elif _kind(child) == "GIVEN":
                entries.append(GIVEN)
        return tuple(closed_up(entries, "stack"))

    def _matrix(self, kind: str, parsed: Parse) -> Node:
        rows: list[list[Parse]] = [[]]
        for child in parsed.children:
            rows.append([]) if _kind(child) == "ROW" else rows[-1].append(child)
        cells = [entries for row in rows if (entries := self._entries(row))]
        if not cells:
            raise Unreadable("a matrix is empty")
        if kind == "cases":
            return Node("cases", tuple(Node("row", entries) for entries in cells))
        lines = [row[0] if row[0].op == "dots" else Node("row", row) for row in cells]
        return Node("matrix", tuple(closed_up(lines, "stack")))

    def _fraction(self, above: Parse, below: Parse) -> Node:
        top, bottom = _only_run(above), _only_run(below)
        if top and bottom and _differentiates(top[0], bottom):
            return self._derivative(self._items(top), self._items(bottom))
        return Node("div", (self._atom(above), self._atom(below)))

    def _derivative(self, top: list[Node], bottom: list[Node]) -> Node:
        order = top[0].args[-1] if top[0].args else NONE
        groups: list[list[Node]] = []
        for item in bottom:
            if item.op == "partial" or item == symbol("d"):
                groups.append([])
            elif item.op == "apply" and item.args[0] == symbol("d"):
                groups.append([item.args[1]])
            elif groups:
                groups[-1].append(item)
        targets = [self._product(group) for group in groups]
        if order == TWO and len(targets) == 1:
            base, power = (*targets[0].args, NONE, NONE)[:2]
            is_power = targets[0].op == "pow" and power.text in ("2", "4")
            target = Node("pow", (base, TWO)) if power.text == "4" else base
            targets = [target if is_power else targets[0]] * 2
        if not targets or order not in (NONE, TWO) or len(targets) > 2:
            raise Unreadable("only first and second derivatives are read")
        if top[1:]:
            return Node("diff", (self._product(top[1:]), *targets))
        return Node("operator", tuple(targets))

    def _product(self, items: list[Node]) -> Node:
        if not items:
            raise Unreadable("an operator has nothing to act on")
        if slashed := self._slashed_derivative(items):
            return self._product(slashed)
        factors: list[Node] = []
        while items:
            item, items = items[0], items[1:]
            if item.op == "evaluated":
                factors = [Node("at", (multiplied(*factors), item.args[0]))]
            elif item.op == "count" and items:
                factors.append(call("count", _opened(items[0], conditions=False)))
                items = items[1:]
            elif item.op == "sign" and item.text != "×":
                if not factors or not items:
                    raise Unreadable(f"a {item.text} lacks an operand")
                factors, items = self._infix(item.text, factors, items)
            elif item.op in _OPERATORS:
                end = self._reach(item, items)
                factors.append(self._operated(item, items[:end]))
                items = items[end:]
            elif item.op != "sign":
                factors.append(_opened(item))
        return multiplied(*closed_up(factors, "prod"))

    def _slashed_derivative(self, items: list[Node]) -> list[Node]:
        """The run with a leading ∂a/∂b as one item, or nothing if it does not start so."""
        slash = next((at for at, item in enumerate(items) if item.text == "/"), 0)
        marks = [items[0], *items[slash + 1 : slash + 2]]
        is_d = [m.op == "partial" or (m.args or (m,))[0] == symbol("d") for m in marks]
        if not slash or not all(is_d) or not items[slash + 2 :]:
            return []
        end = len(items) if slash > 1 else slash + 3
        return [self._derivative(items[:slash], items[slash + 1 : end]), *items[end:]]

    def _infix(
        self, sign: str, factors: list[Node], items: list[Node]
    ) -> tuple[list[Node], list[Node]]:
        if "dots" in (items[0].op, factors[-1].op):
            return factors, items
        end = 1
        if items[0].op in _OPERATORS:
            end += self._reach(items[0], items[1:])
        elif sign == "/":
            end = _span(items, lambda item: item.op not in ("sign", *_OPERATORS))
            end = (
                1 if end > 1 and self._styled("tight slash") != (items[0].op == "brackets") else end
            )
        elif items[1:] and items[0].op == "transpose":
            return factors, items
        right = self._product(items[:end])
        op = {"/": "div", "·": "dot", "⊙": "hadamard"}[sign]
        self._count_operator()
        return [Node(op, (multiplied(*closed_up(factors, "prod")), right))], items[end:]

    def _count_operator(self) -> None:
        self.operators += 1
        if self.operators > MAX_OPERATORS * 10:
            raise Unreadable(f"one side has over {MAX_OPERATORS * 10} operators")

    def _reach(self, operator: Node, items: list[Node]) -> int:
        """How many of the following items an operator acts on."""
        if sum(item.op in _OPERATORS for item in items) > MAX_OPERATORS:
            raise Unreadable(f"one term has over {MAX_OPERATORS} operators")
        if not items:
            return 0
        if operator.op == "function":
            if items[0].op in _OPERATORS:
                return 1 + self._reach(items[0], items[1:])
            end = 1 + _span(
                items[1:], lambda item: item.op in ("sym", "num", "pow", "call", "dots")
            )
            if items[0].op not in ("sym", "num", "pow"):
                end = 1
            return 1 if end > 1 and self._styled("tight function") else end
        if operator.op != "big":
            is_named = items[0].symbol.text in words.OBJECTIVES and items[0].symbol.op == "sym"
            return 1 if is_named or items[0].op == "brackets" else len(items)
        if operator.text not in ("sum", "prod") and items[0].op == "brackets":
            return 1
        index = _limits(operator)[0]
        for at, item in enumerate(items):
            if item.op == "big" and at and _limits(item)[0] == index:
                return at - (items[at - 1].op in ("sign", "function"))
        if operator.text == "prod":
            using = [
                at for at, i in enumerate(items) if (index.names or {"i"}) & free_subscripts(i)
            ]
            if using and using[-1] + 1 < len(items) and self._styled("narrow product"):
                return using[-1] + 1
        return len(items)

    def _operated(self, operator: Node, items: list[Node]) -> Node:
        self._count_operator()
        body = self._product(items)
        if operator.op == "function":
            return _called(operator, body)
        if operator.op == "operator":
            return Node("diff", (body, *operator.args))
        if operator.op == "big":
            is_open = operator.text == "sum" and (
                items[0].op != "brackets" or items[0].text == "scripted"
            )
            return Node("reduce", (body, *_limits(operator)), operator.text, "open" * is_open)
        target, order = operator.args
        if order not in (NONE, TWO) or (operator.op == "partial" and target == NONE):
            raise Unreadable("a derivative does not say what it is taken with respect to")
        return Node("diff", (body, *[target] * (1 + (order == TWO))), "∇")


def _span(items: list[Node], belongs: Any) -> int:
    return next((at for at, item in enumerate(items) if not belongs(item)), len(items))


def _opened(node: Node, conditions: bool = True) -> Node:
    """What a pair of brackets stands for on its own."""
    if node.op != "brackets":
        return node
    if node.text == "⟨" and len(node.args) == 2:
        return Node("dot", node.args)
    if len(node.args) > 1:
        return Node("tuple", node.args)
    is_condition = conditions and node.args[0].op in ("rel", "all")
    return call("indicator", node.args[0]) if is_condition else node.args[0]


def _called(function: Node, *arguments: Node) -> Node:
    lower, power = function.args
    if lower not in (NONE, symbol("e")):
        if function.text != "log":
            return Node("call", (*arguments, lower), function.text)
        return Node("div", (call("log", *arguments), call("log", lower)))
    if function.text == "logit" and power == negated(ONE):
        return call("sigmoid", *arguments)
    result = Node("call", arguments, function.text, spelling=function.spelling)
    return result if power == NONE else Node("pow", (result, power))


def _limits(operator: Node) -> tuple[Node, Node, Node, Node]:
    """The index, first value, last value and condition that are written on a sum."""
    lower, last = operator.args
    parts = [p for p in (lower.args if lower.op == "tuple" else (lower,)) if p not in (GIVEN, NONE)]
    indices, first, conditions = [], NONE, []
    for part in parts:
        left, right = (*part.args, NONE, NONE)[:2]
        if part.is_letter or part.op == "transpose":
            indices.append(part)
        elif part.op == "all" and left.op == right.op == "rel":  # 1 ≤ i ≤ n
            indices.append(left.args[1])
            first, last = left.args[0], right.args[1]
        elif (
            part.text == "=" and not left.has("num") and not free_subscripts(left) and first == NONE
        ):
            indices.append(left)
            first = right
        else:
            conditions.append(part)
            if not indices and part.op == "rel":
                indices.append(left if left.is_letter else (left.args or (left,))[0])
    indices = [symbol(i.args[0].text + "'") if i.op == "transpose" else i for i in indices]
    if not all(index.is_letter for index in indices):
        raise Unreadable("the limits of a sum are not understood")
    index = Node("tuple", tuple(indices)) if indices[1:] else (indices or [NONE])[0]
    first = ONE if first == NONE and last != NONE else first
    return index, first, last, Node("all", tuple(conditions)) if conditions else NONE


def _trailing_sum(term: Node) -> Node | None:
    while term.op in ("neg", "mul", "dot"):
        term = term.args[-1]
    return term if term.op == "reduce" and term.text == "sum" else None


def _only_run(braces: Parse) -> list[Parse]:
    entries = braces.children[1].children
    is_run = len(entries) == 1 and _kind(entries[0]) == "sum" and len(entries[0].children) == 1
    return list(entries[0].children[0].children) if is_run else []


def _differentiates(top: Parse, bottom: list[Parse]) -> bool:
    heads = [item.children[0] if _kind(item) == "item" else item for item in (top, bottom[0])]
    texts = {head.value.text if isinstance(head, lark.Token) else "" for head in heads}
    return texts <= {"∂", "d", "δ"} and len(bottom) > 1
