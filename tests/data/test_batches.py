import io
import pickle
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from derive import DataError, NoMaximumError, NotIdentifiedError
from derive.generated import lda, linear_regression, logistic_regression, normal
from derive.runtime.data import passes
from tests.data.cases import assert_same_fit, cut, draw, shipped

MODELS = [
    "normal",
    "laplace",
    "uniform",
    "weibull",
    "gev",
    "negative_binomial",
    "gaussian_mixture",
    "linear_regression",
    "logistic_regression",
    "softmax_regression",
    "lda",
    "qda",
]


@pytest.mark.parametrize("rows", [300, 9000])
@pytest.mark.parametrize("name", MODELS)
def test_batches_equal_one_array(name, rows):
    data, model = draw(name, rows), shipped(name)
    assert_same_fit(model.fit(batches=cut(data, rows // 4 + 7)), model.fit(*data))


def test_a_wide_fit_uses_every_row_and_not_a_sample():
    random = np.random.default_rng(0)
    X = random.standard_normal((13_000, 180), np.float32)
    y = X[:, 0] + random.logistic(size=len(X)) > 0
    fit = logistic_regression.fit(X, y)
    score = logistic_regression.gradient(fit.params, X.astype(float), y)
    assert np.abs(score).max() < 1e-5


def test_batches_come_in_several_forms():
    X, y = draw("logistic_regression", 400)
    expected, parts = logistic_regression.fit(X, y), cut([X, y], 150)
    named = [{"X": pd.DataFrame(a, columns=list("uvw")), "y": b} for a, b in parts]
    for source in (parts, lambda: iter(parts), named):
        assert_same_fit(logistic_regression.fit(source), expected)
    assert "beta[v]" in logistic_regression.fit(named).summary()
    assert logistic_regression.loglik(expected.params, parts, None) == pytest.approx(
        expected.loglik
    )


def test_a_batch_may_lack_a_class_or_be_empty():
    X, y = draw("logistic_regression", 300)
    order = np.argsort(y)
    X, y = X[order], np.where(y[order], "yes", "no")
    fit = logistic_regression.fit(batches=[(X[:0], y[:0]), *cut([X, y], 50), ([], [])])
    assert_same_fit(fit, logistic_regression.fit(X, y))
    assert fit.classes.tolist() == ["no", "yes"]


def test_weights_and_missing_values_in_batches():
    X, y = draw("lda", 400)
    weights = np.arange(400) % 3
    X[[4, 301]] = np.nan
    parts = [{"X": a, "y": b, "weights": w} for a, b, w in cut([X, y, weights], 90)]
    fit = lda.fit(batches=parts, missing="drop")
    assert_same_fit(fit, lda.fit(X, y, weights=weights, missing="drop"))
    assert fit.dropped == 2
    with pytest.raises(DataError, match="In batch 0: X has a missing value .* row 4"):
        lda.fit(batches=parts)


@pytest.mark.parametrize("name", ["laplace", "weibull"])
def test_a_source_may_reuse_its_buffer(name):
    (x,), buffer = draw(name, 6000), np.empty(500)

    def read():
        for (part,) in cut([x], 500):
            buffer[:] = part
            yield buffer

    assert_same_fit(shipped(name).fit(read), shipped(name).fit(x))


def test_sources_that_cannot_be_read_twice_are_refused():
    random = np.random.default_rng(0)
    once = iter([np.arange(4.0)])
    with pytest.raises(DataError, match="only once"):
        normal.fit(once)
    with pytest.raises(DataError, match="4 rows at first, and then 0"):
        normal.fit(lambda: once)
    with pytest.raises(DataError, match="have changed"):
        normal.fit(lambda: [random.normal(size=50)])


def test_ill_formed_batches_are_named():
    X, y = draw("linear_regression", 40)
    with pytest.raises(DataError, match=r"needs to be \(X, y\)"):
        linear_regression.fit(batches=[X, X])
    with pytest.raises(DataError, match="2 columns"):
        linear_regression.fit(batches=[(X, y), (X[:, :2], y)])
    frame = pd.DataFrame(X, columns=list("uvw"))
    with pytest.raises(DataError, match="another order"):
        linear_regression.fit(batches=[(frame, y), (frame[list("wvu")], y)])
    with pytest.raises(DataError, match="no rows"):
        linear_regression.fit(batches=[])


def test_verdicts_and_hard_designs_survive_batching():
    X, y = draw("linear_regression", 6000)
    with pytest.raises(NotIdentifiedError, match="column 3"):
        linear_regression.fit(batches=cut([np.c_[X, X[:, 0] - X[:, 1]], y], 2500))
    with pytest.raises(NoMaximumError, match="separat"):
        logistic_regression.fit(batches=cut([X, X[:, 0] > 0], 2500))
    far = X + 1e6
    assert_same_fit(
        logistic_regression.fit(batches=cut([far, y > 0], 2500)),
        logistic_regression.fit(far, y > 0),
    )


def test_inference_and_saving_after_batches():
    X, y = draw("poisson_regression", 500)
    model = shipped("poisson_regression")
    fit, expected = model.fit(batches=cut([X, y], 200)), model.fit(X, y)
    np.testing.assert_allclose(
        fit.conf_int(method="profile")["beta"], expected.conf_int(method="profile")["beta"], 1e-6
    )
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).predict(X), expected.predict(X))
    np.testing.assert_allclose(fit.predict(lambda: [X[:100], X[100:]]), expected.predict(X))


@pytest.mark.parametrize("name", ["weibull", "logistic_regression", "qda"])
def test_the_thread_count_changes_no_digit(name):
    data, fits = draw(name, 150_000), []
    for threads in (1, 2, 3):
        with threadpool_limits(threads):
            fits.append(shipped(name).fit(*data))
    for fit in fits[1:]:
        np.testing.assert_equal((fit.params, fit.loglik), (fits[0].params, fits[0].loglik))


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_progress_shows_on_a_terminal_and_an_interrupt_leaves_nothing_behind(monkeypatch):
    terminal, (x,) = Terminal(), draw("weibull", 150_000)
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(passes, "QUIET_SECONDS", 0.01)
    calls = iter(range(9))

    def read():
        yield x
        if next(calls):
            for _ in range(1000):
                if "pass 2" in terminal.getvalue():
                    raise KeyboardInterrupt
                time.sleep(0.01)

    with threadpool_limits(2):
        before = threading.active_count(), threadpool_info()
        with pytest.raises(KeyboardInterrupt):
            normal.fit(read)
        assert (threading.active_count(), threadpool_info()) == before
    assert "\rnormal: pass 2" in terminal.getvalue()
    assert terminal.getvalue().endswith(" \r")


@pytest.mark.skipif(sys.platform != "linux", reason="limits the data segment")
def test_a_file_several_times_the_memory_cap(tmp_path):
    """The same 100,000 rows 16 times over, so that the answer is known."""
    random = np.random.default_rng(0)
    X = random.normal(size=(100_000, 20))
    table = np.c_[X, X[:, 0] + random.logistic(size=len(X)) > 0]
    path, cap = tmp_path / "rows", 64 << 20
    with path.open("wb") as file:
        for _ in range(16):
            table.tofile(file)
    assert path.stat().st_size > 4 * cap
    script = f"""
        import re, resource, numpy as np
        from derive.generated import logistic_regression as model
        table = np.memmap({str(path)!r}, float, "r").reshape(-1, 21)
        model.fit(table[:3000, :20], table[:3000, 20])  # BLAS reserves its buffers
        status = open("/proc/self/status").read()
        limit = 1024 * int(re.search(r"VmData:\\s+(\\d+)", status)[1]) + {cap}
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        try:
            np.array(table)
        except MemoryError:
            print(*model.fit(table[:, :20], table[:, 20]).params["beta"])
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    path.unlink()
    expected = logistic_regression.fit(X, table[:, 20]).params["beta"]
    np.testing.assert_allclose(np.array(printed.split(), float), expected, rtol=0, atol=1e-9)
