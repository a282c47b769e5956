"""Starts for a finite mixture by expectation-maximisation, and the order of its components."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from derive.runtime.data.block import Block
from derive.runtime.data.rows import Rows
from derive.runtime.layout import Layout
from derive.runtime.numeric.elementary import one_hot
from derive.runtime.search.closed import InadmissibleError, apply_steps, usable_steps
from derive.runtime.search.objective import Objective
from derive.runtime.search.terrain import Climb, Terrain
from derive.runtime.spec import Array, Mixture, Sums, Values

_MOST_EM_STEPS = 8  # then Newton's method is quicker
_MOST_EM_ROWS = 10_000


def _shares(objective: Objective, mixture: Mixture, values: Values) -> Array:
    return objective.rows.each(mixture.responsibilities, *(values[n] for n in objective.spec.names))


def em_starts(terrain: Terrain, mixture: Mixture, base: Values) -> Iterator[Values]:
    """The ends of short EM runs, each from a different seeded partition of the rows."""
    objective, layout = terrain.objective, terrain.objective.layout
    held = [name for name, span in layout.spans.items() if not terrain.moving[span].all()]
    updates, rows = usable_steps(mixture.updates, held), objective.rows.sample(_MOST_EM_ROWS)
    objective = objective.on(rows)
    for shares in _partitions(rows, rows.sizes.get(mixture.size) or int(mixture.size)):
        try:
            for _ in range(_MOST_EM_STEPS):
                completed = rows.changed(columns={**rows.columns, "responsibility": shares})
                values = apply_steps(objective.on(completed), updates, base)
                earlier, shares = shares, _shares(objective, mixture, values)
                if not np.abs(shares - earlier).max() > 2e-3:
                    break
        except InadmissibleError:
            continue  # a component collapsed onto a point
        yield values


def _partitions(rows: Rows, components: int) -> Iterator[Array]:
    """Soft partitions: by rank, by distance from the centre, and then about random rows."""
    random = np.random.default_rng(0)
    measured = [column for column in rows.columns.values() if column.dtype.kind == "f"]
    points = np.column_stack([column.reshape(rows.length, -1) for column in measured])
    points = np.where(np.isfinite(points), points, 0.0)
    points = points - np.median(points, axis=0)
    points = points / np.where(points.std(axis=0) > 0, points.std(axis=0), 1.0)
    main_axis = points @ np.linalg.svd(points, full_matrices=False)[2][0]
    for turn in range(24 * components):
        if turn in (0, 2):
            key = main_axis if turn == 0 else (points**2).sum(axis=1)
            labels = key.argsort(kind="stable").argsort() * components // rows.length
        else:
            distances = np.empty((components, rows.length))
            for at in range(components):
                # Every other turn favours rows far from the centres so far, as k-means++ does.
                odds = (
                    distances[:at].min(axis=0) + 1e-12 if at and turn % 2 else np.ones(rows.length)
                )
                centre = points[random.choice(rows.length, p=odds / odds.sum())]
                distances[at] = ((points - centre) ** 2).sum(axis=1)
            labels = distances.argmin(axis=0)
        blur = 0.02 if turn % 4 == 2 else 1e-9
        yield one_hot(labels, components) * (1 - blur) + blur / components


def _per_component(layout: Layout, mixture: Mixture) -> list[str]:
    params = layout.params.values()
    return [param.name for param in params if mixture.size in map(str, param.axes[:1])]


def is_spurious(found: Climb, mixture: Mixture) -> bool:
    """Whether a component rests on too few rows to tell its shape from a chance cluster."""
    objective = found.terrain.objective
    layout, rows = objective.layout, objective.rows

    def shares(block: Block, *values: Array) -> Sums:
        yield {"total": block.sum(mixture.responsibilities(block, *values))}

    counts = rows.reduce(shares, *map(found.point.values.get, layout.spec.names)).total
    counts = counts * max(rows.length / rows.n, 1)  # small weights do not make rows fewer
    own = layout.mask(_per_component(layout, mixture))[layout.declared.own].sum() / len(counts)
    return bool(counts.min() < own + 1)


def in_canonical_order(layout: Layout, mixture: Mixture, values: Values) -> Values:
    """The components sorted by the first parameter that is not their weight."""
    names = _per_component(layout, mixture)
    keys = [
        name
        for name in names
        if layout.params[name].structure != "simplex" or values[name].ndim > 1
    ]
    key = values[(keys or names)[0]]
    order = np.argsort(key.reshape(len(key), -1)[:, 0], kind="stable")
    return values | {name: values[name][order] for name in names}
