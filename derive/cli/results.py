"""Fits as the text and the JSON that `derive fit` prints."""

from __future__ import annotations

from typing import Any

import numpy as np

from derive.runtime.bulk.groups import GroupFits
from derive.runtime.data.inputs import Dataset
from derive.runtime.data.tables import Headers
from derive.runtime.data.wording import entry_name
from derive.runtime.inference.encoding import numbers_to_json
from derive.runtime.inference.fit import Fit
from derive.runtime.inference.report import tabulated
from derive.runtime.layout import layout_for
from derive.runtime.spec import Spec, Values


def _plain(values: Values) -> dict[str, Any]:
    return {name: numbers_to_json(value) for name, value in values.items()}


def fit_record(fit: Fit, level: float) -> dict[str, Any]:
    return {
        "model": fit.model,
        "params": _plain(fit.params),
        "stderr": _plain(fit.stderr),
        "conf_int": _plain(fit.conf_int(level)),
        **_plain({"loglik": fit.loglik, "aic": fit.aic, "bic": fit.bic}),
        "nobs": fit.nobs,
        "dropped": fit.dropped,
        "status": fit.status,
        "is_global": bool(fit.is_global),
        "columns": fit.schema.headers,
        "classes": {name: labels.tolist() for name, labels in fit.schema.classes.items()},
    }


def _typed(headers: Headers) -> str:
    return " ".join(f"{argument}={','.join(names)}" for argument, names in headers.items())


def fit_text(fit: Fit, level: float) -> str:
    """The summary, under the columns that were used."""
    formula = fit.schema.formula
    return f"{formula['text'] if formula else _typed(fit.schema.headers)}\n{fit.summary(level)}"


def groups_record(spec: Spec, fits: GroupFits, dropped: int) -> dict[str, Any]:
    return {
        "model": spec.name,
        "groups": fits.groups.tolist(),
        "params": _plain(fits.params),
        "stderr": _plain(fits.stderr),
        "loglik": numbers_to_json(fits.loglik),
        "nobs": numbers_to_json(fits.nobs),
        "dropped": dropped,
        "status": list(map(str, fits.status)),
    }


def groups_text(spec: Spec, fits: GroupFits, whole: Dataset, by: str) -> str:
    """A line a group, with each estimate's standard error in brackets."""
    layout = layout_for(spec, tuple(whole.rows.sizes.items()))
    columns = {by: list(map(str, fits.groups)), "rows": [f"{count:g}" for count in fits.nobs]}
    for entry in range(layout.size):
        name, place = layout.owner(entry)
        pairs = zip(fits.params[name][:, *place], fits.stderr[name][:, *place], strict=True)
        columns[f" {entry_name(layout, whole, entry)}"] = [
            "" if np.isnan(value) else f"{value:.6g}" + f" ({error:.3g})" * bool(error >= 0)
            for value, error in pairs
        ]
    columns["log-likelihood"] = ["" if np.isnan(value) else f"{value:.8g}" for value in fits.loglik]
    pairs = zip(fits.groups, fits.status, strict=True)
    notes = [f"{group}: {status}" for group, status in pairs if status != "maximum"]
    heading = [_typed(whole.headers), f"{spec.name} by {by}, with standard errors in brackets"]
    return tabulated(heading, columns, notes)
