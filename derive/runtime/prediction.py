"""What a fit says of new rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from derive.runtime.elementary import LOG_OF_ZERO, expit, logsumexp, softplus
from derive.runtime.errors import DataError
from derive.runtime.inputs import Dataset, read_data
from derive.runtime.rows import Rows
from derive.runtime.spec import Array, Prediction, Spec, Values
from derive.runtime.tables import matched_columns

Named = Mapping[str, Any]


class Predictor:
    """`fitted` gives the classes, headers and shapes of the fitted data; it may have no rows."""

    def __init__(self, spec: Spec, fitted: Dataset, params: Values) -> None:
        self.spec, self.fitted = spec, fitted
        self.params = [np.asarray(value) for value in params.values()]

    def _prediction(self, attribute: str, *kinds: str) -> Prediction:
        prediction = self.spec.prediction
        if prediction is None or prediction.kind not in kinds:
            raise AttributeError(
                f"A fit of {self.spec.name} has no {attribute}: the model is not a "
                f"{'regression with a mean in closed form, nor a ' * ('mean' in kinds)}classifier."
            )
        return prediction

    @property
    def classes(self) -> Array:
        return self.fitted.classes[self._prediction("classes", "classes", "binary").target]

    def _new_rows(self, data: Sequence[Any], named: Named, target: str = "") -> Rows:
        fitted = self.fitted
        wanted = [column.name for column in self.spec.data if column.name != target]
        formula = getattr(fitted, "formula", None)
        given = matched_columns(wanted, data, named, fitted.headers, formula)
        rows = read_data(self.spec, given, None, fitted.settings, classes=fitted.classes).rows
        for name, column in rows.columns.items():
            if column.shape[1:] != (shape := fitted.rows.columns[name].shape[1:]):
                raise DataError(
                    f"{name} has {column.shape[1]} columns, but the fit had {shape[0]}."
                )
        return rows.changed(sizes=fitted.rows.sizes)

    def _predicted(self, prediction: Prediction, data: Sequence[Any], named: Named) -> Array:
        return self._new_rows(data, named, prediction.target).each(prediction.formula, *self.params)

    def predict(self, data: Sequence[Any], named: Named) -> Array:
        prediction = self._prediction("predict", "mean", "classes", "binary")
        values = self._predicted(prediction, data, named)
        if prediction.kind == "mean":
            return values
        return self.classes[values.argmax(axis=1) if values.ndim > 1 else (values > 0).astype(int)]

    def probabilities(self, data: Sequence[Any], named: Named, log: bool = False) -> Array:
        prediction = self._prediction("predict_proba", "classes", "binary")
        values = self._predicted(prediction, data, named)
        if values.ndim == 1:
            both = np.column_stack([-values, values])
            return -softplus(-both) if log else expit(both)
        values = values - values.max(axis=1, keepdims=True)
        values = values - logsumexp(values)[:, None]
        return _without_floor(values) if log else np.exp(values)

    def log_density(self, data: Sequence[Any], named: Named) -> Array:
        return _without_floor(self._new_rows(data, named).each(self.spec.log_density, *self.params))


def _without_floor(logs: Array) -> Array:
    """Generated code floors the logarithm of 0, and gives NaN outside the support."""
    return np.where(logs > LOG_OF_ZERO / 1e10, logs, -np.inf)
