"""A module's text, through its Jinja template."""

from __future__ import annotations

import itertools
import sys

from derive.emit import formatting
from derive.emit.bundle import bundle
from derive.emit.module import Module
from derive.templating import render

_PUBLIC = ("ConvergenceError", "DataError", "FitError", "NoMaximumError", "NotIdentifiedError")
_ANNOTATIONS = ("Array", "Fit", "GroupFits")
_OWN_IMPORTS = (
    "from collections.abc import Mapping",
    "from functools import cache",
    "from typing import Any",
    "import numpy as np",
)


def render_module(module: Module, standalone: bool) -> str:
    names = sorted({*module.runtime_names, *_PUBLIC, *_ANNOTATIONS})
    imports, runtime = bundle(names) if standalone else ([], "")
    uses_numpy = any("np." in line for f in module.functions for line in f.body + module.record)
    own = _OWN_IMPORTS if uses_numpy else _OWN_IMPORTS[:-1]
    return render(
        "estimator.py.jinja",
        module=module,
        imports=_import_groups({*imports, *own}),
        runtime_names=[] if standalone else sorted(names, key=lambda n: (n.islower(), n.lower())),
        errors=_PUBLIC,
        runtime=runtime,
        docstring_text=formatting.docstring_text,
        statement=formatting.statement,
    )


def _import_groups(lines: set[str]) -> list[list[str]]:
    """The standard library's imports and then the others, with those from one module joined."""
    groups: list[list[str]] = [[], []]
    ordered = sorted(lines, key=lambda line: (line.startswith("from"), line.split()[1], line))
    for start, members in itertools.groupby(ordered, lambda line: line.partition("import ")[0]):
        names = [line.partition("import ")[2] for line in members]
        for line in (
            [f"{start}import {', '.join(names)}"] if start else [f"import {n}" for n in names]
        ):
            package = line.split()[1].partition(".")[0]
            groups[package not in sys.stdlib_module_names].append(line)
    return [group for group in groups if group]
