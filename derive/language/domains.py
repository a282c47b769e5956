"""The sets that data and parameters live in."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from math import inf
from typing import Literal

import sympy as sp

from derive.algebra.ir import Range
from derive.language.errors import ModelError

Structure = Literal["entries", "simplex", "positive_definite", "label", "design"]


@dataclass(frozen=True)
class Domain:
    """A set of values. `domain[c]` gives a matrix symbol one value for each class `c`."""

    name: str
    range: Range = field(default_factory=Range)
    integer: bool = False
    structure: Structure = "entries"
    per: tuple[sp.Idx, ...] = ()

    def __getitem__(self, index: sp.Idx) -> Domain:
        if not isinstance(index, sp.Idx):
            raise ModelError(f"{self.name}[{index}] needs an Idx, such as Idx('c', K).")
        return replace(self, per=(*self.per, index))

    def __repr__(self) -> str:
        return self.name + "".join(f"[{index}]" for index in self.per)


Real = Domain("Real")
Positive = Domain("Positive", Range(0, inf))
NonNegative = Domain("NonNegative", Range(0, inf, False))
Unit = Domain("Unit", Range(0, 1, False, False))
Count = Domain("Count", Range(0, inf, False), integer=True)
Binary = Domain("Binary", Range(0, 1, False, False), integer=True)
Simplex = Domain("Simplex", Range(0, 1, False, False), structure="simplex")
PositiveDefinite = Domain("PositiveDefinite", structure="positive_definite")
Label = Domain("Label", structure="label")
Design = Domain("Design", structure="design")


class Slope(sp.Function):
    """`Slope(X[j])` is 0 for the intercept of the design `X` and 1 for its other columns.

    A prior multiplies by it to leave the intercept unpenalised.
    """

    nargs = 1


def as_domain(value: object, symbol: object) -> Domain:
    """The domain that a user gave for `symbol`, which may be a SymPy set."""
    if isinstance(value, Domain):
        return value
    if isinstance(value, sp.Interval) and not value.free_symbols:
        ends = Range(float(value.start), float(value.end), *map(bool, value.args[2:]))
        named = [d for d in (Real, Positive, NonNegative, Unit) if d.range == ends]
        return named[0] if named else Domain(str(value), ends)
    if isinstance(value, sp.Interval):
        raise ModelError(
            f"The domain of {symbol}, {value}, has a symbol in it. "
            "Give a fixed interval, and state the rest as support=."
        )
    if isinstance(value, sp.Range) and not value.free_symbols and abs(value.step) == 1:
        ends = Range(float(value.inf), float(value.sup), False, False)
        return Domain(str(value), ends, integer=True)
    if value is sp.S.Naturals0:
        return Count
    if value is sp.S.Naturals:
        return Domain("Naturals", Range(1, inf, False), integer=True)
    if value is sp.S.Integers:
        return Domain("Integers", integer=True)
    raise ModelError(
        f"{value!r}, given for {symbol}, is not a domain. Use Real, Positive, NonNegative, Unit, "
        "Count, Binary, Simplex, PositiveDefinite, Label, Design or a SymPy Interval."
    )
