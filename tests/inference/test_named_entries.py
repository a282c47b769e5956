"""An entry can be called by the name that the summary prints for it."""

import numpy as np
import pandas as pd
import pytest

from derive import DataError
from derive.generated import linear_regression

RNG = np.random.default_rng(0)
X, Y = pd.DataFrame(RNG.normal(size=(30, 2)), columns=["load", "temp"]), RNG.normal(size=30)


@pytest.mark.parametrize("fixed", [{"beta[temp]": 0}, {"beta": {"temp": 0}}])
def test_holding_an_entry_by_name(fixed):
    without = linear_regression.fit(X[["load"]], Y)
    assert linear_regression.fit(X, Y, fixed=fixed).loglik == pytest.approx(without.loglik)
    fit = linear_regression.fit(X, Y)
    assert fit.lr_test(fixed=fixed).statistic == pytest.approx(2 * (fit.loglik - without.loglik))


def test_an_interval_by_name():
    fit = linear_regression.fit(X, Y)
    low, high = fit.conf_int()["beta"]
    assert fit.conf_int(params="beta[temp]") == {"beta[temp]": (low[2], high[2])}
    with pytest.raises(DataError, match=r"beta\[intercept\], beta\[load\] and beta\[temp\]"):
        fit.conf_int(params="beta[heat]")
