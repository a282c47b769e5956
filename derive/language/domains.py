"""The sets that data and parameters live in."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from math import floor, inf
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

    def limited(self, relation: str, end: sp.Expr) -> Domain:
        """The part of this domain whose values stand in `relation`, such as ">=", to `end`."""
        low, high, open_low, open_high = self.range
        if relation[0] == ">":
            low, open_low = max((low, open_low), (float(end), relation == ">"))
        else:
            high, closed = min((high, not open_high), (float(end), relation == "<="))
            open_high = not closed
        if low >= high and (low > high or open_low or open_high or not self.integer):
            raise ModelError(f"The support leaves no values of {self} that are {relation} {end}.")
        if self.integer and open_low and low > -inf:
            low, open_low = floor(low) + 1, False
        return interval(Range(low, high, open_low, open_high), self.integer)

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


def interval(ends: Range, integer: bool = False) -> Domain:
    for domain in (Real, Positive, NonNegative, Unit, Count, Binary):
        if (domain.range, domain.integer) == (ends, integer):
            return domain
    name = f"{'[('[ends.open_low]}{ends.low:g}, {ends.high:g}{'])'[ends.open_high]}"
    return Domain("Integers in " * integer + name, ends, integer)


def _is_run_of_integers(value: object) -> bool:
    if isinstance(value, sp.FiniteSet):
        return all(m.is_Integer for m in value) and len(value) == value.sup - value.inf + 1
    if isinstance(value, sp.Range):
        return not value.free_symbols and abs(value.step) == 1 and not value.is_empty
    return any(value is whole for whole in (sp.S.Naturals0, sp.S.Naturals, sp.S.Integers))


def as_domain(value: object, symbol: object) -> Domain:
    """The domain that a user gave for `symbol`, which may be a SymPy set."""
    if isinstance(value, Domain):
        return value
    if isinstance(value, sp.Interval) and not value.free_symbols:
        return interval(Range(float(value.start), float(value.end), *map(bool, value.args[2:])))
    if isinstance(value, sp.Interval):
        raise ModelError(
            f"The domain of {symbol}, {value}, has a symbol in it. "
            "Give a fixed interval, and state the rest as support=."
        )
    if _is_run_of_integers(value):
        low, high = float(value.inf), float(value.sup)  # type: ignore[attr-defined]
        return interval(Range(low, high, low == -inf, high == inf), integer=True)
    raise ModelError(
        f"{value!r}, given for {symbol}, is not a domain. Use Real, Positive, NonNegative, Unit, "
        "Count, Binary, Simplex, PositiveDefinite, Label, Design or a SymPy Interval."
    )
