"""Both tails of a symmetric distribution from one evaluation."""

from __future__ import annotations

import numpy as np

from derive.runtime.numeric.special import log_ndtr
from derive.runtime.spec import Array


def normal_log_odds(z: Array) -> Array:
    """log Φ(z) − log Φ(−z)."""
    smaller = log_ndtr(-np.abs(z))
    return np.sign(z) * (np.log1p(-np.exp(smaller)) - smaller)
