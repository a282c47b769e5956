"""Which model each part of the notes is about, and what its symbols mean there."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from derive import models
from derive.checker.bench import Bench
from derive.checker.judge import STRONG, Judge, is_density, objective_in
from derive.checker.objectives import totals_one
from derive.checker.readings import Reading, examples, readings, without_model
from derive.checker.statements import Chain, Passage
from derive.checker.steps import Step, Verdict
from derive.checker.tree import call
from derive.checker.truth import Truth
from derive.checker.uses import Uses, literal_key
from derive.loading import load_model

_MAX_READINGS, _MAX_FINALISTS, _SLACK = 80, 6, 1.3
_SYNONYMS = {
    "gaussian": "normal",
    "logit": "logistic",
    "multinomial": "categorical",
    "ols": "linear",
}
_FILLER = frozenset(
    [
        "with",
        "that",
        "from",
        "which",
        "where",
        "whose",
        "there",
        "their",
        "each",
        "same",
        "every",
        "distribution",
    ]
)  # noqa: SIM905


@dataclass(frozen=True)
class Topic:
    passage: Passage
    reading: Reading
    basis: str  # why this model
    fit: int = 0  # how many likelihoods and densities are the model's

    @property
    def model(self) -> str:
        return self.reading.truth.model.name if self.reading.truth else ""


@cache
def shipped(name: str) -> Truth:
    return Truth(load_model(name))


def topics(passages: Sequence[Passage], given: Truth | None) -> list[Topic]:
    """The passages, joined into runs that are about one model."""
    runs: list[Passage] = []
    chooser = _Chooser(given)
    for passage in passages:
        if runs and not passage.model and not chooser.starts_anew(runs[-1], passage):
            runs[-1] += passage
        else:
            runs.append(passage)
    return [chooser.choose(run) for run in runs if run.claims]


def _words(text: str) -> set[str]:
    found = re.findall(r"[a-z]+", re.sub(r"\$[^$]*\$", " ", text.lower()))
    return {_SYNONYMS.get(word, word) for word in found}


def _is_named(truth: Truth, prose: set[str]) -> bool:
    return _words(truth.model.name) - {"regression"} <= prose


def _affinity(truth: Truth, prose: set[str]) -> float:
    """How strongly the prose suggests a model, by its name and its description."""
    name = _words(truth.model.name)
    described = {w for w in _words(truth.model.description) - _FILLER if len(w) > 3}
    share = len(name & prose) / max(len(name), 1)
    return (
        _is_named(truth, prose)
        + 0.6 * share
        + 0.15 * min(len(described & prose), 4)
        - 0.1 * len(name)
    )


def _anchors(passage: Passage) -> list[Chain]:
    return [
        c for c in passage.claims if c.sides[1:] and (objective_in(c.head) or is_density(c.head))
    ]


def _evidence(steps: list[Step]) -> int:
    return sum(step.evidence for step in steps if step.verdict is Verdict.RIGHT)


class _Chooser:
    def __init__(self, given: Truth | None) -> None:
        self.given = given
        self._chosen: dict[tuple[int, int], Topic] = {}

    def starts_anew(self, run: Passage, passage: Passage) -> bool:
        if not run.claims or not passage.claims:
            named = self._named(passage)
            return bool(run.claims and named and not named & self._named(run))
        before, own = Uses(run), Uses(passage)
        if self.given or run.model:
            is_restated = _anchors(passage) and own.targets and not own.targets & before.targets
            return bool(is_restated and _anchors(run) and self._fits_better_alone(run, passage))
        if _anchors(passage) and self._fits_better_alone(run, passage):
            return True
        is_new = any(
            name not in before.symbols or use.depth > before.symbols[name].depth
            for name, use in own.symbols.items()
        )
        return (
            is_new
            and bool(self._named(passage) - self._named(run))
            and self._reads_worse(run, passage)
        )

    def _named(self, passage: Passage) -> set[str]:
        prose = _words(passage.prose)
        return {truth.model.name for truth in self._candidates(passage) if _is_named(truth, prose)}

    def _fits_better_alone(self, run: Passage, passage: Passage) -> bool:
        earlier, alone = self.choose(run), self.choose(passage)
        if not alone.fit or not (earlier.fit or _anchors(run)):
            return False
        together = self.choose(run + passage)
        return together.fit < earlier.fit + alone.fit or (
            not earlier.fit
            and not earlier.model
            and bool(Uses(run).symbols.keys() - Uses(passage).symbols.keys())
        )

    def _reads_worse(self, run: Passage, passage: Passage) -> bool:
        steps = Judge(self.choose(run + passage).reading, thorough=False).run()
        return (
            any(s.verdict is Verdict.UNREAD and s.line >= passage.line for s in steps)
            or not _evidence([s for s in steps if s.line >= passage.line])
            and not any(s.verdict is Verdict.WRONG and s.line >= passage.line for s in steps)
        )

    def _candidates(self, passage: Passage) -> list[Truth]:
        if passage.model in models.names() and not (
            self.given and self.given.model.name == passage.model
        ):
            return [shipped(passage.model)]
        if self.given or passage.model:
            return [self.given] if self.given else []
        return [shipped(name) for name in models.names()]

    def choose(self, passage: Passage) -> Topic:
        key = (passage.line, len(passage.chains))
        if key not in self._chosen:
            self._chosen[key] = self._choose(passage)
        return self._chosen[key]

    def _ranked(self, passage: Passage) -> list[Reading]:
        every = [Uses(passage)]
        if any(
            literal_key(node) for tree in every[0].trees for node in tree.walk() if node.op == "sym"
        ):
            every.append(Uses(passage, split=True))
        prose = _words(passage.prose)
        found = [
            replace(reading, cost=reading.cost - _affinity(truth, prose) + 0.1 * uses.split)
            for truth in self._candidates(passage)
            for uses in every
            for reading in readings(truth, uses)
        ]
        return sorted(found, key=lambda reading: reading.cost)[:_MAX_READINGS]

    def _choose(self, passage: Passage) -> Topic:
        is_set = bool(self.given or passage.model)
        basis = "set by a comment" if passage.model else "given" if self.given else ""
        ranked = self._ranked(passage)
        best, fit = None, 0
        for reading in _with_examples(ranked) if _anchors(passage) else ():
            if best and reading.cost > best.cost + _SLACK:
                break
            steps = Judge(reading, thorough=False, only_anchors=True).run()
            if _evidence(steps) // STRONG > fit:
                best, fit = reading, _evidence(steps) // STRONG
                if all(step.verdict in (Verdict.RIGHT, Verdict.DEFINITION) for step in steps):
                    break
        if best:
            return Topic(passage, best, basis or "assumed from its formulas", fit)
        nearest = self._nearest(passage, ranked, is_set)
        if nearest:
            return Topic(passage, nearest, basis or "assumed from its text and formulas")
        return Topic(
            passage, without_model(Uses(passage)), "no model fits, so only the algebra is checked"
        )

    def _nearest(self, passage: Passage, ranked: list[Reading], is_set: bool) -> Reading | None:
        """The reading for notes whose likelihood is no model's as it stands, or is not stated."""
        finalists = [r for r in ranked if r.cost <= ranked[0].cost + _SLACK][:_MAX_FINALISTS]
        if not finalists or self._is_another_density(passage, finalists[0], is_set):
            return None
        prose = _words(passage.prose)
        scores = [_evidence(Judge(reading, thorough=False).run()) for reading in finalists]
        order = sorted(range(len(finalists)), key=lambda at: -scores[at])
        for at in order:
            steps = Judge(finalists[at], only_anchors=bool(_anchors(passage))).run()
            faults = [s for s in steps if s.verdict in (Verdict.WRONG, Verdict.SLIP)]
            is_close = (
                faults[0].correction
                if faults
                else not any(s.verdict is Verdict.UNREAD for s in steps)
            )
            if is_close and (faults or scores[at] or steps):
                return finalists[at]
        reading = finalists[order[0]]
        assert reading.truth is not None
        is_data_free = not any(
            view.kind in ("data", "statistic") for view in reading.views.values()
        )
        if is_data_free and not reading.layout.held and _has_figures(passage):
            return None
        return reading if is_set or _is_named(reading.truth, prose) else None

    def _is_another_density(self, passage: Passage, reading: Reading, is_set: bool) -> bool:
        """Whether the notes start from a proper density that is not this model's."""
        from_one = passage.says(r"\{\s*1\s*,\s*2|= *1\s*,\s*2\s*,|\\geq? *1")
        from_zero = passage.says(r"\{\s*0\s*,\s*1\s*,|= *0\s*,\s*1\s*,|failures before")
        lowest = [0] if from_zero else [1] if from_one or is_set else [0, 1]
        judge = Judge(reading, thorough=False)
        for chain in _anchors(passage)[:2]:
            for side in chain.sides[1:]:
                for tree in (side.tree, call("exp", side.tree)):
                    if not any(map(is_density, tree.walk())) and totals_one(
                        Bench(reading), judge.ledger.true, tree, lowest
                    ):
                        return True
        return False


def _has_figures(passage: Passage) -> bool:
    """Whether a likelihood is written in numbers, as for 8 heads in 10."""
    sides = (side.tree for chain in _anchors(passage) for side in chain.sides[1:])
    return any(
        not tree.has("reduce") and any(n.op == "num" and float(n.text) > 2 for n in tree.walk())
        for tree in sides
    )


def _with_examples(ranked: list[Reading]) -> Iterator[Reading]:
    for at, reading in enumerate(ranked):
        yield reading
        if at < _MAX_FINALISTS and _has_figures(reading.uses.passage):
            yield from examples(reading)
