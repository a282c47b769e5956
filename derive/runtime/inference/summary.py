"""The table of a fit's estimates, and the summary that sets it out."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from derive.runtime.data.wording import entry_name
from derive.runtime.inference.estimate import Estimate
from derive.runtime.inference.levels import central_level, wald_interval
from derive.runtime.inference.report import Report, tabulated
from derive.runtime.spec import Array

_MEANINGS = {
    "boundary": "on an edge of its range, so it has no Wald error; use a profile interval.",
    "corner": "at a corner of the likelihood, so it has no Wald error; use a profile interval.",
    "reference": "held at 0; the other classes are measured against it.",
}


def listed_entries(estimate: Estimate) -> Array:
    """Every entry but those above the diagonal of a symmetric matrix."""
    layout = estimate.layout
    shown = np.ones(layout.size, bool)
    for name, param in layout.params.items():
        if param.structure == "positive_definite":
            places = layout.places(name)
            shown[places] = places >= places.mT
    return np.flatnonzero(shown)


def table_of(estimate: Estimate, errors: Array, level: float, entries: Array) -> dict[str, Any]:
    """z and its p-value test for 0, which is a natural hypothesis only for a coefficient."""
    layout = estimate.layout
    values, errors = estimate.vector[entries], errors[entries]
    coefficients = layout.mask(name for column in layout.spec.data for name in column.coefficients)
    with np.errstate(all="ignore"):
        z = np.where(coefficients[entries] & (errors > 0), values / errors, np.nan)
    low, high = wald_interval(values, errors, central_level(level, "both"))
    marks = {
        "reference": layout.pinned,
        "fixed": estimate.held,
        "boundary": estimate.on_edge,
        "corner": estimate.irregular,
    }
    return {
        "parameter": [entry_name(layout, estimate.data, entry) for entry in entries],
        "estimate": values,
        "stderr": errors,
        "z": z,
        "p_value": np.array([math.erfc(abs(score) / math.sqrt(2)) for score in z]),
        "low": low,
        "high": high,
        "note": np.select([mask[entries] for mask in marks.values()], list(marks), "").tolist(),
    }


def summary_of(
    estimate: Estimate, errors: Array, level: float, max_rows: int | None, remarks: list[str]
) -> Report:
    every = listed_entries(estimate)
    entries = every if max_rows is None else _first_of_each(estimate, every, max_rows)
    table = table_of(estimate, errors, level, entries)
    digits = np.log10(np.abs(table["estimate"]) / table["stderr"]) + 3  # enough to see the error
    digits = np.clip(np.nan_to_num(digits, posinf=0), 6, 15).astype(int)
    columns = {
        "parameter": table["parameter"],
        "estimate": _numbers(table["estimate"], digits),
        "std. error": _numbers(table["stderr"], 4),
        "z": _numbers(table["z"], 3),
        "p-value": ["<1e-300" if p < 1e-300 else _numbers([p], 2)[0] for p in table["p_value"]],
        f"{50 - 50 * level:g}%": _numbers(table["low"], digits - 1),
        f"{50 + 50 * level:g}%": _numbers(table["high"], digits - 1),
        "": table["note"],
    }
    notes = [f"{mark}: {meaning}" for mark, meaning in _MEANINGS.items() if mark in table["note"]]
    if estimate.is_exact:
        notes = ["The curve passes through every row, so the likelihood has no finite height."]
    if len(entries) < len(every):
        notes.append(f"{len(every) - len(entries)} more entries: see summary(max_rows=None).")
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return tabulated(_fit_heading(estimate), filled, notes + remarks)


def _first_of_each(estimate: Estimate, entries: Array, most: int) -> Array:
    """At most about `most` entries, shared among the parameters so that each is seen."""
    starts = [span.start for span in estimate.layout.spans.values()]
    parts = np.split(entries, np.searchsorted(entries, starts[1:]))
    share = max(most, 1)
    while share > 1 and sum(min(len(part), share) for part in parts) > most:
        share -= 1
    return np.concatenate([part[:share] for part in parts])


def _numbers(values: Array, digits: Array) -> list[str]:
    pairs = np.broadcast(values, digits)
    return ["" if math.isnan(value) else f"{value + 0:.{places}g}" for value, places in pairs]


def _fit_heading(estimate: Estimate) -> list[str]:
    spec, data = estimate.layout.spec, estimate.data
    peak = f"{'global' if estimate.is_global else 'local'} maximum"
    peak += " on the boundary" * bool(estimate.on_edge.any())
    steps = estimate.iterations
    how = f"after {steps} iteration{'s' * (steps > 1)}" if steps else "in closed form"
    rows = f"{estimate.nobs:,.12g} rows"
    if data.dropped:
        rows += f" ({data.dropped:,} more dropped for missing values)"
    facts = [rows, *(f"{name} = {value:g}" for name, value in data.rows.constants.items() if value)]
    lines = [
        f"{spec.name}: {peak}, {how}",
        ", ".join(facts),
        f"log-likelihood {estimate.loglik:.8g}, AIC {estimate.aic:.8g}, BIC {estimate.bic:.8g}",
    ]
    if spec.prediction and spec.prediction.kind == "binary":
        other, event = data.classes[spec.prediction.target].tolist()
        target = data.headers.get(spec.prediction.target, [spec.prediction.target])[0]
        if (other, event) != (0, 1):
            lines.append(f"the chance that {target} is {event!r} and not {other!r}")
    if estimate.penalised:
        lines.append("penalised: the estimates and their errors take in the prior")
    return lines
