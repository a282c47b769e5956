"""On tiny, tied, extreme and degenerate data, every model gives a true maximum or a `FitError`."""

import importlib
import zlib

import numpy as np
import pytest

from derive import FitError, models

TRIALS = 14


def awkward_values(rng, shape):
    kind = rng.integers(8)
    values = rng.normal(size=shape)
    if kind == 0:
        return np.full(shape, rng.choice([0.0, 0.1, 1.0, 7e9]))
    if kind == 1:
        return np.round(values)
    if kind == 2:
        return 10.0 ** rng.integers(3, 12) + values
    if kind == 3:
        return values * 10.0 ** rng.integers(-30, 30)
    if kind == 4:
        values.flat[0] = 1e9
    if kind == 5 and values.ndim == 2:
        values[:, -1] = 3 * values[:, 0]
    return values


def awkward_column(rng, column, rows, width):
    if column.structure == "label":
        return rng.integers(rng.integers(1, 4), size=rows)
    values = awkward_values(rng, (rows, width) if column.axes else (rows,))
    low, high, _ = column.within
    if column.structure == "simplex":
        values = np.abs(values) + 1e-40
        return values / values.sum(axis=1, keepdims=True)
    if high == 1:
        return values > np.median(values) if column.integer else 1 / (2 + np.abs(values))
    if column.integer:
        return np.minimum(np.round(np.abs(values) * 3), 1e15)
    return np.abs(values) if low == 0 else values


def assert_is_a_maximum(module, fit, data):
    """No small move of one entry within its domain gains more than rounding could."""
    assert all(np.isfinite(value).all() for value in fit.params.values())
    if any(step.may_vanish for step in module.estimator().closed_forms):
        residuals = data[-1] - fit.predict(*data[:-1])
        if np.abs(residuals).max() <= 1e-9 * np.abs(data[-1]).max():  # a curve through every row
            assert fit.status == "boundary" or np.isfinite(fit.loglik)
            return
    slack = 1e-6 * max(abs(fit.loglik), 1)
    height = module.loglik(fit.params, *data)
    assert height == pytest.approx(fit.loglik, abs=max(slack, 1e-3))
    for param in module.estimator().params:
        value = np.array(fit.params[param.name])
        for place in np.ndindex(value.shape) if param.structure == "entries" else ():
            for factor in (1 - 1e-2, 1 - 1e-5, 1 + 1e-5, 1 + 1e-2):
                moved = value.copy()
                moved[place] *= factor
                if param.within.holds(moved).all():
                    assert module.loglik({**fit.params, param.name: moved}, *data) <= height + slack


def awkward_fit(name, seed):
    module = importlib.import_module(f"derive.generated.{name}")
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    rows, width = rng.choice([1, 2, 3, 5, 12, 30]), rng.integers(1, 4)
    data = [awkward_column(rng, column, rows, width) for column in module.estimator().data]
    try:
        fit = module.fit(*data)
    except FitError as error:
        assert str(error).endswith(".")
        return type(error).__name__
    assert_is_a_maximum(module, fit, data)
    fit.summary()
    return fit.status


@pytest.mark.parametrize("name", models.names())
def test_a_fit_is_a_maximum_or_is_refused(name):
    for seed in range(TRIALS // 4 if "mixture" in name else TRIALS):
        awkward_fit(name, seed)
