"""From checked data to a verified maximum: closed forms, then a search, then more digits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from derive.runtime.data.inputs import Dataset
from derive.runtime.data.wording import listed
from derive.runtime.errors import ConvergenceError, FitError, NoMaximumError, NotIdentifiedError
from derive.runtime.layout import Layout, Tangent
from derive.runtime.numeric.linalg import least_eigenvalue
from derive.runtime.search.ascent import ascend_gradient
from derive.runtime.search.basis import conditioned
from derive.runtime.search.chart import Box
from derive.runtime.search.closed import InadmissibleError, apply_steps, fits_exactly, solved_by
from derive.runtime.search.mixture import in_canonical_order
from derive.runtime.search.multistart import search
from derive.runtime.search.objective import Objective, Point
from derive.runtime.search.precision import AFFORDABLE_WORK, CHEAP_WORK, with_more_digits, work_of
from derive.runtime.search.route import Route, route_for
from derive.runtime.search.starts import filled, plain_start
from derive.runtime.search.terrain import Climb, End, Terrain
from derive.runtime.search.verdicts import check_magnitudes, refusal
from derive.runtime.spec import Array, ClosedForm, Values

MOST_SEARCHED_ENTRIES = 5000  # Newton's method holds a dense Hessian


class Request(NamedTuple):
    """What the user asked of a fit. In `start` and `fixed`, NaN marks an entry not given."""

    start: Values
    fixed: Values
    method: str = "auto"
    learning_rate: float | None = None


class Solution(NamedTuple):
    values: Values  # in the user's basis
    point: Point  # the same in the working basis; it gives the Hessian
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
        self.excluded = frozenset(request.fixed)  # parameters whose closed forms are not to be used
        unpenalised = self.spec.is_global_unpenalised and not self.objective.prior
        self.is_global = self.spec.is_global or unpenalised
        if request.fixed:
            entries = layout.flat({name: ~np.isnan(value) for name, value in request.fixed.items()})
            self.held = self.held | (entries > 0)
        if request.method != "auto":
            self.excluded |= solved_by(s for s in self.spec.closed_forms if s.kind == "root")

    def _route(self, skipped: Iterable[ClosedForm] = ()) -> Route:
        excluded = self.excluded | solved_by(skipped) if skipped else self.excluded
        return route_for(self.layout, excluded, self.held.tobytes())

    def solve(self) -> Solution:
        try:
            return self._attempt()
        except (NoMaximumError, NotIdentifiedError, ConvergenceError):
            check_magnitudes(self.data)
            raise

    def _attempt(self) -> Solution:
        route = self._route()
        try:
            return self._in_closed_form(route) if route.is_closed else self._by_search(route)
        except InadmissibleError as error:
            if not error.invites_search:
                raise error.verdict(self.objective, self.data) from None
            return self._without([error.step])

    def _without(self, steps: Iterable[ClosedForm]) -> Solution:
        self.excluded |= solved_by(steps)
        self.is_global = False  # its proof may have gone through them
        return self._attempt()

    def _in_closed_form(self, route: Route) -> Solution:
        objective, rows, steps = self.objective, self.data.rows, route.steps
        try:
            point = self._evaluated(objective, route)
            doubtful = rows.doubtful or point.cancels
        except InadmissibleError:
            if not rows.doubtful:
                raise
            doubtful = True
        if doubtful and any(column.coefficients for column in self.spec.data):
            rebased = objective.on(conditioned(objective, self.data, self.held))
            if rebased.bases and work_of(rows) > CHEAP_WORK:
                if objective.prior:
                    return self._by_search(route)._replace(trail=[])
                point = self._evaluated(rebased, route)
                doubtful = rebased.rows.doubtful and work_of(rows) < AFFORDABLE_WORK
        if doubtful:
            point = self._evaluated(objective.on(rows.changed(precise=True)), route)
        solution = self._solution(point, route, [])
        if point.value > -math.inf and (route.is_proved or _is_peaked(solution)):
            return solution
        if not steps:
            raise refusal(None, self.data)
        return self._without(steps)  # the formulas ignore a condition, or give no maximum

    def _evaluated(self, objective: Objective, route: Route) -> Point:
        objective.rows.order = 2
        known = {
            name: np.nan_to_num(self.request.fixed.get(name, np.zeros(self.layout.shapes[name])))
            for name in route.known
        }
        values = apply_steps(objective, route.steps, objective.from_user(known) if known else {})
        point = Point(objective, values)
        if fits_exactly(route.steps, values):
            point.value = point.loglik = math.inf
        elif point.value == math.inf or (objective.rows.precise and point.is_swamped):
            names = listed(name for step in route.steps for name in step.params)
            raise NoMaximumError(
                f"The likelihood grows without limit in {names}. "
                "Constant data do this. Add rows that differ, or hold a parameter with fixed=."
            )
        return point

    def _by_search(self, route: Route) -> Solution:
        request, objective = self.request, self.objective
        if route.searched > MOST_SEARCHED_ENTRIES:
            raise FitError(
                f"This fit leaves {route.searched} parameter entries to iteration, and the "
                f"limit is {MOST_SEARCHED_ENTRIES}. Use fewer columns or classes."
            )
        if request.learning_rate is None and not self.layout.is_scalar:
            rows = conditioned(objective, self.data, self.held)
            objective = objective.on(rows) if rows.bases else objective
        if objective.prior and objective.bases:  # closed forms hold the prior in the user's basis
            route = self._route(
                [s for s in route.steps if objective.bases.keys() & {*s.params, *s.needs}]
            )
        if route.walled:
            return self._without(route.walled)
        if request.fixed and self.spec.closed_forms:
            self.is_global = False
        given = self._given(objective)
        known = {name: given[name] for name in route.known if name in given}
        given |= apply_steps(objective, route.early, known)
        box = Box.of(self.layout, objective.rows)
        terrain = Terrain(objective, box, route.moving, route.following)
        ending = search(terrain, given, self.is_global)
        if ending is None and route.following:
            # The closed forms are outside their domains wherever they were tried; see why.
            apply_steps(objective, route.following, plain_start(terrain, given))
        checked = ending and with_more_digits(ending, self.data.rows)
        if not (ending and checked and checked.is_peak):
            roots = [s for s in route.following if s.kind == "root" and not s.may_vanish]
            if roots and (not checked or checked.end in (End.STUCK, End.UNFINISHED)):
                return self._without(roots)
            raise refusal(checked, self.data)
        if request.method == "gradient":
            checked = ascend_gradient(terrain, ending, request.learning_rate)
        return self._from_climb(checked, route)

    def _given(self, objective: Objective) -> Values:
        """The user's values in the working basis, with those that are fixed on top."""
        given = dict(self.request.start)
        for name, value in self.request.fixed.items():
            given[name] = filled(value, given.get(name, np.nan))
        for name in objective.bases.keys() & given.keys():
            given[name] = np.nan_to_num(given[name])
        return objective.from_user(given)

    def _from_climb(self, ending: Climb, route: Route) -> Solution:
        point, box = ending.point, ending.terrain.box
        if self.spec.mixture and not (self.request.start or self.request.fixed):
            values = in_canonical_order(self.layout, self.spec.mixture, point.values)
            point = Point(point.objective, values)
        solution = self._solution(point, route, ending.trail)
        if ending.on_edge is not None:
            at_an_end = (point.vector == box.low) | (point.vector == box.high)
            on_edge = at_an_end if self.spec.mixture else ending.on_edge  # components get reordered
            solution = solution._replace(on_edge=solution.on_edge | (on_edge & ~self.held))
        if ending.at_corner is not None:
            solution = solution._replace(irregular=solution.irregular | ending.at_corner)
        return solution

    def _solution(
        self, point: Point, route: Route, trail: Sequence[tuple[Array, float]]
    ) -> Solution:
        values, on_edge = point.values, route.on_edge
        for param in route.may_touch_an_end:
            value = values[param.name]
            touches = (value == param.within.low) | (value == param.within.high)
            if touches.any() if param.axes else touches:
                on_edge = on_edge | ((self.layout.flat({param.name: touches}) > 0) & ~self.held)
        user = point.objective.for_user(values)
        user |= {name: filled(value, user[name]) for name, value in self.request.fixed.items()}
        return Solution(user, point, trail, self.held, on_edge, route.irregular, self.is_global)


def _is_peaked(solution: Solution) -> bool:
    """The second-order condition, where the derivation could not prove it."""
    point = solution.point
    moving = ~(solution.held | solution.on_edge | solution.irregular)
    information = -Tangent(point.objective.layout, moving).of_matrix(point.hessian)
    return not len(information) or bool(least_eigenvalue(information) > 0)
