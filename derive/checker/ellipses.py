"""Reading `a_1 + a_2 + … + a_n`, and products and lists like it, as one reduction."""

from __future__ import annotations

from derive.checker.tree import Node, Unreadable, reduction, symbol

_RUNNING = symbol("ι")


def closed_up(entries: list[Node], kind: str) -> list[Node]:
    """The entries, with each run around an ellipsis replaced by a reduction of `kind`."""
    at = next((at for at, entry in enumerate(entries) if entry.op == "dots"), None)
    if at is None or at == 0 or at + 1 == len(entries):
        return entries
    last = entries[at + 1]
    start, found = at, None
    while start and (pattern := _pattern(entries[start - 1], last)):
        start, found = start - 1, pattern
    if found is None:
        if kind == "stack":
            return entries
        raise Unreadable("the terms around an ellipsis show no pattern")
    body, first, final = found
    closed = reduction(kind, body, _RUNNING, first, final)
    return [*entries[:start], closed, *closed_up(entries[at + 2 :], kind)]


def _pattern(early: Node, late: Node) -> tuple[Node, Node, Node] | None:
    """The general term of two entries that differ in one subscript, and its two values."""
    ends = set()

    def common(first: Node, second: Node, is_subscript: bool) -> Node:
        if first == second:
            return first
        if is_subscript and first.op == "num":
            ends.add((first, second))
            return _RUNNING
        if (first.op, first.text, len(first.args)) != (second.op, second.text, len(second.args)):
            raise LookupError
        pairs = zip(first.args, second.args, strict=True)
        return first.with_args(*(common(a, b, first.op == "sym") for a, b in pairs))

    try:
        body = common(early, late, False)
    except LookupError:
        return None
    return (body, *ends.pop()) if len(ends) == 1 else None
