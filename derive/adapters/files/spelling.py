"""How cells spell numbers and absence. Python and Arrow both read these patterns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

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


def spelt(cell: str, pattern: str) -> bool:
    return re.fullmatch(pattern, cell, re.IGNORECASE) is not None


def possible_marks(cell: str) -> list[str]:
    """The decimal marks under which the cell is a number."""
    return [mark for mark, pattern in NUMBER.items() if spelt(cell, pattern)]


def is_number(cell: str) -> bool:
    return bool(possible_marks(cell))


def proven_marks(cells: Iterable[str]) -> list[str]:
    """The decimal marks that some cell cannot do without, the commonest first."""
    counts = Counter(marks[0] for cell in cells if len(marks := possible_marks(cell)) == 1)
    return [mark for mark, _ in counts.most_common()]


def as_float(cell: str, mark: str) -> float:
    digits = re.sub(f"[{OTHER_MARK[mark]}{SPACERS}]", "", cell)
    return float(digits.replace(mark, ".").replace("−", "-"))
