"""The functions that every generated module exposes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from derive.runtime.bulk.groups import GroupFits, Grouping
from derive.runtime.data.columns import MOST_BLOCK_ROWS
from derive.runtime.data.inputs import Dataset
from derive.runtime.data.passes import large_job
from derive.runtime.data.sources import read_any, require_data
from derive.runtime.data.tables import plain_columns
from derive.runtime.errors import DataError, FitError
from derive.runtime.extensions import adapter
from derive.runtime.inference.fit import Fit
from derive.runtime.layout import Layout, layout_for
from derive.runtime.numeric.extended import rounded
from derive.runtime.origin import reduce_estimator
from derive.runtime.search.objective import Objective, Point
from derive.runtime.search.solver import Request, Solver
from derive.runtime.search.values import by_position, read_values
from derive.runtime.spec import Array, Spec

Settings = Mapping[str, Any]
_METHODS = ("auto", "newton", "gradient")


class Estimator(Spec):
    """A model's record, with the methods that its module's functions call."""

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_estimator(self)

    def _read(
        self,
        data: Sequence[Any],
        weights: Any,
        settings: Settings,
        missing: str = "raise",
        batches: Any = None,
    ) -> tuple[Layout, Dataset]:
        given = {column.name: values for column, values in zip(self.data, data, strict=True)}
        dataset = read_any(self, given, weights, settings, missing, batches=batches)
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
        if "data" in options or isinstance(data[0], str):
            return adapter("formulas").fit(
                self, data, weights, settings, start, fixed, method, options
            )
        options = dict(options)
        missing, rate = options.pop("missing", "raise"), options.pop("learning_rate", None)
        batches = options.pop("batches", None)
        if options:
            raise TypeError(f"fit() got an unexpected keyword argument {next(iter(options))!r}")
        if method not in _METHODS:
            raise ValueError(f"method is one of {', '.join(_METHODS)}, not {method!r}.")
        if rate is not None and (method != "gradient" or not rate > 0):
            raise ValueError('learning_rate is a positive number, and needs method="gradient".')
        request = start, fixed, method, rate
        if type(data[0]) is np.ndarray and data[0].size <= MOST_BLOCK_ROWS:
            return self._fit(data, weights, settings, missing, batches, *request)
        with large_job(self.name):
            return self._fit(data, weights, settings, missing, batches, *request)

    @np.errstate(all="ignore")
    def _fit(
        self,
        data: Sequence[Any],
        weights: Any,
        settings: Settings,
        missing: str,
        batches: Any,
        start: Mapping[str, Any] | None,
        fixed: Mapping[str, Any] | None,
        method: str,
        rate: float | None,
    ) -> Fit:
        layout, dataset = self._read(data, weights, settings, missing, batches)
        request = Request(
            read_values(layout, by_position(layout, dataset, start), "start") if start else {},
            read_values(layout, by_position(layout, dataset, fixed), "fixed") if fixed else {},
            method,
            rate,
        )
        try:
            solution = Solver(layout, dataset, request).solve()
        except FitError:
            dataset.rows.finish_check()  # a wrong value is the better explanation
            raise
        dataset.rows.finish_check()
        return Fit(layout, dataset, solution)

    def fit_groups(
        self, data: Sequence[Any], weights: Any, settings: Settings, by: Any, options: Settings
    ) -> GroupFits:
        if "data" in options or isinstance(data[0], str):
            return adapter("formulas").fit_groups(self, data, weights, settings, by, options)
        options = dict(options)
        start, fixed = options.pop("start", None), options.pop("fixed", None)
        method, missing = options.pop("method", "auto"), options.get("missing", "raise")
        given = {column.name: values for column, values in zip(self.data, data, strict=True)}
        require_data(given)

        def single(part: list[Any], part_weights: Any) -> Fit:
            return self.fit(part, part_weights, settings, start, fixed, method, options)

        together = not start and method == "auto" and set(options) <= {"missing"}
        with np.errstate(all="ignore"):
            arrays = list(plain_columns(given)[0].values())
            grouping = Grouping(self, arrays, weights, settings, by, missing, single)
            return grouping.fit(lambda layout: read_values(layout, fixed or {}, "fixed"), together)

    def _point(
        self, params: Settings, data: Sequence[Any], weights: Any, settings: Settings, order: int
    ) -> Point:
        layout, dataset = self._read(data, weights, settings)
        values = read_values(layout, params, "params")
        if absent := [name for name in self.names if np.isnan(values.get(name, np.nan)).any()]:
            raise DataError(f"params has no value for {', '.join(absent)}.")
        point = Point(Objective(layout, dataset.rows, with_prior=False), values, order)
        dataset.rows.finish_check()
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
