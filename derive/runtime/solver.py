"""From checked data to a verified maximum: closed forms, then a search, then more digits."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from derive.runtime.ascent import ascend_gradient
from derive.runtime.basis import conditioned
from derive.runtime.chart import Box
from derive.runtime.climb import climb, concluded
from derive.runtime.terrain import Climb, End, Terrain
from derive.runtime.closed import InadmissibleError, apply_steps, fits_exactly, usable_steps
from derive.runtime.errors import NoMaximumError
from derive.runtime.inputs import Dataset
from derive.runtime.layout import Layout, Tangent
from derive.runtime.linalg import least_eigenvalue
from derive.runtime.mixture import in_canonical_order
from derive.runtime.objective import Objective, Point
from derive.runtime.search import search
from derive.runtime.spec import Array, ClosedForm, Values
from derive.runtime.starts import plain_start
from derive.runtime.verdicts import refusal
from derive.runtime.wording import listed

# Products of rows and squared columns, up to which extended precision costs next to nothing,
# and up to which it is worth its cost where float64 is known to fall short.
_CHEAP_WORK, _AFFORDABLE_WORK = 2e5, 5e7


@dataclass(frozen=True)
class Request:
    """What the user asked of a fit. In `start` and `fixed`, NaN marks an entry not given."""

    start: Values
    fixed: Values
    method: str = "auto"
    learning_rate: float | None = None


@dataclass
class Solution:
    values: Values  # in the user's basis
    point: Point  # at or next to them, in the working basis; it gives the Hessian
    trail: Sequence[tuple[Array, float]]
    held: Array  # entries that were fixed or pinned
    on_edge: Array
    irregular: Array  # entries at a corner, where Wald errors do not apply
    is_global: bool


class Solver:
    def __init__(self, layout: Layout, data: Dataset, request: Request) -> None:
        self.layout, self.spec, self.data, self.request = layout, layout.spec, data, request
        self.objective = Objective(layout, data.rows)
        self.held = layout.pinned
        if request.fixed:
            entries = layout.flat({name: ~np.isnan(value) for name, value in request.fixed.items()})
            self.held = self.held | (entries > 0)
        self.work = data.rows.length * data.rows.width**2

    def solve(self, excluded: Collection[str] = ()) -> Solution:
        """The maximum, without the closed forms of the `excluded` parameters."""
        forced = self.request.method != "auto"
        skipped = [
            n for s in self.spec.closed_forms if forced and s.kind == "root" for n in s.params
        ]
        steps = usable_steps(self.spec.closed_forms, {*excluded, *skipped, *self.request.fixed})
        solved = {name for step in steps for name in step.params}
        is_open = (
            name not in solved and not self.held[span].all()
            for name, span in self.layout.spans.items()
        )
        try:
            return self._by_search(steps) if any(is_open) else self._in_closed_form(steps)
        except InadmissibleError as error:
            if not error.overshoots:
                raise error.verdict(self.objective, self.data) from None
            return self.solve({*excluded, *error.step.params})

    def _precise(self) -> Objective:
        return self.objective.on(self.data.rows.changed(precise=True))

    def _in_closed_form(self, steps: Sequence[ClosedForm]) -> Solution:
        objective = self.objective
        has_design = any(column.coefficients for column in self.spec.data)
        try:
            point = self._evaluated(objective, steps)
            doubtful = objective.rows.doubtful or point.cancels
        except InadmissibleError:
            if not objective.rows.doubtful:
                raise
            doubtful = True
        if doubtful and has_design:
            rebased = objective.on(conditioned(objective, self.data, self.held))
            if self.work > _CHEAP_WORK and rebased.bases:
                if objective.prior:  # the closed form holds the prior in the user's basis
                    return self._by_search([s for s in steps if s.may_vanish], closed=True)
                point = self._evaluated(rebased, steps)
                doubtful = rebased.rows.doubtful and self.work < _AFFORDABLE_WORK
        if doubtful:
            point = self._evaluated(self._precise(), steps)
        solution = self._solution(point, point.values, steps, [], self.spec.is_global)
        if not (all(step.proved for step in steps) or _is_peaked(solution)):
            return self.solve(self.spec.names)
        return solution

    def _evaluated(self, objective: Objective, steps: Sequence[ClosedForm]) -> Point:
        objective.rows.order = 2
        known = {p.name: np.zeros(self.layout.shapes[p.name]) for p in self.spec.params if p.pinned}
        known |= {name: np.nan_to_num(value) for name, value in self.request.fixed.items()}
        values = apply_steps(objective, steps, objective.from_user(known))
        point = Point(objective, values)
        if fits_exactly(steps, values):
            point.value = point.loglik = math.inf
        elif steps and (
            not point.value < math.inf or (objective.rows.precise and point.is_swamped)
        ):
            names = listed(name for step in steps for name in step.params)
            raise NoMaximumError(
                f"The likelihood grows without limit in {names}. "
                "Constant data do this. Add rows that differ, or hold a parameter with fixed=."
            )
        elif not math.isfinite(point.value):
            raise refusal(None, self.data)
        return point

    def _by_search(self, steps: Sequence[ClosedForm], closed: bool = False) -> Solution:
        request, layout = self.request, self.layout
        rows = self.data.rows
        if request.learning_rate is None:
            rows = conditioned(self.objective, self.data, self.held)
        objective = self.objective.on(rows) if rows.bases else self.objective
        if objective.prior and objective.bases:
            steps = usable_steps(
                steps,
                [n for s in steps if {*s.params, *s.needs} & {*objective.bases} for n in s.params],
            )
        given = self._given(objective)
        known = {
            name: value for name, value in given.items() if self.held[layout.spans[name]].all()
        }
        early, following = _split(steps, known)
        settled = apply_steps(objective, early, known)
        moving = ~self.held & ~layout.mask(settled)
        # A closed form at an edge or corner has no zero score, so Newton's model leaves it out.
        moving &= ~layout.mask(n for step in following if step.kind != "root" for n in step.params)
        terrain = Terrain(objective, Box.of(layout, rows), moving, following)
        # With a parameter held, a proof that went through its closed form no longer applies.
        is_global = self.spec.is_global and not (request.fixed and self.spec.closed_forms)
        ending = search(terrain, given | settled, is_global)
        if ending is None and following:
            # The closed forms are outside their domains wherever they were tried; see why.
            apply_steps(objective, following, plain_start(terrain, given | settled))
        if ending and ending.at_corner is None and (ending.doubtful or ending.point.cancels):
            precise = self._with_more_digits(ending)
            ending = (
                ending
                if request.method == "gradient" and ending.is_peak and precise.is_peak
                else precise
            )
        if ending is None or not ending.is_peak:
            raise refusal(ending, self.data)
        if request.method == "gradient":
            ending = ascend_gradient(terrain, ending, request.learning_rate)
        point, values = ending.point, ending.point.values
        if self.spec.mixture and not given:
            values = in_canonical_order(layout, self.spec.mixture, values)
            point = Point(point.objective, values)
        solution = self._solution(point, values, steps, [] if closed else ending.trail, is_global)
        if ending.on_edge is not None:
            on_limit = (point.vector == terrain.box.low) | (point.vector == terrain.box.high)
            solution.on_edge |= on_limit & ~self.held
        if ending.at_corner is not None:
            solution.irregular |= ending.at_corner
        return solution

    def _given(self, objective: Objective) -> Values:
        """The user's values in the working basis, with those that are fixed on top."""
        given = dict(self.request.start)
        for name, value in self.request.fixed.items():
            given[name] = np.where(np.isnan(value), given.get(name, np.nan), value)[()]
        for name in objective.bases.keys() & given.keys():
            given[name] = np.nan_to_num(given[name])
        return objective.from_user(given)

    def _with_more_digits(self, ending: Climb) -> Climb:
        """The same climb, carried on in extended precision where that could change its end."""
        point, objective = ending.point, ending.terrain.objective
        swamped = point.noise > 1e-9 * max(abs(point.value), 1) or point.cancels
        if self.work > (_AFFORDABLE_WORK if swamped else _CHEAP_WORK):
            return ending
        terrain = dataclasses.replace(ending.terrain, objective=self._precise())
        users = [(objective.mapped(vector), height) for vector, height in ending.trail]
        # The last iterates of a climb that failed may have been led by rounding.
        back = 0 if ending.is_peak else min(4, len(users) - 1)
        start = terrain.at(self.layout.named(users[-1 - back][0]))
        if start is None:
            return ending
        further = concluded(climb(terrain, start, iterations=60))
        undecided = further.end in (End.STUCK, End.FLAT, End.UNFINISHED)
        if ending.is_peak and undecided and not point.cancels:
            return ending
        if not (ending.is_peak or further.is_peak) and (undecided or ending.end is End.FLAT):
            return ending
        further.trail = users[: -1 - back] + further.trail
        if ending.on_edge is not None:
            further.on_edge = ending.on_edge
        return further

    def _solution(
        self,
        point: Point,
        values: Values,
        steps: Sequence[ClosedForm],
        trail: Sequence[tuple[Array, float]],
        is_global: bool,
    ) -> Solution:
        layout = self.layout
        on_edge = layout.mask(name for step in steps if step.kind == "edge" for name in step.params)
        for name, param in layout.params.items():
            low, high, _ = param.within
            single = param.structure == "simplex" and layout.shapes[name][-1] == 1
            if (low > -math.inf or high < math.inf) and not single:
                on_edge[layout.spans[name]] |= np.ravel(
                    (values[name] == low) | (values[name] == high)
                )
        irregular = layout.mask(
            name for step in steps if step.kind != "root" for name in step.params
        )
        user = point.objective.for_user(values) | {
            n: v for n, v in self.request.fixed.items() if not np.isnan(v).any()
        }
        return Solution(user, point, trail, self.held, on_edge & ~self.held, irregular, is_global)


def _split(steps: Sequence[ClosedForm], known: Values) -> tuple[list[ClosedForm], list[ClosedForm]]:
    """The steps that can be taken now, and those that follow the parameters of the search."""
    ready, early, following = set(known), [], []
    for step in steps:
        if ready.issuperset(step.needs) and not step.candidates:
            ready.update(step.params)
            early.append(step)
        else:
            following.append(step)
    return early, following


def _is_peaked(solution: Solution) -> bool:
    """The second-order condition, where the derivation could not prove it."""
    point = solution.point
    moving = ~(solution.held | solution.on_edge | solution.irregular)
    information = -Tangent(point.objective.layout, moving).of_matrix(point.hessian)
    return not len(information) or bool(least_eigenvalue(information) > 0)
