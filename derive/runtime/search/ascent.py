"""Gradient ascent, for comparison with Newton's method and the closed form."""

from __future__ import annotations

import math

import numpy as np

from derive.runtime.errors import ConvergenceError
from derive.runtime.search.chart import Chart
from derive.runtime.search.objective import Point
from derive.runtime.search.quadratic import Quadratic
from derive.runtime.search.terrain import Climb, End, Terrain
from derive.runtime.spec import Array

MOST_GRADIENT_STEPS = 100_000
_CHECK_EVERY = 25


def ascend_gradient(terrain: Terrain, newton: Climb, learning_rate: float | None) -> Climb:
    """Follow the gradient from where Newton's method started on its way to the maximum.

    The Hessian only scales the parameters for the line search, and tests for the top.
    """
    layout, point = terrain.layout, terrain.at_vector(newton.trail[0][0])
    is_regular = newton.on_edge is None and newton.at_corner is None and newton.end is End.MAXIMUM
    if not (point and is_regular and newton.point.objective is terrain.objective):
        raise ConvergenceError(
            "The maximum is on an edge or a corner, or needs more digits than gradient ascent "
            'can reach. Use method="auto".'
        )
    chart = Chart(
        layout, terrain.box, terrain.moving, point.vector if learning_rate is None else None
    )
    trail = [(point.vector, point.loglik)]
    search = _LineSearch(terrain, chart)
    for iteration in range(MOST_GRADIENT_STEPS):
        if iteration % _CHECK_EVERY == 0:
            point = Point(terrain.objective, point.values)
            model = Quadratic(point, chart)
            if model.is_finite and model.is_peaked and model.decrement < max(1e-18, model.grain**2):
                return Climb(terrain, End.MAXIMUM, point, trail, model, chart)
            search.scale = 1 / np.maximum(np.abs(model.information.diagonal()), 1e-300)
        if learning_rate is None:
            after = search.step(point)
        else:
            change = chart.tangent.expand(learning_rate * chart.tangent.of_vector(point.gradient))
            vector = point.vector + change
            inside = (vector > terrain.box.low) & (vector < terrain.box.high) | ~terrain.moving
            after = terrain.at(layout.named(vector), 1) if inside.all() else None
        if after is None:
            break
        point = after
        trail.append((point.vector, point.loglik))
    advice = 'Use method="newton"'
    if learning_rate is not None:
        overshot = after is None or trail[-1][1] < max(height for _, height in trail) - 1e-6
        size = "smaller" if overshot else "larger"
        advice = f"Try a {size} learning_rate, or leave it out for a line search"
    raise ConvergenceError(
        f"Gradient ascent had not reached the maximum after {len(trail) - 1} steps. {advice}."
    )


class _LineSearch:
    """Backtracking from the Barzilai-Borwein length, which is fitted to the last step."""

    def __init__(self, terrain: Terrain, chart: Chart) -> None:
        self.terrain, self.chart = terrain, chart
        self.scale: Array = 1.0
        self.length = 1.0

    def step(self, point: Point) -> Point | None:
        gradient, layout = self.chart.gradient_at(point), self.terrain.objective.layout
        for _ in range(200):
            step = self.length * self.scale * gradient
            after = self.terrain.at(layout.named(self.chart.moved(point.vector, step)), 1)
            if after and after.value >= point.value + 1e-4 * (step @ gradient) - point.noise:
                change = gradient - self.chart.gradient_at(after)
                fitted = (step @ change) / (change @ (self.scale * change))
                self.length = fitted if math.isfinite(fitted) and fitted > 0 else 2 * self.length
                return after
            self.length /= 2
        return None
