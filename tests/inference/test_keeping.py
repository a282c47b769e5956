"""Saving, loading and pickling, and the calls that need the rows again."""

import datetime
import json
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from derive import DataError, Design, FitError, Model, Real
from derive.generated import (
    categorical,
    gamma,
    lda,
    linear_regression,
    logistic_regression,
    normal,
    qda,
)
from derive.runtime.inference.fit import load_fit
from tests.models.references import N, sample

ROOT = Path(__file__).parents[2]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def reloaded(fit, path):
    fit.save(path)
    return load_fit(path)


def line(name="line", spread=1):
    d = sp.Symbol("d", integer=True, positive=True)
    j, y, (X, b) = sp.Idx("j", d), sp.Symbol("y"), sp.symbols("X b", cls=sp.IndexedBase)
    z = (y - sp.Sum(X[j] * b[j], j)) / spread
    pdf = sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi) / spread
    return Model(name, pdf=pdf, data={X: Design, y: Real}, params={b: Real}, response=y)


def run_python(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_version_1_file_still_loads():
    """It holds the LDA of six rows, whose estimates are easily worked by hand."""
    fit = load_fit(Path(__file__).with_name("fit_version_1.json"))
    assert_allclose(fit.params["mu"], [[2], [7]])
    assert_allclose(fit.stderr["mu"], (5 / 3 / 3) ** 0.5)
    assert fit.predict(pd.DataFrame({"other": [0, 0], "size": [4, 5]})).tolist() == ["cat", "dog"]
    assert (fit.nobs, fit.metadata) == (6, {"note": "kept"})
    assert fit.compare(lda.fit([1, 2, 3, 5, 7, 9], ["cat"] * 3 + ["dog"] * 3))[1].delta < 1e-9


def test_the_file_is_strict_json_whatever_the_fit_holds(path):
    fit = linear_regression.fit([1, 2, 3], [2, 4, 6])
    assert reloaded(fit, path).loglik == np.inf
    record = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert (record["version"], record["stderr"]["sigma2"]) == (1, None)


def test_neither_a_file_nor_a_pickle_holds_rows(path):
    x = np.random.default_rng(0).gamma(2, size=20_000)
    fit = gamma.fit(np.append(x, np.nan), missing="drop", weights=np.full(len(x) + 1, 2))
    assert reloaded(fit, path).dropped == 1
    assert max(path.stat().st_size, len(pickle.dumps(fit))) < 4000


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "ä\n"],
        [True, False],
        np.array([3, -1], np.int8),
        np.array([2**63 + 1, 2**63], np.uint64),
        [10**30, 5],
        [0.1, np.inf],
        np.array([b"\xff", b"a"]),
        np.array(["2024-01-02", "2023-05-06T01:02:03.000000004"], "datetime64[ns]"),
        [datetime.date(2024, 1, 2), datetime.date(2020, 1, 1)],
        pd.Series(pd.to_datetime(["2024-01-02", "2020-01-01"], utc=True)),
        [Decimal("1.10"), Decimal("2")],
        pd.Categorical(["low", "high"]),
    ],
    ids=repr,
)
def test_labels_survive(labels, path):
    fit = lda.fit([1, 2, 6, 8], np.asarray(labels)[[0, 0, 1, 1]])
    loaded = reloaded(fit, path)
    assert loaded.classes.dtype == fit.classes.dtype
    assert loaded.predict([0, 9]).tolist() == np.asarray(labels).tolist()


def test_a_failed_save_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(TypeError, match="Interval"):
        categorical.fit(pd.cut([1, 2, 3], 2)).save(path)
    fit = normal.fit([1, 2])
    fit.metadata["odd"] = {1, 2}
    with pytest.raises(TypeError, match="metadata"):
        fit.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_saving_keeps_a_link_and_a_files_permissions_and_names_a_missing_folder(path):
    fit, link = normal.fit([1, 2]), path.with_name("link.json")
    path.touch(mode=0o600)
    link.symlink_to(path)
    fit.save(link)
    assert link.is_symlink()
    assert (load_fit(path).params, path.stat().st_mode & 0o777) == (fit.params, 0o600)
    with pytest.raises(FileNotFoundError, match=r"absent.fit\.json"):
        fit.save(path.parent / "absent" / "fit.json")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "x,y\n1,2\n", "not JSON"),
        (lambda text: "[1, 2]", "not a saved fit"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*Upgrade"),
        (lambda text: text.replace('"nobs"', '"rows"'), "damaged.*nobs"),
        (lambda text: text.replace('"mu": 1.5', '"mu": [1, 2]'), "damaged"),
        (lambda text: text.replace('"sigma2": 0.25', '"sigma2": -1'), "damaged"),
    ],
)
def test_a_wrong_file_is_named(spoil, message, path):
    normal.fit([1, 2]).save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(DataError, match=message):
        load_fit(path)


def test_a_users_fit_needs_its_own_model_to_predict(path):
    X, y = sample("linear_regression")
    fit = line("linear_regression").compile().fit(X, y)
    bare = pickle.loads(pickle.dumps(reloaded(fit, path)))
    assert bare.summary() == fit.summary()
    with pytest.raises(FitError, match=r"derive.load\(path, model\)"):
        bare.predict(X)
    bare.save(path)
    assert_array_equal(load_fit(path, line("linear_regression")).predict(X), fit.predict(X))
    with pytest.raises(DataError, match=r"not of gamma\(x; shape, rate\)"):
        load_fit(path, gamma)
    fit.save(path)
    with pytest.raises(DataError, match="another likelihood"):
        load_fit(path, line("linear_regression", spread=2))


def test_a_large_fit_keeps_its_errors_but_not_their_covariance(path):
    rng = np.random.default_rng(0)
    fit = qda.fit(rng.normal(size=(200, 25)), np.arange(200) % 2)
    loaded = reloaded(fit, path)
    assert_array_equal(loaded.stderr["Sigma"], fit.stderr["Sigma"])
    with pytest.raises(FitError, match="without its covariance"):
        _ = loaded.cov


def test_a_compiled_models_fit_unpickles_in_another_process_without_sympy(tmp_path):
    fit = line().compile().fit([0, 1, 2], [1, 3, 5])
    (tmp_path / "fit.pickle").write_bytes(pickle.dumps(fit))
    code = f"""
import pickle, sys
sys.modules["sympy"] = None
fit = pickle.load(open({str(tmp_path / "fit.pickle")!r}, "rb"))
print(pickle.loads(pickle.dumps(fit)).predict([10]).round(9))
"""
    assert run_python(code, ROOT) == "[21.]\n"


def test_a_standalone_module_has_all_of_the_inference_with_numpy_alone(tmp_path):
    (tmp_path / "line.py").write_text(line().source(), encoding="utf-8")
    code = """
import pickle, sys
sys.modules.update(scipy=None, sympy=None, derive=None)
import line
rows = [0, 1, 2, 3], [1, 3, 4, 8]
line.fit(*rows).save("fit.json")
fit = pickle.loads(pickle.dumps(line.load("fit.json")))
print(*fit.conf_int(method="profile", params=("b", 1), data=rows)["b", 1])
print(fit.sandwich(data=rows).stderr["b"][1], fit.delta(lambda p: 2 * p["b"][1]).stderr)
print(fit.lr_test(fixed={"b": {1: 0}}, data=rows).statistic, *fit.predict([1.5]))
print(fit.compare(line.fit(*rows, fixed={"b": {1: 0}}))[1].delta, len(fit.summary()) > 0 and 1)
"""
    half = 1.959963984540054 / 5**0.5
    expected = [2.2 - half, 2.2 + half, 1.61**0.5 / 5, 2 / 5**0.5, 24.2, 4, 22.2, 1]
    assert_allclose(np.array(run_python(code, tmp_path).split(), float), expected, rtol=1e-7)


CALLS = {
    "profile": lambda fit, **rows: fit.conf_int(method="profile", **rows)["beta"],
    "sandwich": lambda fit, **rows: fit.sandwich(**rows).cov,
    "test": lambda fit, **rows: fit.lr_test(fixed={"beta": {1: 0}}, **rows),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("module", [linear_regression, logistic_regression])
def test_rows_are_checked_before_they_are_used_again(module, call, path):
    X, y = sample(module.estimator().name)
    weights, mine = np.arange(N) % 3 + 1, X.copy()
    fit, rows = module.fit(mine, y, weights=weights), {"X": X, "y": y, "weights": weights}
    expected, loaded = call(fit), reloaded(module.fit(X, y, weights=weights), path)
    mine[5, 0] += 0.01
    with pytest.raises(DataError, match="rows have changed"):
        call(fit)
    with pytest.raises(DataError, match="holds no rows"):
        call(loaded)
    for wrong in ((X, y), rows | {"X": -X}):
        with pytest.raises(DataError, match="but the fit had"):
            call(loaded, data=wrong)
    for found in (fit, loaded):
        assert_allclose(call(found, data=rows), expected, rtol=1e-6)


@pytest.mark.parametrize("module", [linear_regression, logistic_regression, lda])
def test_errors_and_saving_outlast_a_change_to_the_rows(module, path):
    X, y = (np.array(column) for column in sample(module.estimator().name))
    expected, fit = module.fit(X, y).cov, module.fit(X, y)
    X[:], y[:] = 0, 99
    assert_allclose(reloaded(fit, path).cov, expected, rtol=1e-6, atol=1e-12)


def test_the_rows_may_come_again_in_any_form_that_a_fit_takes(path):
    X, y = sample("logistic_regression")
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=y, count=np.arange(N) % 3)
    fit = logistic_regression.fit("y ~ a + b", data=frame, weights="count")
    weights = {"weights": frame["count"].to_numpy()}
    for rows in ({**frame} | weights, {"X": sparse.csr_array(X), "y": y} | weights):
        assert_allclose(reloaded(fit, path).sandwich(data=rows).cov, fit.sandwich().cov)
