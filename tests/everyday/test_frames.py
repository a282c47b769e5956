"""Frames and formulas."""

import pickle
import runpy
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

from derive import DataError, NotIdentifiedError, load
from derive.generated import gamma, lda, linear_regression, logistic_regression
from derive.models.linear_regression import model as linear_model


@pytest.fixture(params=["pandas", "polars", "arrow"])
def kind(request):
    """Turns a pandas frame into one of each library's."""
    arrow = lambda frame: pa.Table.from_pandas(frame, preserve_index=False)  # noqa: E731
    return {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": arrow}[request.param]


def test_names_reach_the_summary_and_prediction(trial, kind):
    fit = lda.fit(kind(trial[["dose", "weight"]]), kind(trial)["site"])
    assert "mu[north, weight]" in fit.summary()
    wanted = fit.predict_proba(trial[["dose", "weight"]].to_numpy())
    np.testing.assert_allclose(fit.predict_proba(kind(trial.iloc[:, ::-1])), wanted)
    with pytest.raises(DataError, match='needs the column "weight"'):
        fit.predict(kind(trial[["dose", "y"]]))


def test_names_reach_errors(trial, kind):
    X = trial[["dose", "weight"]]
    with pytest.raises(DataError, match=r'row 5, column 1 \("weight"\)'):
        linear_regression.fit(kind(X.assign(weight=X.weight.mask(X.index == 5))), trial.y)
    with pytest.raises(NotIdentifiedError, match="twice"):
        linear_regression.fit(kind(X.assign(twice=2 * X.dose)), trial.y)
    with pytest.raises(DataError, match=r"C\(site\)"):
        linear_regression.fit(kind(trial[["dose", "site"]]), trial.y)


def test_a_standalone_estimator_matches_names(trial, tmp_path):
    (tmp_path / "line.py").write_text(linear_model.source(), encoding="utf-8")
    standalone = runpy.run_path(str(tmp_path / "line.py"))["fit"]
    fit = standalone(trial[["dose", "y"]], trial.weight)
    np.testing.assert_allclose(fit.predict(trial[["y", "dose"]]), fit.predict(trial[["dose", "y"]]))
    with pytest.raises(NotImplementedError, match="standalone"):
        standalone("weight ~ dose", data=trial)


def test_a_formula_matches_statsmodels(trial, kind):
    formula = "y ~ C(site) + np.log(dose)"
    fit = logistic_regression.fit(formula, data=kind(trial))
    peer = smf.logit(formula, trial).fit(disp=0)
    table = fit.to_frame(backend="pandas")
    assert list(table.index) == ["beta[intercept]", *(f"beta[{n}]" for n in peer.params.index[1:])]
    wanted = np.column_stack([peer.params, peer.bse, peer.pvalues])
    np.testing.assert_allclose(table[["estimate", "stderr", "p_value"]], wanted, rtol=1e-6)
    new = trial[trial.site == "south"].drop(columns="y")
    np.testing.assert_allclose(fit.predict_proba(kind(new))[:, 1], peer.predict(new), rtol=1e-6)


@pytest.mark.parametrize(
    "right",
    [
        "poly(dose, 2) + C(y, contr.sum)",
        "bs(dose, df=4) + site",
        "scale(dose) * site - 1",
        "cr(dose, df=3, constraints='center')",
        "I(dose > 2) + {dose**2}",
        ".",
        "1",
    ],
)
def test_a_kept_fit_codes_new_rows_as_it_coded_its_own(trial, tmp_path, right):
    fit = linear_regression.fit(f"weight ~ {right}", data=trial)
    fitted = fit.predict(trial)
    assert np.mean((trial.weight - fitted) ** 2) == pytest.approx(fit.params["sigma2"])
    fit.save(tmp_path / "fit.json")
    for kept in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        np.testing.assert_allclose(kept.predict(trial[7:8].drop(columns="weight")), fitted[7:8])
        assert kept.dataset(trial).rows.length == 120


def test_a_missing_category_is_never_the_reference(trial, kind):
    holed = trial.assign(site=trial.site.mask(trial.index == 4))
    with pytest.raises(DataError, match='"site" has a missing value in row 4'):
        lda.fit("site ~ dose", data=kind(holed))
    fit = linear_regression.fit("weight ~ center(dose) + site", data=kind(holed), missing="drop")
    peer = smf.ols("weight ~ center(dose) + site", holed.dropna()).fit()
    assert fit.dropped == 1
    np.testing.assert_allclose(fit.params["beta"], peer.params.iloc[[0, 3, 1, 2]])


def test_categories_keep_their_order_and_new_ones_are_refused(trial):
    order = ["south", "unused", "north", "east"]
    frames = (
        trial.assign(site=pd.Categorical(trial.site, order)),
        pl.from_pandas(trial).cast({"site": pl.Enum(order)}),
    )
    for frame in frames:
        fit = linear_regression.fit("weight ~ site", data=frame)
        assert fit.params["beta"][0] == pytest.approx(trial.weight[trial.site == "south"].mean())
        assert fit.predict(frame)[0] == pytest.approx(fit.predict(trial)[0])
        with pytest.raises(DataError, match="'west' in row 1"):
            fit.predict({"site": ["east", "west"]})


def test_narrow_and_nullable_columns(trial):
    wide = trial.assign(k=np.arange(120))
    wanted = linear_regression.fit("weight ~ I(k**2) + site", data=wide).params["beta"]
    for narrow in (wide.astype({"k": "int8"}), wide.convert_dtypes(), wide.astype(object)):
        found = linear_regression.fit("weight ~ I(k**2) + site", data=narrow)
        np.testing.assert_allclose(found.params["beta"], wanted)


def test_powers_of_whole_numbers_do_not_overflow(trial):
    frame = trial.assign(k=np.arange(120) * 10**6)
    found = linear_regression.fit("weight ~ I(k**3)", data=frame).params["beta"]
    np.testing.assert_allclose(
        found, linear_regression.fit(frame.k**3.0, frame.weight).params["beta"]
    )


def test_a_formula_needs_a_frame_in_memory(trial):
    with pytest.raises(DataError, match="in memory"):
        linear_regression.fit("weight ~ dose", data=dask.dataframe.from_pandas(trial))


def test_columns_weights_and_groups_by_name(trial):
    frame = trial.assign(n=1 + trial.y)
    fit = linear_regression.fit("weight ~ . - site - y", data=frame, weights="n", intercept=False)
    named = linear_regression.fit(["dose"], "weight", data=frame, weights="n", intercept=False)
    slope = smf.wls("weight ~ dose - 1", frame, weights=frame.n).fit().params.iloc[0]
    assert [*fit.params["beta"], *named.params["beta"]] == pytest.approx([slope, slope])
    fits = linear_regression.fit_groups("weight ~ dose", data=frame, by="site")
    north = smf.ols("weight ~ dose", frame[frame.site == "north"]).fit().params
    np.testing.assert_allclose(fits.params["beta"][1], north)


def test_a_users_model_finds_its_columns(decay, lives):
    fit = decay.compile().fit(data=lives)
    assert fit.params == decay.compile().fit(lives.life, lives.heat).params
    np.testing.assert_allclose(
        fit.predict(lives), np.exp(fit.params["a"] + fit.params["b"] * lives.heat)
    )


def test_tables_and_formulas_are_not_programs(trial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "open('ran', 'w').close()"
    hostile = trial.rename(columns={"dose": code}).replace("east", code)
    fit = linear_regression.fit("weight ~ .", data=hostile)
    assert code in fit.schema.headers["X"]
    assert len(fit.predict(hostile)) == 120
    for term in (
        f"I({code})",
        "np.save('ran', dose)",
        "I(dose.to_csv('ran'))",
        "I([d for d in dose])",
    ):
        with pytest.raises(DataError, match="neither arithmetic"):
            linear_regression.fit(f"weight ~ {term}", data=trial)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("module", "formula", "message"),
    [
        (linear_regression, "weight ~ dos", 'needs the column "dos"'),
        (linear_regression, "weight ~ (dose", "cannot be read"),
        (linear_regression, "weight ~ dose | site", "cannot be read"),
        (linear_regression, "~ dose", "takes y to the left"),
        (linear_regression, "weight + y ~ dose", "takes y to the left"),
        (linear_regression, "weight ~ log(site)", "fails on these rows"),
        (linear_regression, "weight ~ Load (N)", "backticks"),
        (gamma, "weight ~ dose", "no matrix of covariates"),
    ],
)
def test_bad_formulas(trial, module, formula, message):
    with pytest.raises(DataError, match=message):
        module.fit(formula, data=trial)


@pytest.mark.parametrize(("backend", "frame"), [("polars", pl.DataFrame), ("pyarrow", pa.Table)])
def test_the_coefficient_table_as_a_frame(trial, backend, frame):
    fit = gamma.fit(trial.dose)
    table = fit.to_frame(backend=backend)
    assert isinstance(table, frame)
    assert list(np.asarray(table["estimate"])) == list(fit.params.values())
