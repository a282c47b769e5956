"""What a fit knows without its rows, and the checked way back to them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Dataset
from derive.runtime.data.rows import Rows
from derive.runtime.data.sources import read_any
from derive.runtime.data.tables import matched_columns
from derive.runtime.errors import DataError
from derive.runtime.inference.fingerprint import Digest, digests_of
from derive.runtime.layout import Layout, Tangent
from derive.runtime.search.basis import conditioned
from derive.runtime.search.objective import Objective, Point
from derive.runtime.search.solver import Request, Solution, Solver
from derive.runtime.search.values import by_position, read_values
from derive.runtime.spec import Array, Spec, Values

_HOW_TO_PASS_ROWS = "Pass the rows that were fitted as data=, with any weights under that name."


@dataclass
class Estimate:
    """The masks run over the layout's flat entries."""

    layout: Layout
    data: Dataset  # it has no rows once the fit has been saved or pickled
    params: Values
    loglik: float
    height: float  # the log-likelihood plus the log-prior
    nobs: float
    iterations: int
    is_global: bool
    penalised: bool
    precise: bool  # it took extended precision
    held: Array
    on_edge: Array
    irregular: Array
    point: Point | None = None  # where the solver ended, in its own basis

    @classmethod
    def of(cls, layout: Layout, data: Dataset, solution: Solution) -> Estimate:
        point, total = solution.point, float(data.rows.n)
        return cls(
            layout,
            data,
            {name: solution.values[name] for name in layout.params},
            point.loglik,
            point.value,
            int(total) if total.is_integer() else total,
            max(len(solution.trail) - 1, 0),
            solution.is_global,
            point.objective.prior is not None,
            point.objective.rows.precise,
            solution.held,
            solution.on_edge,
            solution.irregular,
            point,
        )

    @cached_property
    def vector(self) -> Array:
        return self.layout.flat(self.params)

    @property
    def is_exact(self) -> bool:
        """Whether a curve passes through every row."""
        return self.loglik == math.inf

    @property
    def regular(self) -> Array:
        """The entries to which Wald errors apply."""
        return ~(self.held | self.on_edge | self.irregular)

    @property
    def ranges(self) -> tuple[Array, Array]:
        """The lower and the upper end of each entry's declared range."""
        low, high, _ = zip(*(param.within for param in self.layout.params.values()), strict=True)
        return self.layout.spread(low).astype(float), self.layout.spread(high).astype(float)

    @cached_property
    def n_params(self) -> int:
        return len(Tangent(self.layout, ~self.held).own)

    @property
    def aic(self) -> float:
        return 2 * self.n_params - 2 * self.loglik

    @property
    def bic(self) -> float:
        return self.n_params * math.log(self.nobs) - 2 * self.loglik

    @cached_property
    def digests(self) -> list[Digest] | None:
        """Of the rows that were fitted; None if they were not kept, or have changed."""
        try:
            return digests_of(self.layout.spec, self.dataset())
        except DataError:
            return None

    def without_rows(self) -> Estimate:
        rows = self.data.rows
        empty = {n: np.zeros((0, *c.shape[1:]), c.dtype) for n, c in rows.columns.items()}
        outline = Rows(empty, None, 0, rows.constants, rows.sizes, rows.slopes)
        data = dataclasses.replace(self.data, rows=outline, kept=None)
        parted = dataclasses.replace(self, data=data, point=None)
        parted.digests = self.digests
        return parted

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"layout": self.layout.spec}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, layout=Layout(state["layout"], state["data"].rows.sizes))

    def held_values(self, held: Array, vector: Array) -> Values:
        """The `held` entries of `vector`, as the solver takes them in `fixed`."""
        values = self.layout.named(np.where(held & ~self.layout.pinned, vector, np.nan))
        return {name: value for name, value in values.items() if not np.isnan(value).all()}

    def restricted(self, data: Dataset, fixed: Mapping[str, Any]) -> Solution:
        """The maximum with the values in `fixed` held too."""
        layout = self.layout
        absent = layout.named(np.full(layout.size, np.nan))
        fixed = by_position(layout, data, fixed)
        more = layout.flat(absent | read_values(layout, fixed, "fixed"))
        given = ~np.isnan(more)
        values = self.held_values(self.held | given, np.where(given, more, self.vector))
        return Solver(layout, data, Request({}, values)).solve()

    def point_on(self, data: Dataset, held: Array, order: int = 0, rebased: bool = False) -> Point:
        """The estimate on `data`, in a well-conditioned basis that leaves `held` entries alone.

        Extended precision needs no such basis, and gets one only if `rebased`.
        """
        objective = Objective(self.layout, data.rows.changed())
        if (rebased or not self.precise) and not held.all():
            objective = objective.on(conditioned(objective, data, held))
        objective = objective.on(objective.rows.changed(precise=self.precise))
        values = objective.from_user(self.layout.named(self.vector))
        return Point(objective, values, order)

    def dataset(self, given: Any = None) -> Dataset:
        """The rows that were fitted: those `given`, or else the fit's own if they are unchanged."""
        with np.errstate(all="ignore"):
            return self._own_rows() if given is None else self._given_rows(given)

    def _own_rows(self) -> Dataset:
        if self.point is None:
            raise DataError(f"A loaded or unpickled fit holds no rows. {_HOW_TO_PASS_ROWS}")
        objective = self.point.objective
        try:
            again = Point(objective.on(objective.rows.changed()), self.point.values, 0)
            unchanged = self._has_loglik(again, 1e-6 + 100 * again.noise)
        except (IndexError, ValueError):  # labels that are no longer classes
            unchanged = False
        if not unchanged:
            raise DataError(f"The rows have changed since the fit. {_HOW_TO_PASS_ROWS}")
        return dataclasses.replace(self.data, rows=self.data.rows.changed())

    def _given_rows(self, given: Any) -> Dataset:
        spec, fitted = self.layout.spec, self.data
        columns, weights = _columns_and_weights(spec, fitted, given)
        data = read_any(spec, columns, weights, fitted.settings, "drop", fitted.classes)
        if data.rows.sizes != fitted.rows.sizes or not math.isclose(float(data.rows.n), self.nobs):
            raise DataError(
                f"data= has {float(data.rows.n):g} rows and sizes {data.rows.sizes}, but the fit "
                f"had {self.nobs:g} and {fitted.rows.sizes}. {_HOW_TO_PASS_ROWS}"
            )
        data.rows.finish_check()
        point = self.point_on(data, self.held)
        if not self._has_loglik(point, 1e-4 + 1e-9 * abs(self.loglik) + 100 * point.noise):
            raise DataError(
                f"data= has the log-likelihood {point.loglik:.8g}, but the fit had "
                f"{self.loglik:.8g}. {_HOW_TO_PASS_ROWS}"
            )
        return data

    def _has_loglik(self, point: Point, slack: float) -> bool:
        if not self.is_exact:
            return math.isfinite(point.loglik) and abs(point.loglik - self.loglik) <= slack
        # An infinite log-likelihood cannot be compared, but its scale must still vanish.
        rows = point.objective.rows.changed(precise=True)
        steps = [step for step in self.layout.spec.closed_forms if step.may_vanish]
        scales = (s.estimate(rows, *(rows.lifted(point.values[n]) for n in s.needs)) for s in steps)
        size = max(float(np.abs(column).max()) for column in rows.columns.values())
        return any(float(scale.sum()) <= 1e-12 * max(size, size * size) for scale in scales)


def _columns_and_weights(spec: Spec, fitted: Dataset, given: Any) -> tuple[dict[str, Any], Any]:
    """`given` is an array, one for each argument, a frame, or a mapping of either by name."""
    wanted, weights = [column.name for column in spec.data], None
    if isinstance(given, Mapping):
        given = dict(given)
        weights = None if "weights" in wanted else given.pop("weights", None)
        if given.keys() == set(wanted):
            given = [given[name] for name in wanted]
    is_several = isinstance(given, tuple | list) and len(given) == len(wanted)
    arrays = given if is_several else [given]
    return matched_columns(wanted, arrays, {}, fitted.headers, fitted.formula), weights


def public_values(values: Values) -> Values:
    return {name: np.array(v) if np.ndim(v) else float(v) for name, v in values.items()}
