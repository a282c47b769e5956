"""Reading a product in index notation as products of matrices and vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from sympy import Expr

from derive.algebra.ir import Index, Kind, free_indices, is_kind


class EntrywiseError(Exception):
    """The expression has no matrix form, so it is written entry by entry."""


class Link(NamedTuple):
    """A factor as a matrix. A column vector has no `column`, and a row vector no `row`."""

    factor: Expr
    row: Index | None
    column: Index | None

    def transposed(self) -> Link:
        return Link(self.factor, self.column, self.row)


@dataclass(frozen=True)
class Chains:
    """A product as inner products and traces, which are numbers, times one vector or matrix."""

    closed: list[list[Link]]
    open: list[Link]


def find_chains(factors: list[Expr], shape: tuple[Index, ...], bound: tuple[Index, ...]) -> Chains:
    """The sum over `bound` of a product, whose rows and columns are the indices in `shape`."""
    live = {*shape, *bound}
    unused = [(f, [index for index in free_indices(f) if index in live]) for f in factors]
    # The mask that spares an intercept is a diagonal matrix, set wherever its index is passed.
    masks = {f.indices[0]: f for f in factors if is_kind(f, Kind.SLOPE)}
    unused = [(f, indices) for f, indices in unused if f not in masks.values()]
    for index in live:
        if sum(index in indices for _, indices in unused) != 1 + (index in bound):
            raise EntrywiseError
    if any(len(indices) > 2 for _, indices in unused):
        raise EntrywiseError

    def walk(index: Index | None) -> list[Link]:
        links = []
        while index:
            if index in masks:
                links.append(Link(masks.pop(index), index, index))
            at = next((at for at, (_, indices) in enumerate(unused) if index in indices), None)
            if at is None:
                break
            factor, indices = unused.pop(at)
            links.append(Link(factor, index, next((i for i in indices if i != index), None)))
            index = links[-1].column
        return links

    opened = walk(shape[0]) if shape else []
    if len(shape) == 2:
        opened += [link.transposed() for link in reversed(walk(shape[1]))]
    closed = []
    while unused:
        unused.sort(key=lambda entry: len(entry[1]))
        factor, (start, *others) = unused[0]
        if not others:
            del unused[0]
        closed.append([Link(factor, None, start)] * (not others) + walk(start))
    return Chains(closed, opened)
