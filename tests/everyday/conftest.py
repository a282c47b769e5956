import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sympy import exp, log, symbols

from derive import Model, Positive, Real
from derive.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def derive(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "dose": rng.uniform(0.5, 5, 120).round(2),
            "weight": rng.normal(1500, 300, 120).round(1),
            "site": rng.choice(["east", "north", "south"], 120),
        }
    )
    odds = np.exp(frame.dose - 3 + (frame.site == "north"))
    return frame.assign(y=(rng.random(120) < odds / (1 + odds)).astype(int))


@pytest.fixture(scope="session")
def decay():
    """A model of a user's own, with a scalar covariate."""
    life, heat, a, b = symbols("life heat a b")
    mean = exp(a + b * heat)
    return Model(
        "decay",
        logpdf=-log(mean) - life / mean,
        data={life: Positive, heat: Real},
        params={a: Real, b: Real},
        response=life,
    )


@pytest.fixture
def lives():
    rng = np.random.default_rng(1)
    heat = rng.normal(size=200)
    return pd.DataFrame({"heat": heat, "life": rng.exponential(np.exp(1 - heat / 2))})
