"""The runtime pieces that a module uses, as text to put below it in a standalone file."""

from __future__ import annotations

import ast
import re
import symtable
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from derive.emit.prune import pruned

_RUNTIME = Path(__file__).parent.parent / "runtime"
_PACKAGE = "derive.runtime"
# The runtime is formatted, so a statement is found by its indentation, far quicker than by parsing:
# its comments and decorators, its first line, and the lines that are indented or close a bracket.
_STATEMENT = re.compile(r"(?m)^(?:[#@].*\n)*\w.*\n(?:(?:[ )\]}].*)?\n)*")
_LATE_IMPORT = re.compile(rf"(?m)^ +from ({_PACKAGE}[.\w]+) import (?:\([^)]*\)|.*)\n+")


@dataclass(frozen=True)
class Piece:
    """One top-level statement of the runtime."""

    names: tuple[str, ...]
    text: str


@cache
def _source(module: str) -> str:
    path = _RUNTIME.joinpath(*module.split(".")[2:]).with_suffix(".py")
    return path.read_text(encoding="utf-8")


@cache
def runtime_exports() -> dict[str, str]:
    """The names that generated code may import, each with the runtime module that has it."""
    imports = filter(_imports_runtime, ast.walk(ast.parse(_source(f"{_PACKAGE}.__init__"))))
    return {alias.name: str(node.module) for node in imports for alias in node.names}  # type: ignore[attr-defined]


@cache
def runtime_functions() -> frozenset[str]:
    """The names that a generated function must avoid. A search is far quicker than a parse."""
    sources = (path.read_text(encoding="utf-8") for path in _RUNTIME.rglob("*.py"))
    return frozenset(name for text in sources for name in re.findall(r"(?m)^def (\w+)", text))


def _imports_runtime(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and str(node.module).startswith(_PACKAGE)


class _Runtime:
    """Every statement, each module after those it needs to load, and outside imports by name."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.imports: dict[str, str] = {}
        self._seen: set[str] = set()
        self._private: dict[str, str] = {}
        self._pending = sorted(set(runtime_exports().values()))
        while self._pending:
            self._read(self._pending.pop(0))
        self.by_name = {name: piece for piece in self.pieces for name in piece.names}
        self.names = {*self.by_name, *self.imports}

    def _read(self, module: str) -> None:
        if module in self._seen:
            return
        self._seen.add(module)
        source = self._with_own_private_names(module)
        for text in _STATEMENT.findall(source.split('"""', 2)[2]):
            if text.startswith("if TYPE_CHECKING"):
                for statement in ast.parse(text).body[0].body:
                    self._note_import(statement, now=False)
            elif text.startswith(("import ", "from ")):
                self._note_import(ast.parse(text).body[0], now=True)
            else:
                # A function may import a sibling late. In one file there is nothing to import.
                self._pending += _LATE_IMPORT.findall(text)
                self.pieces.append(Piece(_defined(text), _LATE_IMPORT.sub("", text).rstrip("\n")))

    def _with_own_private_names(self, module: str) -> str:
        """The module's text, with a suffix on each private name that an earlier module has too."""
        source = _source(module)
        for name in dict.fromkeys(re.findall(r"(?m)^(?:def |class )?(_[A-Za-z]\w*)", source)):
            if self._private.setdefault(name, module) != module:
                suffix = module.rpartition(".")[2]
                source = re.sub(rf"(?<![\w.])(?<! def ){name}\b", f"{name}_in_{suffix}", source)
        return source

    def _note_import(self, node: ast.stmt, now: bool) -> None:
        if isinstance(node, ast.ImportFrom) and _imports_runtime(node):
            (self._read if now else self._pending.append)(str(node.module))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                line = f"{origin}import {ast.unparse(alias)}"
                if self.imports.setdefault(name, line) != line:
                    self.pieces.append(Piece((name,), line))  # two meanings, which a test reports


_runtime = cache(_Runtime)


def _defined(text: str) -> tuple[str, ...]:
    head = re.search(r"(?m)^(?:def |class )?(\w+(?:, \w+)*)", text)
    return tuple(head[1].split(", ")) if head else ()


@cache
def _globals_read(text: str) -> frozenset[str]:
    def read(table: symtable.SymbolTable) -> Iterator[str]:
        names = (name for name in table.get_identifiers() if name in _runtime().names)
        yield from (name for name in names if table.lookup(name).is_global())
        for child in table.get_children():
            yield from read(child)

    return frozenset(read(symtable.symtable(text, "runtime", "exec")))


def runtime_names() -> list[str]:
    """Every top-level name of the runtime. They share a file when bundled, so none may repeat."""
    runtime = _runtime()
    return [name for piece in runtime.pieces for name in piece.names] + list(runtime.imports)


def bundle(names: Iterable[str], lacking: frozenset[str]) -> tuple[list[str], str]:
    """The import lines and the definitions that `names` need in a model that lacks some traits."""
    runtime = _runtime()
    by_name = runtime.by_name
    needed, pending = set(), list(names)
    while pending:
        name = pending.pop()
        if name not in needed:
            needed.add(name)
            pending += _globals_read(pruned(by_name[name].text, lacking)) if name in by_name else ()
    kept = (pruned(p.text, lacking) for p in runtime.pieces if needed.intersection(p.names))
    return [line for name, line in runtime.imports.items() if name in needed], "\n\n\n".join(kept)
