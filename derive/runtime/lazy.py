"""An attribute that is worked out when first read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class lazy:
    """`functools.cached_property` without the lock that Python 3.11 takes on each first read."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        if owner is None:
            return self
        value = owner.__dict__[self.compute.__name__] = self.compute(owner)
        return value
