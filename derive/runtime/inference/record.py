"""An estimate as JSON values and back. The record holds no rows and no code."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from derive.runtime.data.inputs import Dataset
from derive.runtime.data.rows import Rows
from derive.runtime.errors import FitError
from derive.runtime.inference.encoding import labels_from_json, labels_to_json, numbers_to_json
from derive.runtime.inference.estimate import Estimate, public_values
from derive.runtime.inference.fingerprint import Digest
from derive.runtime.layout import Layout
from derive.runtime.spec import Array, Bounds, Column, Parameter, Prediction, Spec

Record = dict[str, Any]
_MASKS = ("held", "on_edge", "irregular")
_FLAGS = ("is_global", "penalised", "precise")


def estimate_to_json(estimate: Estimate) -> Record:
    """`estimate` has been parted from its rows."""
    data, rows = estimate.data, estimate.data.rows
    return {
        "params": {name: numbers_to_json(value) for name, value in estimate.params.items()},
        "loglik": numbers_to_json(estimate.loglik),
        "height": numbers_to_json(estimate.height),
        "nobs": estimate.nobs,
        "iterations": estimate.iterations,
        **{flag: bool(getattr(estimate, flag)) for flag in _FLAGS},
        **{mask: np.flatnonzero(getattr(estimate, mask)).tolist() for mask in _MASKS},
        "data": {
            "shapes": {name: column.shape[1:] for name, column in rows.columns.items()},
            "sizes": dict(rows.sizes),
            "settings": {name: np.asarray(value).item() for name, value in data.settings.items()},
            "classes": {name: labels_to_json(labels) for name, labels in data.classes.items()},
            "headers": data.headers,
            "formula": data.formula,
            "dropped": data.dropped,
            "digests": estimate.digests,
        },
    }


def estimate_from_json(record: Record, spec: Spec) -> Estimate:
    saved = record["data"]
    settings, sizes = saved["settings"], saved["sizes"]
    layout = Layout(spec, sizes)
    params = {n: np.array(record["params"][n], float).reshape(s) for n, s in layout.shapes.items()}
    for name, value in params.items():
        low, high, _ = layout.params[name].within
        if not (np.isfinite(value) & (low <= value) & (value <= high)).all():
            raise ValueError(f"{name} is outside its range")
    columns = {c.name: np.zeros((0, *saved["shapes"][c.name])) for c in spec.data}
    slopes = {
        c.name: (np.arange(columns[c.name].shape[1] + intercept) >= intercept).astype(float)
        for c in spec.data
        if c.structure == "design"
        for intercept in [bool(settings["intercept"])]
    }
    constants = {name: np.float64(settings[name]) for name in spec.constants}
    classes = {name: labels_from_json(labels) for name, labels in saved["classes"].items()}
    data = Dataset(Rows(columns, None, 0, constants, sizes, slopes), classes, settings)
    data.dropped, data.headers = int(saved["dropped"]), dict(saved["headers"])
    data.formula = saved["formula"]
    marks: Record = {flag: bool(record[flag]) for flag in _FLAGS}
    marks |= {mask: np.isin(np.arange(layout.size), record[mask]) for mask in _MASKS}
    estimate = Estimate(
        layout,
        data,
        public_values(params),
        float(record["loglik"]),
        float(record["height"]),
        record["nobs"] + 0,
        int(record["iterations"]),
        **marks,
    )
    estimate.digests = saved["digests"] and [Digest(*digest) for digest in saved["digests"]]
    return estimate


def outline_to_json(spec: Spec) -> Record:
    """Enough of the model to describe a fit without the model's code."""

    def described(item: Column | Parameter) -> Record:
        low, high, brackets = item.within
        return {
            "name": item.name,
            "within": [*numbers_to_json([low, high]), brackets],
            "axes": list(item.axes),
            "structure": item.structure,
        }

    return {
        "data": [
            described(column) | {"integer": column.integer, "coefficients": column.coefficients}
            for column in spec.data
        ],
        "params": [described(param) | {"pinned": param.pinned} for param in spec.params],
        "constants": list(spec.constants),
        "response": spec.response,
        "prediction": spec.prediction and [spec.prediction.kind, spec.prediction.target],
    }


class AbsentCode:
    """Stands for the formulas of a model that was not given to `load`."""

    def __init__(self, model: str) -> None:
        self.model = model

    def __call__(self, *_: Any) -> NoReturn:
        raise FitError(
            f"This needs the formulas of {self.model}, which a saved fit does not hold. "
            "Load it with the model's own module.load(path), or derive.load(path, model)."
        )


def outline_from_json(name: str, outline: Record) -> Spec:
    def fields(item: Record) -> Record:
        low, high, brackets = item["within"]
        return item | {"within": Bounds(float(low), float(high), brackets)}

    absent, prediction = AbsentCode(name), outline["prediction"]
    return Spec(
        name=name,
        data=[Column(**fields(item)) for item in outline["data"]],
        params=[Parameter(**fields(item)) for item in outline["params"]],
        derivatives=absent,
        log_density=absent,
        constants=dict.fromkeys(outline["constants"], 0),
        response=outline["response"],
        prediction=prediction and Prediction(prediction[0], prediction[1], absent),
    )


def sample_densities(estimate: Estimate) -> Array:
    """The log-density of a few made-up rows, by which a changed model is noticed."""
    spec, rows, columns = estimate.layout.spec, estimate.data.rows, {}
    for at, column in enumerate(spec.data):
        shape = (4, *rows.columns[column.name].shape[1:])
        values: Array = (np.arange(np.prod(shape)).reshape(shape) * 0.618 + 0.3) % 1
        low, high, _ = column.within
        values = np.clip(values * (1 if high <= 1 else 3) + at * column.integer, low, high)
        if column.structure == "label":
            values = np.arange(4) % len(estimate.data.classes[column.name])
        columns[column.name] = np.round(values) if column.integer else values
    made_up = Rows(columns, None, 4, rows.constants, rows.sizes, rows.slopes)
    with np.errstate(all="ignore"):
        return made_up.each(spec.log_density, *map(np.asarray, estimate.params.values()))
