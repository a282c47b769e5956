"""Comparing fits to the same data: by AIC and BIC, and by the likelihood ratio."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.errors import FitError
from derive.runtime.inference.comparable import check_comparable
from derive.runtime.inference.estimate import Estimate
from derive.runtime.inference.levels import chi_square_tail
from derive.runtime.inference.report import Report, tabulated
from derive.runtime.spec import Array

AnyFit = Any  # each standalone module has a Fit class of its own


class Ranked(NamedTuple):
    name: str
    fit: AnyFit
    loglik: float
    n_params: int
    aic: float
    bic: float
    delta: float  # the criterion, less the best one
    weight: float  # exp(-delta / 2), as a share of the total


class Comparison(list[Ranked]):
    """The fits, best first."""

    def __init__(self, rows: Iterable[Ranked], by: str) -> None:
        super().__init__(rows)
        self.by = by

    @property
    def best(self) -> AnyFit:
        return self[0].fit

    def summary(self) -> Report:
        columns = {
            "model": [row.name for row in self],
            "parameters": [str(row.n_params) for row in self],
            "log-likelihood": [f"{row.loglik:.2f}" for row in self],
            "AIC": [f"{row.aic:.2f}" for row in self],
            "BIC": [f"{row.bic:.2f}" for row in self],
            "difference": [f"{row.delta:.2f}" for row in self],
            "weight": [f"{row.weight:.3f}" for row in self],
        }
        notes = [
            f"{row.name} is penalised, so its count overstates how free its parameters are."
            for row in self
            if row.fit.estimate.penalised
        ]
        heading = f"Fits to {self.best.nobs:,.12g} rows, best first by {self.by.upper()}"
        return tabulated([heading], columns, notes)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().markup


def compare_fits(*fits: Any, by: str = "aic") -> Comparison:
    """Rank fits to the same data. Give them one by one, as a list, or as a mapping from names."""
    if by not in ("aic", "bic"):
        raise ValueError(f'by is "aic" or "bic", not {by!r}.')
    named = _named_fits(fits[0] if len(fits) == 1 and isinstance(fits[0], Iterable) else fits)
    check_comparable({name: fit.estimate for name, fit in named.items()})
    ordered = sorted(named.items(), key=lambda pair: getattr(pair[1], by))
    deltas = [getattr(fit, by) - getattr(ordered[0][1], by) for _, fit in ordered]
    total = math.fsum(math.exp(-delta / 2) for delta in deltas)
    rows = (
        Ranked(name, f, f.loglik, f.n_params, f.aic, f.bic, delta, math.exp(-delta / 2) / total)
        for (name, f), delta in zip(ordered, deltas, strict=True)
    )
    return Comparison(rows, by)


def _named_fits(fits: Iterable[AnyFit]) -> dict[str, AnyFit]:
    members = list(fits.values() if isinstance(fits, Mapping) else fits)
    if not members or not all(hasattr(fit, "estimate") for fit in members):
        raise TypeError("Give the results of fit(): one by one, in a list, or by name in a dict.")
    if isinstance(fits, Mapping):
        return {str(name): fit for name, fit in fits.items()}
    counts = Counter(fit.model for fit in members)
    return {
        fit.model + f" ({place})" * (counts[fit.model] > 1): fit
        for place, fit in enumerate(members, 1)
    }


class LikelihoodRatio(NamedTuple):
    statistic: float
    df: int
    p_value: float


def likelihood_ratio_test(first: AnyFit, second: AnyFit) -> LikelihoodRatio:
    """Test the fit with fewer free parameters against the other, of which it is a special case."""
    small, large = sorted((fit.estimate for fit in (first, second)), key=lambda e: e.n_params)
    check_comparable({"The restricted fit": small, "the full fit": large})
    df = large.n_params - small.n_params
    if df == 0:
        raise FitError(
            f"Both fits have {small.n_params} free parameters, so neither is a special case of the "
            "other. Rank them with compare()."
        )
    if _components_of(small) != _components_of(large):
        raise FitError(
            "The likelihood ratio between numbers of components has no chi-square distribution. "
            'Rank the fits with compare(by="bic").'
        )
    is_restriction = _is_restriction(small, large)
    if (small.penalised or large.penalised) and not is_restriction:
        raise FitError(
            "A penalised fit can be tested only against the same model and penalty with some "
            "values held. Use fit.lr_test(fixed=...), or fit without the penalty."
        )
    statistic = 2 * (large.height - small.height)
    if statistic < -1e-6 - 1e-10 * abs(large.height):
        raise FitError(
            "The fit with fewer parameters has the higher likelihood, so it is not a special case "
            "of the other. Rank them with compare()."
        )
    statistic, orders = max(statistic, 0.0), [df]
    if is_restriction:
        tested = small.held & ~large.held
        # A parameter estimated at an edge of the support counts twice.
        orders = [df + int((tested & large.on_edge & large.irregular).sum())]
        if (tested & _on_closed_edge(small)).sum() == 1:
            orders.append(orders[0] - 1)  # half the time, the estimate stays on that edge
    tails = [chi_square_tail(statistic, order) for order in orders]
    return LikelihoodRatio(statistic, df, sum(tails) / len(tails))


def _is_restriction(small: Estimate, large: Estimate) -> bool:
    """Whether both are of one model, and the smaller holds all that the larger does."""
    outlines = [
        (e.layout.spec.name, e.layout.shapes, e.data.rows.constants) for e in (small, large)
    ]
    if outlines[0] != outlines[1]:
        return False
    if (large.held & ~(small.held & np.isclose(small.vector, large.vector, atol=0))).any():
        raise FitError(
            "The fit with more parameters holds a value that the other does not, so the other is "
            "not a special case of it. Rank them with compare()."
        )
    return True


def _on_closed_edge(estimate: Estimate) -> Array:
    low, high = estimate.ranges
    return (estimate.vector == low) | (estimate.vector == high)


def _components_of(estimate: Estimate) -> int:
    """Of a mixture whose number of components is a setting; else 1."""
    mixture = estimate.layout.spec.mixture
    return estimate.data.rows.sizes.get(mixture.size, 1) if mixture else 1
