"""Climbing where the likelihood has corners or jumps, at which Newton's method cannot settle."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import numpy as np

from derive.runtime.numeric.linalg import tied_entries
from derive.runtime.search.chart import Chart
from derive.runtime.search.climb import climb
from derive.runtime.search.objective import Point
from derive.runtime.search.terrain import Climb, End, Terrain
from derive.runtime.spec import Array

_PLACES_A_ROUND = 24
_MOST_PLACES_TO_SCREEN = 1500
_Gradient = Callable[[Point], Array]


def corner_entries(terrain: Terrain) -> Array:
    """The searched entries in which the objective, with its closed forms, is not smooth."""
    layout = terrain.layout
    kinked = {name for name, param in layout.params.items() if param.kinked}
    kinked.update(
        n for step in terrain.steps if step.kind in ("edge", "corner") for n in step.needs
    )
    return layout.mask(kinked) & terrain.searched


def has_corners(terrain: Terrain) -> bool:
    kinked = any(param.kinked for param in terrain.layout.spec.params)
    kinked = kinked or any(step.kind != "root" for step in terrain.steps)
    return kinked and bool(corner_entries(terrain).any())


def climb_with_corners(terrain: Terrain, point: Point, scan: bool) -> Climb:
    """With `scan`, each kinked scalar is also tried at the data values, where its corners are."""
    corners = corner_entries(terrain)
    best = _local(terrain, point, corners)
    scalars = [at for at in np.flatnonzero(corners).tolist() if not terrain.layout.owner(at)[1]]
    for entry in scalars * (min(len(scalars), 2) if scan else 0):
        if best.end in (End.EXACT, End.UNBOUNDED):
            break
        for start in _scanned(terrain, best.point, entry):
            other = _local(terrain, start, corners)
            if other.is_peak and (not best.is_peak or other.point.value > best.point.value + 1e-9):
                other.trail, best = best.trail + other.trail, other
    return best


def _local(terrain: Terrain, point: Point, corners: Array) -> Climb:
    """Newton's method if the top is smooth; otherwise BFGS, which does close in on a corner."""
    trail = [(point.vector, point.loglik)]
    moving_edge = any(step.kind in ("edge", "corner") for step in terrain.steps)
    if not moving_edge:
        smooth = climb(terrain, point, iterations=25)
        if smooth.is_peak or smooth.end is End.UNBOUNDED or _ties_with_others(smooth, corners):
            return smooth
        if smooth.end is not End.RUNAWAY or not (smooth.heading * corners).any():
            point, trail = smooth.point, smooth.trail
    chart = Chart(terrain.layout, terrain.box, terrain.searched, point.vector)
    point = _quasi_newton(terrain, chart, point, _gradient_of(terrain, chart, moving_edge), trail)
    held = terrain.holding(corners)
    start = held.at_vector(_snapped(terrain, point, corners)) or terrain.at(point.values) or point
    result = climb(held, start)
    result.terrain, result.trail, result.at_corner = terrain, trail + result.trail, corners
    result.doubtful = False
    if result.is_peak and not _falls_all_round(terrain, result.point, corners):
        result.end = End.STUCK
    return result


def _ties_with_others(ending: Climb, corners: Array) -> bool:
    """A kinked entry may be flat between two rows, but not along a ridge with other entries."""
    if ending.end is not End.FLAT or not (ending.model and ending.chart):
        return False
    return not corners[ending.chart.tangent.own[tied_entries(ending.model.information)]].all()


def _gradient_of(terrain: Terrain, chart: Chart, by_differences: bool) -> _Gradient:
    def with_edges(point: Point) -> Array:
        """An edge moves with the other parameters, and its score is not zero."""
        gradient = chart.gradient_at(point)
        sizes = np.where(chart.curved, 1.0, np.abs(point.vector[chart.tangent.own]) + 1e-30)
        for at, nudge in enumerate(np.diag(1e-7 * sizes)):
            sides = [terrain.at_vector(chart.moved(point.vector, s), 0) for s in (nudge, -nudge)]
            if sides[0] and sides[1]:
                change = (sides[0].vector - sides[1].vector) / (2 * nudge[at])
                gradient[at] += (point.gradient * change)[terrain.following].sum()
        return gradient

    return with_edges if by_differences else chart.gradient_at


def _quasi_newton(
    terrain: Terrain,
    chart: Chart,
    point: Point,
    gradient_at: _Gradient,
    trail: list[tuple[Array, float]],
) -> Point:
    """BFGS with a weak Wolfe line search, until no step gains anything."""
    point = terrain.at(point.values, 1) or point
    gradient = np.nan_to_num(gradient_at(point))
    sizes = np.where(chart.curved, 1.0, np.abs(point.vector[chart.tangent.own]))
    sizes = np.where(sizes > 0, sizes, 1 / (np.abs(gradient) + 1e-300))
    inverse = np.diag(sizes**2) * 0.01 / (np.linalg.norm(gradient * sizes) + 1e-300)
    for _ in range(300 + 150 * len(gradient)):
        direction = inverse @ gradient
        rise, low, high, length, found = gradient @ direction, 0.0, math.inf, 1.0, None
        for _ in range(50 if rise > point.noise / 100 else 0):
            trial = terrain.at_vector(chart.moved(point.vector, length * direction), 1)
            if trial and trial.value > point.value + 1e-4 * length * rise:
                found = trial, length * direction, np.nan_to_num(gradient_at(trial))
                if found[2] @ direction <= 0.9 * rise:
                    break
                low = length
            else:
                high = length
            length = 2 * low if high == math.inf else (low + high) / 2
        if found is None:
            break
        change, (point, step, gradient) = gradient - found[2], found
        trail.append((point.vector, point.loglik))
        if not step @ change > 0:
            break
        projection = np.eye(len(step)) - np.outer(step, change) / (step @ change)
        inverse = projection @ inverse @ projection.T + np.outer(step, step) / (step @ change)
    return point


def _data_values(terrain: Terrain, entry: int) -> list[Array]:
    """The distinct values of each scalar column that lie within an entry's range."""
    columns = terrain.objective.rows.sample(200_000).columns.values()
    found = [np.unique(c) for c in columns if c.ndim == 1 and c.dtype.kind == "f"]
    box = terrain.box
    found = [values[(values >= box.low[entry]) & (values <= box.high[entry])] for values in found]
    return [values for values in found if len(values) > 2]


def _with(vector: Array, entry: int, value: float) -> Array:
    changed = vector.copy()
    changed[entry] = value
    return changed


def _snapped(terrain: Terrain, point: Point, corners: Array) -> Array:
    """The point, with each kinked scalar on the nearest data value if that is as good."""
    for entry in np.flatnonzero(corners).tolist():
        for values in _data_values(terrain, entry) if not terrain.layout.owner(entry)[1] else ():
            for nearest in values[np.argsort(np.abs(values - point.vector[entry]))[:2]]:
                trial = terrain.at_vector(_with(point.vector, entry, nearest), 0)
                if trial and trial.value >= point.value - 10 * point.noise:
                    point = trial
                    break
    return point.vector


def _scanned(terrain: Terrain, point: Point, entry: int) -> list[Point]:
    """The best few points of the profile over data values, by ever finer rounds."""
    held = terrain.holding(np.arange(terrain.layout.size) == entry)
    tops: list[Point] = []

    def profile(places: Iterable[float], near: Point, refit: bool) -> list[Point]:
        starts = [held.at_vector(_with(near.vector, entry, p), 2 * refit) for p in places]
        found = [start for start in starts if start]
        if refit and held.searched.any():
            ends = [climb(held, start, iterations=15, tolerance=1e-2) for start in found]
            found = [end.point for end in ends if end.end is not End.UNBOUNDED]
        return sorted(found, key=lambda reached: -reached.value)

    for values in _data_values(terrain, entry):
        width = values[-1] - values[0]
        if not values[0] - width <= point.vector[entry] <= values[-1] + width:
            continue
        near, window = point, values
        while True:
            stride = -(-len(window) // _PLACES_A_ROUND)
            found = profile(window[stride // 2 :: stride], near, True)
            tops += found[:2]
            if stride == 1 or not found:
                break
            near, centre = found[0], int(np.searchsorted(values, found[0].vector[entry]))
            window = values[max(centre - 2 * stride, 0) : centre + 2 * stride + 1]
        # With the others held, every value is cheap to try; the best are then refitted.
        near = max([point, *tops], key=lambda reached: reached.value)
        first = max(
            int(np.searchsorted(values, near.vector[entry])) - _MOST_PLACES_TO_SCREEN // 2, 0
        )
        screened = profile(values[first : first + _MOST_PLACES_TO_SCREEN], near, False)
        tops += profile([top.vector[entry] for top in screened[:10]], near, True)[:3]
    tops.sort(key=lambda reached: -reached.value)
    places = {float(top.vector[entry]): top for top in reversed(tops[:6])}
    return [start for top in reversed(places.values()) if (start := terrain.at(top.values))]


def _falls_all_round(terrain: Terrain, point: Point, corners: Array) -> bool:
    """Whether small moves of the kinked entries, alone and together, gain nothing."""
    sizes = np.abs(point.vector[corners])
    random = np.random.default_rng(0).normal(size=(2 * len(sizes), len(sizes)))
    for direction in np.vstack([np.eye(len(sizes)), random]):
        for size in (1e-6, -1e-6):
            vector = point.vector.copy()
            vector[corners] += size * sizes * direction
            inside = (vector >= terrain.box.low) & (vector <= terrain.box.high)
            probe = terrain.at_vector(vector, 0) if inside.all() else None
            if probe and probe.value > point.value + 1e-8 + 100 * point.noise:
                return False
    return True
