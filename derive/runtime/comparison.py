"""Comparing fits to the same data: by AIC and BIC, and by the likelihood ratio."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.errors import DataError, FitError
from derive.runtime.estimate import Estimate
from derive.runtime.fingerprint import Digest, digests_agree
from derive.runtime.levels import chi_square_tail
from derive.runtime.report import Report, tabulated
from derive.runtime.spec import Array, Spec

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
    for name, fit in named.items():
        _check_has_height(name, fit.estimate)
    for pair in itertools.combinations(named, 2):
        _check_same_data(*((name, named[name].estimate) for name in pair))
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


def _check_has_height(name: str, estimate: Estimate) -> None:
    if estimate.is_exact:
        raise FitError(
            f"{name} passes through every row, so its likelihood is infinite and cannot be "
            "compared. Leave it out, or add rows."
        )


def _check_same_data(first: tuple[str, Estimate], second: tuple[str, Estimate]) -> None:
    (name, one), (other_name, other) = first, second
    refusal = f"{name} and {other_name} cannot be compared"
    if not math.isclose(one.nobs, other.nobs):
        raise DataError(
            f"{refusal}: they have {one.nobs:g} and {other.nobs:g} rows. Fit both to the same rows."
        )
    ours, theirs = one.digests, other.digests
    if ours is None or theirs is None:
        changed = name if ours is None else other_name
        raise DataError(
            f"{refusal}: the rows of {changed} have changed or were not kept, so the data may "
            "differ. Fit it again, or read each fit's aic yourself."
        )
    specs = one.layout.spec, other.layout.spec
    ordered = all(len(spec.data) > 1 for spec in specs)  # with covariates, a row's place matters
    pairs = [(a, b) for a in ours for b in theirs if digests_agree(a, b, ordered)]
    unmatched = [
        {digest.argument for digest in digests} - {pair[side].argument for pair in pairs}
        for side, digests in enumerate((ours, theirs))
    ]
    # An argument that the other fit lacks may be a covariate, unless it is a declared response.
    lacking = any(spec.response and names for spec, names in zip(specs, unmatched, strict=True))
    if not pairs or lacking or unmatched[0] & unmatched[1]:
        subjects = [" and ".join(digest.argument for digest in side) for side in (ours, theirs)]
        advice = "" if all(s.response for s in specs) else ", and declare response= in the models"
        raise DataError(
            f"{refusal}: one explains {subjects[0]} and the other {subjects[1]}, and their values "
            f"differ. Fit both to the same data, in the same units{advice}."
        )
    _check_same_kind(refusal, specs, pairs, unmatched)


def _check_same_kind(
    refusal: str,
    specs: Sequence[Spec],
    pairs: list[tuple[Digest, Digest]],
    unmatched: list[set[str]],
) -> None:
    """`pairs` are the arguments that the fits share, and `unmatched` each one's others."""
    declared = any(spec.response for spec in specs)
    if declared and not all(a.discrete or b.discrete for a, b in pairs):
        for spec, names in zip(specs, unmatched, strict=True):
            for column in spec.data:
                if column.name in names and column.integer and column.within[:2] == (0, 1):
                    raise DataError(
                        f"{refusal}: if {column.name} marks censored rows, {spec.name} gives them "
                        "probabilities and not densities. If it is a covariate, declare response=."
                    )
    mixed = [a.discrete != b.discrete for a, b in pairs]
    if any(mixed) if declared else all(mixed):
        raise DataError(
            f"{refusal}: one gives probabilities of whole numbers and the other a density, which "
            "changes with the unit. Compare models of one kind."
        )


class LikelihoodRatio(NamedTuple):
    statistic: float
    df: int
    p_value: float


def likelihood_ratio_test(first: AnyFit, second: AnyFit) -> LikelihoodRatio:
    """Test the fit with fewer free parameters against the other, of which it is a special case."""
    small, large = sorted((fit.estimate for fit in (first, second)), key=lambda e: e.n_params)
    named = ("the restricted fit", small), ("the full fit", large)
    for pair in named:
        _check_has_height(*pair)
    _check_same_data(*named)
    df = large.n_params - small.n_params
    if df == 0:
        raise FitError(
            f"Both fits have {small.n_params} free parameters, so neither is a special case of the "
            "other. Rank them with compare()."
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
