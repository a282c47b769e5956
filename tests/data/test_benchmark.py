import numpy as np
import pytest

from benchmarks import page
from benchmarks.__main__ import main
from benchmarks.costs import Cost
from benchmarks.timing import Work, measure
from benchmarks.works import all_works
from derive import models


def mean_against(**peers):
    work = Work("mean", 50, lambda r, n: [r.random(n)], lambda x: [x.mean()], peers, 1)
    return measure(work, 1, 0, 1e-4, set())


def test_every_shipped_model_has_a_row():
    assert set(models.names()) <= {work.name.partition(",")[0] for work in all_works()}


def test_a_peer_that_disagrees_is_not_timed():
    with pytest.raises(AssertionError, match="No peer agrees"):
        mean_against(median=lambda x: [np.median(x)])
    assert mean_against(median=lambda x: [np.median(x)], mean=lambda x: [x.mean()]).peer == "mean"


def test_a_peer_runs_at_the_loosest_tolerance_that_agrees():
    result = mean_against(rough=lambda x, tol: [x.mean() * (1 + tol / 2)])
    assert result.gap == pytest.approx(5e-7)


def test_the_command(capsys):
    assert main(["^(normal|lda)$", "--size", "small", "--seconds", "0.001"]) == 0
    assert "Over 2 rows" in capsys.readouterr().out


def test_the_page_keeps_its_method_and_lists_a_loss(tmp_path, monkeypatch):
    method = page.PAGE.read_text(encoding="utf-8").partition(page.MARK)[0]
    monkeypatch.setattr(page, "PAGE", tmp_path / "speed.md")
    monkeypatch.setattr(page, "version", lambda name: "1")
    page.PAGE.write_text(f"{method}{page.MARK}\nstale figures", encoding="utf-8")
    results = [
        page.Result(name, "9", 1.0, "peer", seconds, 0.0, 2, 0.1, 72)
        for name, seconds in (("won", 8.0), ("lost", 0.5))
    ]
    page.write_page(results, [Cost("import", 1.1, 1.3, "")])
    text = page.PAGE.read_text(encoding="utf-8")
    assert text.startswith(method) and "stale" not in text
    assert "geometric mean is 2.0" in text
    assert text.index("| lost") < text.index("## The other rows") < text.index("| won")
    assert "lost" in (tmp_path / "speed.svg").read_text(encoding="utf-8")
