"""`derive check`: files as people save them, the three reports, and hostile input."""

import json
import random
from html.parser import HTMLParser

import pytest

from derive.checker import check_text
from derive.cli import main

LINES = [
    "# Waiting",
    "",
    r"It cost $5 and then $6. Here $\ell(\lambda) = n\log\lambda - \lambda\sum_i x_i$, so",
    "",
    r"$$\ell'(\lambda) = \frac n\lambda - \sum_i x_i$$ $$\hat\lambda = \bar x$$",
    "```python",
    "price = '$a = b$'",
    "```",
]


def run(capsys, path, *options):
    status = main(["check", str(path), "--model", "exponential", *options])
    return status, capsys.readouterr()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_any_line_end_gives_the_same_lines(tmp_path, capsys, end, encoding):
    path = tmp_path / "notes.md"
    path.write_bytes(end.join(LINES).encode(encoding))
    status, printed = run(capsys, path, "--json")
    found = json.loads(printed.out)
    assert (status, found["first_wrong_line"]) == (1, 5)
    assert [(s["line"], s["verdict"]) for s in found["steps"]] == [(3, "right"), (5, "wrong")]


def test_a_notebook_is_reported_by_the_lines_of_its_file(tmp_path, capsys):
    cells = [
        {"cell_type": "code", "source": ["x = '$a = b$'"]},
        {"cell_type": "markdown", "source": [line + "\n" for line in LINES]},
    ]
    path = tmp_path / "notes.ipynb"
    path.write_text(json.dumps({"cells": cells}, indent=1))
    line = json.loads(run(capsys, path, "--json")[1].out)["first_wrong_line"]
    assert "hat" in path.read_text().split("\n")[line - 1]


@pytest.mark.parametrize(
    ("name", "content", "status", "said"),
    [
        ("a.md", LINES[2].encode(), 0, "No mistake"),
        ("a.md", rb"$$\hat\lambda = \oint x$$", 3, r"\oint is not known"),
        ("a.md", b"Only words.", 3, "No equations"),
        ("a.md", "$λ$".encode("utf-16"), 2, "Save it as UTF-8"),
        ("a.ipynb", b"{", 2, "not a Jupyter notebook"),
        ("a.md", b"word " * 300_000, 2, "Split them"),
    ],
    ids=range(6),
)
def test_exit_status(tmp_path, capsys, name, content, status, said):
    (tmp_path / name).write_bytes(content)
    found, printed = run(capsys, tmp_path / name)
    assert found == status and said in printed.out + printed.err


def test_the_page_never_replaces_the_notes(tmp_path, capsys):
    path = tmp_path / "notes.md"
    path.write_text(LINES[2])
    assert run(capsys, path, "-o", str(path))[0] == 2
    assert path.read_text() == LINES[2]


def test_text_from_the_notes_stays_text_in_the_page(tmp_path, capsys):
    hostile = r"\text{<script>alert(1)</script>}", r"\href{javascript:x}{y}", "<img src=x>"
    path, page = tmp_path / "<b>.md", tmp_path / "report.html"
    path.write_text("\n".join([*LINES, *(f"$$a = {text} + b$$" for text in hostile)]))
    run(capsys, path, "-o", str(page))
    seen = set()

    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            seen.update([tag, *dict(attributes)])

    Tags().feed(page.read_text(encoding="utf-8"))
    assert "mover" in seen and not seen & {"script", "img", "b", "href", "src"}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("$$a = " + "(" * 5000 + "x" + ")" * 5000 + "$$", "nested"),
        ("$$a = " + r"\frac{1}{" * 500 + "x" + "}" * 500 + "$$", "deep|tokens"),
        (r"\newcommand{\a}{\a\a} $$x = \a$$", "recursive"),
        (r"$$\hat\lambda = 9^{9^{9^{9^\lambda}}} \bar x$$", "too large"),
        (r"$$\hat\lambda = (10^{30})! \bar x$$", "too large"),
        (r"$$\hat\lambda = \sum_{i=1}^{1000000000} \bar x$$", "terms"),
        (r"$$a = b \bar x$$ where $$b = a$$ $$\hat\lambda = a$$", "itself"),
        (r"$$\hat\lambda = " + r"\log " * 500 + "x$$", "operators"),
    ],
    ids=range(8),
)
def test_runaway_input_is_refused(text, why):
    last = check_text(text, "exponential").steps[-1]
    assert last.verdict == "unread" and any(word in last.reason for word in why.split("|"))


PIECES = (
    r"x_i x y_i \lambda \beta \hat\beta n 2 0 X ^T ^2 ^{-1} _k _ ' ! + - = = ( ) [ ] { } | \| , "
    r"\sum_i \sum \prod_{i=1}^n \log \exp \frac \frac{a}{b} \partial \nabla \ell L(\beta) f(x_i) "
    r"\dots \\ & \mid \sqrt \bar \leftarrow \propto < / \cdot \max \begin{bmatrix} \end{bmatrix} "
    r"\frac{\partial\ell}{\partial\beta} \text{and} \mathbb{1} P(y=1) \in \operatorname{diag} e"
)


@pytest.mark.parametrize("model", ["poisson", "logistic_regression"])
def test_random_formulas_never_crash(model):
    rng = random.Random(model)
    for _ in range(60):
        formulas = (" ".join(rng.choices(PIECES.split(), k=rng.randint(1, 6))) for _ in range(2))
        report = check_text("$${} = {}$$".format(*formulas), model)
        assert json.loads(report.json())["first_wrong_line"] in (None, 1)
        assert report.html().startswith("<!DOCTYPE")
