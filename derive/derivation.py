"""A model's derivation, as SymPy expressions and as documents."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from sympy import Expr, Idx, MatrixSymbol, Piecewise, re

from derive.algebra.export import Exporter, with_values
from derive.algebra.ir import Element
from derive.explain import formats
from derive.explain.narrate import Narrator
from derive.language.statement import name_of
from derive.solve.plan import Plan, Step


class Derivation:
    """Sums over rows have the index i, from 0 to n - 1. Every size stays symbolic."""

    def __init__(self, plan: Plan, source: Callable[[], str]) -> None:
        self.plan, self._source = plan, source
        statement = plan.problem.statement
        declared = (*statement.data, *statement.params, *statement.constants)
        indices = (statement.logpdf + statement.prior).atoms(Idx, MatrixSymbol) | set(declared)
        sizes = (size for index in indices for part in index.args[1:] for size in part.free_symbols)
        self._export = Exporter(plan.problem.graph, {name_of(s): s for s in (*sizes, *declared)})

    @cached_property
    def closed_form(self) -> dict[str, Expr]:
        """Each solved parameter's estimate, which may mention other parameters."""
        solved = {
            unknown.tensor.name: self._best(step, unknown)
            if step.alternatives
            else self._export(root, unknown.indices)
            for step in self.plan.steps
            for unknown, root in zip(step.unknowns, step.roots, strict=True)
        }
        return {p.name: solved[p.name] for p in self.plan.problem.params if p.name in solved}

    def _best(self, step: Step, unknown: Element) -> Expr:
        """Of several roots, the one in the domain that has the greatest objective."""
        symbol = self._export(unknown)
        objective = self._export(self.plan.likelihood.value + self.plan.problem.prior)
        low, high = unknown.tensor.range[:2]
        best, *others = (
            self._export(root, unknown.indices) for root in step.roots + step.alternatives
        )
        for other in others:
            heights = [re(objective.xreplace({symbol: root})) for root in (best, other)]
            best = Piecewise(
                (other, (best < low) | (best > high)),
                (best, (other < low) | (other > high) | (heights[0] >= heights[1])),
                (other, True),
            )
        return best

    @property
    def numeric(self) -> tuple[str, ...]:
        """The parameters for which no closed form was found."""
        return tuple(param.name for param in self.plan.numeric)

    @cached_property
    def loglik(self) -> Expr:
        return self._export(self.plan.likelihood.value)

    @cached_property
    def gradient(self) -> dict[str, Expr]:
        entries = self.plan.likelihood.gradient.items()
        return {u.tensor.name: self._export(entry, u.indices) for u, entry in entries}

    @cached_property
    def hessian(self) -> dict[tuple[str, str], Expr]:
        blocks = {}
        for (u, v), entry in self.plan.likelihood.hessian.items():
            blocks[v.tensor.name, u.tensor.name] = self._export(entry, v.indices + u.indices)
            blocks[u.tensor.name, v.tensor.name] = self._export(entry, u.indices + v.indices)
        return blocks

    @staticmethod
    def subs(expr: Expr, /, **values: Any) -> Expr:
        """One of these expressions with numbers or arrays put in by name, and its sums done.

        Sizes and free indices are named too: `subs(closed_form["mu"], n=2, j=0, X=[[1], [3]])`.
        """
        return with_values(expr, values)

    @cached_property
    def narrator(self) -> Narrator:
        # Both add definitions to the plan's graph, so a fixed order keeps both reproducible.
        self._source()
        return Narrator(self.plan)

    def text(self) -> str:
        """The steps in Unicode, for a terminal."""
        return formats.as_text(self.narrator.document)

    def markdown(self) -> str:
        """The steps in Markdown, with mathematics that GitHub renders."""
        return formats.as_markdown(self.narrator.document)

    def latex(self) -> str:
        """The steps as a whole document for pdflatex."""
        return formats.as_latex(self.narrator.document)

    def html(self) -> str:
        """One offline page, with the typeset steps beside the generated code."""
        return formats.as_html(self.narrator.document, self._source())

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        estimator = "; ".join(formula.text for formula in self.narrator.estimator)
        return f"<Derivation of {self.plan.problem.statement.name}: {estimator}>"

    def _repr_html_(self) -> str:
        return formats.as_html(self.narrator.document, None)
