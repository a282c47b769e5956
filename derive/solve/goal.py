"""What a closed-form rule is given: the function still to be maximised, and its setting."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra.conditions import margins
from derive.algebra.differentiate import differentiate
from derive.algebra.ir import Element, Graph, Kind, Tensor, in_order, params_of, per_row, tensors
from derive.algebra.substitute import substitute
from derive.language.problem import Problem
from derive.solve.plan import Bound


@dataclass(frozen=True)
class Goal:
    problem: Problem
    objective: Expr
    unsolved: tuple[Tensor, ...]
    bounds: tuple[Bound, ...] = ()
    substituted: tuple[Tensor, ...] = ()

    @property
    def graph(self) -> Graph:
        return self.problem.graph

    @property
    def is_plain_density(self) -> bool:
        """Whether the objective is the likelihood alone, on a support that no parameter moves."""
        return self.problem.prior == 0 and not any(map(params_of, self.problem.support))

    def structure(self, param: Tensor) -> str:
        return self.problem.domains[param.name].structure

    def score(self, unknown: Element) -> Expr:
        return differentiate(self.graph, self.objective, unknown)

    def at_zero(self, expr: Expr, *params: Tensor) -> Expr:
        zeros = {self.graph.generic(param): sp.S.Zero for param in params}
        return substitute(self.graph, expr, zeros)

    @property
    def positives(self) -> list[Expr]:
        """What must be positive wherever the objective is defined."""
        found = [node.args[0] for node in self.objective.atoms(sp.log, sp.loggamma)]
        found += [1 + node.args[0] for node in self.objective.atoms(fn.Log1p)]
        conditions = (c for c in self.problem.support if not per_row(c))
        return found + [margin for condition in conditions for margin in margins(condition)]


def kinked_params(expr: Expr) -> list[Tensor]:
    """The parameters in which `expr` has corners or jumps."""
    found: set[Tensor] = set()
    definitions = [tensor for tensor in tensors(expr) if tensor.body is not None]
    for tensor in definitions:
        if tensor.kind in (Kind.INDICATOR, Kind.ROW_MIN, Kind.ROW_MAX):
            found.update(params_of(tensor.body))
    for body in (expr, *(tensor.body for tensor in definitions)):
        for node in body.atoms(fn.Magnitude, sp.Abs, fn.Sign, sp.floor, sp.ceiling, sp.Mod):
            found.update(params_of(node))
    return in_order(found)
