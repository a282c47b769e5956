"""The record in which a generated module describes its model to the runtime."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a float, an ndarray, or their twin in extended precision
Values = dict[str, Array]
Sums = Iterator[dict[str, Any]]
Stages = Iterator[Any]
EPSILON = 2.0**-52


class Bounds(NamedTuple):
    low: float = -np.inf
    high: float = np.inf
    brackets: str = "()"

    def holds(self, values: Array) -> Array:
        above = values >= self.low if self.brackets[0] == "[" else values > self.low
        below = values <= self.high if self.brackets[1] == "]" else values < self.high
        return above & below

    def __str__(self) -> str:
        return f"{self.brackets[0]}{self.low:g}, {self.high:g}{self.brackets[1]}"


UNBOUNDED = Bounds()


class Column(NamedTuple):
    """One data argument. `coefficients` are the parameters that it is only ever multiplied by."""

    name: str
    within: Bounds = UNBOUNDED
    axes: Sequence[str | int] = ()
    structure: str = "entries"
    integer: bool = False
    coefficients: Sequence[str] = ()


class Parameter(NamedTuple):
    name: str
    within: Bounds = UNBOUNDED
    axes: Sequence[str | int] = ()
    structure: str = "entries"
    pinned: bool = False  # the first class's entries are held at 0
    kinked: bool = False  # the likelihood has corners or jumps in it
    frequency: tuple[str, float, int] | None = None  # a wave's angle is column * c * value**power


class ClosedForm(NamedTuple):
    """The maximum over `params`, given the parameters that it `needs`."""

    params: Sequence[str]
    estimate: Callable[..., Array]
    needs: Sequence[str] = ()
    assumes: Sequence[str] = ()  # holds only while these are at their own closed forms
    kind: str = "root"  # of the score; otherwise "edge", "corner" or "quantile"
    proved: bool = True
    candidates: bool = False  # `estimate` gives several roots, to be compared
    may_vanish: bool = False  # it is 0 where a curve passes through every row


class Prior(NamedTuple):
    derivatives: Callable[..., Stages]
    strength: str = ""  # the constant whose value 0 switches the prior off


class Requirement(NamedTuple):
    """A condition of the support that involves only the data."""

    text: str
    holds: Callable[..., Array]


class Limit(NamedTuple):
    """An end of a parameter's range that the data set, through the support."""

    param: str
    value: Callable[..., Array]
    upper: bool = False


class Prediction(NamedTuple):
    kind: str  # "classes", "binary" or "mean"
    target: str
    formula: Callable[..., Array]


class Mixture(NamedTuple):
    size: str  # the axis of the components
    responsibilities: Callable[..., Array]
    updates: Sequence[ClosedForm] = ()


@dataclass(frozen=True, eq=False)
class Spec:
    name: str
    data: Sequence[Column]
    params: Sequence[Parameter]
    derivatives: Callable[..., Stages]
    log_density: Callable[..., Array]
    constants: Mapping[str, float] = field(default_factory=dict)
    response: Sequence[str] = ()
    prior: Prior | None = None
    closed_forms: Sequence[ClosedForm] = ()
    is_global: bool = False
    is_global_unpenalised: bool = False  # proved only for when the prior is switched off
    has_series: bool = False  # a sum over a counter adds an axis of its own
    reads_rows_once: bool = False  # the derivatives need only statistics that no parameter enters
    requirements: Sequence[Requirement] = ()
    limits: Sequence[Limit] = ()
    prediction: Prediction | None = None
    mixture: Mixture | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(param.name for param in self.params)

    @cached_property
    def is_scalar(self) -> bool:
        """Whether the same code can evaluate many values of the parameters at once."""
        return not self.has_series and not any(item.axes for item in (*self.data, *self.params))  # type: ignore[attr-defined]
