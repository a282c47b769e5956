"""Newton's method in mpmath, for the handful of unknowns at a test point."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from derive.checker.tree import Unbound, Unreadable
from derive.checker.values import STEP, Misfit, Value

Function = Callable[[Value], Value]
FAILURES = (Misfit, Unbound, Unreadable, ArithmeticError, ValueError, TypeError)
_MAX_ITERATIONS, _SETTLED, _NEAR, _FAR = 30, 1e-28, 1e-9, 1e3


def jacobian(function: Function, point: Value, value: Value) -> Value:
    steps = np.eye(len(point), dtype=object) * STEP
    return np.array([(function(point + step) - value) / STEP for step in steps], dtype=float).T


def find_root(residual: Function, start: Value) -> Value | None:
    """A point where `residual` vanishes. Unknowns that it ignores stay where they are."""

    def direction(slopes: Value, value: Value) -> Value:
        return -np.linalg.lstsq(slopes, value, rcond=1e-12)[0]

    found = _iterate(residual, direction, lambda x: -max(abs(residual(x))), start)
    return found if found is not None and max(abs(residual(found))) < 1e-24 else None


def maximise(objective: Function, gradient: Function, start: Value) -> Value | None:
    def direction(hessian: Value, slope: Value) -> Value:
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        return axes @ (axes.T @ slope / np.maximum(abs(curvatures), 1e-9))

    return _iterate(gradient, direction, objective, start)


def _iterate(
    residual: Function, direction: Callable[[Value, Value], Value], merit: Function, point: Value
) -> Value | None:
    """Steps come from float64 algebra on exact residuals, so each late one gains many digits."""
    length, slopes = np.inf, None
    try:
        for _ in range(_MAX_ITERATIONS):
            value = residual(point)
            if length > _NEAR:
                slopes = jacobian(residual, point, value)
            step = direction(slopes, value.astype(float))
            length = max(abs(step))
            if length < _SETTLED:
                return point
            point = _improved(merit, point, step) if length > 1e-4 else point + step
            if max(abs(point)) > _FAR:
                break
    except FAILURES:
        pass
    return None


def _improved(merit: Function, point: Value, step: Value) -> Value:
    before = merit(point)
    for halvings in range(12):
        trial = point + step / 2**halvings
        try:
            if merit(trial) > before:
                return trial
        except FAILURES:
            continue
    raise ArithmeticError("no step improves on this point")
