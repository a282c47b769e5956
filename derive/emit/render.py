"""A module's text, through its Jinja template."""

from __future__ import annotations

import itertools
import sys

from derive.emit import formatting
from derive.emit.bundle import bundle
from derive.emit.module import Module
from derive.templating import render

_ERRORS = ("ConvergenceError", "DataError", "FitError", "NoMaximumError", "NotIdentifiedError")
_FUNCTIONS = ("fit", "fit_groups", "gradient", "hessian", "load", "loglik")
_IN_TEMPLATE = ("Array", "Fit", "GroupFits", "load_fit")
_IMPORT_WIDTH = 88  # ruff's default, so that the imports are in order at either width
_OWN_IMPORTS = (
    "from collections.abc import Mapping",
    "from functools import cache",
    "from typing import Any",
    "import numpy as np",
)


def render_module(module: Module, standalone: bool) -> str:
    names = {*module.runtime_names, *_ERRORS, *_IN_TEMPLATE}
    names.update(["with_declared_names"] if module.renamed else [])
    names.update(["Accumulator"] if module.sufficient else [])
    imports, runtime = bundle(names, module.lacking) if standalone else ([], "")
    uses_numpy = any("np." in line for f in module.functions for line in f.body + module.record)
    own = _OWN_IMPORTS if uses_numpy else _OWN_IMPORTS[:-1]
    return render(
        "estimator.py.jinja",
        module=module,
        imports=_import_groups({*imports, *own, *["import sys"] * standalone}),
        runtime_names=[] if standalone else sorted(names, key=_import_order),
        exports=sorted([*_ERRORS, *_FUNCTIONS, *["accumulator"] * bool(module.sufficient)]),
        runtime=runtime,
        docstring_text=formatting.docstring_text,
        docstring=formatting.docstring,
        definition=formatting.definition,
        literal=formatting.literal,
        statement=formatting.statement,
        returning=lambda code: "\n".join(formatting.statement("return ", code)),
    )


def _import_order(name: str) -> tuple[bool, bool, str]:
    """Constants, classes and then functions."""
    return name[0].islower(), not name.isupper(), name.lower()


def _from_import(start: str, names: list[str]) -> str:
    line = f"{start}import {', '.join(names)}"
    if len(line) <= _IMPORT_WIDTH:
        return line
    return "\n".join([f"{start}import (", *(f"    {name}," for name in names), ")"])


def _import_groups(lines: set[str]) -> list[list[str]]:
    """The standard library's imports and then the others, with those from one module joined."""
    groups: list[list[str]] = [[], []]
    ordered = sorted(lines, key=lambda line: (line.startswith("from"), line.split()[1], line))
    for start, members in itertools.groupby(ordered, lambda line: line.partition("import ")[0]):
        names = [line.partition("import ")[2] for line in members]
        names = sorted(names, key=_import_order) if start else names
        for line in [_from_import(start, names)] if start else [f"import {n}" for n in names]:
            package = line.split()[1].partition(".")[0]
            groups[package not in sys.stdlib_module_names].append(line)
    return [group for group in groups if group]
