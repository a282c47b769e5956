import logging

import numpy as np
import pandas as pd
import pytest
from sympy import log, symbols

from derive import DataError, Model, Positive
from derive.generated import linear_regression, logistic_regression
from derive.runtime.data.batches import StreamedRows
from tests.data.cases import assert_same_fit, draw, shipped

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client), client.as_current():
        yield client


def chunked(data, size=700):
    return [da.from_array(column, chunks=size) for column in data]


@pytest.mark.parametrize("name", ["normal", "uniform", "logistic_regression", "lda"])
def test_arrays_on_a_cluster(on_cluster, name):
    data = draw(name, 2000)
    assert_same_fit(shipped(name).fit(*chunked(data)), shipped(name).fit(*data))
    ran = on_cluster.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(ran) == 2 and all(ran.values())


def test_a_users_model_on_a_cluster(on_cluster):
    x, a, b = symbols("x a b")
    logpdf = log(b / a) + (b - 1) * log(x / a) - 2 * log(1 + (x / a) ** b)
    model = Model("fisk", logpdf=logpdf, data={x: Positive}, params={a: Positive, b: Positive})
    data = draw("weibull", 9000)
    assert_same_fit(model.compile().fit(*chunked(data, 3000)), model.compile().fit(*data))


def test_an_error_on_a_worker_names_the_chunk_and_the_row(on_cluster):
    X, y = draw("linear_regression", 2000)
    X[1403, 1] = np.inf
    with pytest.raises(DataError, match="In chunk 2: X has inf in row 3, column 1"):
        linear_regression.fit(*chunked([X, y]))


def test_a_worker_restarted_during_a_fit(on_cluster, monkeypatch):
    data = draw("logistic_regression", 6000)
    held = [column.persist() for column in chunked(data, 1000)]
    distributed.wait(held)
    before, totals, restarts = set(on_cluster.nthreads()), StreamedRows.totals, []

    def restarting(*arguments):
        if not restarts:
            loaded = max(on_cluster.has_what().items(), key=lambda pair: len(pair[1]))[0]
            restarts.append(on_cluster.restart_workers([loaded]))
        return totals(*arguments)

    monkeypatch.setattr(StreamedRows, "totals", restarting)
    assert_same_fit(logistic_regression.fit(*held), logistic_regression.fit(*data))
    assert restarts and set(on_cluster.nthreads()) != before


def test_frames_on_a_cluster(on_cluster):
    X, y = draw("logistic_regression", 1500)
    frame = pd.DataFrame(X, columns=list("uvw")).assign(y=np.where(y, "yes", "no"), n=1 + y)
    spread, whole = (f[f.u > -1] for f in (dd.from_pandas(frame, npartitions=3), frame))
    fit, expected = (
        logistic_regression.fit(f[list("uvw")], f["y"], weights=f["n"]) for f in (spread, whole)
    )
    assert_same_fit(fit, expected)
    assert "beta[v]" in fit.summary()


def test_arguments_cut_differently_are_aligned():
    X, y = draw("linear_regression", 900)
    frame = dd.from_pandas(pd.DataFrame(X), npartitions=2)
    expected = linear_regression.fit(X, y, weights=2)
    for data in (
        (da.from_array(X, chunks=(400, 2)), da.from_array(y, chunks=250)),
        (da.from_array(X, chunks=400), y),
        (frame, da.from_array(y, chunks=250)),
        (frame.values, pd.Series(y)),
    ):
        assert_same_fit(linear_regression.fit(*data, weights=2), expected)
    with pytest.raises(DataError, match="y has 899 rows"):
        linear_regression.fit(frame, y[1:])
