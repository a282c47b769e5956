"""Blocks of covariates that are never built: an intercept column, or the zeros of a sparse one."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from derive.runtime.data.columns import Unbuilt, as_dense, rows_at
from derive.runtime.spec import Array

_LEAST_WORK_FOR_ROOTS = 500_000  # products in a Gram matrix, for square roots to pay
_FEWEST_ROUGH_COLUMNS = 12
_MANY_ROWS, _MOST_THIN_COLUMNS = 1000, 3


class Covariates(Unbuilt):
    """A matrix that takes part in products as it is stored."""

    def __init__(self, columns: Array) -> None:
        self.columns, self.shape = columns, columns.shape

    def __getitem__(self, key: Any) -> Array:
        if isinstance(key, np.ndarray | slice):
            return type(self)(rows_at(self.columns, key))
        return np.asarray(self)[key]


class Patterned(Unbuilt):
    """A function of a sparse matrix, which has the value `fill` wherever nothing is stored."""

    def __init__(self, columns: Array, fill: float) -> None:
        self.columns, self.shape, self.fill = columns, columns.shape, fill

    def __getitem__(self, key: Any) -> Array:
        return np.asarray(self)[key]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        full, columns = np.full(self.shape, self.fill), self.columns
        full[np.repeat(np.arange(len(full)), np.diff(columns.indptr)), columns.indices] = (
            columns.data
        )
        return full

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Array, **options: Any
    ) -> Array:
        """Stays sparse when every other operand is one number."""
        arrays = [item for item in inputs if not isinstance(item, int | float)]
        if len(arrays) == 1 and method == "__call__" and not options and not ufunc.signature:
            old = self.columns
            values, fill = (
                ufunc(*(part if item is self else item for item in inputs))
                for part in (old.data, self.fill)
            )
            if values.dtype == float:
                new = type(old)((values, old.indices, old.indptr), old.shape)
                return SparseCovariates(new) if fill == 0 else Patterned(new, fill)
        return super().__array_ufunc__(ufunc, method, *inputs, **options)


class SparseCovariates(Covariates, Patterned):
    fill = 0.0

    def __matmul__(self, other: Array) -> Array:
        return self.columns @ other


class WithIntercept(Covariates):
    """Acts as the matrix [1, columns]."""

    def __init__(self, columns: Array) -> None:
        self.columns, self.shape = columns, (columns.shape[0], columns.shape[1] + 1)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        full = np.empty(self.shape, order="F")
        full[:, 0], full[:, 1:] = 1, self.columns
        return full

    def __matmul__(self, other: Array) -> Array:
        if type(other) is not np.ndarray:
            return np.asarray(self) @ other
        if other.ndim == 2 and type(self.columns) is np.ndarray:
            # NumPy's loops are quick along rows, not along a few classes.
            product = (other[1:].T @ self.columns.T).T
        else:
            product = self.columns @ other[1:]
        product += other[0]
        return product


@lru_cache(maxsize=8)
def unit_weights(length: int) -> Array:
    ones = np.ones(length)
    ones.flags.writeable = False
    return ones


def times_rows(values: Array, factors: Array) -> Array:
    """Each row of `values` times its entry of `factors`, which may be None."""
    if factors is None:
        return values
    extra = getattr(values, "ndim", 0) - 1
    return values * (factors[(slice(None), *[None] * extra)] if extra > 0 else factors)


def over_rows(left: Array, right: Array) -> Array:
    """leftᵀ right. Unlike `@`, `dot` lets other threads run while it forms a small result."""
    if not type(left) is type(right) is np.ndarray:
        return left.T @ right
    if left.ndim == right.ndim == 2 and left is not right and len(left) > _MANY_ROWS:
        if _is_thin(left):
            return np.array([column.dot(right) for column in left.T])
        if _is_thin(right):
            return np.array([column.dot(left) for column in right.T]).T
    return left.T.dot(right)


def _is_thin(matrix: Array) -> bool:
    """With so few columns, a product for each beats the packing that BLAS does for a matrix."""
    return matrix.shape[1] <= _MOST_THIN_COLUMNS and matrix.flags.f_contiguous


def cross_product(left: Array, right: Array, weights: Array = None, rough: bool = False) -> Array:
    """leftᵀ diag(weights) right. With `rough`, six digits are enough."""
    if right is left and left.ndim == 2:
        return _gram(left, weights, rough)
    if isinstance(right, Covariates):
        return cross_product(right, as_dense(left), weights).T
    if not isinstance(left, Covariates):
        if weights is None:
            return over_rows(left, right)
        if left.shape[1:] < right.shape[1:]:
            return over_rows(times_rows(left, weights), right)
        return over_rows(left, times_rows(right, weights))
    right = times_rows(right, weights)
    if isinstance(left, SparseCovariates):
        return left.columns.T @ right
    product = np.empty((left.shape[1], *right.shape[1:]))
    product[0] = over_rows(unit_weights(len(right)), right)
    product[1:] = cross_product(left.columns, right)
    return product


def _gram(values: Array, weights: Array, rough: bool) -> Array:
    if isinstance(values, WithIntercept):
        gram = np.empty((values.shape[1], values.shape[1]))
        gram[1:, 1:] = _gram(values.columns, weights, rough)
        weights = unit_weights(len(values)) if weights is None else weights
        gram[0] = gram[:, 0] = cross_product(values, weights)
        return gram
    if isinstance(values, SparseCovariates):
        scaled = values.columns.copy()
        if weights is not None:
            scaled.data *= np.repeat(weights, np.diff(scaled.indptr))
        return (values.columns.T @ scaled).toarray()
    is_plain = type(values) is type(weights) is np.ndarray
    if is_plain and values.size * values.shape[1] > _LEAST_WORK_FOR_ROOTS:
        # BLAS forms AᵀA in half the work of any other product.
        if weights.min() >= 0:
            return _square(values, np.sqrt(weights), rough)
        if weights.max() <= 0:
            return -_square(values, np.sqrt(-weights), rough)
    return over_rows(values, times_rows(values, weights))


def _square(values: Array, roots: Array, rough: bool) -> Array:
    if rough and values.shape[1] >= _FEWEST_ROUGH_COLUMNS:
        scaled = values.astype(np.float32)
        scaled *= roots.astype(np.float32)[:, None]
        gram = over_rows(scaled, scaled)
        if 1e-25 < gram.diagonal().min() <= gram.diagonal().max() < np.inf:  # float32's range
            return gram.astype(float)
    scaled = values * roots[:, None]
    return over_rows(scaled, scaled)
