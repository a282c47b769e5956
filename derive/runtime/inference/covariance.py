"""The covariance of the estimates, from the observed information."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from derive.runtime.errors import FitError
from derive.runtime.inference.estimate import Estimate
from derive.runtime.layout import Layout, Tangent
from derive.runtime.numeric.extended import rounded
from derive.runtime.numeric.linalg import diagonal_of, matrix_inverse
from derive.runtime.search.objective import Point
from derive.runtime.spec import Array, Values

MOST_ENTRIES_FOR_COVARIANCE = 6000
_FEWEST_FOR_BLOCKS = 200
_NEGLIGIBLE_CORRELATION = 1e-7  # it changes a variance by its square

# A block of the Hessian: two parameters, the letters of their axes, and values over those letters.
HessianBlock = tuple[str, str, str, str, Array]


class Information:
    """The curvature at an estimate, of the prior too. Entries that are not regular get NaN."""

    def __init__(self, estimate: Estimate, point: Point) -> None:
        self.estimate, self.point = estimate, point
        self.layout, self.regular = estimate.layout, estimate.regular
        params = self.layout.params
        self._plain = [name for name in params if params[name].structure != "positive_definite"]

    @cached_property
    def covariance(self) -> Array:
        """Of every entry, in the user's basis."""
        layout = self.layout
        if layout.size > MOST_ENTRIES_FOR_COVARIANCE:
            raise FitError(
                f"A full covariance matrix is limited to {MOST_ENTRIES_FOR_COVARIANCE} parameter "
                f"entries, and this fit has {layout.size}. Use fewer columns or classes."
            )
        return in_user_basis(self.point, self.working_covariance, self.regular)

    @cached_property
    def working_covariance(self) -> Array:
        """In the point's basis, with 0 for entries that are not regular."""
        layout = self.layout
        if self.estimate.is_exact:
            return np.full((layout.size, layout.size), self._exact_variance)
        tangent = Tangent(layout, self.regular & ~layout.mask(self._scatters))
        inverse = np.zeros((0, 0))
        if len(tangent.own):
            inverse = rounded(matrix_inverse(-tangent.of_matrix(self.point.hessian)))
        covariance = tangent.expand(tangent.expand((inverse + inverse.T) / 2).T)
        for name, count in self._scatters.items():
            matrices, places = self.point.values[name], layout.places(name)
            for at in np.ndindex(count.shape):
                pairs = np.einsum("jm,lp->jlmp", matrices[at], matrices[at] / count[at])
                cells = places[at][:, :, None, None], places[at]
                covariance[cells] = pairs + pairs.swapaxes(2, 3)
        return covariance

    @cached_property
    def variances(self) -> Array:
        """Of every entry, without the full matrix where the parameters fall apart into blocks."""
        # A search has built the whole Hessian already.
        fewest = MOST_ENTRIES_FOR_COVARIANCE if self.estimate.iterations else _FEWEST_FOR_BLOCKS
        if self.layout.size > fewest and not (self.point.objective.bases or self.estimate.is_exact):
            apart = self._variances_by_block()
            if apart is not None:
                return np.where(self.regular, self.layout.flat(apart), np.nan)
        return self.covariance.diagonal()

    @property
    def _exact_variance(self) -> float:
        """The limit as the noise vanishes, unless the curve was free to meet any rows."""
        return 0.0 if self.estimate.nobs >= self.estimate.n_params else math.nan

    @cached_property
    def _scatters(self) -> Values:
        """For each matrix that enters as a Gaussian's does, and apart from the other parameters,
        the number of rows behind it.
        """
        layout, counts = self.layout, {}
        for name in layout.params.keys() - self._plain:
            if self.regular[layout.spans[name]].all():
                count, shift = _wishart_count(self.point, name)
                others = self.regular & ~layout.mask([name])
                if count is not None and (np.abs(shift * self._scales)[others] < 1e-3).all():
                    counts[name] = count
        return counts

    @cached_property
    def _blocks(self) -> list[HessianBlock]:
        """The Hessian's blocks among the plain parameters. The others are never worked out."""
        found = []
        for stages in filter(None, self.point.objective.stages(self.point.values, 2)):
            *_, blocks = stages
            for (first, second, *letters), values in blocks.items():
                if first in self._plain and second in self._plain:
                    left, right = letters[0].split(",") if letters else ("", "")
                    found.append((first, second, left, right, rounded(values)))
        return found

    @cached_property
    def _stacks(self) -> Values:
        return {name: _stacked(self.layout, name, self._blocks) for name in self._plain}

    @cached_property
    def _scales(self) -> Array:
        """About how far each entry can move while the others stand still."""
        scales = {}
        for name, shape in self.layout.shapes.items():
            if name in self._plain:
                scales[name] = np.abs(diagonal_of(self._stacks[name])).reshape(shape) ** -0.5
            else:
                scales[name] = np.sqrt(_diagonal_products(self.point.values[name]))
        return np.where(self.regular, self.layout.flat(scales), 0)

    def _variances_by_block(self) -> Values | None:
        layout = self.layout
        regular, scales = layout.named(self.regular), layout.named(self._scales)
        for first, second, left, right, values in self._blocks:
            if first != second:
                letters = "".join(dict.fromkeys(left + right))
                scale = np.einsum(f"{left},{right}->{letters}", scales[first], scales[second])
                if not np.abs(np.where(scale, values * scale, 0)).max() < _NEGLIGIBLE_CORRELATION:
                    return None
        variances = {
            name: _inverse_diagonal(layout, name, stack, regular[name])
            for name, stack in self._stacks.items()
        }
        for name, count in self._scatters.items():
            matrices = self.point.values[name]
            variances[name] = (_diagonal_products(matrices) + matrices**2) / count[..., None, None]
        return None if any(variances.get(name) is None for name in layout.params) else variances


def in_user_basis(point: Point, covariance: Array, regular: Array) -> Array:
    mapped = point.objective.mapped
    return np.where(regular & regular[:, None], mapped(mapped(covariance).T), np.nan)


def _diagonal_products(matrices: Array) -> Array:
    diagonal = diagonal_of(matrices)
    return diagonal[..., :, None] * diagonal[..., None, :]


def _wishart_count(point: Point, name: str) -> tuple[Array, Array]:
    """n, if the objective is -n (log det Σ + tr(Σ⁻¹ S)) / 2 in the matrix or in its inverse.

    The covariance then has a closed form, which needs no Hessian of d⁴ numbers and does not
    square the condition number. The shift of the gradient at an unrelated matrix tells, and is
    returned too.
    """
    layout, estimate = point.objective.layout, point.values[name]
    size = estimate.shape[-1]
    root = np.linalg.cholesky(estimate)
    noise = np.cos(np.arange(size * size) ** 2).reshape(size, size)
    change = np.eye(size) / 2 + noise @ noise.T / size
    moved = estimate + root @ change @ root.mT
    here = rounded(point.gradient)
    shift = rounded(Point(point.objective, point.values | {name: moved}, 1).gradient) - here
    score = layout.named(shift)[name]
    score = root.mT @ (score + score.mT) @ root
    stretch = np.eye(size) + change
    for whitened in (stretch @ score @ stretch, stretch @ score):
        count = -np.trace(whitened, axis1=-2, axis2=-1) / np.trace(change)
        if np.abs(whitened / count[..., None, None] + change).max() < 1e-5:
            return np.asarray(count), shift
    return None, shift


def _stacked(layout: Layout, name: str, blocks: list[HessianBlock]) -> Array:
    """A parameter's information as a stack of matrices, over the leading axes that do not mix."""
    shape, apart = layout.shapes[name], 0
    blocks = [block for block in blocks if block[0] == block[1] == name]
    while apart < len(shape) and all(block[2][apart] == block[3][apart] for block in blocks):
        apart += 1
    information = np.zeros(shape + shape[apart:])
    for _, _, left, right, values in blocks:
        letters = "".join(dict.fromkeys(left + right))
        cells = np.einsum(f"{left}{right[apart:]}->{letters}", information) if left else information
        cells -= values
    width = math.prod(shape[apart:])
    return information.reshape(-1, width, width)


def _inverse_diagonal(layout: Layout, name: str, information: Array, regular: Array) -> Array:
    """The variances from a stack of matrices, or None for a simplex whose entries mix."""
    present = np.reshape(regular, information.shape[:2])
    both = present[:, :, None] & present[:, None, :]
    inverse = matrix_inverse(np.where(both, information, np.eye(present.shape[1])))
    variances = (diagonal_of(inverse) * present).reshape(layout.shapes[name])
    if layout.params[name].structure != "simplex":
        return variances
    if present.shape[1] > 1:
        return None
    return variances * (1 - variances / variances.sum(axis=-1, keepdims=True))  # given their total
