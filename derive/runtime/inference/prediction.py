"""What a fit says of new rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from derive.runtime.data.block import Block
from derive.runtime.data.inputs import Dataset
from derive.runtime.data.rows import Rows
from derive.runtime.data.sources import read_any
from derive.runtime.data.tables import matched_columns
from derive.runtime.errors import DataError
from derive.runtime.numeric.elementary import LOG_OF_ZERO, expit, softplus
from derive.runtime.spec import Array, Prediction, Spec, Values

Named = Mapping[str, Any]
_FEW_CLASSES, _MANY_SCORES = 8, 1500


class Predictor:
    """`fitted` gives the classes, headers and shapes of the fitted data; it may have no rows."""

    def __init__(self, spec: Spec, fitted: Dataset, params: Values) -> None:
        self.spec, self.fitted = spec, fitted
        self.params = [np.asarray(value) for value in params.values()]

    def _prediction(self, attribute: str, *kinds: str) -> Prediction:
        prediction, mixture = self.spec.prediction, self.spec.mixture
        if prediction is None and mixture:  # its components stand for classes
            logs = partial(_followed_by, np.log, mixture.responsibilities)
            prediction = Prediction("classes", "", logs)
        if prediction is None or prediction.kind not in kinds:
            raise AttributeError(
                f"A fit of {self.spec.name} has no {attribute}: the model is not a "
                f"{'regression with a mean in closed form, nor a ' * ('mean' in kinds)}classifier."
            )
        return prediction

    @property
    def classes(self) -> Array:
        target, mixture = self._prediction("classes", "classes", "binary").target, self.spec.mixture
        if mixture and not target:
            return np.arange(self.fitted.rows.sizes.get(mixture.size) or int(mixture.size))
        return self.fitted.classes[target]

    def _new_rows(self, data: Sequence[Any], named: Named, target: str = "") -> Rows:
        fitted = self.fitted
        wanted = [column.name for column in self.spec.data if column.name != target]
        given = matched_columns(wanted, data, named, fitted.headers, fitted.formula)
        rows = read_any(self.spec, given, None, fitted.settings, classes=fitted.classes).rows
        for name, column in rows.columns.items():
            if column.shape[1:] != (shape := fitted.rows.columns[name].shape[1:]):
                is_one_row = column.shape == (*shape, 1)
                raise DataError(
                    f"{name} has {column.shape[1]} column{'s' * (column.shape[1] != 1)}, but the "
                    f"fit had {shape[0]}.{' Give one row as [[a, b, ...]].' * is_one_row}"
                )
        return rows.changed(sizes=fitted.rows.sizes)

    def _predicted(
        self, prediction: Prediction, data: Sequence[Any], named: Named, then: Callable[..., Array]
    ) -> Array:
        rows = self._new_rows(data, named, prediction.target)
        return rows.each(partial(_followed_by, then, prediction.formula), *self.params)

    def predict(self, data: Sequence[Any], named: Named) -> Array:
        prediction = self._prediction("predict", "mean", "classes", "binary")
        if prediction.kind == "mean":
            return self._predicted(prediction, data, named, np.asarray)
        return self.classes.take(self._predicted(prediction, data, named, _likeliest))

    def probabilities(self, data: Sequence[Any], named: Named, log: bool = False) -> Array:
        prediction = self._prediction("predict_proba", "classes", "binary")
        return self._predicted(prediction, data, named, partial(_posterior, log))

    def log_density(self, data: Sequence[Any], named: Named) -> Array:
        return _without_floor(self._new_rows(data, named).each(self.spec.log_density, *self.params))


def _followed_by(
    then: Callable[[Array], Array], formula: Callable[..., Array], block: Block, *params: Array
) -> Array:
    return then(formula(block, *params))


def _likeliest(scores: Array) -> Array:
    if scores.ndim == 1:
        return (scores > 0).view(np.uint8)
    if scores.shape[1] > _FEW_CLASSES or len(scores) < _MANY_SCORES:
        return scores.argmax(axis=1)
    by_class = np.ascontiguousarray(scores.T)  # NumPy reduces a short last axis slowly
    best, is_later = by_class.max(axis=0), True
    places = np.zeros(len(scores), np.intp)
    for own in by_class[:-1]:
        is_later = is_later & (own < best)
        places += is_later
    return places


def _posterior(log: bool, scores: Array) -> Array:
    """From log-odds, or from each class's log-probability up to a constant."""
    if scores.ndim == 1:
        both = np.array([-scores, scores])
        return (-softplus(-both) if log else expit(both)).T
    by_class = np.ascontiguousarray(scores.T)  # NumPy reduces a short last axis slowly
    by_class = by_class - by_class.max(axis=0)
    shares = np.exp(by_class)
    total = shares.sum(axis=0)
    return (_without_floor(by_class - np.log(total)) if log else shares / total).T


def _without_floor(logs: Array) -> Array:
    """Generated code floors the logarithm of 0, and gives NaN outside the support."""
    return np.where(logs > LOG_OF_ZERO / 1e10, logs, -np.inf)
