"""How often 95% intervals hold the true value, in a seeded simulation.

    python -m benchmarks.coverage [--samples 2000] [--rows 1000]

Prints the least and the greatest coverage over each model's parameter entries, as a Markdown
table, and fails if one is outside 93% to 97%.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from derive.generated import (
    gamma,
    linear_regression,
    logistic_regression,
    poisson_regression,
    weibull_censored,
)
from derive.runtime import Array, Fit

BETA = np.array([0.4, 0.7, -0.5])
LEAST, MOST = 0.93, 0.97


class Scenario(NamedTuple):
    module: ModuleType
    truth: dict[str, Any]
    draw: Callable[[np.random.Generator, int], tuple[Array, ...]]


def censored_lifetimes(rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
    life, watch = 3 * rng.weibull(1.7, rows), rng.uniform(1, 6, rows)
    return np.minimum(life, watch), life <= watch


def regression(outcome: Callable[[np.random.Generator, Array], Array]) -> Any:
    def draw(rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
        X = rng.normal(size=(rows, 2))
        return X, outcome(rng, BETA[0] + X @ BETA[1:])

    return draw


SCENARIOS = [
    Scenario(gamma, {"shape": 2.5, "rate": 0.5}, lambda rng, rows: (rng.gamma(2.5, 2, rows),)),
    Scenario(weibull_censored, {"shape": 1.7, "scale": 3}, censored_lifetimes),
    Scenario(
        linear_regression, {"beta": BETA, "sigma2": 4}, regression(lambda r, eta: r.normal(eta, 2))
    ),
    Scenario(logistic_regression, {"beta": BETA}, regression(lambda r, eta: r.logistic(eta) > 0)),
    Scenario(poisson_regression, {"beta": BETA}, regression(lambda r, eta: r.poisson(np.exp(eta)))),
]
METHODS: dict[str, Callable[[Fit], Any]] = {
    "Wald": lambda fit: fit.conf_int(),
    "Profile": lambda fit: fit.conf_int(method="profile"),
    "Sandwich": lambda fit: fit.sandwich().conf_int(),
}


def coverage(scenario: Scenario, samples: int, rows: int) -> Array:
    """The share of intervals that hold the truth, for each method (down) and entry (across)."""
    rng, truth, hits = np.random.default_rng(0), np.hstack([*scenario.truth.values()]), []
    for _ in range(samples):
        fit = scenario.module.fit(*scenario.draw(rng, rows))
        ends = [np.column_stack([*method(fit).values()]) for method in METHODS.values()]
        hits.append([(low <= truth) & (truth <= high) for low, high in ends])
    return np.mean(hits, axis=0)


def main() -> int:
    parser = argparse.ArgumentParser(description="How often 95 percent intervals hold the truth.")
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--rows", type=int, default=1000)
    options = parser.parse_args()
    print(f"| Model | {' | '.join(METHODS)} |\n|---|{'---|' * len(METHODS)}")
    is_sound = True
    for scenario in SCENARIOS:
        shares = coverage(scenario, options.samples, options.rows)
        cells = " | ".join(f"{row.min():.1%} to {row.max():.1%}" for row in shares)
        print(f"| `{scenario.module.estimator().name}` | {cells} |", flush=True)
        is_sound &= bool(shares.min() >= LEAST and shares.max() <= MOST)
    return 0 if is_sound else 1


if __name__ == "__main__":
    raise SystemExit(main())
