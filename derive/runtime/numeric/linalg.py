"""Matrix operations in either precision, with no dependence on the units of the columns."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from derive.runtime.numeric.extended import Extended, rounded
from derive.runtime.spec import Array


def diagonal_of(matrix: Array) -> Array:
    return rounded(matrix).diagonal(0, -2, -1)


def unit_diagonal(matrix: Array) -> tuple[Array, Array]:
    """`matrix` scaled to have ±1 on its diagonal where that is not 0, and the scales."""
    scale = np.sqrt(np.abs(diagonal_of(matrix)))
    if np.count_nonzero(scale) < scale.size:
        scale[scale == 0] = 1
    return matrix / scale[..., :, None] / scale[..., None, :], scale


def _eliminated(matrix: Array) -> tuple[Array, Array]:
    """The inverse and the pivots by Gauss-Jordan, which needs no swaps on a definite matrix."""
    size = matrix.shape[-1]
    work = np.concatenate([matrix, np.broadcast_to(np.eye(size), matrix.shape)], axis=-1)
    pivots = []
    for at in range(size):
        pivots.append(work[..., at, at])
        row = work[..., at, :] / pivots[-1][..., None]
        work = work - work[..., :, at, None] * row[..., None, :]
        work[..., at, :] = row
    return work[..., size:], np.stack(pivots, axis=-1)


def matrix_inverse(matrix: Array) -> Array:
    """The inverse of each matrix, or NaN for one that is singular."""
    scaled, scale = unit_diagonal(matrix)
    try:
        inverse = _eliminated(scaled)[0] if isinstance(scaled, Extended) else np.linalg.inv(scaled)
    except np.linalg.LinAlgError:
        regular = (np.abs(np.linalg.slogdet(scaled)[0]) > 0)[..., None, None]
        inverse = np.linalg.inv(np.where(regular, scaled, np.eye(matrix.shape[-1])))
        inverse = np.where(regular, inverse, np.nan)
    return inverse / scale[..., :, None] / scale[..., None, :]


def log_determinant(matrix: Array) -> Array:
    if isinstance(matrix, Extended):
        return np.log(_eliminated(matrix)[1]).sum(-1)
    sign, size = np.linalg.slogdet(matrix)
    return np.where(sign < 0, np.nan, size)


def least_eigenvalue(matrix: Array) -> Array:
    """Of each symmetric matrix, once scaled to a unit diagonal; -inf if any entry is not finite."""
    scaled = unit_diagonal(rounded(matrix))[0]
    if np.count_nonzero(np.isfinite(scaled)) < scaled.size:
        return np.full(scaled.shape[:-2], -np.inf)
    return np.linalg.eigvalsh(scaled)[..., 0]


def tied_entries(matrix: Array) -> Array:
    """The rows that take part in a symmetric matrix's flattest directions."""
    curvatures, directions = np.linalg.eigh(np.nan_to_num(unit_diagonal(matrix)[0]))
    flat = np.abs(curvatures) <= max(1e-12, np.abs(curvatures).min())
    return np.flatnonzero(np.abs(directions[:, flat]).max(axis=1) > 1e-4)


@cache
def _contraction_groups(subscripts: str) -> tuple[str, ...]:
    inputs, output = subscripts.split("->")
    left, right = inputs.split(",")
    shared = "".join(c for c in output if c in left and c in right)
    summed = "".join(c for c in left if c not in output)
    own_left, own_right = ("".join(c for c in output if c not in side) for side in (right, left))
    return left, right, output, shared, summed, own_left, own_right


def contract(subscripts: str, first: Array, second: Array) -> Array:
    """`np.einsum` of two arrays, as one batch of matrix products."""
    left, right, output, shared, summed, own_left, own_right = _contraction_groups(subscripts)
    if not (own_left or own_right or isinstance(first, Extended) or isinstance(second, Extended)):
        return np.einsum(subscripts, first, second)
    sizes = dict(zip(left + right, first.shape + second.shape, strict=True))

    def folded(array: Array, letters: str, *groups: str) -> Array:
        turned = array.transpose([letters.index(c) for c in "".join(groups)])
        return turned.reshape([math.prod(sizes[c] for c in group) for group in groups])

    tall = folded(first, left, shared, own_left, summed)
    wide = folded(second, right, shared, summed, own_right)
    is_single = not shared and type(tall) is type(wide) is np.ndarray
    product = tall[0].dot(wide[0]) if is_single else tall @ wide
    letters = shared + own_left + own_right
    return product.reshape([sizes[c] for c in letters]).transpose(
        [letters.index(c) for c in output]
    )
