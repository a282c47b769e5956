"""The way from the runtime to the adapters, which a standalone estimator does not have."""

from __future__ import annotations

import importlib
from typing import Any


def adapter(name: str) -> Any:
    """The adapter module of that name, loaded on first use."""
    package, _, module = __name__.rpartition(".runtime.")
    if module != "extensions":
        raise NotImplementedError(
            f"A standalone estimator leaves out the adapter for {name}. "
            "Use the module that model.compile() returns."
        )
    return importlib.import_module(f"{package}.adapters.{name}")
