"""From checked data to a verified maximum: closed forms, then a search, then more digits."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from derive.runtime.ascent import ascend_gradient
from derive.runtime.basis import conditioned
from derive.runtime.chart import Box
from derive.runtime.closed import InadmissibleError, apply_steps, fits_exactly, usable_steps
from derive.runtime.errors import NoMaximumError
from derive.runtime.inputs import Dataset
from derive.runtime.layout import Layout, Tangent
from derive.runtime.linalg import least_eigenvalue
from derive.runtime.mixture import in_canonical_order
from derive.runtime.objective import Objective, Point
from derive.runtime.precision import AFFORDABLE_WORK, CHEAP_WORK, with_more_digits, work_of
from derive.runtime.search import search
from derive.runtime.spec import Array, ClosedForm, Values
from derive.runtime.starts import plain_start
from derive.runtime.terrain import Climb, End, Terrain
from derive.runtime.verdicts import refusal
from derive.runtime.wording import listed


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
        self.excluded: set[str] = set()  # parameters whose closed forms have proved unusable

    def solve(self) -> Solution:
        forced = self.request.method != "auto"
        skipped = _solved_by(s for s in self.spec.closed_forms if forced and s.kind == "root")
        steps = usable_steps(
            self.spec.closed_forms, {*self.excluded, *skipped, *self.request.fixed}
        )
        unsolved = self.layout.spans.keys() - _solved_by(steps)
        try:
            if all(self.held[self.layout.spans[name]].all() for name in unsolved):
                return self._in_closed_form(steps)
            return self._by_search(steps)
        except InadmissibleError as error:
            if not error.invites_search:
                raise error.verdict(self.objective, self.data) from None
            return self._without([error.step])

    def _without(self, steps: Iterable[ClosedForm]) -> Solution:
        self.excluded |= _solved_by(steps)
        return self.solve()

    def _in_closed_form(self, steps: Sequence[ClosedForm]) -> Solution:
        objective, rows = self.objective, self.data.rows
        try:
            point = self._evaluated(objective, steps)
            doubtful = rows.doubtful or point.cancels
        except InadmissibleError:
            if not rows.doubtful:
                raise
            doubtful = True
        if doubtful and any(column.coefficients for column in self.spec.data):
            rebased = objective.on(conditioned(objective, self.data, self.held))
            if rebased.bases and work_of(rows) > CHEAP_WORK:
                if objective.prior:  # the closed form holds the prior in the user's basis
                    solution = self._by_search([step for step in steps if step.may_vanish])
                    return dataclasses.replace(solution, trail=[])
                point = self._evaluated(rebased, steps)
                doubtful = rebased.rows.doubtful and work_of(rows) < AFFORDABLE_WORK
        if doubtful:
            point = self._evaluated(objective.on(rows.changed(precise=True)), steps)
        solution = self._solution(point, steps, [], self.spec.is_global)
        if point.value > -math.inf and (all(step.proved for step in steps) or _is_peaked(solution)):
            return solution
        if not steps:
            raise refusal(None, self.data)
        return self._without(steps)  # the formulas ignore a condition, or give no maximum

    def _evaluated(self, objective: Objective, steps: Sequence[ClosedForm]) -> Point:
        objective.rows.order = 2
        known = {p.name: np.zeros(self.layout.shapes[p.name]) for p in self.spec.params if p.pinned}
        known |= {name: np.nan_to_num(value) for name, value in self.request.fixed.items()}
        values = apply_steps(objective, steps, objective.from_user(known))
        point = Point(objective, values)
        if fits_exactly(steps, values):
            point.value = point.loglik = math.inf
        elif steps and (point.value == math.inf or (objective.rows.precise and point.is_swamped)):
            names = listed(name for step in steps for name in step.params)
            raise NoMaximumError(
                f"The likelihood grows without limit in {names}. "
                "Constant data do this. Add rows that differ, or hold a parameter with fixed=."
            )
        return point

    def _by_search(self, steps: Sequence[ClosedForm]) -> Solution:
        request, layout, objective = self.request, self.layout, self.objective
        if request.learning_rate is None:
            rows = conditioned(objective, self.data, self.held)
            objective = objective.on(rows) if rows.bases else objective
        if objective.prior and objective.bases:
            rebased = (s for s in steps if objective.bases.keys() & {*s.params, *s.needs})
            steps = usable_steps(steps, _solved_by(rebased))
        given = self._given(objective)
        known = {name: given[name] for name in given if self.held[layout.spans[name]].all()}
        early, following = _split(steps, known)
        if walled := [step for step in following if self._can_reach_an_edge(step)]:
            return self._without(walled)
        given |= apply_steps(objective, early, known)
        # A closed form at an edge or corner has no zero score, so Newton's model leaves it out.
        still = _solved_by([*early, *(step for step in following if step.kind != "root")])
        moving = ~(self.held | layout.mask(still))
        terrain = Terrain(objective, Box.of(layout, objective.rows), moving, following)
        # A proof that went through a closed form lapses where that is not used.
        lapsed = self.excluded or (request.fixed and self.spec.closed_forms)
        is_global = self.spec.is_global and not lapsed
        ending = search(terrain, given, is_global)
        if ending is None and following:
            # The closed forms are outside their domains wherever they were tried; see why.
            apply_steps(objective, following, plain_start(terrain, given))
        checked = ending and with_more_digits(ending, self.data.rows)
        if not (ending and checked and checked.is_peak):
            roots = [step for step in following if step.kind == "root" and not step.may_vanish]
            if roots and (not checked or checked.end in (End.STUCK, End.UNFINISHED)):
                return self._without(roots)
            raise refusal(checked, self.data)
        if request.method == "gradient":
            checked = ascend_gradient(terrain, ending, request.learning_rate)
        return self._from_climb(checked, steps, is_global)

    def _can_reach_an_edge(self, step: ClosedForm) -> bool:
        """A profile is cut off where its formula leaves a closed range."""
        params = (self.layout.params[name] for name in step.params)
        closed = any(p.within.brackets != "()" and p.structure == "entries" for p in params)
        return closed and step.kind == "root" and not (step.may_vanish or step.candidates)

    def _from_climb(self, ending: Climb, steps: Sequence[ClosedForm], is_global: bool) -> Solution:
        point, box = ending.point, ending.terrain.box
        if self.spec.mixture and not (self.request.start or self.request.fixed):
            values = in_canonical_order(self.layout, self.spec.mixture, point.values)
            point = Point(point.objective, values)
        solution = self._solution(point, steps, ending.trail, is_global)
        if ending.on_edge is not None:
            solution.on_edge |= (
                (point.vector == box.low) | (point.vector == box.high)
            ) & ~self.held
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

    def _solution(
        self,
        point: Point,
        steps: Sequence[ClosedForm],
        trail: Sequence[tuple[Array, float]],
        is_global: bool,
    ) -> Solution:
        layout, values = self.layout, point.values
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


def _solved_by(steps: Iterable[ClosedForm]) -> set[str]:
    return {name for step in steps for name in step.params}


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
