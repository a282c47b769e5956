"""Optional packages, and the message that a missing one gives."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = (error.name or module).partition(".")[0]
        raise ModuleNotFoundError(
            f"This needs {package}, which is not installed. "
            f'In a clone of derive, run: pip install ".[{extra}]"',
            name=package,
        ) from None
