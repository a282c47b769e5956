"""Likelihoods that do not ship, and hand-written losses of those that no library has built in."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from sympy import exp, log, pi, symbols

from benchmarks.peers import Peers, optimisers
from derive import Model, Positive, Unit

x, a, b = symbols("x a b")
_LOGPDFS = {
    "log_logistic": log(b / a) + (b - 1) * log(x / a) - 2 * log(1 + (x / a) ** b),
    "gompertz": log(a) + b * x - a * (exp(b * x) - 1) / b,
    "kumaraswamy": log(a * b) + (a - 1) * log(x) + (b - 1) * log(1 - x**a),
    "inverse_gaussian": log(b / (2 * pi * x**3)) / 2 - b * (x - a) ** 2 / (2 * a**2 * x),
}
DRAWS = {
    "log_logistic": lambda r, n: [2 * np.exp(r.logistic(size=n) / 3)],
    "gompertz": lambda r, n: [np.log1p(r.exponential(size=n) * 4) / 0.8],
    "kumaraswamy": lambda r, n: [r.beta(1, 3, n) ** 0.5],
    "inverse_gaussian": lambda r, n: [r.wald(2, 3, n)],
}


@cache
def compiled(name: str) -> Any:
    data = {x: Unit if name == "kumaraswamy" else Positive}
    return Model(
        name, logpdf=_LOGPDFS[name], data=data, params={a: Positive, b: Positive}
    ).compile()


def _log_logistic(xp: Any, _: Any, theta: Any, x: Any) -> Any:
    z = xp.exp(theta[1]) * (xp.log(x) - theta[0])
    return -xp.sum(theta[1] + z - 2 * xp.log1p(xp.exp(z)))


def _gompertz(xp: Any, _: Any, theta: Any, x: Any) -> Any:
    a, b = xp.exp(theta)
    return -xp.sum(theta[0] + b * x - a * xp.expm1(b * x) / b)


def _kumaraswamy(xp: Any, _: Any, theta: Any, x: Any) -> Any:
    (a, b), log_x = xp.exp(theta), xp.log(x)
    return -xp.sum(theta[0] + theta[1] + a * log_x + (b - 1) * xp.log1p(-xp.exp(a * log_x)))


def _inverse_gaussian(xp: Any, _: Any, theta: Any, x: Any) -> Any:
    a, b = xp.exp(theta)
    return -xp.sum(theta[1] / 2 - b * (x - a) ** 2 / (2 * a**2 * x))


def _dirichlet(xp: Any, special: Any, theta: Any, X: Any) -> Any:
    alpha = xp.exp(theta)
    normaliser = special.gammaln(alpha.sum()) - special.gammaln(alpha).sum()
    return -len(X) * normaliser - xp.sum(xp.log(X) @ alpha)


def _poisson_mixture(xp: Any, special: Any, theta: Any, x: Any) -> Any:
    share = special.expit(theta[0])
    first, second = (xp.exp(x * rate - xp.exp(rate)) for rate in theta[1:])
    return -xp.sum(xp.log(share * first + (1 - share) * second))


def _heteroscedastic(xp: Any, _: Any, theta: Any, X: Any, y: Any) -> Any:
    mean, spread = (half[0] + X @ half[1:] for half in theta.reshape(2, -1))
    return xp.sum(spread + (y - mean) ** 2 * xp.exp(-spread)) / 2


def _shares_and_rates(odds: float, *rates: float) -> Any:
    return [1 / (1 + np.exp([-odds, odds])), np.exp(rates)]


def _positive_pair(loss: Any) -> Peers:
    return optimisers(loss, lambda x: [0.0, 0.0], lambda *theta: [np.exp(theta)])


OPTIMISERS = {
    "log_logistic": _positive_pair(_log_logistic),
    "gompertz": _positive_pair(_gompertz),
    "kumaraswamy": _positive_pair(_kumaraswamy),
    "inverse_gaussian": _positive_pair(_inverse_gaussian),
    "dirichlet": optimisers(_dirichlet, lambda X: [0.0] * X.shape[1], lambda *t: [np.exp(t)]),
    "poisson_mixture": optimisers(
        _poisson_mixture, lambda x: np.log([1, x.mean() / 2, x.mean() * 2]), _shares_and_rates
    ),
    "heteroscedastic_regression": {
        "JAX": optimisers(
            _heteroscedastic, lambda X, y: [0.0] * (2 * X.shape[1] + 2), lambda *t: [t]
        )["JAX"]
    },
}
