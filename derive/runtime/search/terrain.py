"""What a search moves over, and the record of where one climb ended."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from derive.runtime.data.rows import Rows
from derive.runtime.layout import Layout
from derive.runtime.lazy import lazy
from derive.runtime.numeric.linalg import least_eigenvalue
from derive.runtime.search.chart import Box, Chart
from derive.runtime.search.closed import InadmissibleError, apply_steps, fits_exactly
from derive.runtime.search.objective import Objective, Point
from derive.runtime.search.quadratic import Quadratic
from derive.runtime.spec import Array, ClosedForm, Values


@dataclass(eq=False)
class Terrain:
    """The objective, the entries that move, and the closed forms that follow them."""

    objective: Objective
    box: Box
    moving: Array
    steps: Sequence[ClosedForm] = ()

    @property
    def layout(self) -> Layout:
        return self.objective.layout

    @lazy
    def following(self) -> Array:
        return self.layout.mask(name for step in self.steps for name in step.params)

    @lazy
    def scales(self) -> Array:
        """The following entries that are 0 where a curve passes through every row."""
        return self.layout.mask(n for step in self.steps if step.may_vanish for n in step.params)

    @lazy
    def searched(self) -> Array:
        return self.moving & ~self.following

    def on(self, rows: Rows) -> Terrain:
        return dataclasses.replace(self, objective=self.objective.on(rows))

    def holding(self, entries: Array) -> Terrain:
        return dataclasses.replace(self, moving=self.moving & ~entries)

    def at(self, values: Values, order: int = 2) -> Point | None:
        """The point, or None outside the domain."""
        objective = self.objective
        objective.rows.order, objective.rows.doubtful = order, False
        try:
            values = apply_steps(objective, self.steps, values) if self.steps else values
        except InadmissibleError:
            return None
        for name in self.layout.constrained:
            is_simplex = self.layout.params[name].structure == "simplex"
            if values[name].min() < 0 if is_simplex else least_eigenvalue(values[name]).min() <= 0:
                return None
        point = Point(objective, values, order)
        if fits_exactly(self.steps, values):
            point.value = point.loglik = math.inf
            return point
        return point if math.isfinite(point.value) else None

    def at_vector(self, vector: Array, order: int = 2) -> Point | None:
        point = self.at(self.layout.named(vector), order)
        if point and not self.steps:
            point.vector = vector
        return point


class End(Enum):
    MAXIMUM = auto()
    EXACT = auto()  # a curve through every row
    RUNAWAY = auto()  # towards a finite supremum
    UNBOUNDED = auto()
    FLAT = auto()
    STUCK = auto()
    UNFINISHED = auto()  # out of iterations
    KNOWN = auto()  # it came close to a maximum that was already found


@dataclass(eq=False)
class Climb:
    terrain: Terrain
    end: End
    point: Point
    trail: list[tuple[Array, float]]  # each iterate, and its log-likelihood
    model: Quadratic | None = None
    chart: Chart | None = None
    heading: Array = None  # for each entry, 1 or -1 if it was still on its way up or down
    doubtful: bool = False  # float64 may not have been enough
    on_edge: Array = None
    at_corner: Array = None

    @property
    def is_peak(self) -> bool:
        return self.end in (End.MAXIMUM, End.EXACT)

    @property
    def slack(self) -> float:
        """How far the height may be off."""
        grain = self.model.grain if self.model else 0.0
        return 1e-7 + 10 * self.point.noise + grain * math.sqrt(float(self.point.objective.rows.n))

    def is_near(self, point: Point) -> bool:
        """Whether `point` is within half a standard error of this maximum."""
        if self.model is None or self.chart is None or self.on_edge is not None:
            return False
        if not 0 <= self.point.value - point.value < 0.25:
            return False
        offset = (point.vector - self.point.vector)[self.chart.tangent.own] / self.model.slope
        return self.chart.longest(offset) < 0.2 and offset @ self.model.information @ offset < 0.25
