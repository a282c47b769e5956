"""Finding a model's generated code again, in this process or another."""

from __future__ import annotations

import importlib
import linecache
import sys
from types import ModuleType
from typing import Any

from derive.runtime.spec import Spec


def module_from_source(name: str, text: str) -> ModuleType:
    """The module of that name, made from `text` the first time."""
    if name not in sys.modules:
        module = ModuleType(name)
        # Tracebacks and `inspect` then show the generated lines.
        linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
        exec(compile(text, name, "exec"), module.__dict__)
        module.__dict__["__source__"] = text
        sys.modules[name] = module
    return sys.modules[name]


def home_of(spec: Spec) -> str:
    """The name of the module that holds the model."""
    return spec.log_density.__module__


def estimator_from(home: str, source: str | None) -> Spec:
    module = module_from_source(home, source) if source else importlib.import_module(home)
    return module.estimator()


def reduce_estimator(spec: Spec) -> tuple[Any, ...]:
    """For pickle. A module that was compiled in memory travels as its text."""
    home = home_of(spec)
    source = getattr(sys.modules.get(home), "__source__", None)
    if source is None and home in linecache.cache:
        source = "".join(linecache.getlines(home))
    return estimator_from, (home, source)
