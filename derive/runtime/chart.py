"""Coordinates about a point in which no step leaves a parameter's range."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from derive.runtime.layout import Layout, Tangent
from derive.runtime.rows import Rows
from derive.runtime.spec import Array


class Box(NamedTuple):
    """The ends of every entry's range, and whether each end belongs to it."""

    low: Array
    high: Array
    closed_low: Array
    closed_high: Array

    @classmethod
    def of(cls, layout: Layout, rows: Rows) -> Box:
        ranges = [param.within for param in layout.params.values()]
        low, high, brackets = zip(*ranges, strict=True)
        box = cls(
            layout.spread(low).astype(float),
            layout.spread(high).astype(float),
            layout.spread(pair[0] == "[" for pair in brackets),
            layout.spread(pair[1] == "]" for pair in brackets),
        )
        for limit in layout.spec.limits:
            at, value = layout.spans[limit.param].start, float(limit.value(rows))
            if limit.upper and value < box.high[at]:
                box.high[at], box.closed_high[at] = value, True
            elif not limit.upper and value > box.low[at]:
                box.low[at], box.closed_low[at] = value, True
        return box


class Chart:
    """Logarithms of distances from one end, logits between two, and plain steps elsewhere."""

    def __init__(self, layout: Layout, box: Box, moving: Array, at: Array) -> None:
        self.layout, self.moving = layout, moving
        self.tangent = Tangent(layout, moving, at)
        own = self.tangent.own
        self.low, self.high = box.low[own], np.where(self.tangent.sign < 0, np.inf, box.high[own])
        self.has_low, self.has_high = np.isfinite(self.low), np.isfinite(self.high)
        self.curved = self.has_low | self.has_high
        self._span = np.where(self.has_low & self.has_high, self.high - self.low, 1.0)

    def _distances(self, vector: Array) -> tuple[Array, Array, Array]:
        values = vector[self.tangent.own]
        above = np.where(self.has_low, values - self.low, 1.0)
        return values, above, np.where(self.has_high, self.high - values, 1.0)

    def slopes(self, vector: Array) -> tuple[Array, Array]:
        """The first derivative of each value in its coordinate, and the second over the first."""
        _, above, below = self._distances(vector)
        bend = (self.has_low * below - self.has_high * above) / self._span
        return above * below / self._span, bend

    def moved(self, vector: Array, step: Array) -> Array:
        values, above, below = self._distances(vector)
        change = step
        if self.curved.any():
            # Written as changes, so that a tiny step keeps all its digits.
            growth = np.expm1(np.where(self.has_low, step, -step) * self.curved)
            between = above * below * growth / (self._span + above * growth)
            change = np.where(self.has_high, -below * growth, change)
            change = np.where(
                self.has_low, np.where(self.has_high, between, above * growth), change
            )
        return vector + self.tangent.expand(change)
