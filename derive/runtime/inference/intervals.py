"""Intervals and profile curves for the entries that a user names."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Dataset
from derive.runtime.data.wording import entry_called
from derive.runtime.errors import FitError
from derive.runtime.inference.estimate import Estimate, public_values
from derive.runtime.inference.profiles import Profile
from derive.runtime.spec import Array

Target = Any  # a parameter's or an entry's name, or a tuple of a name and subscripts
Intervals = dict[Target, tuple[Array, Array]]
_MOST_ENTRIES_FOR_PROFILES = 1000
_CURVE_POINTS = 12  # on each side of the estimate


def entries_of(estimate: Estimate, target: Target) -> Array:
    layout = estimate.layout
    if isinstance(target, str) and target not in layout.params and "[" in target:
        owner, subscripts = entry_called(layout, estimate.data, target)
        target = (owner, *subscripts)
    name, *place = target if isinstance(target, tuple) else (target,)
    if str(name) not in layout.params:
        raise ValueError(f"{name!r} is not among the parameters {', '.join(layout.params)}.")
    try:
        return layout.places(str(name))[tuple(place)]
    except IndexError as error:
        shape = layout.shapes[str(name)]
        raise ValueError(f"{name} has shape {shape}, so it has no entry {place}.") from error


def chosen_entries(estimate: Estimate, params: Iterable[Target] | None) -> dict[Target, Array]:
    is_entry = isinstance(params, tuple) and not all(isinstance(part, str) for part in params)
    targets = [params] if isinstance(params, str) or is_entry else params or estimate.params
    return {target: entries_of(estimate, target) for target in targets}


def intervals_from(
    estimate: Estimate, chosen: dict[Target, Array], low: Array, high: Array, side: str
) -> Intervals:
    """A one-sided interval runs to the end of the parameter's range."""
    least, most = estimate.ranges
    low, high = least if side == "upper" else low, most if side == "lower" else high
    return {
        target: (*public_values({"low": low[entries], "high": high[entries]}).values(),)
        for target, entries in chosen.items()
    }


def check_can_profile(estimate: Estimate) -> None:
    if estimate.layout.size > _MOST_ENTRIES_FOR_PROFILES:
        raise FitError(
            f"Profiles are limited to {_MOST_ENTRIES_FOR_PROFILES} parameter entries, and this fit "
            f"has {estimate.layout.size}. Use Wald intervals."
        )


def profile_ends(
    estimate: Estimate, data: Dataset, covariance: Array, entries: Array, level: float, side: str
) -> Array:
    """The lower and the upper end for each of `entries`, and NaN for all the others."""
    ends = np.full((2, estimate.layout.size), np.nan)
    for entry in entries[~estimate.held[entries]]:
        if np.isnan(ends[:, entry]).all():  # unless its mirror image has been done
            profile = Profile(estimate, data, entry, covariance)
            for end, sign, unwanted in zip(ends, (-1, 1), ("upper", "lower"), strict=True):
                if side != unwanted:
                    end[[entry, profile.mirror]] = profile.end(sign, level)
    return ends


def profile_curve(
    estimate: Estimate, data: Dataset, covariance: Array, target: Target, values: Any
) -> tuple[Array, Array]:
    entry = entries_of(estimate, target)
    if np.ndim(entry) or estimate.held[entry]:
        raise ValueError(f'A profile is of one free entry, such as ("beta", 1), not {target!r}.')
    profile = Profile(estimate, data, int(entry), covariance)
    values = _spanning(profile) if values is None else np.array(values, float, ndmin=1)
    within = estimate.layout.params[estimate.layout.owner(int(entry))[0]].within
    heights = np.full(len(values), -np.inf)
    for at in np.argsort(np.abs(values - profile.centre)):  # outwards, along the ridge
        if within.holds(values[at]):
            heights[at] = profile.height(float(values[at]))
    return values, heights


def _spanning(profile: Profile) -> Array:
    """Values over the 99.5% interval, or over ten standard errors on a side where it has no end."""
    centre, values = profile.centre, []
    for sign in (-1, 1):
        end = profile.end(sign, 0.995)
        if not np.isfinite(end):
            end = centre + sign * 10 * np.nan_to_num(profile.stderr, nan=abs(centre) or 1)
        values.append(np.linspace(centre, end, _CURVE_POINTS + 1))
    return np.unique(values)
