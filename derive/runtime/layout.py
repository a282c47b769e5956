"""Where each entry of each parameter stands in a flat vector, and which entries move together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from derive.runtime.numeric.extended import Extended
from derive.runtime.spec import Array, Spec, Values


class Layout:
    """The flat vector holds every entry, those that a constraint determines too."""

    def __init__(self, spec: Spec, sizes: Mapping[str, int]) -> None:
        self.spec = spec
        self.params = {param.name: param for param in spec.params}
        self.shapes = {
            param.name: tuple(a if isinstance(a, int) else sizes[a] for a in param.axes)
            for param in spec.params
        }
        self.spans: dict[str, slice] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.spans[name] = slice(self.size, self.size + math.prod(shape))
            self.size += math.prod(shape)
        self.is_scalar = not any(self.shapes.values())
        self.constrained = [param.name for param in spec.params if param.structure != "entries"]
        self._cells: dict[tuple[str, ...], tuple[Array, Array]] = {}

    def places(self, name: str) -> Array:
        """The flat position of each entry of a parameter, in its shape."""
        return np.arange(self.spans[name].start, self.spans[name].stop).reshape(self.shapes[name])

    def mask(self, names: Iterable[str]) -> Array:
        chosen = np.zeros(self.size, bool)
        for name in names:
            chosen[self.spans[name]] = True
        return chosen

    def spread(self, values: Iterable[Any]) -> Array:
        """One value for each parameter, repeated for each of its entries."""
        return np.repeat(list(values), [math.prod(shape) for shape in self.shapes.values()])

    def flat(self, values: Mapping[str, Array], precise: bool = False) -> Array:
        if self.is_scalar and not precise:
            return np.array([values.get(name, 0) for name in self.shapes], float)
        vector = Extended(np.zeros(self.size)) if precise else np.zeros(self.size)
        for name, value in values.items():
            span, shape = self.spans[name], self.shapes[name]
            if len(shape) > 1:
                value = np.broadcast_to(value, shape).reshape(-1)
            vector[span if shape else span.start] = value
        return vector

    def named(self, vector: Array) -> Values:
        if self.is_scalar:
            return dict(zip(self.shapes, vector, strict=True))
        return {
            name: vector[self.spans[name]].reshape(shape)
            if shape
            else vector[self.spans[name].start]
            for name, shape in self.shapes.items()
        }

    def square(self, blocks: Mapping[tuple[str, ...], Array], precise: bool = False) -> Array:
        """The whole symmetric matrix, from the upper blocks that generated code yields."""
        if self.is_scalar and not precise:
            cells = [blocks.get(key, 0) for key in self._upper_keys]
            return np.array(cells, float).reshape(self.size, self.size)
        empty = np.zeros((self.size, self.size))
        matrix = Extended(empty) if precise else empty
        for key, values in blocks.items():
            values = values() if callable(values) else values  # large blocks are deferred
            down, across = self._cells_of(key)
            if len(key) > 2 and len(blocks) > 1:
                values = matrix[down, across] + values
            matrix[down, across] = values
            if key[0] != key[1]:
                matrix[across, down] = matrix[down, across].T if isinstance(down, slice) else values
        return matrix

    @cached_property
    def _upper_keys(self) -> list[tuple[str, ...]]:
        names, places = list(self.shapes), range(self.size)
        return [(names[min(i, j)], names[max(i, j)]) for i in places for j in places]

    def _cells_of(self, key: tuple[str, ...]) -> tuple[Array, Array]:
        if key not in self._cells:
            sides = key[2].split(",") if len(key) > 2 else ["", ""]
            lengths = dict(
                zip("".join(sides), self.shapes[key[0]] + self.shapes[key[1]], strict=True)
            )
            grids = dict(zip(lengths, np.ix_(*map(range, lengths.values())), strict=True))
            down, across = (
                self.places(name)[tuple(grids[letter] for letter in side)]
                for name, side in zip(key, sides, strict=False)
            )
            if list(map(len, sides)) == [1, 1] and sides[0] != sides[1]:  # a plain rectangle
                down, across = self.spans[key[0]], self.spans[key[1]]
            self._cells[key] = down, across
        return self._cells[key]

    def owner(self, entry: int) -> tuple[str, tuple[int, ...]]:
        """The parameter and the subscripts of a flat position."""
        name = next(name for name, span in self.spans.items() if entry < span.stop)
        place = np.unravel_index(entry - self.spans[name].start, self.shapes[name])
        return name, tuple(map(int, place))

    @cached_property
    def pinned(self) -> Array:
        held = np.zeros(self.size, bool)
        for name, param in self.params.items():
            if param.pinned:
                held[self.places(name)[0]] = True
        return held

    @cached_property
    def declared(self) -> Tangent:
        """The public coordinates: all but a simplex's last entry, and a lower triangle."""
        return Tangent(self, ~self.pinned)


@lru_cache(maxsize=64)
def layout_for(spec: Spec, sizes: tuple[tuple[str, int], ...]) -> Layout:
    return Layout(spec, dict(sizes))


class Tangent:
    """Free coordinates. Moving entry `own` by t moves entry `other` by `sign` times t.

    With `at`, a simplex's largest entry takes up the slack, instead of its last.
    """

    def __init__(self, layout: Layout, moving: Array, at: Array = None) -> None:
        self.size = layout.size
        moving, other, sign = moving.copy(), np.arange(layout.size), np.zeros(layout.size)
        for name in layout.constrained:
            if layout.params[name].structure == "simplex":
                for row in layout.places(name).reshape(-1, layout.shapes[name][-1]):
                    if len(free := row[moving[row]]):
                        slack = free[-1] if at is None else free[np.argmax(at[free])]
                        other[free], sign[free], moving[slack] = slack, -1, False
            else:
                places = layout.places(name)
                other[places], sign[places[places > places.mT]] = places.mT, 1
                moving[places[places < places.mT]] = False
        self.own = np.flatnonzero(moving)
        self.other, self.sign = other[self.own], sign[self.own]
        self.is_plain = not (layout.constrained and self.sign.any())
        self.is_whole = len(self.own) == self.size

    def of_vector(self, vector: Array) -> Array:
        own = vector if self.is_whole else vector[self.own]
        return own if self.is_plain else own + (vector[self.other].T * self.sign).T

    def of_matrix(self, matrix: Array) -> Array:
        return self.of_vector(self.of_vector(matrix).T)

    def expand(self, changes: Array) -> Array:
        """The change in every entry, along the first axis."""
        if self.is_whole:
            return changes
        full = np.zeros((self.size, *changes.shape[1:]))
        full[self.own] = changes
        if not self.is_plain:
            np.add.at(full, self.other, (changes.T * self.sign).T)
        return full
