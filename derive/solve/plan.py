"""The plan: a frozen record of a derivation, and all that the back ends see."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from sympy import Expr

from derive.algebra.ir import Element, Index, Tensor, in_order, params_of
from derive.language.problem import Problem


class Rule(Enum):
    """Each way to a closed form, with the sentence that explains it."""

    AFFINE = "The score is linear in the parameter, so one division solves it."
    PRECISION = (
        "A positive-definite matrix multiplies the score and can be cancelled. "
        "What remains is linear in the parameter."
    )
    LINEAR_SYSTEM = "The score equations are linear in these parameters, so they form one system."
    TWO_TERMS = "With its denominators cleared the score has two terms, which must balance."
    QUADRATIC = "With its denominators cleared the score is a quadratic."
    ANGLE = "The score has the form A cos u - B sin u, which falls through zero at one angle."
    TOGETHER = (
        "The score equations solve only together. They are linear in the statistics, and solved "
        "for those they can be taken one at a time."
    )
    SIMPLEX = (
        "The entries must total one. With a Lagrange multiplier for that, each entry is "
        "proportional to the coefficient of its logarithm."
    )
    MATRIX = "Multiplying the score by the matrix on both sides leaves an equation linear in it."
    EDGE = "The score never changes sign, so the maximum is at the edge of the support."
    CORNER = "The likelihood falls on both sides of a corner, so the corner is the maximum."
    QUANTILE = (
        "The score is a sum of signs. It passes through zero where the rows above and below "
        "balance, which is at a median or other quantile."
    )


@dataclass(frozen=True)
class Step:
    """The maximum over some parameters, with those in its formulas held where they are."""

    unknowns: tuple[Element, ...]
    rule: Rule
    scores: tuple[Expr, ...]  # one for each unknown, after the substitutions in `assumes`
    roots: tuple[Expr, ...]  # one for each unknown; in a joint system they mention one another
    proved: bool = False  # wherever the root lies in the domain, it is the global maximum
    alternatives: tuple[Expr, ...] = ()  # other roots, compared by likelihood at fit time
    rejected: tuple[tuple[Expr, str], ...] = ()  # roots that cannot be the maximum, and why
    system: tuple[tuple[tuple[Expr, ...], ...], tuple[Expr, ...]] | None = None  # matrix and side
    assumes: tuple[Tensor, ...] = ()  # parameters already replaced by their closed forms
    interim: Expr | None = None  # the root as first found, before later results simplified it
    equation: Expr | None = None  # of a step solved together with others: what is zero at the root

    @property
    def params(self) -> tuple[Tensor, ...]:
        return tuple(unknown.tensor for unknown in self.unknowns)

    @property
    def needs(self) -> list[Tensor]:
        """The other parameters that the formulas mention."""
        mentioned = {p for root in self.roots + self.alternatives for p in params_of(root)}
        return in_order(mentioned - set(self.params))

    @property
    def regular(self) -> bool:
        """Whether the score is zero at the root, so that Wald errors apply."""
        return self.rule not in (Rule.EDGE, Rule.CORNER, Rule.QUANTILE)


@dataclass(frozen=True)
class Derivatives:
    """A function of the parameters with its derivatives, each matrix entry taken as free.

    The gradient is keyed by elements of the parameters, and the Hessian's upper blocks by pairs.
    """

    value: Expr
    gradient: dict[Element, Expr]
    hessian: dict[tuple[Element, Element], Expr]


@dataclass(frozen=True)
class Bound:
    """A limit that the support puts on one parameter."""

    param: Tensor
    upper: bool
    value: Expr


@dataclass(frozen=True)
class Mixture:
    """Expectation-maximisation for a log of a sum over components."""

    component: Index
    responsibility: Expr  # of the component for a row, from the parameters
    stand_in: Element  # the same, held fixed as data during the M step
    complete: Expr  # the expected complete-data log-likelihood
    steps: tuple[Step, ...]  # the M step, in order of evaluation; empty where it has no closed form


@dataclass(frozen=True)
class Prediction:
    """What the fitted model says of `target`, given the other data of a row.

    `formula` is the log joint density at class `index`, the log-odds, or the mean.
    """

    kind: str  # "classes", "binary" or "mean"
    target: str
    formula: Expr
    index: Index | None = None


@dataclass(frozen=True)
class Plan:
    problem: Problem
    likelihood: Derivatives
    prior: Derivatives | None
    steps: tuple[Step, ...]  # in order of elimination
    numeric: tuple[Tensor, ...]
    concavity: str  # why any maximum that iteration finds is global; empty if not proved
    bounds: tuple[Bound, ...]
    kinked: tuple[Tensor, ...]  # parameters in which the likelihood has corners or jumps
    pinned: tuple[Tensor, ...]  # parameters whose first class is held at 0
    mixture: Mixture | None
    prediction: Prediction | None
    unpenalised_concavity: str  # the like of `concavity`, where it holds only with the prior off
    profile: Expr  # the objective, with the closed forms that follow the numeric parameters in it

    @property
    def is_global(self) -> bool:
        return all(step.proved for step in self.steps) and (
            not self.numeric or bool(self.concavity)
        )


def evaluation_order(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The steps, each after those whose results it needs."""
    pending, ordered = list(steps), []
    while pending:
        waiting = {param for step in pending for param in step.params}
        ordered.append(next(step for step in pending if waiting.isdisjoint(step.needs)))
        pending.remove(ordered[-1])
    return tuple(ordered)
