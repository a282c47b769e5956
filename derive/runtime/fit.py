"""The result of a fit."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.elementary import expit, logsumexp
from derive.runtime.errors import DataError, FitError
from derive.runtime.extended import rounded
from derive.runtime.inputs import Dataset, read_data
from derive.runtime.layout import Layout, Tangent
from derive.runtime.linalg import matrix_inverse
from derive.runtime.solver import Solution
from derive.runtime.spec import Array, Prediction, Values
from derive.runtime.wording import entry_name

MOST_ENTRIES_FOR_INFERENCE = 6000


class Iterate(NamedTuple):
    params: Values
    loglik: float


def public_values(values: Values) -> Values:
    return {name: np.array(v) if np.ndim(v) else float(v) for name, v in values.items()}


class Fit:
    """A verified maximum. The estimates are ready; inference is worked out when asked for."""

    def __init__(self, layout: Layout, data: Dataset, solution: Solution) -> None:
        self._layout, self._spec, self._data, self._solution = layout, layout.spec, data, solution
        self.model = layout.spec.name
        self.params = public_values({name: solution.values[name] for name in layout.spec.names})
        self.loglik = solution.point.loglik
        total = float(data.rows.n)
        self.nobs = int(total) if total.is_integer() else total
        self.dropped = data.dropped
        self.iterations = max(len(solution.trail) - 1, 0)
        self.status = "boundary" if solution.on_edge.any() else "maximum"
        self.is_global = solution.is_global

    @cached_property
    def n_params(self) -> int:
        """The number of free parameters."""
        return len(Tangent(self._layout, ~self._solution.held).own)

    @property
    def aic(self) -> float:
        return 2 * self.n_params - 2 * self.loglik

    @property
    def bic(self) -> float:
        return self.n_params * math.log(self.nobs) - 2 * self.loglik

    @cached_property
    def trace(self) -> list[Iterate]:
        """The start and each iterate; for a closed form, the estimate alone."""
        objective, layout = self._solution.point.objective, self._layout
        iterates = [
            Iterate(public_values(objective.for_user(layout.named(vector))), loglik)
            for vector, loglik in self._solution.trail[:-1]
        ]
        return [*iterates, Iterate(self.params, self.loglik)]

    @cached_property
    def _covariance(self) -> Array:
        """Of every entry, from the observed information; NaN where that does not apply."""
        layout, solution = self._layout, self._solution
        if layout.size > MOST_ENTRIES_FOR_INFERENCE:
            raise FitError(
                f"Standard errors are limited to {MOST_ENTRIES_FOR_INFERENCE} parameter entries, "
                f"and this fit has {layout.size}."
            )
        absent = solution.held | solution.on_edge | solution.irregular
        tangent, objective = Tangent(layout, ~absent), solution.point.objective
        with np.errstate(all="ignore"):
            inverse = rounded(matrix_inverse(-tangent.of_matrix(solution.point.hessian)))
            covariance = tangent.expand(tangent.expand((inverse + inverse.T) / 2).T)
            covariance = objective.mapped(objective.mapped(covariance).T)
        covariance[absent] = covariance[:, absent] = np.nan
        return covariance

    @property
    def cov(self) -> Array:
        """In the declared order, without a simplex's last entry or a matrix's upper triangle."""
        own = self._layout.declared.own
        return self._covariance[np.ix_(own, own)]

    @cached_property
    def stderr(self) -> Values:
        with np.errstate(invalid="ignore"):
            return public_values(self._layout.named(np.sqrt(self._covariance.diagonal())))

    def conf_int(self, level: float = 0.95, method: str = "wald") -> dict[str, tuple[Array, Array]]:
        if not 0 < level < 1:
            raise ValueError(f"level is between 0 and 1, not {level!r}.")
        if method != "wald":
            raise ValueError(f'method is "wald", not {method!r}.')
        z = NormalDist().inv_cdf((1 + level) / 2)
        return {n: (v - z * self.stderr[n], v + z * self.stderr[n]) for n, v in self.params.items()}

    def summary(self) -> str:
        layout = self._layout
        estimates, errors = layout.flat(self.params), layout.flat(self.stderr)
        names = [entry_name(layout, self._data, entry) for entry in range(layout.size)]
        width = max(map(len, [*names, "parameter"]))
        how = f"{self.iterations} iterations" if self.iterations else "closed form"
        lines = [
            f"{self.model}: {self.status}, {'global' if self.is_global else 'local'}, {how}",
            f"rows {self.nobs:g}   log-likelihood {self.loglik:.8g}   "
            f"AIC {self.aic:.8g}   BIC {self.bic:.8g}",
            "",
            f"{'parameter':<{width}} {'estimate':>14} {'std. error':>14}",
        ]
        for name, estimate, error in zip(names, estimates, errors, strict=True):
            lines.append(f"{name:<{width}} {estimate:>14.7g} {error:>14.5g}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"Fit({self.model!r}, {self.params}, loglik={self.loglik:.8g}, {self.status})"

    def _prediction(self, attribute: str, *kinds: str) -> Prediction:
        prediction = self._spec.prediction
        if prediction is None or prediction.kind not in kinds:
            raise AttributeError(
                f"A fit of {self.model} has no {attribute}: the model is not a "
                f"{'regression with a mean in closed form, nor a ' * ('mean' in kinds)}classifier."
            )
        return prediction

    @property
    def classes(self) -> Array:
        return self._data.classes[self._prediction("classes", "classes", "binary").target]

    def _predicted(
        self, prediction: Prediction, data: tuple[Any, ...], named: Mapping[str, Any]
    ) -> Array:
        wanted = [column.name for column in self._spec.data if column.name != prediction.target]
        given = {**dict(zip(wanted, data, strict=False)), **named}
        if len(data) + len(named) != len(wanted) or set(given) != set(wanted):
            raise TypeError(f"Prediction takes {', '.join(wanted)}.")
        fitted = self._data
        with np.errstate(all="ignore"):
            rows = read_data(self._spec, given, None, fitted.settings, classes=fitted.classes).rows
            for name, column in rows.columns.items():
                if column.shape[1:] != (shape := fitted.rows.columns[name].shape[1:]):
                    raise DataError(
                        f"{name} has {column.shape[1]} columns, but the fit had {shape[0]}."
                    )
            rows = rows.changed(sizes=fitted.rows.sizes)
            return rows.each(prediction.formula, *map(np.asarray, self.params.values()))

    def predict(self, *data: Any, **named: Any) -> Array:
        """The mean of a regression, or the most probable class."""
        prediction = self._prediction("predict", "mean", "classes", "binary")
        values = self._predicted(prediction, data, named)
        if prediction.kind == "mean":
            return values
        return self.classes[values.argmax(axis=1) if values.ndim > 1 else (values > 0).astype(int)]

    def predict_proba(self, *data: Any, **named: Any) -> Array:
        """One column for each class, in sorted order."""
        values = self._predicted(
            self._prediction("predict_proba", "classes", "binary"), data, named
        )
        with np.errstate(all="ignore"):
            if values.ndim == 1:
                return np.column_stack([expit(-values), expit(values)])
            values = values - values.max(axis=1, keepdims=True)
            return np.exp(values - logsumexp(values)[:, None])
