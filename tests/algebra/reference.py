"""A likelihood evaluated straight from its statement, and maximised with no help from derive."""

import numpy as np
import sympy as sp
from scipy.optimize import minimize


def objective_of(model, data):
    """The log-likelihood plus log-prior as a function of a vector, by `lambdify`."""
    symbols = [*model.data, *model.params]
    logpdf, prior, *support = (
        sp.lambdify(symbols, expr.xreplace(model.constants), ["scipy", "numpy"])
        for expr in (model.logpdf, model.prior, *sp.And.make_args(model.support))
    )
    columns = [np.asarray(column, float) for column in data]
    ranges = [domain.range for domain in model.params.values()]

    def objective(values):
        if not all(r.low <= value <= r.high for r, value in zip(ranges, values, strict=True)):
            return -np.inf
        with np.errstate(all="ignore"):
            rows = np.broadcast_to(logpdf(*columns, *values), columns[0].shape)
            total = rows.sum() + prior(*columns, *values)
            inside = all(np.all(condition(*columns, *values)) for condition in support)
        return total if inside and np.isfinite(total) else -np.inf

    return objective


def best_nearby(objective, start):
    """The greatest value that Nelder-Mead finds from a point scattered about `start`."""
    rng = np.random.default_rng(0)
    scattered = (start * (1 + 0.2 * rng.normal(size=len(start))) for _ in range(500))
    first = next(point for point in scattered if np.isfinite(objective(point)))
    options = {"xatol": 1e-6, "fatol": 1e-9}
    return -minimize(lambda v: -objective(v), first, method="Nelder-Mead", options=options).fun
