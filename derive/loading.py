"""Finding the model that a command's MODEL argument names."""

from __future__ import annotations

import difflib
import importlib
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from derive import models
from derive.language.errors import ModelError

if TYPE_CHECKING:
    from derive.model import Model
    from derive.runtime.estimator import Estimator


def load_model(reference: str) -> Model:
    """A shipped model by its name, or the `model` that a Python file defines."""
    from derive.model import Model  # late, so that naming a shipped estimator needs no SymPy

    if reference in models.names():
        found = importlib.import_module(f"derive.models.{reference}").model
    elif Path(reference).is_file():
        found = _run(Path(reference)).get("model")
    else:
        close = difflib.get_close_matches(reference.lower(), models.names(), n=1)
        close = close or [name for name in models.names() if name.startswith(reference.lower())]
        hint = f"Did you mean {close[0]}?" if close else "`derive list` shows the shipped models."
        raise ModelError(f"{reference} is neither a shipped model nor a file. {hint}")
    if not isinstance(found, Model):
        raise ModelError(f"{reference} does not define `model`, as in model = Model(...).")
    return found


def load_estimator(reference: str) -> Estimator:
    """As `load_model`, but a shipped model is not compiled again, and so needs no SymPy."""
    if reference in models.names():
        return importlib.import_module(f"derive.generated.{reference}").estimator()
    return load_model(reference).compile().estimator()


def _run(path: Path) -> dict[str, object]:
    sys.path.insert(0, str(path.parent))
    try:
        return runpy.run_path(str(path))
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{path} could not be run: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
