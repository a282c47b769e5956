"""A slow reference interpreter: the IR evaluated entry by entry in mpmath."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from math import inf
from typing import Any

import mpmath
import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.ir import OVER_ROWS, Axis, Element, Index, Kind, Tensor, is_kind

Number = Any  # mpmath's numbers have no type annotations
Positions = Mapping[Index, int]
# What mpmath raises at a point where an expression has no real value.
UNDEFINED = (ArithmeticError, ValueError, TypeError, mpmath.libmp.NoConvergence)
# `lambdify` would call mpmath's incomplete beta function without regularising it.
_CORRECTIONS = {"betainc_regularized": partial(mpmath.betainc, regularized=True)}


@dataclass
class Point:
    """Values for the leaves. A key is (row, *subscripts) for data and the subscripts otherwise.

    Whatever is missing is drawn at random from the leaf's range when first read.
    """

    rows: int
    sizes: Mapping[str, int]
    values: dict[Tensor, dict[tuple[int, ...], Number]] = field(default_factory=dict)
    labels: dict[str, list[int]] = field(default_factory=dict)
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    def size(self, axis: Axis) -> int:
        return axis.length or self.sizes.get(axis.name, 2)

    def subscripts(self, axes: tuple[Axis, ...]) -> Iterator[tuple[int, ...]]:
        return itertools.product(*(range(self.size(axis)) for axis in axes))

    def label(self, index: Index, row: int) -> int:
        if index.label not in self.labels:
            classes = [at % self.size(index.axis) for at in range(self.rows)]
            self.labels[index.label] = self.rng.sample(classes, self.rows)
        return self.labels[index.label][row]

    def leaf(self, tensor: Tensor, key: tuple[int, ...]) -> Number:
        if tensor.symmetric:
            key = (*key[:-2], *sorted(key[-2:]))
        entries = self.values.setdefault(tensor, {})
        if key not in entries:
            entries[key] = mpmath.mpf(self._draw(tensor, key))
        return entries[key]

    def _draw(self, tensor: Tensor, key: tuple[int, ...]) -> float:
        if tensor.symmetric:  # diagonally dominant, so positive definite
            return self.rng.uniform(1, 2) if key[-1] == key[-2] else self.rng.uniform(-0.2, 0.2)
        low, high = tensor.range[:2]
        if (low, high) == (-inf, inf):
            low, high = 0, 2
        low, high = (high - 3 if low == -inf else low), (low + 3 if high == inf else high)
        if tensor.integer:
            return self.rng.randint(int(low) + tensor.range.open_low, int(high))
        return low + (high - low) * self.rng.uniform(0.15, 0.85)


class Interpreter:
    """Evaluates expressions at one point, at mpmath's working precision."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self._known: dict[tuple[Tensor, tuple[int, ...], int | None], Number] = {}

    def __call__(self, expr: Expr, at: Positions | None = None, row: int | None = None) -> Number:
        at = at or {}
        if isinstance(expr, Element):
            subscripts = tuple(self._position(index, at, row) for index in expr.indices)
            key = (expr.tensor, subscripts, row if expr.tensor.per_row else None)
            if key not in self._known:
                self._known[key] = self._entry(*key)
            return self._known[key]
        if expr.is_Atom:
            return bool(expr) if expr.is_Boolean else expr._to_mpmath(mpmath.mp.prec, False)
        if expr.is_Mul:
            masks = [f for f in expr.args if is_kind(f, Kind.INDICATOR)]
            if any(self(mask, at, row) == 0 for mask in masks):
                return mpmath.mpf(0)
        if isinstance(expr, sp.Piecewise):
            taken = (branch for branch, condition in expr.args if self(condition, at, row))
            return self(next(taken, sp.nan), at, row)
        if isinstance(expr, fn.Partial):
            values = [self(argument, at, row) for argument in expr.args[2:]]
            orders = tuple(map(int, expr.args[1]))
            function: Any = expr.function
            return mpmath.diff(_numeric(function, _whole(expr.args[2:])), values, orders)
        values = [self(argument, at, row) for argument in expr.args]
        if expr.is_Add:
            return mpmath.fsum(values)
        if expr.is_Mul:
            return mpmath.fprod(values)
        return _numeric(expr.func, _whole(expr.args))(*values)

    def _position(self, index: Index, at: Positions, row: int | None) -> int:
        if index.label and row is not None:
            return self.point.label(index, row)
        return index.number if index.position else at[index]

    def _entry(self, tensor: Tensor, subscripts: tuple[int, ...], row: int | None) -> Number:
        at = dict(zip(tensor.formals, subscripts, strict=False))
        if tensor.kind in OVER_ROWS:
            return self._over_rows(tensor, at)
        match tensor.kind:
            case Kind.SIZE:
                return mpmath.mpf(self.point.sizes.get(tensor.name, 2))
            case Kind.DELTA:
                return mpmath.mpf(subscripts[0] == subscripts[1])
            case Kind.COUNTER:
                return mpmath.mpf(subscripts[0])
            case Kind.SLOPE:
                return mpmath.mpf(subscripts[0] > 0)
            case Kind.LET | Kind.INDICATOR:
                return mpmath.mpf(1) * self(tensor.body, at, row)
            case Kind.SUM:
                return mpmath.fsum(self._along(tensor, tensor.bound, at, row))
            case Kind.LOGSUMEXP:
                return _logsumexp(self._along(tensor, tensor.bound, at, row))
            case Kind.LOGDET:
                return mpmath.log(mpmath.det(self._matrix(tensor, tensor.bound, at, row)))
            case Kind.INVERSE:
                return (self._matrix(tensor, tensor.formals[-2:], at, row) ** -1)[subscripts[-2:]]
        return self.point.leaf(tensor, subscripts if row is None else (row, *subscripts))

    def _along(
        self, tensor: Tensor, indices: tuple[Index, ...], at: Positions, row: int | None
    ) -> list[Number]:
        return [
            self(tensor.body, {**at, **dict(zip(indices, subscripts, strict=True))}, row)
            for subscripts in self.point.subscripts(tuple(index.axis for index in indices))
        ]

    def _matrix(
        self, tensor: Tensor, indices: tuple[Index, ...], at: Positions, row: int | None
    ) -> Number:
        size, entries = self.point.size(indices[0].axis), self._along(tensor, indices, at, row)
        return mpmath.matrix([entries[start : start + size] for start in range(0, size**2, size)])

    def _over_rows(self, tensor: Tensor, at: Positions) -> Number:
        rows = range(self.point.rows)
        if tensor.kind is Kind.ROW_QUANTILE:
            value, weight, level = tensor.body
            pairs = sorted((self(value, at, row), self(weight, at, row)) for row in rows)
            running = list(itertools.accumulate(weight for _, weight in pairs))
            target = self(level, at) * running[-1]
            first = next(i for i, reached in enumerate(running) if reached >= target)
            last = next((i for i, reached in enumerate(running) if reached > target), first)
            return (pairs[first][0] + pairs[last][0]) / 2
        reductions: dict[Kind, Callable[[list[Number]], Number]] = {
            Kind.ROW_SUM: mpmath.fsum,
            Kind.ROW_LOGSUMEXP: _logsumexp,
            Kind.ROW_MIN: min,
            Kind.ROW_MAX: max,
        }
        return reductions[tensor.kind]([self(tensor.body, at, row) for row in rows])


def _logsumexp(values: list[Number]) -> Number:
    return mpmath.log(mpmath.fsum(map(mpmath.exp, values)))


def _whole(arguments: tuple[Expr, ...]) -> tuple[int | None, ...]:
    """A place for each argument. The last may count derivatives, so it keeps a small integer."""
    last = arguments[-1]
    counts = len(arguments) == 3 and last.is_Integer and 0 <= last < 5
    return (*[None] * (len(arguments) - 1), int(last) if counts else None)


@lru_cache(maxsize=256)
def _numeric(function: Any, fixed: tuple[int | None, ...]) -> Callable[..., Number]:
    if function is sp.Pow:
        return mpmath.power
    if function in (sp.And, sp.Or):
        return lambda *values: (all if function is sp.And else any)(values)
    slots = sp.symbols(f"slot:{len(fixed)}")
    arguments = [slot if value is None else value for slot, value in zip(slots, fixed, strict=True)]
    return sp.lambdify(slots, fn.plain(function(*arguments)), [_CORRECTIONS, "mpmath"])
