"""NIST's Statistical Reference Datasets, against their certified values."""

import json

import pytest

from benchmarks.accuracy import our_digits

# A digit short of what float64 allows, and no more than NIST's own precision asks.
NEEDED = {
    "univariate": lambda limit: limit - 1,
    "linear": lambda limit: min(10, limit - 1),
    "nonlinear": lambda limit: 8,
}


@pytest.mark.parametrize("family", NEEDED)
def test_certified_digits(reference, family):
    cases = json.loads((reference / "cases" / "nist.json").read_text())
    found = {
        case["id"]: (our_digits(case), NEEDED[family](case["digits"]["limit"]))
        for case in cases
        if case["family"] == family
    }
    assert len(found) >= 9
    assert {name: pair for name, pair in found.items() if pair[0] < pair[1]} == {}
