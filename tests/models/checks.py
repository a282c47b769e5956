"""What is asked of any estimator, shipped or not, given its independent reference."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import optimize

from tests.models.coordinates import differences


def assert_same_values(found, expected, rtol=1e-8, atol=1e-12):
    assert list(found) == list(expected)
    for name, value in expected.items():
        assert np.shape(found[name]) == np.shape(value), name
        assert_allclose(found[name], value, rtol=rtol, atol=atol, err_msg=name)


def check_maximum(module, reference, data):
    """The optimiser starts from the true values, and so owes nothing to the fit."""
    free = reference.coordinates(unconstrained=True)

    def cost(vector):
        return min(-reference.loglik(free.named(vector), data), 1e10) / len(data[0])

    start = free.flat(reference.truth)
    if reference.smooth:
        best = optimize.minimize(cost, start, method="BFGS", options={"gtol": 1e-6})
    else:
        around = optimize.Bounds(start - 1, start + 1)
        best = optimize.differential_evolution(
            cost, around, tol=1e-9, polish=False, seed=0, popsize=8
        )
    fit, theirs = module.fit(*data), free.named(best.x)
    assert_allclose(fit.loglik, reference.loglik(fit.params, data), rtol=1e-11)
    assert -1e-9 < fit.loglik - reference.loglik(theirs, data) < 1e-5
    # The median of an even number of rows is any point between the middle two.
    assert_same_values(fit.params, theirs, rtol=1e-4, atol=1e-4 if reference.smooth else 0.05)


def check_derivatives(module, reference, data):
    """At the true values, where no term of the gradient cancels."""
    declared = reference.coordinates()
    at = declared.flat(reference.truth)
    step = 1e-4 if reference.smooth else 1e-6
    slope = differences(lambda v: reference.loglik(declared.named(v), data), at, step)
    assert_allclose(module.gradient(reference.truth, *data), slope, rtol=1e-6, atol=1e-6)
    bend = differences(lambda v: module.gradient(declared.named(v), *data), at, step)
    assert_allclose(module.hessian(reference.truth, *data), bend, rtol=1e-6, atol=1e-6)


def check_errors(module, reference, data):
    """From the reference's own curvature, and for the entries that a constraint sets too."""
    fit, declared = module.fit(*data), reference.coordinates()
    at, moves = declared.flat(fit.params), np.eye(declared.ends[-1]) * 2e-4

    def height(vector):
        return reference.loglik(declared.named(vector), data)

    def second(move):
        return (height(at + move) - 2 * peak + height(at - move)) / 2e-4**2

    peak, bend = height(at), np.zeros(moves.shape)
    own = [second(move) for move in moves]
    for i, j in zip(*np.tril_indices(len(at)), strict=True):
        bend[i, j] = bend[j, i] = (second(moves[i] + moves[j]) - own[i] - own[j]) / 2
    cov = np.linalg.inv(-bend)
    scale = np.sqrt(np.outer(cov.diagonal(), cov.diagonal()))
    assert_allclose(fit.cov / scale, cov / scale, atol=2e-4)
    for name, errors in fit.stderr.items():
        slopes = differences(lambda v, name=name: declared.named(v)[name], at)
        expected = np.sqrt(np.einsum("...i,ij,...j", slopes, cov, slopes))
        assert_allclose(errors, np.where(expected > 0, expected, np.nan), rtol=2e-4, err_msg=name)
    assert fit.n_params == len(at)
    assert_allclose(fit.aic, 2 * len(at) - 2 * peak)
    assert_allclose(fit.bic, np.log(len(data[0])) * len(at) - 2 * peak)
