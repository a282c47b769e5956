"""Finding collinear columns of a design, and a well-conditioned basis for nearly collinear ones."""

from __future__ import annotations

from functools import partial

import numpy as np

from derive.runtime.data.block import Block, Merging
from derive.runtime.data.columns import spans_of
from derive.runtime.data.design import as_dense, cross_product
from derive.runtime.data.inputs import Dataset
from derive.runtime.data.rows import Basis, Rows
from derive.runtime.data.wording import listed, position_name, with_remedy
from derive.runtime.errors import NotIdentifiedError
from derive.runtime.numeric.linalg import least_eigenvalue
from derive.runtime.search.objective import Objective
from derive.runtime.spec import Array, Column, Sums

_WELL_CONDITIONED = 1e-5  # the least eigenvalue of XᵀX on a unit diagonal
_COLLINEAR = 1e-13  # the least singular value of X with unit columns


def conditioned(objective: Objective, data: Dataset, held: Array) -> Rows:
    """The rows, with each poorly conditioned design centred and whitened."""
    rows, layout, bases = objective.rows, objective.layout, {}
    for column in objective.spec.data:
        if not column.coefficients:
            continue
        free = np.ones(layout.shapes[column.coefficients[0]][-1], bool)
        for name in column.coefficients:
            free &= ~(held & ~layout.pinned)[layout.places(name)].reshape(-1, len(free)).any(axis=0)
        if free.any() and (basis := _basis(objective, data, column, free)):
            bases[column.name] = basis
    return rows.changed(bases=bases) if bases else rows


def _basis(objective: Objective, data: Dataset, column: Column, free: Array) -> Basis | None:
    rows, name = objective.rows, column.name
    intercept = rows.has_intercept(name)
    sparse = rows.is_sparse(name)
    sample = rows.sample(max(1000, 4 * len(free)))
    if sparse and objective.prior:
        return None  # the prior conditions the Hessian, and a new basis would be dense
    for source in (sample, rows) if sample.length < rows.length else (sample,):
        # A sample may miss a rare level.
        gram = source.totals(partial(_plain_gram, name), (), 0)["gram"]
        if least_eigenvalue(gram if free.all() else gram[np.ix_(free, free)]) > _WELL_CONDITIONED:
            return None
        if source.length < rows.length and not gram.diagonal().all():
            continue
        centre = np.asarray(sample.columns[name].mean(axis=0)).ravel() * (intercept and free[0])
        factor, tied = _triangle(source, name, np.pad(centre, (int(intercept), 0)), free)
        if not len(tied):
            break
    else:
        if objective.prior:
            return None
        places = np.flatnonzero(free)[tied]
        names = [position_name(objective.spec, data, column.axes[0], at)[1] for at in places]
        cause = "are collinear" if names[1:] else "is all zeros"
        if rows.length < free.sum():
            cause += f" ({rows.length} rows for {free.sum()} coefficients)"
        raise NotIdentifiedError(
            f"{listed(names)} {cause}, so many coefficients fit equally well. "
            + with_remedy(objective.spec, data, "Drop a column")
        )
    whitening = np.eye(len(free))
    whitening[np.ix_(free, free)] = np.linalg.inv(factor / np.sqrt(source.length))
    if not intercept:
        return Basis(centre, whitening, whitening)
    matrix = whitening.copy()
    matrix[0] = np.concatenate([[1], -centre @ whitening[1:, 1:]])
    return Basis(centre, whitening[1:, 1:], matrix)


def _plain_gram(name: str, block: Block) -> Sums:
    yield {"gram": cross_product(block.data[name], block.data[name])}


def _stacked_triangle(first: Array, second: Array) -> Array:
    return np.linalg.qr(np.vstack([first, second]), mode="r")


def _block_triangle(name: str, centre: Array, free: Array, block: Block) -> Sums:
    size = int(free.sum())
    factor = np.zeros((size, size))
    for span in spans_of(block.length, max(4096, 4 * size)):
        factor = _stacked_triangle(factor, (as_dense(block.data[name][span]) - centre)[:, free])
    yield {"factor": Merging(factor, _stacked_triangle)}


def _triangle(rows: Rows, name: str, centre: Array, free: Array) -> tuple[Array, Array]:
    """R from the QR of the centred design, and the columns that tie in the design as given."""
    factor = rows.totals(partial(_block_triangle, name, centre, free), (), 0)["factor"].value
    # Rounding is relative to the values as given, so that is the scale on which columns tie.
    given = factor + np.outer(factor[:, 0], centre[free])
    peaks = np.maximum(np.abs(given).max(axis=0), 1e-300)
    _, singular, directions = np.linalg.svd(given / peaks)
    null = directions[singular < _COLLINEAR * max(singular[0], 1)]
    return factor, np.flatnonzero(np.abs(null).max(axis=0, initial=0) > 1e-7)
