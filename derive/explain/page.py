"""The page that a derivation is written on: its symbols, and each letter defined before use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra import typeset as ts
from derive.algebra.ir import (
    Element,
    Index,
    Kind,
    Tensor,
    elements,
    free_indices,
    in_order,
    tensors,
)
from derive.algebra.notation import Notation
from derive.algebra.scalars import NormalDensity, Shape
from derive.algebra.symbols import Accent, Symbols
from derive.algebra.typeset import Math
from derive.explain.document import EQUALS, Formula, Paragraph, Section
from derive.explain.simplify import with_bodies
from derive.explain.textbook import Textbook
from derive.solve.plan import Plan

Words = str | Math | Sequence[Math]
ELL = Math("ℓ", r"\ell")
ZERO = ts.verbatim("0")


class Page:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.problem, self.graph = plan, plan.problem, plan.problem.graph
        self.symbols = _symbols_of(plan)
        self.textbook = Textbook(plan, self.symbols)
        self.notation = Notation(
            self.graph, lambda element: self.textbook.names.get(element.tensor), self.symbols
        )
        self.notation.diagonals = self.textbook.diagonals
        self.sections: list[Section] = []
        self._explained: set[object] = set()

    def section(self, title: str) -> None:
        self.sections.append(Section(title))

    def say(self, sentence: str, *values: Words) -> None:
        """A paragraph, with each {} filled by text, by mathematics or by a list of symbols."""
        parts: list[str | Math] = []
        for words, value in zip(sentence.split("{}"), (*values, ""), strict=True):
            parts += [words, value] if isinstance(value, str | Math) else [words, *_listed(value)]
        self.sections[-1].blocks.append(Paragraph(tuple(part for part in parts if part)))

    def is_first(self, topic: object) -> bool:
        """Whether `topic` has yet to be explained. From now on it has been."""
        first = topic not in self._explained
        self._explained.add(topic)
        return first

    def show(
        self, left: Math, *sides: Math, relation: Math = EQUALS, is_result: bool = False
    ) -> None:
        distinct = [side for side in dict.fromkeys(sides) if side != left]
        chain = tuple((EQUALS if at else relation, side) for at, side in enumerate(distinct))
        self.add(Formula(left, chain, is_result))

    def add(self, formula: Formula) -> None:
        self.sections[-1].blocks.append(formula)

    def sides(
        self, left: Callable[[Shape], Math], indices: Sequence[Index], *values: Expr
    ) -> list[Math]:
        """The sides of one formula, whose values are already in textbook form."""
        self.symbols.letters = {}
        return self.notation.sides(left, indices, values)

    def math(self, value: Expr) -> Math:
        return self.sides(lambda _: ZERO, free_indices(value), value)[1]

    def defining(self, element: Element, *values: Expr) -> list[Math]:
        return self.sides(
            lambda shape: self.notation.printed(element, shape), element.indices, *values
        )

    def derivative(self, subject: Math, unknowns: Sequence[Element], *values: Expr) -> list[Math]:
        indices = [index for unknown in unknowns for index in unknown.indices]
        return self.sides(
            lambda shape: self.notation.partial(subject, unknowns, shape), indices, *values
        )

    def symbol(self, param: Tensor) -> Math:
        return self.symbols.leaf(param, ())

    def list_of(self, params: Iterable[Tensor]) -> list[Math]:
        return list(map(self.symbol, params))

    def of_params(self, function: Math, params: Iterable[Tensor] | None = None) -> Math:
        return ts.call(function, *self.list_of(params or self.problem.params))

    @contextmanager
    def accented(self, params: Iterable[Tensor], accent: Accent = ts.hatted) -> Iterator[None]:
        marked = dict.fromkeys(params, accent)
        self.symbols.accents |= marked
        try:
            yield
        finally:
            for param in marked:
                del self.symbols.accents[param]

    def introduce(self, *values: Expr) -> None:
        """Defines the letters and functions in `values` that the reader has not yet met."""
        used = in_order({tensor for value in values for tensor in tensors(value)})
        bodies = [body for value in values for body in with_bodies(value)]
        for function, meaning in _GLOSSARY.items():
            if any(body.has(function) for body in bodies) and self.is_first(function):
                self.say(f"Here {{}} is the {meaning}.", self.notation.function_name(function))
        if any(tensor.kind is Kind.SLOPE for tensor in used) and self.is_first(Kind.SLOPE):
            mask = ts.word(self.symbols.spare("D", "M"))
            self.say("Here {} is the identity matrix with 0 in the intercept's place.", mask)
        if means := [t for t in used if t in self.textbook.means.values() and self.is_first(t)]:
            noun = "are sample means" if means[1:] else "is the sample mean"
            self.say(f"Here {{}} {noun}.", self.list_of(means))
        new = [t for t in used if t in self.textbook.names and self.is_first(t)]
        if new:
            self.say("Write")
        for tensor in new:
            element = self.graph.generic(tensor)
            self.show(*self.defining(element, self.graph.opened(element)[0]))
            if tensor in self.textbook.diagonals:
                self._define_diagonal(tensor)

    def _define_diagonal(self, weight: Tensor) -> None:
        first, last = (
            self.symbols.name(self.textbook.names[weight], [row])
            for row in (ts.verbatim("1"), self.symbols.count())
        )
        diagonal = ts.call(ts.word("diag"), first, Math("…", r"\dots"), last)
        self.show(ts.word(self.textbook.diagonals[weight]), diagonal)


_GLOSSARY = {
    sp.polygamma: "digamma function, the derivative of log Γ",
    NormalDensity: "standard normal density",
    fn.Ndtr: "standard normal distribution function",
    sp.besseli: "modified Bessel function of the first kind",
    sp.besselk: "modified Bessel function of the second kind",
}


def _symbols_of(plan: Plan) -> Symbols:
    problem = plan.problem
    leaves = [*problem.params, *(c for c in problem.data.values() if isinstance(c, Tensor))]
    classes = {column.axis for column in problem.data.values() if isinstance(column, Index)}
    classes |= {plan.mixture.component.axis} if plan.mixture else set()
    vectors = {axis for leaf in leaves if leaf.kind is Kind.DATA for axis in leaf.axes}
    vectors |= {leaf.axes[-1] for leaf in leaves if leaf.symmetric}
    symbols = Symbols(vectors - classes)
    sizes = [axis.name for leaf in leaves for axis in leaf.axes]
    symbols.declare([*problem.domains, *problem.constants, *sizes])
    symbols.declare(["π"] * problem.statement.logpdf.has(sp.pi))
    written = (e for body in with_bodies(problem.logpdf) for e in elements(body))
    symbols.from_zero = {index.axis for e in written for index in e.indices if index.position}
    return symbols


def _listed(items: Sequence[Math]) -> list[str | Math]:
    parts: list[str | Math] = []
    for at, item in enumerate(items):
        parts += ["" if at == 0 else " and " if at == len(items) - 1 else ", ", item]
    return parts
