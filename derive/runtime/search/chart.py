"""Coordinates about a point in which no step leaves a parameter's range."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from derive.runtime.data.rows import Rows
from derive.runtime.layout import Layout, Tangent
from derive.runtime.search.objective import Point
from derive.runtime.spec import Array


class Box(NamedTuple):
    """The ends of every entry's range, and whether each end belongs to it."""

    low: Array
    high: Array
    closed_low: Array
    closed_high: Array

    @classmethod
    def of(cls, layout: Layout, rows: Rows) -> Box:
        box = _declared_box(layout)
        if layout.spec.limits:
            box = cls(*(part.copy() for part in box))
        for limit in layout.spec.limits:
            at, value = layout.spans[limit.param].start, float(limit.value(rows))
            if limit.upper and value < box.high[at]:
                box.high[at], box.closed_high[at] = value, True
            elif not limit.upper and value > box.low[at]:
                box.low[at], box.closed_low[at] = value, True
        return box


@lru_cache(maxsize=64)
def _declared_box(layout: Layout) -> Box:
    low, high, brackets = zip(*(param.within for param in layout.params.values()), strict=True)
    return Box(
        layout.spread(low).astype(float),
        layout.spread(high).astype(float),
        layout.spread(pair[0] == "[" for pair in brackets),
        layout.spread(pair[1] == "]" for pair in brackets),
    )


class Chart:
    """Logarithms of distances from one end, logits between two, and plain steps elsewhere."""

    def __init__(self, layout: Layout, box: Box, moving: Array, at: Array) -> None:
        self.tangent = Tangent(layout, moving, at)
        own = self.tangent.own
        self.low, self.high = box.low[own], box.high[own]
        self.has_low = self.low > -np.inf
        self.has_high = (self.high < np.inf) & (self.tangent.sign >= 0)
        self.curved = self.has_low | self.has_high
        self.is_curved, self._is_capped = self.curved.any(), self.has_high.any()
        if self._is_capped:
            self._span = np.where(self.has_low & self.has_high, self.high - self.low, 1.0)

    def _above(self, vector: Array) -> Array:
        return np.where(self.has_low, vector[self.tangent.own] - self.low, 1.0)

    def _below(self, vector: Array) -> Array:
        return np.where(self.has_high, self.high - vector[self.tangent.own], 1.0)

    def slopes(self, vector: Array) -> tuple[Array, Array]:
        """The first derivative of each value in its coordinate, and the second over the first."""
        above = self._above(vector)
        if not self._is_capped:
            return above, self.has_low
        below = self._below(vector)
        bend = (self.has_low * below - self.has_high * above) / self._span
        return above * below / self._span, bend

    def gradient_at(self, point: Point) -> Array:
        return self.tangent.of_vector(point.gradient) * self.slopes(point.vector)[0]

    def longest(self, step: Array) -> float:
        """The largest move in a logarithm or logit."""
        return float(np.abs(step[self.curved]).max()) if self.is_curved else 0.0

    def moved(self, vector: Array, step: Array) -> Array:
        """Worked out as changes, so that a tiny step keeps all its digits."""
        change = step
        if self.is_curved:
            above = self._above(vector)
            growth = np.expm1(step)
            change = np.where(self.has_low, above * growth, step)
        if self._is_capped:
            below = self._below(vector)
            between = below * change / (self._span + change)
            capped = np.where(self.has_low, between, -below * np.expm1(-step))
            change = np.where(self.has_high, capped, change)
        return vector + self.tangent.expand(change)
