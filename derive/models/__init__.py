"""The shipped likelihoods: one SymPy script each, which defines `model`."""

from __future__ import annotations

import pkgutil


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))
