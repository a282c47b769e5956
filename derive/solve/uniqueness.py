"""Arguments that a local maximum over the numeric parameters is the global one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import sympy as sp
from sympy import Expr

from derive.algebra import sums
from derive.algebra.ir import Element, Graph, Kind, Range, Tensor, params_of, tensors
from derive.algebra.rational import MOST_TERMS, count_terms, multiplied_out
from derive.algebra.stabilise import Stabiliser
from derive.algebra.substitute import inline_lets, substitute
from derive.language.problem import Problem
from derive.solve.concavity import is_concave, is_natural_family
from derive.solve.goal import Goal

_POSITIVE, _REAL = Range(0, inf), Range()
_MOST_DEFINITIONS = 40  # larger models are not searched for coordinates


def why_global(objective: Expr, remainder: Goal, numeric: tuple[Tensor, ...]) -> str:
    """The argument in a sentence, or "" where none was found."""
    problem = remainder.problem
    params = set(problem.params)
    if any(params_of(condition) for condition in problem.support):
        return ""
    if is_concave(objective, params):
        return "Every term of the log-likelihood is concave in the parameters."
    natural = problem.response and is_natural_family(problem.logpdf, params)
    if natural and is_concave(problem.prior, params):
        return (
            "The parameters are the natural parameters of an exponential family, "
            "whose log-likelihood is concave."
        )
    is_profile = set(numeric) == set(remainder.unsolved)
    if is_profile and is_concave(_distributed(remainder.objective), set(numeric)):
        return "With the closed forms substituted, every term is concave in the other parameters."
    return _in_other_coordinates(problem)


def why_global_unpenalised(problem: Problem) -> str:
    """The argument for the likelihood alone, which a ridge in the user's coordinates spoils."""
    is_free = not any(params_of(condition) for condition in problem.support)
    return _in_other_coordinates(replace(problem, prior=sp.S.Zero)) if is_free else ""


def _in_other_coordinates(problem: Problem) -> str:
    if len(tensors(problem.logpdf)) > _MOST_DEFINITIONS:
        return ""
    for coordinates, names in _changes_of_variable(problem):
        if _is_concave_in(problem, coordinates):
            return (
                f"Every term of the log-likelihood is concave in {', '.join(names)}, "
                "which are in one-to-one correspondence with the parameters."
            )
    return ""


def _changes_of_variable(problem: Problem) -> Iterator[tuple[dict[Element, Expr], list[str]]]:
    """Each parameter in terms of new ones that fill a convex set, and what those new ones are."""
    graph, params = problem.graph, problem.params
    if any(problem.domains[p.name].structure != "entries" for p in params):
        return
    positives = [param for param in params if param.range == _POSITIVE]
    if positives:
        logs = {u: sp.exp(_partner(u)) for u in map(graph.generic, positives)}
        yield logs, [f"log {p.name}" if p in positives else p.name for p in params]
    if any(param.range not in (_POSITIVE, _REAL) for param in params):
        return
    # A location-scale family with a log-concave density is concave in 1/σ and μ/σ.
    for scale in (param for param in positives if len(positives) <= 2 and not param.axes):
        precision = _partner(scale(), _POSITIVE)
        for power, form in {-1: "1/{}", -2: "1/√{}", 1: "{}"}.items():
            coordinates, names = {scale(): precision**power}, [form.format(scale.name)]
            for u in (graph.generic(param) for param in params if param is not scale):
                is_positive = u.tensor in positives
                coordinates[u] = _partner(u) / precision
                coordinates[u] = sp.exp(coordinates[u]) if is_positive else coordinates[u]
                other = f"log({u.tensor.name})" if is_positive else u.tensor.name
                names.append(f"{names[0]}·{other}" if power == 1 else other + names[0][1:])
            yield coordinates, names


def _partner(u: Element, values: Range = _REAL) -> Element:
    return Tensor(Kind.PARAM, u.tensor.name, u.tensor.axes, range=values)(*u.indices)


def _is_concave_in(problem: Problem, coordinates: dict[Element, Expr]) -> bool:
    parts = [_flat(problem.graph, part, coordinates) for part in (problem.logpdf, problem.prior)]
    return all(is_concave(part, set(params_of(part))) for part in parts)


def _flat(graph: Graph, expr: Expr, coordinates: dict[Element, Expr]) -> Expr:
    """`expr` in the new coordinates, multiplied out so that (x - w/v) v shows as linear."""

    def flattened(part: Expr) -> Expr:
        if part.is_Atom:
            return part
        part = part.func(*map(flattened, part.args))
        if isinstance(part, sp.log) and not part.args[0].is_Add:
            return Stabiliser(graph).log(part.args[0])
        return _joined_squares(_distributed(part))

    return flattened(inline_lets(graph, substitute(graph, expr, coordinates)))


def _distributed(expr: Expr) -> Expr:
    """Multiplied out over sums of parameters. A factor 1 - y stays whole, and keeps its sign."""
    if count_terms(expr) > MOST_TERMS:
        return expr
    return sp.Add(*sums.distribute(expr, lambda factor: bool(params_of(factor))))


def _joined_squares(product: Expr) -> Expr:
    """(x - w/v)² v² as (x v - w)²."""
    squares = [f for f in sp.Mul.make_args(product) if f.is_Pow and f.exp == 2 and params_of(f)]
    if len(squares) < 2:
        return product
    return product / sp.Mul(*squares) * multiplied_out(sp.Mul(*(f.base for f in squares))) ** 2
