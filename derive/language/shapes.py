"""The shapes of a model's arrays, learnt from how they are subscripted and summed over."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.algebra.ir import Axis
from derive.language.errors import ModelError
from derive.language.statement import name_of

Slot = tuple[str, int]  # an array's name, and which of its subscripts


class Extent(NamedTuple):
    """The subscript of the first entry along an axis, and the number of entries."""

    first: Expr
    size: Expr

    @classmethod
    def between(cls, low: Expr, high: Expr) -> Extent:
        return cls(plain_size(low), plain_size(high - low + 1))

    @classmethod
    def of(cls, index: sp.Idx) -> Extent:
        if index.upper is None:
            raise ModelError(f"The index {index} needs a size, as in Idx('{index}', d).")
        return cls.between(index.lower, index.upper)


def key_of(symbol: sp.Basic) -> object:
    """Symbols match by name, whatever their assumptions; dummies are each their own."""
    return symbol if isinstance(symbol, sp.Dummy) else name_of(symbol)


def plain_size(size: Expr) -> Expr:
    size = sp.S(size)
    return size.xreplace({symbol: sp.Symbol(name_of(symbol)) for symbol in size.free_symbols})


class Shapes:
    def __init__(self, labels: Iterable[sp.Idx], sources: Iterable[sp.Basic]) -> None:
        self.axes: dict[Expr, Axis] = {}
        self._ranges: dict[Slot, list[Extent]] = defaultdict(list)
        self._positions: dict[Slot, list[int]] = defaultdict(list)
        self._stated: dict[Slot, Expr] = {}
        self._letters: dict[Expr, str] = {}
        known = {key_of(label): Extent.of(label) for label in labels}
        for label in labels:
            self.axis(Extent.of(label).size, name_of(label))
        for source in sources:
            self._learn(source, known)
        slots = {**self._stated, **self._ranges, **self._positions}
        self.extents = {slot: self._extent(slot) for slot in slots}
        whole = {extent.size for extent in self.extents.values()}
        for size, letter in self._letters.items():
            if size in whole or size.is_Symbol:
                self.axis(size, letter)

    def axis(self, size: Expr, letter: str = "j") -> Axis:
        size = plain_size(size)
        if size not in self.axes:
            offset, symbol = size.as_coeff_Add()
            if not (offset.is_Integer and (symbol.is_Symbol or (symbol == 0 and offset > 0))):
                raise ModelError(f"The size {size} must be a whole number or a symbol such as d.")
            length = int(size) if size.is_Integer else None
            self.axes[size] = Axis(len(self.axes), str(size), letter, length)
        return self.axes[size]

    def _learn(self, node: sp.Basic, ranges: Mapping[object, Extent]) -> None:
        if isinstance(node, sp.MatrixSymbol):
            self._letters |= {plain_size(s): "j" for s in node.shape if s != 1 and s.is_Symbol}
            return
        if isinstance(node, sp.Sum | sp.Product):
            ranges = dict(ranges)
            for variable, *ends in node.limits:
                extent = Extent.between(*ends) if ends else Extent.of(variable)
                ranges[key_of(variable)] = extent
                named = not isinstance(variable, sp.Dummy)
                self._letters.setdefault(extent.size, name_of(variable) if named else "j")
        if isinstance(node, sp.Indexed):
            for at, index in enumerate(node.indices):
                self._note((name_of(node.base), at), index, ranges)
                if node.base.shape is not None:
                    self._stated[name_of(node.base), at] = plain_size(node.base.shape[at])
            return
        for argument in node.args:
            self._learn(argument, ranges)

    def _note(self, slot: Slot, index: Expr, ranges: Mapping[object, Extent]) -> None:
        if index.is_Integer:
            self._positions[slot].append(int(index))
        elif isinstance(index, sp.Symbol | sp.Idx) and key_of(index) in ranges:
            self._ranges[slot].append(ranges[key_of(index)])

    def _extent(self, slot: Slot) -> Extent:
        """The stated size, or else the least extent that holds every use."""
        ranges, positions = self._ranges[slot], self._positions[slot]
        if (size := self._stated.get(slot)) is not None:
            whole = (extent for extent in ranges if extent.size == size)
            return next(whole, Extent(sp.Integer(size in positions), size))
        starts = [extent.first for extent in ranges] + positions
        ends = [extent.first + extent.size for extent in ranges]
        if all(end.is_Integer for end in ends):
            ends += [sp.Integer(position + 1) for position in positions]
        if not all(sp.S(s).is_Integer for s in starts) or any(
            (e - ends[0]).free_symbols for e in ends
        ):
            raise ModelError(f"{slot[0]} is used with subscripts of different sizes or number.")
        first = sp.Integer(min(starts) if min(starts) in (0, 1) or ranges else 0)
        return Extent(first, max(ends, key=lambda end: end - ends[0]) - first)
