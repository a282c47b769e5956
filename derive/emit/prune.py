"""Cutting from a piece of the runtime the branches that one model can never take."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator
from functools import cache

# For each trait, the tests in the runtime that are false whenever a model lacks it.
GUARDS = {
    "mixture": r"\b([\w.]*spec\.)?mixture",
    "corners": r"has_corners\(\w+\)|self\.has_corners",
    "frequency": r"[\w.\[\]]+\.frequency",
    "coefficients": r"\w+\.coefficients|[\w.]+\.bases",
    "prior": r"[\w.]*(objective|spec|self)\.prior",
    "positive_definite": r"[\w.\[\]]+\.structure == 'positive_definite'",
    "simplex": r"[\w.\[\]]+\.structure == 'simplex'",
}

Edit = tuple[int, int, list[str]]  # the lines from one place up to another, and their replacement


@cache
def pruned(text: str, lacking: frozenset[str]) -> str:
    """One top-level statement, without what only the `lacking` traits reach."""
    if not lacking:
        return text
    head, *methods = re.split(r"\n\n(?=    (?:def |@))", text)
    if methods and re.search(r"(?m)^class (?!_:)", head):  # few of them need to be parsed
        shortened = (
            pruned(f"class _:\n{method}", lacking).partition("\n")[2] for method in methods
        )
        return "\n\n".join([head, *shortened])
    tests = "\n".join(line for line in text.replace('"', "'").splitlines() if "if " in line)
    guard = re.compile("|".join(GUARDS[trait] for trait in sorted(lacking)))
    if not guard.search(tests):
        return text
    lines = text.splitlines()
    for start, stop, new in sorted(_edits(ast.parse(text), lines, guard), reverse=True):
        lines[start:stop] = new
    return text if lines == text.splitlines() else _without_unread("\n".join(lines))


def _is_false(test: ast.expr, guard: re.Pattern[str]) -> bool:
    match test:
        case ast.BoolOp(op=ast.And(), values=values):
            return any(_is_false(value, guard) for value in values)
        case ast.BoolOp(values=values):
            return all(_is_false(value, guard) for value in values)
        case ast.NamedExpr(value=value):
            return _is_false(value, guard)
        case ast.Compare(ops=[ast.In()], comparators=[container]):
            return _is_false(container, guard)
        case ast.Call(func=ast.Name(id="any"), args=[ast.GeneratorExp(elt=element)]):
            return _is_false(element, guard)
        case ast.Call(
            func=ast.Name(id="next"),
            args=[ast.GeneratorExp(generators=[loop]), ast.Constant(value=None)],
        ):
            return any(_is_false(condition, guard) for condition in loop.ifs)
    return bool(guard.fullmatch(ast.unparse(test)))


def _is_idle(statement: ast.stmt, guard: re.Pattern[str]) -> bool:
    """Whether a statement does nothing at all."""
    match statement:
        case ast.If(test=test, orelse=others) if _is_false(test, guard):
            return all(_is_idle(other, guard) for other in others)
        case ast.For(orelse=[], body=[ast.If(ast.UnaryOp(ast.Not(), test), [ast.Continue()]), *_]):
            return _is_false(test, guard)
        case ast.For(orelse=[], body=body):
            return all(_is_idle(inner, guard) for inner in body)
    return False


def _edits(node: ast.AST, lines: list[str], guard: re.Pattern[str]) -> Iterator[Edit]:
    for name in ("body", "orelse"):
        block = getattr(node, name, None)
        if not isinstance(block, list):
            continue
        keeps_some = not all(_is_idle(statement, guard) for statement in block)
        for statement in block:
            start, stop = statement.lineno - 1, statement.end_lineno
            is_elif = lines[start].lstrip().startswith("elif ")
            if _is_idle(statement, guard) and (keeps_some or is_elif):
                while lines[start - 1].lstrip().startswith("#") and not is_elif:
                    start -= 1
                yield start, stop, []
            elif not is_elif and (kept := _other_branch(statement, lines, guard)):
                yield start, stop, kept
            else:
                yield from _edits(statement, lines, guard)


def _other_branch(statement: ast.stmt, lines: list[str], guard: re.Pattern[str]) -> list[str]:
    """What is left of an `if` whose test is false, where that needs no reformatting."""
    if not (
        isinstance(statement, ast.If) and statement.orelse and _is_false(statement.test, guard)
    ):
        return []
    rest = lines[statement.orelse[0].lineno - 1 : statement.end_lineno]
    if rest[0].lstrip().startswith("elif "):
        return [rest[0].replace("elif ", "if ", 1), *rest[1:]] * rest[0].endswith(":")
    if any(other.lineno != other.end_lineno for other in statement.orelse):
        return []
    return textwrap.indent(textwrap.dedent("\n".join(rest)), " " * statement.col_offset).split("\n")


def _without_unread(text: str) -> str:
    """Local variables that only the cut branches read are dropped, or marked as unused."""
    lines = text.splitlines()
    functions = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    for function in functions:
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        read = {name.id for name in names if not isinstance(name.ctx, ast.Store)}
        for node in (n for n in ast.walk(function) if isinstance(n, ast.Assign | ast.For)):
            target = node.target if isinstance(node, ast.For) else node.targets[0]
            targets = [name for name in ast.walk(target) if isinstance(name, ast.Name)]
            unread = [name for name in targets if name.id not in read and name.id[0] != "_"]
            is_pure = not any(isinstance(part, ast.Call | ast.For) for part in ast.walk(node))
            if unread == targets and unread and is_pure and node in function.body[:-1]:
                del lines[node.lineno - 1 : node.end_lineno]
                return _without_unread("\n".join(lines))
            if unread:
                at = unread[0].lineno - 1
                lines[at] = re.sub(rf"\b{unread[0].id}\b", "_", lines[at], count=1)
                lines[at] = re.sub(r"for (\w+), _ in (.*)\.items\(\):", r"for \1 in \2:", lines[at])
                return _without_unread("\n".join(lines))
    return text
