"""Whole files of notes, against their labels."""

import json
import re
from pathlib import Path

import pytest

from derive.checker import check_file, check_text

HERE = Path(__file__).parent
LABELS = json.loads((HERE / "notes/labels.json").read_text())
_PARTS = re.split(r"(?m)^=== (\S+) (\S+)\n", (HERE / "untidy.md").read_text(encoding="utf-8"))[1:]
UNTIDY = list(zip(_PARTS[::3], _PARTS[1::3], _PARTS[2::3], strict=True))


def lines_with(report, *verdicts):
    return {step.line for step in report.steps if step.verdict in verdicts}


@pytest.mark.parametrize("label", LABELS, ids=lambda label: label["file"])
def test_a_labelled_note_gets_its_model_and_its_one_wrong_line(label):
    report = check_file(HERE / "notes" / label["file"])
    assert [part.model for part in report.parts] == [label["model"]]
    assert lines_with(report, "wrong") == {label["first_wrong_line"]} - {None}
    assert not lines_with(report, "unread", "slip")
    assert all(step.cause for step in report.steps if step.verdict == "wrong")


@pytest.mark.parametrize(("name", "model", "text"), UNTIDY, ids=[note[0] for note in UNTIDY])
def test_an_untidy_note_gets_its_one_wrong_line(name, model, text):
    marked = {at for at, line in enumerate(text.split("\n"), 1) if re.search("(--|%) wrong", line)}
    report = check_text(text, None if model == "none" else model)
    assert lines_with(report, "wrong") == marked
    assert not lines_with(report, "unread", "slip")
    assert lines_with(report, "right", "wrong")


@pytest.mark.parametrize(
    ("file", "wrong", "slips", "right"),
    [
        ("discriminant-notes.txt", {106}, {72}, {24, 28, 34, 40, 42, 52, 76, 80, 86, 92}),
        (
            "regression-notes.txt",
            {165, 189, 195, 196, 197, 198},
            {70, 90, 96, 126, 190},
            {47, 86, 94, 100, 102, 106, 130, 134, 149, 150, 154, 155, 159, 163, 171, 172, 173},
        ),
    ],
)
def test_real_study_notes(reference, file, wrong, slips, right):
    report = check_file(reference / "notes" / file)
    assert lines_with(report, "wrong", "follows") == wrong
    assert lines_with(report, "slip") == slips
    assert lines_with(report, "right") >= right
