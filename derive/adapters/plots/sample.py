"""A fit with its rows, and its density at values that were not observed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from derive.adapters.plots.canvas import literal
from derive.runtime.data.columns import Deferred
from derive.runtime.data.inputs import Dataset
from derive.runtime.data.rows import Rows
from derive.runtime.inference.fit import Fit
from derive.runtime.spec import Array, Column

Columns = Mapping[str, Array]
_MOST_POINTS = 1500


class Sample:
    def __init__(self, fit: Fit, data: Dataset, chosen: Sequence[str | int] | None) -> None:
        self.fit, self.spec, self.data, self.chosen = fit, fit.spec, data, chosen
        rows = data.rows
        if not all(isinstance(c, np.ndarray | Deferred) for c in rows.columns.values()):
            raise ValueError('This plot needs dense rows in one array. Try plot("profile").')
        self.columns = {name: column[:] for name, column in rows.columns.items()}
        self.weights = np.ones(rows.length) if rows.weights is None else rows.weights[:]
        # Where each row is drawn as a point, a seeded choice of them stands for all.
        self.random = np.random.default_rng(0)
        self.shown = np.sort(self.random.permutation(rows.length)[:_MOST_POINTS])

    def title(self, column: Column, at: int = 0) -> str:
        if header := self.data.headers.get(column.name):
            return literal(header[at])
        return literal(
            f"{column.name}[{at}]" if self.columns[column.name].ndim > 1 else column.name
        )

    def features(self, columns: Sequence[Column]) -> tuple[Array, list[str]]:
        """Those arguments side by side, for the rows shown, and each one's title."""
        parts = [self.columns[c.name][self.shown].reshape(len(self.shown), -1) for c in columns]
        pairs = zip(columns, parts, strict=True)
        titles = [self.title(c, at) for c, part in pairs for at in range(part.shape[1])]
        return np.hstack(parts).astype(float), titles

    def arguments(self, columns: Sequence[Column], features: Array) -> Columns:
        """The inverse of `features`."""
        shapes = [self.columns[column.name].shape[1:] for column in columns]
        parts = np.split(features, np.cumsum([np.prod(s, dtype=int) for s in shapes])[:-1], axis=1)
        each = zip(columns, parts, shapes, strict=True)
        return {column.name: part.reshape(-1, *shape) for column, part, shape in each}

    def chosen_pair(self, titles: list[str]) -> list[int] | None:
        if self.chosen is None:
            return None
        places = {title: at for at, title in enumerate(titles)} | {
            at: at for at in range(len(titles))
        }
        found = [places.get(literal(c) if isinstance(c, str) else c) for c in self.chosen]
        if len(found) != 2 or None in found:
            raise ValueError(f"columns takes two of {', '.join(titles)}, by name or position.")
        return found  # type: ignore[return-value]

    def _rows(self, columns: Columns) -> Rows:
        length = len(next(iter(columns.values())))
        return self.data.rows.changed(
            columns=columns, weights=None, length=length, check=None, discrete=False
        )

    def evaluate(self, formula: Callable[..., Array], columns: Columns) -> Array:
        return self._rows(columns).each(formula, *map(np.asarray, self.fit.params.values()))

    def density(self, columns: Columns) -> Array:
        """0 wherever the model does not allow the values."""
        density = np.exp(self.evaluate(self.spec.log_density, columns))
        allowed = np.isfinite(density)
        for requirement in self.spec.requirements:
            allowed &= self._rows(columns).each(requirement.holds)
        for column in self.spec.data:
            holds = column.within.holds(columns[column.name])
            allowed &= holds.reshape(len(density), -1).all(axis=1)
        return np.where(allowed, density, 0)

    def cumulative(self, column: Column, edges: Array, others: Columns) -> Array:
        """The probability below each edge, for a row of edges to each row of `others`.

        For whole numbers the edges must lie halfway between them.
        """
        middles = (edges[:, 1:] + edges[:, :-1]) / 2
        middles = np.round(middles) if column.integer else middles
        shape = self.columns[column.name].shape[1:]
        masses = np.diff(edges)
        for part in np.array_split(np.arange(len(edges)), len(edges) // 50 + 1):
            columns = {n: np.repeat(v[part], middles.shape[1], axis=0) for n, v in others.items()}
            columns[column.name] = middles[part].reshape(-1, *shape)
            masses[part] *= self.density(columns).reshape(len(part), -1)
        return np.pad(masses.cumsum(axis=1), [(0, 0), (1, 0)])


def edges_about(column: Column, centres: Array, span: float) -> Array:
    """For each centre, points that crowd towards it and towards the ends of the domain."""
    steps = (span or 1) * np.geomspace(1e-9, 1e5, 350)
    low, high, _ = column.within
    parts = [centres[:, None] + np.concatenate([-steps, [0], steps])]
    for end in filter(np.isfinite, (low, high)):
        parts.append(end + (centres[:, None] - end) * np.geomspace(1e-30, 1, 200))
    edges = np.clip(np.hstack(parts), low, high)
    if column.integer:
        edges = np.hstack([np.round(edges) + 0.5, edges.min(axis=1, keepdims=True).round() - 0.5])
        edges = np.hstack([edges, centres[:, None] - 0.5])
    return np.sort(edges, axis=1)


def totals_one(totals: Array) -> bool:
    return bool(np.quantile(np.abs(totals - 1), 0.95) < 0.05)
