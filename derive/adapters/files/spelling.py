"""How cells spell numbers and absence. Python and Arrow both read these patterns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

MISSING = r"|na|n/a|#n/a|nan|null|\.|\?"
TRUE, FALSE = "true|yes", "false|no"
SPACERS = " \u00a0\u202f'’"  # between thousands
OTHER_MARK = {".": ",", ",": "."}
# By decimal mark. A spelling such as 1,234 is in both.
NUMBER = {
    mark: (
        f"[-+−]?(?:(?:[1-9][0-9]{{0,2}}(?:[{other}{SPACERS}][0-9]{{3}})+|[0-9]+)"
        f"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in OTHER_MARK.items()
}


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def spelt(cell: str, pattern: str) -> bool:
    return _compiled(pattern).fullmatch(cell) is not None


def possible_marks(cell: str) -> list[str]:
    """The decimal marks under which the cell is a number."""
    return [mark for mark, pattern in NUMBER.items() if spelt(cell, pattern)]


def is_number(cell: str) -> bool:
    return spelt(cell, NUMBER["."]) or spelt(cell, NUMBER[","])


def proven_marks(cells: Iterable[str]) -> list[str]:
    """The decimal marks that some cell cannot do without, the commonest first."""
    counts = Counter(marks[0] for cell in cells if len(marks := possible_marks(cell)) == 1)
    return [mark for mark, _ in counts.most_common()]
