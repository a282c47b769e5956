"""The verdicts on a file or on a call, as text, JSON and HTML."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from dataclasses import asdict, dataclass, field

from markupsafe import Markup

from derive.checker.steps import Step, Verdict
from derive.explain.mathml import mathml
from derive.templating import render

ALL_WELL, WRONG_STEP, SOME_UNREAD = 0, 1, 3


@dataclass(frozen=True)
class Part:
    """A run of lines that are about one model."""

    line: int
    model: str  # empty where none fits
    basis: str
    symbols: dict[str, str]  # what each of the writer's symbols was taken to mean
    steps: list[Step]

    @property
    def title(self) -> str:
        return f"model {self.model}, {self.basis}" if self.model else self.basis

    @property
    def glossary(self) -> str:
        return ", ".join(f"{name} is {what}" for name, what in self.symbols.items() if name != what)


@dataclass(frozen=True, repr=False)
class Report:
    """True when every step was read and none is wrong, so that `assert report` is a test."""

    source: str
    parts: list[Part] = field(default_factory=list)

    @property
    def steps(self) -> list[Step]:
        return [step for part in self.parts for step in part.steps]

    @property
    def first_wrong_line(self) -> int | None:
        return min(
            (step.line for step in self.steps if step.verdict is Verdict.WRONG), default=None
        )

    @property
    def status(self) -> int:
        """The exit status of `derive check`."""
        verdicts = {step.verdict for step in self.steps}
        if Verdict.WRONG in verdicts:
            return WRONG_STEP
        return SOME_UNREAD if Verdict.UNREAD in verdicts or not verdicts else ALL_WELL

    @property
    def summary(self) -> str:
        counts = Counter(step.verdict for step in self.steps)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
        if not tally:
            return "No equations were found. Write them between $…$, $$…$$ or \\[…\\]."
        if self.first_wrong_line:
            return f"The first mistake is in line {self.first_wrong_line} ({tally})."
        return f"No mistake was found{' in what could be read' * bool(self.status)} ({tally})."

    def __bool__(self) -> bool:
        return self.status == ALL_WELL

    def text(self) -> str:
        lines = []
        for part in self.parts:
            lines.append(f"{self.source}:{part.line}: {part.title}")
            lines += ["    " + line for line in textwrap.wrap(part.glossary, 96)]
            for step in part.steps:
                lines.append(f"{self.source}:{step.line}: {step.verdict}: {step.reason}")
                is_fault = step.verdict in (Verdict.WRONG, Verdict.SLIP) and step.formula
                details = [f"It reads: {step.formula}"] * bool(is_fault) + step.details
                lines += ["    " + detail for detail in details]
        text = "\n".join([*lines, self.summary])
        return "".join(c if c.isprintable() or c == "\n" else "�" for c in text)

    def json(self) -> str:
        steps = [
            {
                "line": step.line,
                "verdict": step.verdict,
                "message": step.message,
                "model": part.model or None,
                "formula": step.formula,
                "cause": step.cause or None,
                "correction": step.correction or None,
                "counterexample": step.counterexample and asdict(step.counterexample),
            }
            for part in self.parts
            for step in part.steps
        ]
        models = [
            {"line": p.line, "model": p.model or None, "basis": p.basis, "symbols": p.symbols}
            for p in self.parts
        ]
        return json.dumps(
            {"first_wrong_line": self.first_wrong_line, "steps": steps, "models": models}, indent=1
        )

    def html(self) -> str:
        """One page with typeset formulas, which needs no network."""
        return render("check.html.jinja", report=self, typeset=_typeset)

    def _repr_html_(self) -> str:
        return render("check.fragment.html.jinja", report=self, typeset=_typeset)

    def __repr__(self) -> str:
        return self.text()


def _typeset(latex: str) -> Markup:
    try:
        return mathml(latex, display=True)
    except Exception:  # the converter's errors share no base class
        return Markup("<code>{}</code>").format(latex)
