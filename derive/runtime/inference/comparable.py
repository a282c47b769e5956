"""Whether the likelihoods of two fits can be set against each other."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping

from derive.runtime.errors import DataError, FitError
from derive.runtime.inference.estimate import Estimate
from derive.runtime.inference.fingerprint import Digest, digests_agree
from derive.runtime.spec import Column


def check_comparable(estimates: Mapping[str, Estimate]) -> None:
    """Each must have a finite likelihood, of the same values, and of the same kind."""
    for name, estimate in estimates.items():
        if estimate.is_exact:
            raise FitError(
                f"{name} passes through every row, so its likelihood is infinite and cannot be "
                "compared. Leave it out, or add rows."
            )
    for first, second in itertools.combinations(estimates, 2):
        if obstacle := _obstacle_between(estimates[first], estimates[second]):
            raise DataError(f"{first} and {second} cannot be compared: {obstacle}")


def _obstacle_between(one: Estimate, other: Estimate) -> str:
    if not math.isclose(one.nobs, other.nobs):
        return f"they have {one.nobs:g} and {other.nobs:g} rows. Fit both to the same rows."
    if one.digests is None or other.digests is None:
        return (
            "the rows of one have changed or were not kept, so the data may differ. "
            "Fit it again, or read each fit's aic yourself."
        )
    ours, theirs = one.layout.spec, other.layout.spec
    ordered = min(len(ours.data), len(theirs.data)) > 1  # with covariates, a row's place matters
    pairs = [(a, b) for a in one.digests for b in other.digests if digests_agree(a, b, ordered)]
    only_ours = _unshared_columns(one, [a for a, _ in pairs])
    only_theirs = _unshared_columns(other, [b for _, b in pairs])
    extra, owner = (only_ours, ours) if only_ours else (only_theirs, theirs)
    advice = "" if ours.response and theirs.response else ", and declare response= in the models"
    # Single columns that only one fit has, and does not call its response, pass for covariates.
    are_covariates = not (only_ours and only_theirs) and not any(
        owner.response or column.axes for column in extra
    )
    if not (pairs and are_covariates):
        subjects = [" and ".join(d.argument for d in side) for side in (one.digests, other.digests)]
        return (
            f"one explains {subjects[0]} and the other {subjects[1]}, and their values differ. "
            f"Fit both to the same data, in the same units{advice}."
        )
    if any(a.discrete != b.discrete for a, b in pairs):
        return (
            "one gives probabilities of whole numbers and the other a density, which changes with "
            f"the unit. Compare models of one kind{advice}."
        )
    flags = [column.name for column in extra if column.integer and column.within[:2] == (0, 1)]
    if flags and (ours.response or theirs.response) and not all(a.discrete for a, _ in pairs):
        return (
            f"if {flags[0]} marks censored rows, {owner.name} gives them probabilities and not "
            "densities. If it is a covariate, declare response= in that model."
        )
    return ""


def _unshared_columns(estimate: Estimate, shared: list[Digest]) -> list[Column]:
    names = {digest.argument for digest in estimate.digests or () if digest not in shared}
    return [column for column in estimate.layout.spec.data if column.name in names]
