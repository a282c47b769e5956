"""The error for a search that ended without a maximum."""

from __future__ import annotations

import numpy as np

from derive.runtime.data.inputs import Dataset
from derive.runtime.data.wording import entry_name, listed, with_remedy
from derive.runtime.errors import (
    ConvergenceError,
    DataError,
    FitError,
    NoMaximumError,
    NoSupportError,
    NotIdentifiedError,
)
from derive.runtime.numeric.linalg import tied_entries
from derive.runtime.search.terrain import Climb, End

_LARGEST_VALUE = 1e100


def refusal(ending: Climb | None, data: Dataset) -> FitError:
    if ending is None:
        return NoSupportError(
            "No values of the parameters were found at which every row has a positive density. "
            "Check the data against the support, or pass start=."
        )
    layout = ending.terrain.objective.layout
    if ending.end in (End.RUNAWAY, End.UNBOUNDED):
        return _no_maximum(ending, data)
    if ending.end is End.FLAT and ending.model and ending.chart:
        tied = ending.chart.tangent.own[tied_entries(ending.model.information)]
        names = listed(entry_name(layout, data, entry, True) for entry in tied)
        return NotIdentifiedError(
            f"These data do not determine {names}: many values fit equally well. "
            + with_remedy(layout.spec, data, "Hold one with fixed=, or restate the model")
        )
    return ConvergenceError(
        f"No maximum could be verified; the best log-likelihood was {ending.point.loglik:.6g}. "
        "Pass start= near the estimate, or hold a parameter with fixed=."
    )


def _no_maximum(ending: Climb, data: Dataset) -> FitError:
    objective, box = ending.terrain.objective, ending.terrain.box
    layout, spec = objective.layout, objective.spec
    coefficients = layout.mask(name for column in spec.data for name in column.coefficients)
    heading = ending.heading
    if objective.bases and len(ending.trail) > 1:
        # In the user's basis, a coefficient runs away if it moves by a fair share of its size.
        before, after = (objective.mapped(vector) for vector, _ in ending.trail[-2:])
        running = np.abs(after - before) > 1e-3 * np.abs(after)
        if (running & coefficients).any():
            heading = np.where(coefficients, np.sign(after - before) * running, heading)
    entries = np.flatnonzero(heading)
    if not len(entries) and ending.model and ending.chart:
        own = ending.chart.tangent.own
        sharpness = ending.model.scale * np.abs(ending.point.vector[own] / ending.model.slope)
        names = listed(
            entry_name(layout, data, at) for at in own[sharpness > 1e-3 * sharpness.max()]
        )
        return NoMaximumError(
            f"The likelihood grows without limit in {names}, as the density piles up on a row. "
            + with_remedy(spec, data, "Add rows, or hold a parameter with fixed=")
        )
    ends = np.where(heading > 0, box.high, box.low)
    moves = listed(
        f"{entry_name(layout, data, entry, True)} goes to {ends[entry]:g}".replace(
            "to inf", "to infinity"
        ).replace("-inf", "minus infinity")
        for entry in entries
    )
    closed = np.where(heading > 0, box.closed_high, box.closed_low)
    if spec.mixture and ending.end is End.RUNAWAY and closed[entries].all():
        return NotIdentifiedError(
            f"A component is not needed: the likelihood is highest as {moves}. "
            f"Pass a smaller {spec.mixture.size}=."
        )
    if ending.end is End.RUNAWAY and coefficients[entries].all():
        if all("the intercept" in entry_name(layout, data, entry, True) for entry in entries):
            return NoMaximumError(
                f"Every outcome is the same, so the likelihood keeps rising as {moves}. "
                "Add rows with other outcomes."
            )
        return NoMaximumError(
            f"The covariates separate the outcomes, wholly or in part, so the likelihood keeps "
            f"rising as {moves}. " + with_remedy(spec, data, "Drop the column")
        )
    how = "keeps rising" if ending.end is End.RUNAWAY else "grows without limit"
    return NoMaximumError(
        f"The likelihood {how} as {moves}. "
        + with_remedy(spec, data, "Hold a parameter with fixed=, or use a simpler model")
    )


def check_magnitudes(data: Dataset) -> None:
    """Squares of such values leave the range of float64, so no other verdict could be trusted."""
    for name, column in data.rows.sample(1000, extremes=True).columns.items():
        sizes = np.abs(column.data if data.rows.is_sparse(name) else column)
        largest = sizes[np.isfinite(sizes)].max(initial=0)
        if largest and not 1 / _LARGEST_VALUE < largest < _LARGEST_VALUE:
            raise DataError(
                f"The largest size in {name} is {largest:.3g}, and the limits are "
                f"{1 / _LARGEST_VALUE:g} and {_LARGEST_VALUE:g}. Give it in other units."
            ) from None
