"""The functions that every generated module exposes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from derive.runtime.errors import DataError, FitError
from derive.runtime.extended import rounded
from derive.runtime.fit import Fit
from derive.runtime.groups import GroupFits
from derive.runtime.inputs import Dataset, read_data
from derive.runtime.layout import Layout, layout_for
from derive.runtime.linalg import least_eigenvalue
from derive.runtime.objective import Objective, Point
from derive.runtime.solver import Request, Solver
from derive.runtime.spec import Array, Spec, Values

Settings = Mapping[str, Any]
_METHODS = ("auto", "newton", "gradient")


class Estimator(Spec):
    """A model's record, with the methods that its module's functions call."""

    def _read(
        self, data: Sequence[Any], weights: Any, settings: Settings, missing: str = "raise"
    ) -> tuple[Layout, Dataset]:
        given = {column.name: values for column, values in zip(self.data, data, strict=True)}
        if absent := [name for name, values in given.items() if values is None]:
            raise TypeError(f"No data were given for {', '.join(absent)}.")
        dataset = read_data(self, given, weights, settings, missing)
        return layout_for(self, tuple(dataset.rows.sizes.items())), dataset

    def fit(
        self,
        data: Sequence[Any],
        weights: Any,
        settings: Settings,
        start: Mapping[str, Any] | None,
        fixed: Mapping[str, Any] | None,
        method: str,
        options: Mapping[str, Any],
    ) -> Fit:
        options = dict(options)
        missing, rate = options.pop("missing", "raise"), options.pop("learning_rate", None)
        if options:
            raise TypeError(f"fit() got an unexpected keyword argument {next(iter(options))!r}")
        if method not in _METHODS:
            raise ValueError(f"method is one of {', '.join(_METHODS)}, not {method!r}.")
        if rate is not None and (method != "gradient" or not rate > 0):
            raise ValueError('learning_rate is a positive number, and needs method="gradient".')
        with np.errstate(all="ignore"):
            layout, dataset = self._read(data, weights, settings, missing)
            request = Request(
                read_values(layout, start or {}, "start"),
                read_values(layout, fixed or {}, "fixed"),
                method,
                rate,
            )
            return Fit(layout, dataset, Solver(layout, dataset, request).solve())

    def fit_groups(
        self, data: Sequence[Any], weights: Any, settings: Settings, by: Any, options: Settings
    ) -> GroupFits:
        groups, codes = np.unique(by, return_inverse=True)
        layout, _ = self._read(data, weights, settings, "drop")
        params, stderr = (
            {name: np.full((len(groups), *shape), np.nan) for name, shape in layout.shapes.items()}
            for _ in range(2)
        )
        loglik, status = np.full(len(groups), np.nan), np.empty(len(groups), object)
        arrays = [np.asarray(column) for column in data]
        for at in range(len(groups)):
            members = codes == at
            own = None if weights is None else np.asarray(weights)[members]
            try:
                fit = self.fit(
                    [a[members] for a in arrays], own, settings, None, None, "auto", options
                )
            except FitError as error:
                status[at] = f"{type(error).__name__}: {error}"
                continue
            loglik[at], status[at] = fit.loglik, fit.status
            for name in params:
                params[name][at], stderr[name][at] = fit.params[name], fit.stderr[name]
        return GroupFits(groups, params, stderr, loglik, status)

    def _point(
        self, params: Settings, data: Sequence[Any], weights: Any, settings: Settings, order: int
    ) -> Point:
        layout, dataset = self._read(data, weights, settings)
        values = read_values(layout, params, "params")
        if absent := [name for name in self.names if np.isnan(values.get(name, np.nan)).any()]:
            raise DataError(f"params has no value for {', '.join(absent)}.")
        point = Point(Objective(layout, dataset.rows, with_prior=False), values, order)
        if point.cancels:
            precise = dataset.rows.changed(precise=True)
            return Point(Objective(layout, precise, with_prior=False), values, order)
        return point

    def loglik(
        self, params: Settings, data: Sequence[Any], weights: Any, settings: Settings
    ) -> float:
        with np.errstate(all="ignore"):
            value = self._point(params, data, weights, settings, 0).loglik
        return -np.inf if np.isnan(value) else value  # NaN is a row outside the support

    def gradient(
        self, params: Settings, data: Sequence[Any], weights: Any, settings: Settings
    ) -> Array:
        with np.errstate(all="ignore"):
            point = self._point(params, data, weights, settings, 1)
            return rounded(point.objective.layout.declared.of_vector(point.gradient))

    def hessian(
        self, params: Settings, data: Sequence[Any], weights: Any, settings: Settings
    ) -> Array:
        with np.errstate(all="ignore"):
            point = self._point(params, data, weights, settings, 2)
            return rounded(point.objective.layout.declared.of_matrix(point.hessian))


def read_values(layout: Layout, given: Mapping[str, Any], argument: str) -> Values:
    """Values of parameters, checked. A mapping gives some entries of an array; the rest are NaN."""
    values = {}
    for key, value in given.items():
        name = str(key)
        if name not in layout.params:
            raise DataError(
                f"{argument} has {name!r}, but the parameters are {', '.join(layout.params)}."
            )
        param, array = layout.params[name], np.full(layout.shapes[name], np.nan)
        try:
            for place, entry in value.items() if isinstance(value, Mapping) else [(..., value)]:
                array[place] = entry
        except (ValueError, TypeError, IndexError) as error:
            wanted = f"an array of shape {array.shape}" if array.shape else "one number"
            raise DataError(f"{argument}[{name!r}] must be {wanted}.") from error
        fault = ""
        if not (param.within.holds(array) | (np.isnan(array) & bool(array.ndim))).all():
            fault = f"is outside its domain {param.within}"
        elif param.structure == "simplex" and (np.abs(array.sum(axis=-1) - 1) > 1e-9).any():
            fault = "does not total 1"
        elif param.structure == "positive_definite" and not (
            np.allclose(array, array.mT, atol=0) and least_eigenvalue(array).min() > 0
        ):
            fault = "is not symmetric and positive definite"
        if fault:
            raise DataError(f"{argument}[{name!r}] {fault}.")
        values[name] = array[()]
    return values
