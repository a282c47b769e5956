"""The verdict on one line."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    """In order of gravity: a line with several equations gets the gravest of their verdicts."""

    DEFINITION = "definition"
    RIGHT = "right"
    UNREAD = "unread"
    SLIP = "slip"
    FOLLOWS = "follows"
    WRONG = "wrong"

    @property
    def gravity(self) -> int:
        return list(Verdict).index(self)

    @property
    def is_false(self) -> bool:
        return self in (Verdict.SLIP, Verdict.FOLLOWS, Verdict.WRONG)


@dataclass(frozen=True)
class Counterexample:
    values: dict[str, str]  # of the data, the parameters and any free index
    written: str
    expected: str

    def __str__(self) -> str:
        where = ", ".join(f"{name} = {value}" for name, value in self.values.items())
        subject = f"At {where}, it" if where else "It"
        return f"{subject} gives {self.written} and should give {self.expected}."


@dataclass
class Step:
    line: int
    verdict: Verdict
    reason: str
    formula: str = ""  # as it was read, in LaTeX
    counterexample: Counterexample | None = None
    cause: str = ""
    correction: str = ""  # LaTeX
    model: str = ""
    evidence: int = field(default=0, repr=False)  # how much it says for the reading, if right

    @property
    def details(self) -> list[str]:
        return [
            *[str(self.counterexample)] * bool(self.counterexample),
            *[f"Likely cause: {self.cause}."] * bool(self.cause),
            *[f"It should be: {self.correction}"] * bool(self.correction),
        ]

    @property
    def message(self) -> str:
        return " ".join([self.reason, *self.details])
