"""Small inputs on which other libraries fail, and real data with known fits."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from derive import DataError, NoMaximumError, NotIdentifiedError

HARD = json.loads(Path(__file__).with_name("hard.json").read_text())
ERRORS = {"bad_data": DataError, "no_mle": NoMaximumError, "not_identified": NotIdentifiedError}


def fit_case(case):
    data = dict(case["data"])
    types = data.pop("dtype", {})
    arrays = {name: np.array(values, types.get(name, float)) for name, values in data.items()}
    return importlib.import_module(f"derive.generated.{case['model']}").fit(**arrays)


@pytest.mark.parametrize("case", HARD, ids=lambda case: case["id"])
def test_hard_case(case):
    expect = case["expect"]
    if "error" in expect:
        with pytest.raises(ERRORS[expect["error"]]):
            fit_case(case)
        return
    fit = fit_case(case)
    for name, value in expect.get("params", {}).items():
        assert_allclose(fit.params[name], value, rtol=expect["rtol"])
    if proba := expect.get("proba"):
        assert_allclose(fit.predict_proba(proba["X"]), proba["value"], rtol=expect["rtol"])


def test_published_fits(reference):
    for case in json.loads((reference / "cases" / "published.json").read_text()):
        fit, exact = fit_case(case), case["exact"]
        for name, value in exact["params"].items():
            assert_allclose(fit.params[name], value, rtol=1e-6, err_msg=case["id"])
        for name, value in exact.get("stderr", {}).items():
            assert_allclose(fit.stderr[name], value, rtol=1e-5, err_msg=case["id"])
        assert_allclose(fit.loglik, exact["loglik"], rtol=1e-9, err_msg=case["id"])
