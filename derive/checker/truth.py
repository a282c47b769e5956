"""What the compiler says of a model, evaluated at small random data sets."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf

import mpmath
import numpy as np
import sympy as sp
from mpmath import mpf

from derive.algebra.interpret import Interpreter, Point
from derive.algebra.ir import Index, Kind, Range, Tensor, params_of, tensors
from derive.checker.solving import maximise
from derive.checker.tree import Unreadable
from derive.checker.values import Misfit, Value, each, flat, shape, shaped, stacked
from derive.model import Model
from derive.solve.plan import evaluation_order

Values = Mapping[str, Value]  # data with the rows first, parameters and constants, by name


@dataclass(frozen=True)
class Layout:
    """What the notes fix about the data and the parameters."""

    rows: int = 0  # 0 leaves it open
    sizes: tuple[tuple[str, int], ...] = ()
    held: tuple[tuple[str, str], ...] = ()  # parameters that are known, with their values
    shared: frozenset[str] = frozenset()  # data that are the same in every row
    data: tuple[tuple[str, tuple[str, ...]], ...] = ()  # the numbers of a worked example
    constants: frozenset[str] = frozenset()  # written as symbols, so not left at their defaults


class Truth:
    def __init__(self, model: Model) -> None:
        self.model, self.problem = model, model.problem
        self.params = {param.name: param for param in self.problem.params}
        self.labels = {n: d for n, d in self.problem.data.items() if isinstance(d, Index)}
        self.columns = {n: d for n, d in self.problem.data.items() if isinstance(d, Tensor)}
        leaves = (*self.params.values(), *self.columns.values())
        axes = [*(axis for leaf in leaves for axis in leaf.axes)]
        self.axes = {axis.name: axis for axis in axes + [i.axis for i in self.labels.values()]}
        self.features = {axis.name for column in self.columns.values() for axis in column.axes}
        used = tensors(self.problem.logpdf) | tensors(self.problem.prior)
        self.constants = {t.name: t for t in used if t.kind is Kind.CONSTANT}
        self.design = next((n for n in self.columns if self.structure(n) == "design"), "")
        others = [name for name in self.problem.data if name != self.design]
        self.response = self.problem.response or tuple(others if self.labels else others[:1])
        self._drawn: dict[tuple[Layout, int], Values] = {}
        self._optima: dict[tuple[Layout, int, bool], Values | None] = {}

    def structure(self, name: str) -> str:
        return self.problem.domains[name].structure

    def rows(self, values: Values) -> int:
        return len(values[next(iter(self.problem.data))])

    def sizes(self, values: Values) -> dict[str, int]:
        return {name: values[f"#{name}"] for name in self.axes}

    def interpreter(self, values: Values) -> Interpreter:
        entries: dict[Tensor, Value] = {
            tensor: dict(np.ndenumerate(values[name]))
            if shape(values[name])
            else {(): values[name]}
            for name, tensor in (self.params | self.columns | self.constants).items()
        }
        labels = {i.label: [int(v) for v in values[name]] for name, i in self.labels.items()}
        return Interpreter(Point(self.rows(values), self.sizes(values), entries, labels))

    def log_densities(self, values: Values, density: sp.Expr | None = None) -> list[Value]:
        """The log-density of each row, or the given part of it."""
        evaluate = self.interpreter(values)
        density = self.problem.logpdf if density is None else density
        found = [evaluate(density, row=row) for row in range(self.rows(values))]
        if any(isinstance(value, mpmath.mpc) for value in found):
            raise Misfit("a parameter is outside its domain")
        return found

    def loglik(self, values: Values) -> Value:
        return mpmath.fsum(self.log_densities(values))

    def prior(self, values: Values) -> Value:
        return self.interpreter(values)(self.problem.prior)

    def supports(self, values: Values) -> bool:
        if not self.problem.support:
            return True
        evaluate = self.interpreter(values)
        rows = range(self.rows(values))
        return all(evaluate(test, row=row) for test in self.problem.support for row in rows)

    def means(self, values: Values) -> Value:
        """The response that a regression predicts for each row."""
        prediction = self.model.plan.prediction
        if prediction is None or prediction.kind == "classes":
            raise Unreadable("the model predicts no mean")
        found = stacked(self.log_densities(values, prediction.formula))
        return each(mpmath.sigmoid, found) if prediction.kind == "binary" else found

    @cached_property
    def class_prior(self) -> sp.Expr:
        """The terms of the log-density that depend on a row through its label alone."""
        columns = set(self.columns.values())
        return sp.Add(
            *(
                term
                for term in sp.Add.make_args(self.problem.logpdf)
                if not columns & tensors(term)
                and {self.structure(p.name) for p in params_of(term)} == {"simplex"}
            )
        )

    def terms_free_of(self, params: Collection[str]) -> list[sp.Expr]:
        """The terms that may be dropped from the log-density when only `params` move."""
        terms = sp.Add.make_args(sp.expand(self.problem.logpdf, log=False, power_exp=False))
        return [term for term in terms if not {p.name for p in params_of(term)} & set(params)]

    def draw(self, layout: Layout, seed: int) -> Values:
        """Data and parameters inside the support. Sizes differ, so shapes cannot fit by luck."""
        if (layout, seed) not in self._drawn:
            rng = random.Random(seed)
            attempts = (self._attempt(layout, seed, rng) for _ in range(15))
            self._drawn[layout, seed] = next(filter(None, attempts), {})
        if not self._drawn[layout, seed]:
            raise Unreadable("no small data set was found inside the model's support")
        return self._drawn[layout, seed]

    def _attempt(self, layout: Layout, seed: int, rng: random.Random) -> Values | None:
        sizes = {
            name: axis.length or 2 + (seed + (name not in self.features)) % 2
            for name, axis in self.axes.items()
        }
        if not self.features:
            sizes = {name: self.axes[name].length or size + 1 for name, size in sizes.items()}
        sizes |= dict(layout.sizes)
        width = max((sizes[name] for name in self.features), default=1)
        classes = max((sizes[label.axis.name] for label in self.labels.values()), default=1)
        rows = layout.rows or max(
            5 + seed % 2, classes * (width + 1) + 2, 4 * width * bool(self.design)
        )
        values: dict[str, Value] = {f"#{name}": size for name, size in sizes.items()}
        for name, constant in self.constants.items():
            default = mpf(self.problem.constants[name])
            values[name] = _number(constant, rng, 2) if name in layout.constants else default
        for name, param in self.params.items():
            values[name] = self._tensor(param, sizes, rng, 2)
        for name, value in layout.held:
            values[name] = values[name] * 0 + mpf(value)
        for name, label in self.labels.items():
            count = sizes[label.axis.name]
            classes_of_rows = [mpf(row % count if row < rows - 2 else 0) for row in range(rows)]
            values[name] = stacked(rng.sample(classes_of_rows, rows))
        given = {name: stacked([mpf(number) for number in row]) for name, row in layout.data}
        values |= given or self._rows(values, rows, layout.shared, rng)
        is_drawn = all(name in values for name in self.columns)
        return values if is_drawn and self.supports(values) else None

    def _rows(
        self, values: Values, rows: int, shared: Collection[str], rng: random.Random
    ) -> Values:
        """Columns that vary, inside the support, or nothing if such rows are too rare."""
        found: list[Values] = []
        for tried in range(12 * rows):
            row = {n: self._tensor(c, self.sizes(values), rng, 1) for n, c in self.columns.items()}
            row |= {name: found[0][name] for name in shared if found}
            alone = {name: stacked([value]) for name, value in row.items()}
            alone |= {name: values[name][len(found) :][:1] for name in self.labels}
            found += [row] * self.supports({**values, **alone})
            if len(found) == rows or tried > 12 * (len(found) + 1):
                break
        columns = {name: stacked([row[name] for row in found]) for name in self.columns if found}
        varies = (len(set(flat(c))) > 1 or n in shared or rows == 1 for n, c in columns.items())
        return columns if len(found) == rows and all(varies) else {}

    def _tensor(
        self, tensor: Tensor, sizes: Mapping[str, int], rng: random.Random, decimals: int
    ) -> Value:
        like = tuple(sizes[axis.name] for axis in tensor.axes)
        structure = self.structure(tensor.name)
        entries = [_number(tensor, rng, decimals) for _ in range(int(np.prod(like)))]
        value = shaped(entries, like)
        if structure == "simplex":
            return value / value.sum(axis=-1, keepdims=True)
        if tensor.symmetric:  # diagonally dominant, so positive definite
            return (value + value.swapaxes(-1, -2)) / 10 + np.eye(like[-1], dtype=int) * like[-1]
        if structure == "design" and like[-1] > 1:
            value[0] = mpf(1)
        return value / 2 if self.design and tensor.kind is Kind.PARAM and like else value

    def moved(self, values: Values, params: Collection[str], seed: int) -> Values:
        """The same data at other values of `params`, still inside the support."""
        rng = random.Random(1000 + seed)
        for attempt in range(40):
            share, moved = mpf(2) ** -(1 + attempt // 8), dict(values)
            for name in sorted(params):
                other = self._tensor(self.params[name], self.sizes(values), rng, 2)
                moved[name] = values[name] * (1 - share) + other * share
            if self.supports(moved) and not any(flat(moved[n]) == flat(values[n]) for n in params):
                return moved
        raise Unreadable("the parameters cannot be moved inside the model's support")

    def optimum(self, layout: Layout, seed: int, penalised: bool = False) -> Values | None:
        """The maximum for one data set. A penalty that is off by default stays off unless asked."""
        key = (layout, seed, penalised)
        if key not in self._optima:
            start = self.draw(layout, seed)
            free = set(self.params) - set(dict(layout.held))
            self._optima[key] = self.maximised(
                start if penalised else self.unpenalised(start), free
            )
        return self._optima[key]

    def unpenalised(self, values: Values) -> Values:
        own = tensors(self.problem.logpdf)
        off = [
            n for n, c in self.constants.items() if c not in own and not self.problem.constants[n]
        ]
        return {**values, **dict.fromkeys(off, mpf(0))}

    def em_steps(self, values: Values, name: str) -> Iterator[Value]:
        """A parameter after one EM step, with the others as they were or else updated first."""
        mixture = self.model.plan.mixture
        if mixture is None:
            return
        shares = self.interpreter(values)
        weights = {
            (row, k): shares(mixture.responsibility, {mixture.component: k}, row)
            for row in range(self.rows(values))
            for k in range(self.sizes(values)[mixture.component.axis.name])
        }
        latest = dict(values)
        for step in mixture.steps:
            for unknown, root in zip(step.unknowns, step.roots, strict=True):
                found = [
                    self._table(v, root, unknown.indices, {mixture.stand_in.tensor: weights})
                    for v in (values, latest)
                ]
                latest[unknown.tensor.name] = found[1]
                yield from found * (unknown.tensor.name == name)

    def maximised(self, start: Values, free: Collection[str]) -> Values | None:
        """The maximum over the `free` parameters, or None if these data have no regular one."""
        plan, values = self.model.plan, dict(start)
        if plan.mixture:  # a few rows give a mixture no regular maximum
            return None
        settled = {p.name for step in plan.steps if not step.regular for p in step.params}
        settled |= {name for name in self.params if self.structure(name) != "entries"}
        try:
            for step in evaluation_order(plan.steps):
                for unknown, root in zip(step.unknowns, step.roots, strict=True):
                    if unknown.tensor.name in free and len(step.unknowns) == 1:
                        values[unknown.tensor.name] = self._table(values, root, unknown.indices)
        except (ArithmeticError, TypeError):
            return None
        unsolved = {param.name for param in plan.numeric} & settled & set(free)
        if unsolved or not self._inside(values):
            return None
        return self._climbed(values, [name for name in self.params if name in set(free) - settled])

    def _table(
        self,
        values: Values,
        entry: sp.Expr,
        indices: tuple[Index, ...],
        more: Mapping[Tensor, Value] | None = None,
    ) -> Value:
        evaluate = self.interpreter(values)
        evaluate.point.values.update(more or {})
        like = tuple(self.sizes(values)[index.axis.name] for index in indices)
        at = (dict(zip(indices, subscripts, strict=True)) for subscripts in np.ndindex(like))
        return shaped([evaluate(entry, positions) for positions in at], like)

    def _inside(self, values: Values) -> bool:
        return self.supports(values) and all(
            isinstance(entry, mpf) and param.range.low < entry < param.range.high
            for name, param in self.params.items()
            for entry in flat(values[name])
        )

    def _climbed(self, values: Values, names: list[str]) -> Values | None:
        if not names:
            return values
        plan = self.model.plan
        parts = [plan.likelihood, *([plan.prior] if plan.prior else [])]
        ends = np.cumsum([len(flat(values[name])) for name in names])[:-1]

        def at(point: Value) -> Values:
            pieces = zip(names, np.split(point, ends), strict=True)
            moved = {**values, **{name: shaped([*v], shape(values[name])) for name, v in pieces}}
            if not self._inside(moved):
                raise Misfit("a parameter is outside its domain")
            return moved

        def gradient(point: Value) -> Value:
            moved = at(point)
            totals = {name: values[name] * 0 for name in names}
            for part in parts:
                for unknown, score in part.gradient.items():
                    if unknown.tensor.name in totals:
                        totals[unknown.tensor.name] += self._table(moved, score, unknown.indices)
            return stacked([entry for name in names for entry in flat(totals[name])])

        start = stacked([entry for name in names for entry in flat(values[name])])
        found = maximise(lambda x: self.loglik(at(x)) + self.prior(at(x)), gradient, start)
        return None if found is None else at(found)


def _number(tensor: Tensor, rng: random.Random, decimals: int) -> Value:
    """A short decimal in the tensor's range, so that a counterexample can be redone by hand."""
    low, high = _finite(tensor.range)
    if tensor.integer:
        top = high if tensor.range.high < inf else low + 9
        return mpf(rng.randint(int(low) + tensor.range.open_low, int(top)))
    decimals += (high - low <= 1) + max(0, -int(np.log10(high - low)))
    digits = round((low + (high - low) * rng.uniform(0.15, 0.85)) * 10**decimals)
    return mpf(digits + (digits % 5 == 0)) / 10**decimals


def _finite(within: Range) -> tuple[float, float]:
    low, high = within[:2]
    if (low, high) == (-inf, inf):
        return -2, 3
    return (high - 3 if low == -inf else low), (low + 3 if high == inf else high)
