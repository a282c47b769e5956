"""Expectation-maximisation, derived from the complete-data likelihood."""

from __future__ import annotations

import sympy as sp

from derive.algebra import sums
from derive.algebra.ir import Kind, Range, Tensor, is_kind
from derive.algebra.substitute import inline_lets, split_statistics
from derive.language.problem import Problem
from derive.solve.eliminate import eliminate
from derive.solve.goal import Goal
from derive.solve.plan import Mixture, evaluation_order


def find_mixture(problem: Problem) -> Mixture | None:
    """The EM scheme, where the log-density is the log of a sum over unobserved components."""
    graph = problem.graph
    mixed = [
        term
        for term in sp.Add.make_args(problem.logpdf)
        if is_kind(term, Kind.LOGSUMEXP) and term.tensor.per_row
    ]
    if len(mixed) != 1:
        return None
    joint, (component,) = graph.opened(mixed[0])
    responsibility = sums.let(graph, sp.exp(joint - mixed[0]), "share")
    stand_in = Tensor(Kind.DATA, "responsibility", (component.axis,), True, Range(0, 1))(component)
    joint = inline_lets(graph, joint, lambda named: named == joint)
    # Term by term, so that each parameter meets only its own sums.
    terms = [sums.row_total(graph, stand_in * term) for term in sp.Add.make_args(joint)]
    complete = sums.total(graph, sp.Add(*terms), component)
    complete += sums.row_total(graph, problem.logpdf - mixed[0])
    steps, _ = eliminate(
        Goal(problem, split_statistics(graph, complete) + problem.prior, problem.params)
    )
    solved = sum(len(step.params) for step in steps) == len(problem.params)
    m_step = evaluation_order(steps) if solved else ()
    return Mixture(component, responsibility, stand_in, complete, m_step)
