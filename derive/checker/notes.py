"""Checking a file of notes from end to end."""

from __future__ import annotations

import itertools
from dataclasses import replace
from os import PathLike
from pathlib import Path

import mpmath

from derive import models
from derive.checker.judge import Judge
from derive.checker.readings import Reading
from derive.checker.report import Part, Report
from derive.checker.sources import NotesError, notebook_text, read_notes
from derive.checker.statements import Passage, read_passages
from derive.checker.steps import Step
from derive.checker.topics import shipped, topics
from derive.checker.truth import Truth
from derive.checker.values import DIGITS
from derive.loading import load_model
from derive.model import Model


def truth_of(model: Model | str) -> Truth:
    if isinstance(model, str):
        return shipped(model) if model in models.names() else Truth(load_model(model))
    return Truth(model)


def check_file(path: str | PathLike[str], model: Model | str | None = None) -> Report:
    """Judge each step in a Markdown, LaTeX, text or notebook file."""
    path = Path(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise NotesError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from error
    places: list[int] = []
    if path.suffix.lower() == ".ipynb":
        text, places = notebook_text(text)
    return _checked(text, model, str(path), path.suffix.lower() == ".tex", places)


def check_text(text: str, model: Model | str | None = None) -> Report:
    """Judge each step in notes that are held in a string."""
    return _checked("\n".join(text.splitlines()), model, "notes", r"\begin{document}" in text, [])


def _checked(
    text: str, model: Model | str | None, source: str, latex: bool, places: list[int]
) -> Report:
    given = None if model is None else truth_of(model)
    notes = read_notes(text, latex)
    with mpmath.workdps(DIGITS):
        passages = read_passages(notes.sections, notes.macros)
        if places:
            _renumber(passages, places)
        return Report(source, judged(passages, given))


def _renumber(passages: list[Passage], places: list[int]) -> None:
    for passage in passages:
        passage.line = places[passage.line - 1]
        for chain in passage.chains:
            chain.sides = [
                replace(
                    side,
                    line=places[side.line - 1],
                    term_lines=tuple(places[at - 1] for at in side.term_lines),
                )
                for side in chain.sides
            ]


def judged(passages: list[Passage], given: Truth | None) -> list[Part]:
    return [
        Part(
            topic.reading.uses.passage.line,
            topic.model,
            topic.basis,
            meanings(topic.reading),
            _by_line(Judge(topic.reading).run()),
        )
        for topic in topics(passages, given)
    ]


def _by_line(steps: list[Step]) -> list[Step]:
    """One step a line: the gravest, and of those the first."""
    merged = []
    for _, group in itertools.groupby(sorted(steps, key=lambda s: s.line), lambda s: s.line):
        on_line = list(group)
        gravest = max(on_line, key=lambda step: step.verdict.gravity)
        alike = [s.formula for s in on_line if s.verdict is gravest.verdict and not gravest.details]
        merged.append(replace(gravest, formula=r", \quad ".join(alike) or gravest.formula))
    return merged


def meanings(reading: Reading) -> dict[str, str]:
    return {name.replace("[]", "_k"): view.meaning for name, view in reading.views.items()}
