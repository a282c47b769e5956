"""Seeded data for the benchmark. Each function takes a generator and a number of rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import expit, ndtr

Random = np.random.Generator
Make = Callable[[Random, int], Any]

OUTCOMES: dict[str, Callable[[Random, Any], Any]] = {
    "linear": lambda r, eta: eta + r.normal(size=len(eta)),
    "logistic": lambda r, eta: (r.random(len(eta)) < expit(eta)).astype(float),
    "probit": lambda r, eta: (r.random(len(eta)) < ndtr(eta)).astype(float),
    "poisson": lambda r, eta: r.poisson(np.exp(eta)).astype(float),
    "gamma": lambda r, eta: r.gamma(3, np.exp(eta) / 3),
    "negative_binomial": lambda r, eta: r.poisson(r.gamma(2, np.exp(eta) / 2)).astype(float),
    "heteroscedastic": lambda r, eta: eta + r.normal(size=len(eta)) * np.exp(eta / 2),
}


def _slopes(random: Random, *shape: int) -> Any:
    return random.choice([-1, 1], shape) * random.uniform(0.5, 1.2, shape) / np.sqrt(shape[0])


def regression(outcome: str, width: int, form: str = "") -> Make:
    """`form` is "correlated", "badly scaled", "Fortran order", "float32", "weights" or "sparse"."""

    def make(random: Random, rows: int) -> Any:
        if form == "sparse":
            X = scipy.sparse.random_array((rows, width), density=0.02, format="csr", rng=random)
            return X, OUTCOMES[outcome](random, 0.3 + 8 * (X @ _slopes(random, width)))
        X = random.normal(size=(rows, width))
        if form == "correlated":
            X = 0.3 * X + 0.95 * random.normal(size=(rows, 1))
        y = OUTCOMES[outcome](random, 0.3 + X @ _slopes(random, width))
        if form == "badly scaled":
            X = (X + 3) * np.logspace(-2, 3, width)
        X = np.asarray(
            X, np.float32 if form == "float32" else float, "F" if "Fortran" in form else "C"
        )
        return (X, y, random.integers(0, 4, rows).astype(float)) if form == "weights" else (X, y)

    return make


def softmax(width: int, classes: int) -> Make:
    def make(random: Random, rows: int) -> Any:
        X = random.normal(size=(rows, width))
        scores = X @ _slopes(random, width, classes) + random.gumbel(size=(rows, classes))
        return X, scores.argmax(axis=1)

    return make


def clusters(width: int, classes: int = 3, order: Any = "C") -> Make:
    def make(random: Random, rows: int) -> Any:
        y = random.integers(classes, size=rows)
        X = random.normal(size=(rows, width)) + random.normal(size=(classes, width))[y]
        return np.asarray(X, order=order), y

    return make


def counts(width: int, most: int) -> Make:
    def make(random: Random, rows: int) -> Any:
        y = random.integers(3, size=rows)
        return random.binomial(most, random.uniform(0.1, 0.6, (3, width))[y]).astype(float), y

    return make


def two_bumps(random: Random, rows: int, *width: int) -> Any:
    return [(random.normal(size=(*width, rows)) + 4 * (random.random(rows) < 0.4) + 1).T.copy()]


def censored(random: Random, rows: int) -> Any:
    life, limit = 3 * random.weibull(1.7, rows), random.uniform(1, 8, rows)
    return np.minimum(life, limit), (life <= limit).astype(float)
