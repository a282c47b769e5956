"""Weighted means and scatters that merge without cancellation, and rows that reproduce them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from derive.runtime.numeric.extended import Extended, rounded
from derive.runtime.spec import Array


class Moments(NamedTuple):
    """The scatter about the mean is rootᵀ root, which keeps the digits that squaring would lose."""

    total: Extended
    mean: Extended
    root: Array

    @classmethod
    def of(cls, values: Array, weights: Array) -> Moments:
        total = weights.sum()
        pivot = weights @ values / total
        pivot += weights @ (values - pivot) / total  # now exact for a constant column
        shifted = values - pivot
        rest = weights @ shifted / total
        root = np.linalg.qr((shifted - rest) * np.sqrt(weights)[:, None], mode="r")
        return cls(Extended(total), Extended(pivot) + rest, root)

    def joined(self, other: Moments) -> Moments:
        total: Array = self.total + other.total
        gap = other.mean - self.mean
        between = rounded(gap * np.sqrt(self.total * other.total / total))
        root = np.linalg.qr(np.vstack([self.root, other.root, between]), mode="r")
        return Moments(total, self.mean + gap * (other.total / total), root)

    @property
    def is_far_out(self) -> bool:
        """Whether rows rounded to float64 would lose the spread beside the mean."""
        spread = np.sqrt((self.root**2).sum(axis=0) / float(self.total))
        return bool(((np.abs(rounded(self.mean)) > 1e3 * spread) & (spread > 0)).any())

    def stand_ins(self) -> tuple[Array, Array]:
        """Rows on both sides of the mean and their weights, with these very moments."""
        pairs = 1 << max(len(self.root) - 1, 0).bit_length()  # a power of 2 divides exactly
        arms = np.zeros((pairs, self.root.shape[1]))
        arms[: len(self.root)] = self.root * np.sqrt(pairs / float(self.total))
        return self.mean + np.vstack([arms, -arms]), self.total * np.full(2 * pairs, 0.5 / pairs)
