"""Correct digits on NIST's Statistical Reference Datasets, beside the peers'.

    python -m benchmarks.accuracy FOLDER/cases/nist.json

The data are NIST's and are not shipped, so the file's path is an argument.
"""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from derive import Fit, FitError, Model, Positive, Real
from derive.generated import linear_regression, normal

Case = dict[str, Any]


def digits(found: Any, certified: Any) -> float:
    """The fewest correct significant digits among the values, from 0 to 15."""
    found, certified = np.asarray(found, float), np.asarray(certified, float)
    error = np.max(np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified)))
    return float(np.clip(-np.log10(error + 1e-99), 0, 15)) if np.isfinite(error) else 0.0


def _curve(case: Case) -> tuple[sp.Expr, list[sp.Symbol], list[sp.Symbol]]:
    covariates = [sp.Symbol(name) for name in case["data"] if name.startswith("x")]
    return sp.sympify(case["mean"]), covariates, list(sp.symbols(f"b1:{len(case['start1']) + 1}"))


def fit_curve(case: Case) -> Fit:
    """A nonlinear set as a Gaussian likelihood, from NIST's far start."""
    mean, covariates, coefficients = _curve(case)
    y, sigma2 = sp.symbols("y sigma2")
    model = Model(
        case["id"],
        logpdf=-((y - mean) ** 2) / (2 * sigma2) - sp.log(2 * sp.pi * sigma2) / 2,
        data=dict.fromkeys([*covariates, y], Real),
        params={**dict.fromkeys(coefficients, Real), sigma2: Positive},
    )
    columns = [case["data"][symbol.name] for symbol in (*covariates, y)]
    return model.compile().fit(*columns, start=dict(zip(coefficients, case["start1"], strict=True)))


def our_digits(case: Case) -> float:
    data, certified = case["data"], case["certified"]
    if case["family"] == "univariate":
        fit = normal.fit(data["x"])
        return digits(list(fit.params.values()), [certified["mu"], certified["sigma2"]])
    if case["family"] == "linear":
        fit = linear_regression.fit(data["X"], data["y"], intercept=case["intercept"])
        return digits(fit.params["beta"], certified["beta"])
    try:
        return digits(list(fit_curve(case).params.values())[:-1], certified["b"])
    except FitError:
        return 0.0


def _peers(case: Case) -> dict[str, Callable[[], float]]:
    import statsmodels.api as sm
    from scipy import optimize, stats
    from sklearn.linear_model import LinearRegression

    data, certified = {k: np.array(v) for k, v in case["data"].items()}, case["certified"]
    if case["family"] == "univariate":
        mean, sd = stats.norm.fit(data["x"])
        return {
            "scipy.stats": lambda: digits([mean, sd**2], [certified["mu"], certified["sigma2"]])
        }
    if case["family"] == "linear":
        design = sm.add_constant(data["X"]) if case["intercept"] else data["X"]
        line = LinearRegression(fit_intercept=case["intercept"]).fit(data["X"], data["y"])
        found = {
            "numpy lstsq": np.linalg.lstsq(design, data["y"])[0],
            "statsmodels": sm.OLS(data["y"], design).fit().params,
            "scikit-learn": [line.intercept_] * case["intercept"] + list(line.coef_),
        }
        return {name: lambda b=b: digits(b, certified["beta"]) for name, b in found.items()}
    mean, covariates, coefficients = _curve(case)
    curve = sp.lambdify([covariates, *coefficients], mean)
    columns = [data[symbol.name] for symbol in covariates]
    return {
        "scipy curve_fit": lambda: digits(
            optimize.curve_fit(curve, columns, data["y"], case["start1"])[0], certified["b"]
        )
    }


def _scored(peer: Callable[[], float]) -> float:
    try:
        return peer()
    except RuntimeError:  # curve_fit gave up
        return 0.0


def main(path: Path) -> None:
    warnings.simplefilter("ignore")
    cases = json.loads(path.read_text())
    print(
        "| Sets | Library | Least digits | Median digits | Sets at 8 digits |\n" + "|---" * 5 + "|"
    )
    for family in ("univariate", "linear", "nonlinear"):
        results = [
            {
                "float64 allows": case["digits"]["limit"],
                "**derive**": our_digits(case),
                **{name: _scored(peer) for name, peer in _peers(case).items()},
            }
            for case in cases
            if case["family"] == family
        ]
        for name in results[0]:
            found = np.array([result[name] for result in results])
            figures = f"{found.min():.1f} | {np.median(found):.1f} | {(found >= 8).sum()}"
            print(f"| {len(found)} {family} | {name} | {figures} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
