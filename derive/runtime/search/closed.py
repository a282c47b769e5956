"""Evaluating closed forms, and saying why one has no admissible value."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from derive.runtime.data.inputs import Dataset
from derive.runtime.data.wording import entry_name, listed, position_name, with_remedy
from derive.runtime.errors import FitError, NoMaximumError, NotIdentifiedError
from derive.runtime.numeric.extended import rounded
from derive.runtime.numeric.linalg import least_eigenvalue, tied_entries
from derive.runtime.search.objective import Objective, Point
from derive.runtime.spec import EPSILON, Array, ClosedForm, Parameter, Values

SINGULAR_BELOW = 1e-13  # of a matrix with a unit diagonal: float64 cannot tell less from 0


class InadmissibleError(Exception):
    """A closed form gave a value outside its parameter's domain."""

    def __init__(self, step: ClosedForm, param: Parameter, value: Array) -> None:
        self.step, self.param, self.value = step, param, value

    @property
    def invites_search(self) -> bool:
        """Whether a search may say more: of a root beyond an edge, or of a formula that fails."""
        low, high, _ = self.param.within
        failed = not self.param.axes and np.isnan(self.value)
        return bool(failed or np.any((self.value < low) | (self.value > high)))

    def verdict(self, objective: Objective, data: Dataset) -> FitError:
        spec, layout, param, value = objective.spec, objective.layout, self.param, self.value
        if param.structure == "positive_definite" and np.isfinite(value).all():
            place = np.unravel_index(np.argmin(least_eigenvalue(value)), value.shape[:-2])
            whose = [
                position_name(spec, data, a, at)[1]
                for a, at in zip(param.axes, place, strict=False)
            ]
            tied = [
                position_name(spec, data, param.axes[-1], at)[1]
                for at in tied_entries(value[place])
            ]
            cause = "are linearly dependent" if tied[1:] else "is constant"
            cause += " within classes" * bool(data.classes and not whose)
            return NoMaximumError(
                f"{' for '.join([param.name, *whose])} is singular, so the likelihood grows "
                f"without limit: {listed(tied)} {cause}. "
                + with_remedy(spec, data, "Drop a column or add rows")
            )
        wrong = np.flatnonzero(~param.within.holds(np.ravel(value)))
        names = listed(
            entry_name(layout, data, layout.spans[param.name].start + at, True) for at in wrong
        )
        reached = np.ravel(value)[wrong[0]]
        if np.isnan(reached) and param.structure != "positive_definite":
            return NotIdentifiedError(
                f"These data do not determine {names}: many values fit equally well. "
                + with_remedy(
                    spec, data, "Add rows that bear on it, or hold a parameter with fixed="
                )
            )
        return NoMaximumError(
            f"The likelihood keeps rising as {names} goes to {reached:g}, which is outside its "
            "domain. The data vary too little to stop it. "
            + with_remedy(spec, data, "Add rows that differ, or hold the parameter with fixed=")
        )


def fits_exactly(steps: Iterable[ClosedForm], values: Values) -> bool:
    """Whether a curve passes through every row, so that the likelihood is infinite."""
    return any(not np.count_nonzero(values[s.params[0]]) for s in steps if s.may_vanish)


def solved_by(steps: Iterable[ClosedForm]) -> set[str]:
    return {name for step in steps for name in step.params}


def usable_steps(steps: Iterable[ClosedForm], excluded: Collection[str]) -> list[ClosedForm]:
    """The closed forms that still hold when the `excluded` parameters are not at theirs."""
    steps, excluded = list(steps), set(excluded)
    while lost := [s for s in steps if not excluded.isdisjoint([*s.params, *s.assumes])]:
        steps = [step for step in steps if step not in lost]
        excluded |= solved_by(lost)
    return steps


def apply_steps(objective: Objective, steps: Sequence[ClosedForm], known: Values) -> Values:
    """`known` with the value of each step. Raises `InadmissibleError` outside a domain."""
    rows, params = objective.rows, objective.layout.params
    values = dict(known)
    exact = {name: rows.lifted(value) for name, value in known.items()} if rows.precise else values
    for at, step in enumerate(steps):
        result = step.estimate(rows, *[exact[name] for name in step.needs])
        if step.candidates:
            return _best_candidate(objective, step, result, steps[at + 1 :], values)
        for name, value in zip(step.params, result if step.params[1:] else [result], strict=True):
            exact[name] = value
            values[name] = _admitted(objective, step, params[name], rounded(value))
    return values


def _admitted(objective: Objective, step: ClosedForm, param: Parameter, value: Array) -> Array:
    low, high, brackets = param.within
    if objective.rows.many:
        return np.where(param.within.holds(value), value, np.nan)
    shape = objective.layout.shapes[param.name]
    if isinstance(value, np.floating) and not shape and low < value < high * (1 - 4 * EPSILON):
        return value
    value = np.broadcast_to(value, shape).copy() if np.shape(value) != shape else value
    if brackets[1] == "]":  # sums of weights that should be equal may differ in the last digit
        value = np.where(np.abs(value - high) <= 4 * EPSILON * abs(high), high, value)[()]
    if param.structure == "positive_definite":
        value = (value + value.mT) / 2
        least = least_eigenvalue(value).min()
        objective.rows.doubtful |= bool(SINGULAR_BELOW < least < 1e-8)
        admitted = least > SINGULAR_BELOW
    else:
        admitted = param.within.holds(value).all() or (step.may_vanish and np.all(value == low))
    if not admitted:
        raise InadmissibleError(step, param, value)
    return value


def _best_candidate(
    objective: Objective,
    step: ClosedForm,
    roots: list[Array],
    later: Sequence[ClosedForm],
    known: Values,
) -> Values:
    param = objective.layout.params[step.params[0]]
    ends = zip(param.within[:2], param.within.brackets, strict=True)
    scored = []
    for root in [*map(rounded, roots), *(np.float64(end) for end, side in ends if side in "[]")]:
        try:
            value = _admitted(objective, step, param, root)
            values = apply_steps(objective, later, known | {param.name: value})
        except InadmissibleError:
            continue
        if np.isfinite(height := Point(objective, values, 0).value):
            scored.append((height, values))
    if not scored:
        raise InadmissibleError(step, param, np.float64(-np.inf))
    return max(scored, key=lambda pair: pair[0])[1]
