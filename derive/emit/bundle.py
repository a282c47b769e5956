"""The runtime pieces that a module uses, as text to put below it in a standalone file."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_RUNTIME = Path(__file__).parent.parent / "runtime"
_PACKAGE = "derive.runtime"
_TOP_LEVEL = (ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)


@dataclass(frozen=True)
class Piece:
    """One top-level statement of the runtime."""

    names: tuple[str, ...]
    text: str
    uses: frozenset[str]


@cache
def runtime_exports() -> dict[str, str]:
    """The names that generated code may import, each with the runtime module that has it."""
    tree = ast.parse((_RUNTIME / "__init__.py").read_text(encoding="utf-8"))
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
    return {alias.name: str(node.module) for node in imports for alias in node.names}


@cache
def _pieces() -> tuple[list[Piece], dict[str, str]]:
    """Every statement, each module after those it imports, and the outside imports by name."""
    pieces: list[Piece] = []
    imports: dict[str, str] = {}
    seen: set[str] = set()

    def read(module: str) -> None:
        seen.add(module)
        source = (_RUNTIME / f"{module.rpartition('.')[2]}.py").read_text(encoding="utf-8")
        lines = source.splitlines()
        previous_end = 0
        for node in ast.parse(source).body:
            if isinstance(node, ast.ImportFrom) and str(node.module).startswith(_PACKAGE):
                if node.module not in seen:
                    read(str(node.module))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                    imports[alias.asname or alias.name] = f"{origin}import {ast.unparse(alias)}"
            elif isinstance(node, _TOP_LEVEL):
                text = "\n".join(lines[previous_end : node.end_lineno]).strip("\n")
                uses = {found.id for found in ast.walk(node) if isinstance(found, ast.Name)}
                pieces.append(Piece(_defined(node), text, frozenset(uses)))
            previous_end = node.end_lineno or 0

    for module in sorted(set(runtime_exports().values())):
        if module not in seen:
            read(module)
    return pieces, imports


def _defined(node: ast.stmt) -> tuple[str, ...]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return (node.name,)
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]  # type: ignore[attr-defined]
    names = (found for target in targets for found in ast.walk(target))
    return tuple(found.id for found in names if isinstance(found, ast.Name))


def runtime_names() -> list[str]:
    """Every top-level name of the runtime. They share a file when bundled, so none may repeat."""
    return [name for piece in _pieces()[0] for name in piece.names]


def bundle(names: Iterable[str]) -> tuple[list[str], str]:
    """The import lines and the definitions that `names` need, directly or not."""
    pieces, imports = _pieces()
    by_name = {name: piece for piece in pieces for name in piece.names}
    needed, pending = set(), list(names)
    while pending:
        name = pending.pop()
        if name not in needed:
            needed.add(name)
            pending += by_name[name].uses if name in by_name else ()
    text = "\n\n\n".join(piece.text for piece in pieces if needed.intersection(piece.names))
    return sorted(line for name, line in imports.items() if name in needed), text
