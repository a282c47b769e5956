"""The probabilities of intervals, from a stated distribution function or by integration."""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp
from sympy import Expr, oo

from derive.algebra.conditions import INEQUALITIES
from derive.combinators.parts import Name, density_of, replaced, variable_of
from derive.language.branches import split_support
from derive.language.calculus import as_product, contradicts, evaluated
from derive.language.domains import Domain
from derive.language.errors import ModelError, quoted
from derive.language.statement import name_of
from derive.model import Model


class Tails:
    """One variable's distribution. For counts, every interval includes its ends."""

    def __init__(self, model: Model, variable: Name | None, cdf: Expr | None) -> None:
        self.model, self.x = model, variable_of(model, variable)
        self.domains = dict(model.problem.domains)
        self.domain = self.domains[self.x.name]
        self.step = int(self.domain.integer)
        logpdf, implied = split_support(sp.log(self.at(density_of(model)), evaluate=False))
        self.density = as_product(sp.exp(logpdf))
        support = sp.And(self.at(model.support), *implied).replace(sp.Contains, _as_inequalities)
        self.conditions = [part for part in sp.And.make_args(support) if part is not sp.true]
        self.cdf = model.cdf if cdf is None else cdf
        if self.cdf is not None:
            if not isinstance(self.cdf, Expr):
                raise ModelError(f"cdf= takes a SymPy expression, not {type(cdf).__name__}.")
            self.cdf = self.at(self.cdf)
            self._check_cdf()

    def at(self, expr: Expr, value: Expr | None = None) -> Expr:
        return replaced(expr, self.x, self.x if value is None else value)

    def _check_cdf(self) -> None:
        if contradicts(self.cdf, self.density, (self.x, *self._ends()), self.domains):
            raise ModelError(
                f"cdf={quoted(self.cdf)} is not the distribution function of the density: "
                f"its {'steps' if self.step else 'slopes'} differ from the density's values."
            )

    def _margins(self) -> list[tuple[Expr, Expr, Expr]]:
        """Each condition that is linear in the variable, with its rate and where it changes."""
        found = []
        for condition in self.conditions:
            if isinstance(condition, INEQUALITIES) and condition.has(self.x):
                margin = condition.gts - condition.lts
                if not (rate := margin.diff(self.x)).has(self.x):
                    end = -margin.subs(self.x, 0) / rate
                    if self.step and "=" not in condition.rel_op and rate.is_number:
                        end += sp.sign(rate)
                    found.append((condition, rate, end))
        return found

    def _ends(self) -> tuple[Expr, Expr]:
        low, high = (sp.nsimplify(end, rational=True) for end in self.domain.range[:2])
        for _, rate, end in self._margins():
            if rate.is_positive:
                low = sp.Max(low, end) if (low - end).is_number else end
            elif rate.is_negative:
                high = sp.Min(high, end) if (high - end).is_number else end
        return low, high

    @property
    def moving(self) -> list[Expr]:
        """The conditions on the variable whose limits are not plain numbers."""
        return [condition for condition, _, end in self._margins() if not end.is_number]

    def _clipped(self, inside: Expr, z: Expr, below: int) -> Expr:
        """A tail probability at `z`, which is `below` or its complement beyond the support."""
        beyond = [
            (value, sp.And(side, sp.Not(self.at(condition, z))))
            for condition, rate, end in self._margins()
            if z != self.x or not end.is_number
            for value, side in ((below, rate > 0), (1 - below, rate < 0))
        ]
        return sp.Piecewise(*beyond, (inside, True))

    def up_to(self, z: Expr) -> Expr:
        if self.cdf is None:
            return self._clipped(self._total(self._ends()[0], z), z, 0)
        return self._clipped(self.at(self.cdf, z), z, 0)

    def from_(self, z: Expr) -> Expr:
        low, high = self._ends()
        if (z - low).is_nonpositive and z.is_number:
            return sp.S.One
        if self.cdf is not None:
            return self._clipped(1 - self.at(self.cdf, z - self.step), z, 1)
        if self.step and (high is oo or not high.is_number):
            return self._clipped(1 - self._total(low, z - 1), z, 1)
        return self._clipped(self._total(z, high), z, 1)

    def between(self, low: Expr | None, high: Expr | None) -> Expr:
        if low is None or high is None:
            return self.up_to(high) if low is None else self.from_(low)
        bottom, top = self._ends()
        if low.is_number and high.is_number and bottom.is_number and top.is_number:
            low, high = sp.Max(low, bottom), sp.Min(high, top)
        elif self._margins():
            return self.from_(low) - self.from_(high + self.step)
        if self.cdf is None:
            return self._total(low, high)
        return self.at(self.cdf, high) - (
            0 if low == bottom else self.at(self.cdf, low - self.step)
        )

    def _total(self, low: Expr, high: Expr) -> Expr:
        margins = {condition for condition, rate, _ in self._margins() if rate.is_number}
        try:
            if unread := [c for c in self.conditions if c.has(self.x) and c not in margins]:
                raise ModelError(f"The support {quoted(unread[0])} is not a plain interval.")
            return _total(self.density, self.x, low, high, self.domains)
        except ModelError as error:
            raise ModelError(
                f"No closed form was found for the distribution function of {quoted(self.density)}"
                f". State it with cdf=, as an expression in {self.x}."
            ) from error


def _total(f: Expr, x: sp.Symbol, low: Expr, high: Expr, domains: Mapping[str, Domain]) -> Expr:
    scale, varying = f.as_independent(x, as_Add=False)
    if isinstance(varying, sp.Sum):  # a mixture
        inner = _total(as_product(varying.function), x, low, high, domains)
        return scale * sp.Sum(inner, *varying.limits)
    is_count = domains[name_of(x)].integer
    t = sp.Dummy("t", integer=is_count or None)
    total = (sp.Sum if is_count else sp.Integral)(f.xreplace({x: t}), (t, low, high))
    return total if is_count and (high - low).is_Integer else evaluated(total, domains)


def _as_inequalities(member: Expr, members: sp.Set) -> Expr:
    within = members if isinstance(members, sp.Interval) else sp.Interval(members.inf, members.sup)
    sides = sp.And.make_args(within.as_relational(member))
    return sp.And(*(side for side in sides if not side.has(oo, -oo)))
