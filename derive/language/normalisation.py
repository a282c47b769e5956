"""The check that a density's total over its response does not depend on the parameters.

A total that cannot be computed accurately counts for nothing, so a true density is never refused.
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator

import numpy as np
import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.arrays import ArrayInterpreter
from derive.algebra.conditions import margins
from derive.algebra.interpret import Point
from derive.algebra.ir import Index, Kind, Tensor, in_order, params_of, tensors
from derive.language.errors import ModelError
from derive.language.problem import Problem
from derive.language.quadrature import Side, Total, continuum, total_of, whole_numbers
from derive.runtime.spec import Array

_NODES = {0: 1, 1: 1501, 2: 181, 3: 61}  # along each of so many variables
_DRAWS = 12
Entry = tuple[Tensor, tuple[int, ...]]


def check_normalised(problem: Problem) -> None:
    if not problem.response:
        return
    with np.errstate(all="ignore"):
        clash = _Totals(problem, as_counts=False).clash()
        # Counts are often declared NonNegative, and are no less a distribution for that.
        if clash is None or _Totals(problem, as_counts=True).is_one():
            return
    found = " but ".join(f"{_size(total.log)} at {where}" for where, total in clash)
    raise ModelError(
        f"The density's total over {', '.join(problem.response)} depends on the parameters: it is "
        f"{found}. A normalising term or a limit of the support is missing or wrong. "
        "If it is not meant as a density, leave out response=."
    )


def _size(log: float) -> str:
    return f"{math.exp(log):.6g}" if abs(log) < 700 else f"exp({log:.6g})"


class _Totals:
    def __init__(self, problem: Problem, as_counts: bool) -> None:
        self.problem, self.as_counts = problem, as_counts
        columns = [problem.data[name] for name in problem.response]
        self.labels = [column for column in columns if isinstance(column, Index)]
        self.columns = [column for column in columns if isinstance(column, Tensor)]
        self.used = {t for expr in (problem.logpdf, *problem.support) for t in tensors(expr)}
        self.bodies = [problem.logpdf, *(t.body for t in in_order(self.used) if t.body is not None)]
        self.point = Point(rows=1, sizes={})
        if len(self._entries()) > 2:
            self.point.sizes = {axis.name: 1 for c in self.columns for axis in c.axes}
        self.entries = self._entries()

    def _is_simplex(self, leaf: Tensor) -> bool:
        return (
            leaf.kind is not Kind.CONSTANT
            and self.problem.domains[leaf.name].structure == "simplex"
        )

    def _entries(self) -> list[Entry]:
        """The response's free entries: the last of a simplex follows from the others."""
        entries = []
        for column in self.columns:
            keys = [(0, *subscripts) for subscripts in self.point.subscripts(column.axes)]
            entries += [(column, key) for key in keys[: len(keys) - self._is_simplex(column)]]
        return entries

    def is_one(self) -> bool:
        return any(self._agree(total, Total(0, 0)) for _, total in self._found())

    def clash(self) -> list[tuple[str, Total]] | None:
        """Two settings of the parameters whose totals differ, unless the density is cleared."""
        # An order among the parameters, or a range in which a series is complete, often goes
        # unstated. For such models it is enough that the total is one, or level, somewhere.
        lenient = any(map(params_of, self.problem.support)) or self._is_rough(self.problem.params)
        lenient |= any(c.integer and c.range.high == math.inf for c in self.columns)
        found: list[tuple[str, Total]] = []
        for where, total in self._found():
            level = sum(self._agree(total, other) for _, other in found)
            if lenient and (level > 1 or self._agree(total, Total(0, 0))):
                return None
            if found and not level and not lenient:
                return [found[0], (where, total)]
            found.append((where, total))
            if len(found) > 1 and not lenient and self._extent() == 1:
                return None
        pairs = itertools.combinations(found if lenient else (), 2)
        return next(([*pair] for pair in pairs if not self._agree(pair[0][1], pair[1][1])), None)

    def _is_rough(self, leaves: tuple[Tensor, ...] | list[Tensor]) -> bool:
        """Whether the density has corners or jumps in any of `leaves`."""
        corners = (fn.Magnitude, fn.Sign, sp.Abs, sp.floor, sp.ceiling, sp.Mod, sp.Rel)
        nodes = (node for body in self.bodies for node in body.atoms(*corners))
        return any(not tensors(node).isdisjoint(leaves) for node in nodes)

    def _agree(self, first: Total, second: Total) -> bool:
        return abs(first.log - second.log) <= 1e-7 + 10 * (first.error + second.error)

    def _numbers(self) -> list[float]:
        numbers = [float(n) for body in self.bodies for n in body.atoms(sp.Number)]
        return [abs(n) for n in (*numbers, *self.problem.constants.values()) if n]

    def _extent(self) -> float:
        """How far out the response is cut off, which matters only to parameters of that scale."""
        ends = [abs(end) for c in self.columns for end in c.range[:2] if math.isfinite(end)]
        if any(t.kind is Kind.CONSTANT for c in self.problem.support for t in tensors(c)):
            ends += map(abs, self.problem.constants.values())
        return max([1.0, *ends])

    def _found(self) -> Iterator[tuple[str, Total]]:
        """The accurate totals at random parameters, each with those parameters in words."""
        if len(self.entries) not in _NODES:
            return
        # A narrow or distant component could slip between the nodes unseen.
        is_mixed = any(body.has(fn.LogAddExp, fn.Softplus) for body in self.bodies)
        is_mixed |= any(tensor.kind is Kind.LOGSUMEXP for tensor in self.used)
        may_hide = is_mixed and not all(1e-2 <= number <= 1e2 for number in self._numbers())
        rng = random.Random(0)
        self._draw([t for t in self.used if t.kind is Kind.DATA and t not in self.columns], rng)
        for name, default in self.problem.constants.items():
            for constant in (t for t in self.used if t.kind is Kind.CONSTANT and t.name == name):
                self.point.values[constant] = {(): np.float64(default)}
        for turn in range(_DRAWS):
            spread = max(self._extent(), 3) if turn > 1 and not is_mixed else 1
            self._draw(list(self.problem.params), rng, spread)
            total = self._total()
            if total and total.error < 0.01 and not (may_hide and total.log < 0):
                yield self._where(), total

    def _draw(self, leaves: list[Tensor], rng: random.Random, spread: float = 1) -> None:
        point = self.point
        for leaf in in_order(leaves):
            point.values.pop(leaf, None)
            keys = [(0,) * leaf.per_row + key for key in point.subscripts(leaf.axes)]
            values = np.array([float(point.leaf(leaf, key)) for key in keys])
            low, high, *_ = leaf.range
            if self._is_simplex(leaf):
                values = values.reshape(-1, point.size(leaf.axes[-1]))
                values = (values / values.sum(axis=1, keepdims=True)).ravel()
            elif high == math.inf and leaf.integer:
                values += 3  # a binomial of no trials would total one whatever its formula
            elif high == math.inf and not leaf.symmetric:
                start = low if low > -math.inf else 0
                values = start + (values - start) * spread ** rng.choice((-1, 0, 1))
            point.values[leaf] = dict(zip(keys, values, strict=True))

    def _where(self) -> str:
        def text(values: list[float]) -> str:
            listed = ", ".join(f"{value:.3g}" for value in values)
            return f"[{listed}]" if values[1:] else listed

        values = self.point.values
        return ", ".join(f"{p.name} = {text([*values[p].values()])}" for p in self.problem.params)

    def _evaluate(self, expr: Expr, nodes: list[Array]) -> Array:
        point = self.point
        point.values |= {column: {} for column in self.columns}
        for (column, key), values in zip(self.entries, nodes, strict=True):
            point.values[column][key] = np.asarray(values, float)
        for column in filter(self._is_simplex, self.columns):
            known = point.values[column]
            known[0, len(known)] = np.asarray(1.0 - sum(known.values()))
        return ArrayInterpreter(point)(expr, row=0)

    def _log_density(self, nodes: list[Array]) -> Array:
        """At each node, summed over the classes of a response that is a label."""
        terms = []
        for classes in self.point.subscripts(tuple(label.axis for label in self.labels)):
            self.point.labels |= {i.label: [k] for i, k in zip(self.labels, classes, strict=True)}
            term = self._evaluate(self.problem.logpdf, nodes)
            for condition in self.problem.support:
                term = np.where(self._evaluate(condition, nodes), term, -np.inf)
            terms.append(term)
        return np.logaddexp.reduce(np.broadcast_arrays(*terms))

    def _ends(self, entry: Entry) -> tuple[float, float, bool]:
        """The interval that the support leaves, and whether it is all that the support says."""
        column, is_all = entry[0], True
        low, high, *_ = column.range
        for condition in (c for c in self.problem.support if column in tensors(c)):
            is_all &= bool(margins(condition))
            for margin in margins(condition):
                only = len(self.entries) == 1 and not self.labels and not margin.has(fn.Magnitude)
                a, b, c = self._evaluate(margin, [np.arange(1.0, 4.0)]) if only else (np.nan,) * 3
                if not abs(a - 2 * b + c) < 1e-12 * abs(b - a):
                    is_all = False
                elif b > a:
                    low = max(low, 1 - a / (b - a))
                else:
                    high = min(high, 1 - a / (b - a))
        return low, high, is_all

    def _total(self) -> Total | None:
        sides: list[Side] = []
        count, is_rough = _NODES[len(self.entries)], False
        for entry in self.entries:
            low, high, is_all = self._ends(entry)
            if not low <= high:
                return None
            if entry[0].integer or self.as_counts:
                sides.append(whole_numbers(low - 1e-9, high, count))
            else:
                sides.append(continuum(low, high, count))
                is_rough |= not is_all or self._is_rough([entry[0]])
        if not all(len(side.nodes) for side in sides):
            return None
        try:
            total = total_of(self._log_density(list(np.ix_(*(s.nodes for s in sides)))), sides)
        except np.linalg.LinAlgError:
            return None
        if total and is_rough:  # at a corner or a jump, two grids can agree by chance
            jumps = any(body.has(sp.Rel, fn.Sign, sp.floor, sp.ceiling) for body in self.bodies)
            doubt = 1 / count if jumps or self.problem.support else 100 / count**2
            total = self._with_atoms(total._replace(error=total.error + doubt))
        return total

    def _with_atoms(self, total: Total) -> Total | None:
        """With the branches that hold at single points, as in a hurdle or at a detection limit."""
        tests = [
            test.lhs - test.rhs
            for body in self.bodies
            for test in body.atoms(sp.Rel)
            if not tensors(test).isdisjoint(self.columns)
        ]
        if len(self.entries) > 1 or self.labels:
            return None if tests else total
        low, high, _ = self._ends(self.entries[0])
        lines = [self._evaluate(test, [np.arange(2.0)]) for test in tests]
        for place in {a / (a - b) for a, b in lines if low <= a / (a - b) <= high}:
            sides = [place + side * 1e-9 * (1 + abs(place)) for side in (-1, 1)]
            at, *beside = self._log_density([np.array([place, *sides])])
            pairs = itertools.compress(beside, (low < side < high for side in sides))
            if at < math.inf and not any(abs(at - value) < 1e-5 for value in pairs):
                total = total._replace(log=float(np.logaddexp(total.log, at)))
        return total
