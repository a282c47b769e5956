"""A likelihood compiler: state a likelihood in SymPy, get its derivation and a NumPy estimator.

Names load on first use, so that importing a generated estimator never imports SymPy.
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from derive.checker import check as check
    from derive.checker import check_file as check_file
    from derive.checker import check_text as check_text
    from derive.derivation import Derivation as Derivation
    from derive.language.domains import Binary as Binary
    from derive.language.domains import Count as Count
    from derive.language.domains import Design as Design
    from derive.language.domains import Label as Label
    from derive.language.domains import NonNegative as NonNegative
    from derive.language.domains import Positive as Positive
    from derive.language.domains import PositiveDefinite as PositiveDefinite
    from derive.language.domains import Real as Real
    from derive.language.domains import Simplex as Simplex
    from derive.language.domains import Slope as Slope
    from derive.language.domains import Unit as Unit
    from derive.model import Model as Model

# For each module, its public names; `public=own` where the two differ.
_PUBLIC = {
    "model": "Model",
    "derivation": "Derivation",
    "language.errors": "ModelError",
    "language.domains": (
        "Real Positive NonNegative Unit Count Binary Simplex PositiveDefinite Label Design Slope"
    ),
    "combinators.censoring": "censored interval_censored truncated",
    "combinators.inflation": "zero_inflated",
    "combinators.mixture": "mixture",
    "combinators.regression": "regression",
    "checker": "check check_file check_text",
    "runtime.inference.fit": "Fit load=load_fit",
    "runtime.inference.comparison": "compare=compare_fits lr_test=likelihood_ratio_test",
    "runtime.errors": "FitError DataError NoMaximumError NotIdentifiedError ConvergenceError",
}
_HOMES = {
    entry.partition("=")[0]: (module, entry.rpartition("=")[2])
    for module, entries in _PUBLIC.items()
    for entry in entries.split()
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'derive' has no attribute {name!r}")
    module, attribute = _HOMES[name]
    return getattr(importlib.import_module(f"derive.{module}"), attribute)


def __dir__() -> list[str]:
    return __all__


# In a checkout, generated/ and templates/ stand beside this package instead of inside it.
if not os.path.isdir(os.path.join(__path__[0], "templates")):
    __path__.append(os.path.dirname(__path__[0]))
