"""A limit on the work that a SymPy call may do, since some never return."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
CALLS_A_SECOND = 1_000_000  # roughly, on a laptop


class _Spent(BaseException):
    """Not an `Exception`, which SymPy would catch and carry on."""


def within_budget(work: Callable[[], Result], seconds: float) -> Result | None:
    """The result of `work`, or None if it takes more than about `seconds`.

    Function calls are counted rather than time, so a busy machine reaches the same derivation,
    and no signal or thread is needed. Inside another budget, only the outer one applies.
    """
    outer, left = sys.gettrace(), seconds * CALLS_A_SECOND
    if getattr(outer, "is_budget", False):
        return work()

    def count(*_: object) -> None:
        nonlocal left
        left -= 1
        if left < 0:
            raise _Spent

    count.is_budget = True  # type: ignore[attr-defined]
    sys.settrace(count)
    try:
        return work()
    except _Spent:
        return None
    finally:
        sys.settrace(outer)
