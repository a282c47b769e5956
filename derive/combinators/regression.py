"""A regression on any parameter, through a link."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

import sympy as sp
from sympy import Expr, exp

from derive.algebra.ir import Range
from derive.combinators.parts import (
    Name,
    checked,
    find,
    is_taken,
    new_name,
    replaced,
    restated,
    text_of,
    unused,
)
from derive.language.domains import Design, Real, Slope
from derive.language.errors import ModelError
from derive.language.statement import name_of
from derive.model import Model

Link = Callable[[Expr], Expr]
# Each link's inverse, which takes the linear predictor to the parameter, and that one's range.
LINKS: dict[str, tuple[Link, Range]] = {
    "identity": (lambda eta: eta, Range()),
    "log": (exp, Range(0, inf)),
    "logit": (lambda eta: 1 / (1 + exp(-eta)), Range(0, 1)),
    "probit": (lambda eta: sp.erfc(-eta / sp.sqrt(2)) / 2, Range(0, 1)),
    "cloglog": (lambda eta: 1 - exp(-exp(eta)), Range(0, 1)),
    "inverse": (lambda eta: 1 / eta, Range()),
}


def regression(
    model: Model,
    param: Name,
    link: str | Link | None = None,
    *,
    design: Name = "X",
    coefficients: Name | None = None,
    name: str = "",
) -> Model:
    """`model` with `param` a function of covariates, which come before the other data.

    `link` is a name in `LINKS`, or the function that takes the linear predictor to the parameter.
    By default it maps onto the parameter's domain. The coefficients are `beta`, or where that is
    taken `beta_<param>`, and `ridge=` penalises them as in the shipped regressions.
    """
    model = checked(model)
    target = find(param, model.params, "parameters")
    domain, label = model.params[target], name_of(target)
    if domain.structure != "entries" or isinstance(target, sp.MatrixSymbol):
        raise ModelError(f"{label} is a matrix or a Simplex, and a link gives one number.")
    if label in map(name_of, model.prior.atoms(sp.Symbol)):
        raise ModelError(f"The prior is on {label}, which would now differ from row to row.")
    default = f"beta_{label}" if is_taken(model, "beta") else "beta"
    beta = sp.IndexedBase(new_name(model, coefficients or default, "coefficients"))
    X, j, data = _design(model, design)
    inverse, reach = _inverse_link(link, domain.range)
    uses = [node for node in model.logpdf.atoms(sp.Indexed) if name_of(node.base) == label]

    def value(*indices: Expr) -> Expr:
        return inverse(sp.Sum(X[j] * beta[(*indices, j)], j))

    def linked(expr: Any) -> Any:
        if uses:
            return expr.xreplace({use: value(*use.indices) for use in uses})
        return replaced(expr, target, value())

    low, high, *_ = domain.range
    if uses and (reach.low < low or reach.high > high):
        raise ModelError(f"{label} has subscripts, so its link must keep it within {domain}.")
    limits = [value() > low] if reach.low < low else []
    limits += [value() < high] if reach.high > high else []
    ridge = sp.Symbol("ridge", nonnegative=True)
    penalised = not uses and (not is_taken(model, "ridge") or ridge in model.constants)
    penalty = sp.Sum(Slope(X[j]) * beta[j] ** 2, j, *domain.per) * ridge / 2 if penalised else 0
    coefficient_domain = replace(Real, per=domain.per)
    return restated(
        model,
        name or (model.name if model.name.endswith("_regression") else f"{model.name}_regression"),
        **({"logpdf": linked(model.logpdf)} if model.pdf is None else {"pdf": linked(model.pdf)}),
        data=data,
        params=dict(
            (beta, coefficient_domain) if s is target else (s, d) for s, d in model.params.items()
        ),
        support=[linked(model.support), *limits],
        response=model.response,
        constants=({ridge: 0} if penalised else {}) | model.constants,
        prior=model.prior - penalty,
        cdf=None if model.cdf is None else linked(model.cdf),
    )


def _design(model: Model, design: Name) -> tuple[sp.IndexedBase, sp.Idx, dict[Any, Any]]:
    """The covariates, their index and all the data. A design that the model has is shared."""
    label = text_of(design)
    if label in model.problem.data and model.problem.domains[label].structure == "design":
        entries = [node for node in model.logpdf.atoms(sp.Indexed) if name_of(node.base) == label]
        for entry in sorted(entries, key=sp.default_sort_key):
            if isinstance(entry.indices[0], sp.Idx):
                return entry.base, entry.indices[0], model.data
    X = sp.IndexedBase(new_name(model, design, "design"))
    size = sp.Symbol(unused(model, "d"), integer=True, positive=True)
    designs = {s: domain for s, domain in model.data.items() if domain.structure == "design"}
    return X, sp.Idx(unused(model, "j"), size), designs | {X: Design} | model.data


def _inverse_link(link: str | Link | None, within: Range) -> tuple[Link, Range]:
    if callable(link):
        eta = sp.Dummy("eta", real=True)
        if not isinstance(formula := link(eta), Expr):
            raise ModelError("A function given as link= must return a SymPy expression.")
        positive = Range(0, inf) if formula.is_positive else Range()
        return link, Range(0, 1) if formula.is_positive and (1 - formula).is_positive else positive
    if link is not None:
        if link not in LINKS:
            raise ModelError(f"link= is one of {', '.join(LINKS)} or a function, not {link!r}.")
        return LINKS[link]
    low, high = (sp.nsimplify(end, rational=True) for end in within[:2])
    if low.is_finite and high.is_finite:
        return lambda eta: low + (high - low) * LINKS["logit"][0](eta), within
    if low.is_finite or high.is_finite:
        return lambda eta: low + exp(eta) if low.is_finite else high - exp(eta), within
    return LINKS["identity"]
