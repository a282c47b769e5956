"""The intermediate representation: scalar SymPy expressions over elements of named tensors.

A reduction or matrix operation is a *definition*, stored once up to renaming of its indices.
Expressions hold only opaque `Element` references to definitions, so no index can be captured and
SymPy's scalar algebra is safe to use. The row index is implicit: a tensor is `per_row` or not.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from math import inf
from typing import NamedTuple

import sympy as sp
from sympy import Expr


class Axis(NamedTuple):
    """A symbolic size such as d or K. Axes of lower rank come first in a definition."""

    rank: int
    name: str
    letter: str
    length: int | None = None


class Index(NamedTuple):
    """A running index, a fixed `position`, or the class that the row's `label` column gives."""

    axis: Axis
    number: int
    label: str = ""
    position: bool = False

    @property
    def runs(self) -> bool:
        return not (self.label or self.position)


class Range(NamedTuple):
    """An interval of the real line that holds every value of an expression."""

    low: float = -inf
    high: float = inf
    open_low: bool = True
    open_high: bool = True


class Kind(Enum):
    DATA = auto()
    PARAM = auto()
    CONSTANT = auto()
    SIZE = auto()
    SLOPE = auto()  # 0 for a design's intercept column and 1 for the others
    DELTA = auto()
    COUNTER = auto()  # 0, 1, 2, ... along its one axis
    LET = auto()
    INDICATOR = auto()  # a factor that hides the rest of its product, NaN included, where it is 0
    SUM = auto()
    LOGSUMEXP = auto()
    INVERSE = auto()
    LOGDET = auto()
    ROW_SUM = auto()
    ROW_LOGSUMEXP = auto()
    ROW_MIN = auto()
    ROW_MAX = auto()
    ROW_QUANTILE = auto()  # the body is (values, weights, level)


OVER_ROWS = frozenset(
    {Kind.ROW_SUM, Kind.ROW_LOGSUMEXP, Kind.ROW_MIN, Kind.ROW_MAX, Kind.ROW_QUANTILE}
)

# SymPy caches by symbol name, so names are unique in the process. Only their order is ever used.
_serials = itertools.count()


@dataclass(eq=False, repr=False)
class Tensor:
    """A leaf (data, parameter, constant) or, when it has a `body`, a definition."""

    kind: Kind
    name: str
    axes: tuple[Axis, ...] = ()
    per_row: bool = False
    range: Range = field(default_factory=Range)
    integer: bool = False
    symmetric: bool = False  # in its last two axes
    body: Expr = None  # None for a leaf
    formals: tuple[Index, ...] = ()
    bound: tuple[Index, ...] = ()
    uses: frozenset[Tensor] = frozenset()  # every tensor below this one
    labels: frozenset[Index] = frozenset()  # label indices that a per-row body depends on
    origin: tuple[Tensor, ...] = ()  # for a named derivative: its subject, then the parameters
    serial: int = field(default_factory=lambda: next(_serials))
    _elements: dict[tuple[Index, ...], Element] = field(default_factory=dict)

    def __hash__(self) -> int:
        return self.serial

    def __repr__(self) -> str:
        return self.name or f"{self.kind.name.lower()}{self.serial}"

    def __call__(self, *indices: Index) -> Expr:
        if self.symmetric:
            indices = (*indices[:-2], *sorted(indices[-2:]))
        if self.kind is Kind.DELTA:
            if indices[0] == indices[1]:
                return sp.S.One
            if indices[0].position and indices[1].position:
                return sp.S.Zero
        if indices not in self._elements:
            self._elements[indices] = Element.create(self, indices)
        return self._elements[indices]


class Element(sp.Symbol):
    """One entry of a tensor; to SymPy, an ordinary symbol."""

    __slots__ = ("indices", "tensor")
    tensor: Tensor
    indices: tuple[Index, ...]

    @classmethod
    def create(cls, tensor: Tensor, indices: tuple[Index, ...]) -> Element:
        subscript = ",".join(
            f"{index.axis.rank}{index.label}{'=' * index.position}{index.number:06d}"
            for index in indices
        )
        low, _, open_low, _ = tensor.range
        sign = "real" if low < 0 else "positive" if low > 0 or open_low else "nonnegative"
        name = f"{tensor.serial:010d}{tensor.name}[{subscript}]"
        element: Element = sp.Symbol.__xnew__(cls, name, **{sign: True})
        element.tensor, element.indices = tensor, indices
        return element


@lru_cache(maxsize=1 << 16)
def elements(expr: Expr) -> tuple[Element, ...]:
    """The elements written in `expr`, in an order that no hash seed changes."""
    if isinstance(expr, Element):
        return (expr,)
    found = {element for argument in expr.args for element in elements(argument)}
    return tuple(sorted(found, key=lambda element: element.name))


@lru_cache(maxsize=1 << 16)
def tensors(expr: Expr) -> frozenset[Tensor]:
    """Every tensor that `expr` depends on, through definitions too."""
    direct = {element.tensor for element in elements(expr)}
    return frozenset(direct).union(*(tensor.uses for tensor in direct))


def in_order(found: Iterable[Tensor]) -> list[Tensor]:
    """Tensors in order of creation, which puts each definition after those it uses."""
    return sorted(found, key=lambda tensor: tensor.serial)


def params_of(expr: Expr) -> list[Tensor]:
    return in_order(tensor for tensor in tensors(expr) if tensor.kind is Kind.PARAM)


def free_indices(expr: Expr) -> list[Index]:
    return sorted({i for element in elements(expr) for i in element.indices if i.runs})


def labels_of(expr: Expr) -> list[Index]:
    written = {i for element in elements(expr) for i in element.indices if i.label}
    return sorted(written.union(*(element.tensor.labels for element in elements(expr))))


def is_kind(expr: Expr, *kinds: Kind) -> bool:
    return isinstance(expr, Element) and expr.tensor.kind in kinds


def has_data(expr: Expr) -> bool:
    """Whether `expr` reads the row for more than to look up its class's entry."""
    return any(
        element.tensor.per_row
        or (element.tensor.kind is Kind.DELTA and any(i.label for i in element.indices))
        for element in elements(expr)
    )


def per_row(expr: Expr) -> bool:
    return has_data(expr) or bool(labels_of(expr))


def varies(expr: Expr) -> bool:
    """Whether `expr` has to be computed again for each row whenever a parameter moves."""
    return has_data(expr) and bool(params_of(expr))


def rename(expr: Expr, mapping: Mapping[Index, Index]) -> Expr:
    replacements = {
        element: element.tensor(*(mapping.get(index, index) for index in element.indices))
        for element in elements(expr)
        if any(mapping.get(index, index) != index for index in element.indices)
    }
    return expr.xreplace(replacements) if replacements else expr


class Graph:
    """The tensors of one model, with its definitions interned."""

    def __init__(self) -> None:
        self._interned: dict[object, Tensor] = {}
        # Formal indices count from 0, so fresh ones start well above them.
        self._numbers = itertools.count(100)
        self.derivatives: dict[tuple[Expr, Expr], Expr] = {}
        self.count = self._intern(
            "count",
            Tensor(Kind.ROW_SUM, "n", range=Range(0, inf), body=sp.S.One),
        )()

    def _intern(self, key: object, tensor: Tensor) -> Tensor:
        return self._interned.setdefault(key, tensor)

    def fresh(self, axis: Axis) -> Index:
        return Index(axis, next(self._numbers))

    def generic(self, tensor: Tensor) -> Element:
        """An element of `tensor` at fresh indices."""
        return tensor(*(self.fresh(axis) for axis in tensor.axes))

    def size(self, axis: Axis) -> Expr:
        if axis.length is not None:
            return sp.Integer(axis.length)
        size = Tensor(Kind.SIZE, axis.name, range=Range(1, inf, False), integer=True)
        return self._intern((Kind.SIZE, axis), size)()

    def delta(self, first: Index, second: Index) -> Expr:
        axes = (first.axis, first.axis)
        delta = Tensor(
            Kind.DELTA, "delta", axes, range=Range(0, 1, False, False), integer=True, symmetric=True
        )
        return self._intern((Kind.DELTA, first.axis), delta)(first, second)

    def opened(self, element: Element) -> tuple[Expr, tuple[Index, ...]]:
        """A definition's body at the element's indices, and the fresh indices that it binds."""
        tensor = element.tensor
        bound = tuple(self.fresh(index.axis) for index in tensor.bound)
        mapping = dict(zip(tensor.formals + tensor.bound, element.indices + bound, strict=True))
        return rename(tensor.body, mapping), bound

    def unlabelled(self, element: Element) -> tuple[Element, dict[Index, Index]]:
        """A reduction over rows at fresh indices in place of labels, and the way back.

        Opened at this row's class, it would confuse that with the class of each row that it sums.
        """
        labels = [i for i in element.indices if i.label and element.tensor.kind in OVER_ROWS]
        fresh = {label: self.fresh(label.axis) for label in labels}
        return rename(element, fresh), {index: label for label, index in fresh.items()}

    def define(
        self,
        kind: Kind,
        body: Expr,
        *,
        bound: tuple[Index, ...] = (),
        tail: tuple[Index, ...] = (),
        name: str = "",
        range: Range | None = None,
        any_class: bool = False,
    ) -> Element:
        """The element that stands for `body`, with its free indices as subscripts.

        `tail` indices come last, in the given order. With `any_class`, or where the body reads no
        data, a label becomes a subscript too, so that one table serves all rows.
        """
        outer = [index for index in free_indices(body) if index not in bound + tail]
        if kind not in OVER_ROWS and (any_class or not has_data(body)):
            outer = sorted(outer + labels_of(body))
        spellings = [
            (rename(body, mapping), order, mapping)
            for order, mapping in _numberings(outer, tail + bound)
        ]
        if len(spellings) > 1:
            spellings.sort(key=lambda spelling: sp.default_sort_key(spelling[0]))
        canonical, order, mapping = spellings[0]
        formals = tuple(mapping[index] for index in order + tail)
        binds = tuple(mapping[index] for index in bound)
        key = (kind, canonical, formals, binds)
        if key not in self._interned:
            rowwise = kind not in OVER_ROWS and per_row(canonical)
            swappable = len(formals) > 1 and formals[-1].axis == formals[-2].axis
            swap = dict(zip(formals[-2:], formals[:-3:-1], strict=True))
            self._interned[key] = Tensor(
                kind,
                name,
                tuple(index.axis for index in formals),
                per_row=rowwise,
                range=range or Range(),
                integer=kind is Kind.INDICATOR,
                symmetric=swappable and rename(canonical, swap) == canonical,
                body=canonical,
                formals=formals,
                bound=binds,
                uses=tensors(canonical),
                labels=frozenset(labels_of(canonical) if rowwise else ()),
            )
        return self._interned[key](*order, *tail)


def _numberings(
    outer: list[Index], last: tuple[Index, ...]
) -> Iterator[tuple[tuple[Index, ...], dict[Index, Index]]]:
    """Each order of `outer` that keeps axes sorted, with its map to formal indices."""
    groups = [list(group) for _, group in itertools.groupby(outer, lambda index: index.axis)]
    for choice in itertools.product(*map(itertools.permutations, groups)):
        order = tuple(itertools.chain.from_iterable(choice))
        yield order, {index: Index(index.axis, at) for at, index in enumerate(order + last)}
