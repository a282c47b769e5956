"""One fit for each group of rows."""

from __future__ import annotations

from dataclasses import dataclass

from derive.runtime.spec import Array, Values


@dataclass(frozen=True)
class GroupFits:
    """Arrays with the sorted groups along their first axis. A refused group is NaN."""

    groups: Array
    params: Values
    stderr: Values
    loglik: Array
    status: Array  # "maximum", "boundary", or the reason why the group was refused
