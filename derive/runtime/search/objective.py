"""The function that a fit maximises, with its derivatives and a measure of their rounding."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from derive.runtime.data.rows import Rows
from derive.runtime.errors import DataError
from derive.runtime.layout import Layout
from derive.runtime.lazy import lazy
from derive.runtime.numeric.elementary import LOG_OF_ZERO
from derive.runtime.numeric.extended import EXTENDED_EPSILON, rounded
from derive.runtime.spec import EPSILON, Array, Stages, Values


class Objective:
    """The log-likelihood plus the log-prior, as a function of parameters in the rows' basis."""

    def __init__(self, layout: Layout, rows: Rows, with_prior: bool = True) -> None:
        self.layout, self.spec, self.rows = layout, layout.spec, rows
        prior = self.spec.prior
        is_on = prior and with_prior and (not prior.strength or rows.constants[prior.strength])
        self.prior = prior if is_on else None
        self.epsilon = EXTENDED_EPSILON if rows.precise else EPSILON
        self.bases: dict[str, Array] = {}  # for each parameter, the map to the user's basis
        for column in self.spec.data if rows.bases else ():
            if column.name in rows.bases:
                self.bases |= dict.fromkeys(column.coefficients, rows.bases[column.name].matrix)

    def on(self, rows: Rows) -> Objective:
        return Objective(self.layout, rows)

    def for_user(self, values: Values) -> Values:
        return values | {n: values[n] @ basis.T for n, basis in self.bases.items() if n in values}

    def from_user(self, values: Values) -> Values:
        present = [(name, basis) for name, basis in self.bases.items() if name in values]
        return values | {name: np.linalg.solve(basis, values[name].T).T for name, basis in present}

    def mapped(self, matrix: Array, transposed: bool = False) -> Array:
        """`matrix` with the change of basis, or its transpose, applied along its first axis."""
        matrix = matrix.copy() if self.bases else matrix
        for name, basis in self.bases.items():
            for row in self.layout.places(name).reshape(-1, len(basis)):
                matrix[row] = (basis.T if transposed else basis) @ matrix[row]
        return matrix

    def stages(self, values: Mapping[str, Array], order: int) -> tuple[Stages, Stages | None]:
        rows, names = self.rows, self.spec.names
        rows.order = order
        arguments = [values[name] for name in names]
        likelihood = self.spec.derivatives(
            rows, *map(rows.lifted, arguments) if rows.precise else arguments
        )
        if self.prior is None:
            return likelihood, None
        own = self.for_user(dict(values))
        return likelihood, self.prior.derivatives(rows, *(rows.lifted(own[name]) for name in names))

    def many(self, values: Mapping[str, Array]) -> Array:
        """The least that the objective can be, given its rounding, for vectors of alternatives."""
        terms = [term for stages in self.stages(values, 0) if stages for term in next(stages)]
        total = sum(terms) - 4 * EPSILON * sum(map(abs, terms))
        return np.where(np.isfinite(total) & (total > LOG_OF_ZERO / 1e10), total, -np.inf)


class Point:
    """The objective at one value of the parameters.

    The rows are read once, here, for derivatives up to `order`; the rest waits until asked for.
    """

    def __init__(self, objective: Objective, values: Values, order: int = 2) -> None:
        self.objective, self.values, self.order = objective, values, order
        self._likelihood, self._prior = objective.stages(values, order)
        terms = next(self._likelihood)
        penalty = next(self._prior) if self._prior else []
        self.loglik = _added(terms)
        self.value = _added(terms + penalty) if penalty else self.loglik
        self.magnitude = sum(map(abs, map(float, terms + penalty)))

    @lazy
    def vector(self) -> Array:
        return self.objective.layout.flat(self.values)

    @lazy
    def gradient(self) -> Array:
        objective = self.objective
        layout, precise = objective.layout, objective.rows.precise
        gradient = layout.flat(next(self._likelihood), precise)
        if self._prior:
            gradient = gradient + objective.mapped(layout.flat(next(self._prior), precise), True)
        return gradient

    @lazy
    def hessian(self) -> Array:
        _ = self.gradient  # the stages come in order
        objective = self.objective
        layout, precise = objective.layout, objective.rows.precise
        hessian = layout.square(next(self._likelihood), precise)
        if self._prior:
            curvature = layout.square(next(self._prior), precise)
            hessian = hessian + objective.mapped(objective.mapped(curvature, True).T, True)
        return hessian

    @property
    def noise(self) -> float:
        """About how far rounding may have moved `value`."""
        return 4 * (self.objective.epsilon * self.magnitude + EPSILON * abs(self.value))

    @property
    def is_swamped(self) -> bool:
        """Whether the value is mostly rounding, as where a formula divides by a rounded 0."""
        return self.noise > 1e-4 * self.objective.rows.n

    @property
    def cancels(self) -> bool:
        """Whether the terms are so much larger than their total that float64 loses its digits."""
        rows = self.objective.rows
        return not rows.precise and self.magnitude > 1e6 * max(abs(self.value), rows.n)


class Summit(Point):
    """A maximum, one last short step on from a point. The rows are not read again for it.

    `drift` is the relative change in the Hessian over that step, or inf if `near` has none.
    """

    def __init__(self, near: Point, vector: Array, decrement: float, drift: float) -> None:
        self.objective, self.vector, self.magnitude = near.objective, vector, near.magnitude
        self.values, self.order = near.objective.layout.named(vector), 2
        self.value = self.loglik = near.value + decrement / 2
        self._near, self._drift = near, drift
        if self.objective.prior and (prior := self.objective.stages(self.values, 0)[1]):
            self.loglik -= _added(next(prior))

    @lazy
    def _exact(self) -> Point:
        """The point itself if the rows are as they were, or else the one beside it."""
        objective = self.objective
        if self._drift < 1e-10:
            return self._near
        with np.errstate(all="ignore"):
            point = Point(objective.on(objective.rows.changed()), self.values)
        if abs(point.value - self.value) <= 1e-6 + 100 * self.noise:
            return point
        if self._drift > 1e-5:
            raise DataError(
                "The rows have changed since the fit, and its standard errors need them. "
                "Read them before changing the data, or fit again."
            )
        return self._near

    @lazy
    def gradient(self) -> Array:
        return self._exact.gradient

    @lazy
    def hessian(self) -> Array:
        return self._exact.hessian


def _added(terms: list[Array]) -> float:
    total = float(rounded(sum(terms)))
    return -math.inf if total < LOG_OF_ZERO / 1e10 else total
