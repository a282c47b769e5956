"""A block of covariates whose intercept column is never built."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from derive.runtime.spec import Array


class WithIntercept(NDArrayOperatorsMixin):
    """Acts as the matrix [1, columns], and builds it only for uses other than products."""

    ndim = 2

    def __init__(self, columns: Array) -> None:
        self.columns = columns
        self.shape = (columns.shape[0], columns.shape[1] + 1)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.column_stack([np.ones(self.shape[0]), self.columns])

    def __getitem__(self, key: Any) -> Array:
        if isinstance(key, np.ndarray):
            return WithIntercept(self.columns[key])
        return np.asarray(self)[key]

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Array, **options: Any
    ) -> Array:
        if ufunc is np.matmul and inputs[0] is self:
            return self.columns @ inputs[1][1:] + inputs[1][0]
        dense = (np.asarray(item) if isinstance(item, WithIntercept) else item for item in inputs)
        return getattr(ufunc, method)(*dense, **options)


def as_dense(values: Array) -> Array:
    return np.asarray(values) if isinstance(values, WithIntercept) else values


def times_rows(values: Array, factors: Array) -> Array:
    """Each row of `values` times its entry of `factors`, which may be None."""
    if factors is None:
        return values
    return values * factors[(slice(None), *[None] * (np.ndim(values) - 1))]


def cross_product(left: Array, right: Array, weights: Array = None) -> Array:
    """leftᵀ diag(weights) right."""
    if isinstance(left, WithIntercept) and right is left:
        inner = cross_product(left.columns, left.columns, weights)
        weights = np.ones(left.shape[0]) if weights is None else weights
        gram = np.empty((left.shape[1], left.shape[1]))
        gram[0, 0], gram[1:, 1:] = weights.sum(), inner
        gram[0, 1:] = gram[1:, 0] = weights @ left.columns
        return gram
    if isinstance(right, WithIntercept):
        return cross_product(right, as_dense(left), weights).T
    if isinstance(left, WithIntercept):
        right = times_rows(right, weights)
        return np.concatenate([right.sum(0)[None], left.columns.T @ right])
    return left.T @ times_rows(right, weights)
