"""Subscripts, superscripts and accents: an index, a power, a transpose or part of a name."""

from __future__ import annotations

from dataclasses import replace

from derive.checker import vocabulary as words
from derive.checker.habits import Habits
from derive.checker.latex import latex
from derive.checker.lexer import Token
from derive.checker.tree import ONE, Node, call, negated, number, reduction, symbol

_TRANSPOSE = symbol("T")


def accented(accent: Token, inner: Node) -> Node:
    if accent.text == "sqrt":
        return call("sqrt", inner)
    if inner.op == "sym" and not (accent.text == "bar" and inner.args[:1] == (symbol("i"),)):
        inner = replace(inner, spelling=f"{accent.spelling}{{{inner.spelling or inner.text}}}")
        if accent.text == "hat":
            return replace(inner, mark="hat")
        return replace(inner, text=f"{accent.text} {inner.text}")
    if accent.text == "bar":
        return reduction("mean", inner)
    return inner.rewritten(lambda node: accented(accent, node) if node.is_letter else node)


def scripted(base: Node, scripts: list[tuple[str, Node]], habits: Habits) -> Node:
    """`base` with its scripts applied: first those that pick or name, then powers."""
    powers = []
    for kind, script in scripts:
        named = _named(base, kind, script, habits) if kind in "_^" else None
        if named:
            base = named
        else:
            powers.append((kind, script))
    for kind, script in powers:
        if kind == "!":
            base = call("factorial", base)
        elif kind == "'" or script == _TRANSPOSE:
            base = Node("transpose", (base,), spelling="'" if kind == "'" else f"^{latex(script)}")
        elif script == negated(_TRANSPOSE):
            base = Node("transpose", (Node("pow", (base, negated(ONE))),))
        else:
            base = Node("pow", (base, script))
    return base


def _named(base: Node, kind: str, script: Node, habits: Habits) -> Node | None:
    """`base` with a script that is no power, or None for one that is."""
    tag = script.text.lower() if script.is_letter else ""
    counts = script.names and script.names <= habits.counters and script.op in ("sym", "add")
    is_bracketed = script.spelling == "()"
    is_count = (counts and (kind == "_" or is_bracketed or script.names == {"t"})) or (
        kind == "^" and is_bracketed and (script.op == "num" or script.text == "t")
    )
    if tag in words.ESTIMATE_TAGS or tag in words.STEP_TAGS or is_count:
        mark = "hat" if tag in words.ESTIMATE_TAGS else "step"
        if base.op != "sym":
            return base.rewritten(lambda n: replace(n, mark=mark) if n.is_letter else n)
        return _respelt(replace(base, mark=mark), kind, script)
    if base.op != "sym":
        return _subscripted_value(base, script, habits) if kind == "_" else None
    if kind == "^":
        is_index = is_bracketed and script.is_letter and script.text in habits.indices
        if is_index:
            spelling = (base.spelling or base.text) + "^{(#)}"
            return replace(base, args=(script, *base.args), spelling=spelling)
        is_word = tag in words.OTHER_ESTIMATE_TAGS
        return _respelt(replace(base, text=f"{base.text}_{tag}"), kind, script) if is_word else None
    if base.text in ("𝟙", "I") and script.has("rel"):
        return script if script.op == "call" else call("indicator", script)
    if is_bracketed:
        return call("order", base, script)
    if base.text == "𝓘" and script.op == "tuple":  # a block of the information
        return base.with_args(*script.args)
    subscripts = _subscripts(script)
    is_tag = [s.is_letter and s.text.rstrip("'") not in habits.indices for s in subscripts]
    tags = [s.text for s, tagged in zip(subscripts, is_tag, strict=True) if tagged]
    kept = [s for s, tagged in zip(subscripts, is_tag, strict=True) if not tagged]
    if any(tag.lower() in words.ESTIMATE_TAGS for tag in tags):
        base, tags = replace(base, mark="hat"), []
    # A parameter written under a function's name, as in h_θ, is not part of the name.
    is_function = base.text in habits.functions | words.DENSITIES and base.text not in habits.values
    if tags and not (is_function and base.text not in words.OBJECTIVES):
        base = replace(base, text=f"{base.text}_{''.join(tags)}")
    if not kept:
        return _respelt(base, kind, script)
    return base.with_args(*base.args, *kept)


def _respelt(base: Node, kind: str, script: Node) -> Node:
    text = f"({latex(script)})" if script.spelling == "()" else latex(script)
    return replace(base, spelling=f"{base.spelling or base.text}{kind}{{{text}}}")


def _subscripts(script: Node) -> list[Node]:
    if script.op == "num" and len(script.text) == 2 and script.text.isdigit():
        return [number(digit) for digit in script.text]
    parts = script.args if script.op in ("mul", "tuple") else (script,)
    return [
        symbol(part.args[0].text + "'") if part.op == "transpose" else part
        for part in parts
        if part.op != "given"
    ]


def _subscripted_value(base: Node, script: Node, habits: Habits) -> Node:
    if base.op == "call" and base.text in ("norm", "abs"):
        return call("norm1", *base.args) if script == ONE else base
    subscripts = _subscripts(script)
    if all(s.op == "num" or s.text in habits.indices or s.args for s in subscripts) and not (
        script.has("rel", "matrix")
    ):
        return call("entry", base, *subscripts)
    return Node("at", (base, script))
