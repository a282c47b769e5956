"""Derivatives by differences, on the scale of the standard errors so that units do not matter."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from derive.runtime.layout import Tangent
from derive.runtime.numeric.linalg import unit_diagonal
from derive.runtime.search.chart import Box
from derive.runtime.spec import EPSILON, Array

_STEP = 0.01  # in standard errors
_MULTIPLES, _SHARES = (1, -1, 2, -2), np.array([8, -8, -1, 1]) / 12  # exact up to quartics


class Stencil:
    """Points about `centre` along the principal axes of `covariance`, all inside the box.

    Along those axes the estimates are uncorrelated, so no error is magnified by a cancellation.
    """

    def __init__(
        self, centre: Array, covariance: Array, tangent: Tangent, box: Box, step: float = _STEP
    ) -> None:
        self.own = tangent.own
        scaled, scale = unit_diagonal(covariance[np.ix_(self.own, self.own)])
        spreads, axes = np.linalg.eigh(scaled)
        self.root = scale[:, None] * axes * np.sqrt(np.maximum(spreads, EPSILON))
        steps = tangent.expand(self.root).T
        room = np.minimum(centre - box.low, box.high - centre)
        reach = np.where(steps != 0, room / np.abs(steps), np.inf).min(axis=1, initial=np.inf)
        steps = steps * step * np.minimum(1, reach)[:, None]
        self.points = centre + steps[:, None, :] * np.array(_MULTIPLES)[:, None]
        # The steps as rounding left them.
        taken = (_SHARES @ (self.points - centre))[:, self.own]
        self._inverse = np.linalg.pinv(taken / scale, rcond=1e-14) / scale[:, None]

    def slopes(self, function: Callable[[Array], Array]) -> Array:
        """The derivative of each value of `function` (across) in each free entry (down)."""
        along = []
        for points in self.points:
            values = np.array([np.ravel(function(point)) for point in points], float)
            along.append(_SHARES @ (values - values[0]))
        return self._inverse @ np.array(along)
