"""A `sympy.stats` distribution as a density and its support, which `density` alone would lose."""

from __future__ import annotations

import sys
from typing import Any

import sympy as sp
from sympy import Expr

from derive.language.errors import ModelError, quoted


def distribution_in(value: object) -> Any:
    """The distribution behind a random variable or its `density`, and None for anything else."""
    stats = sys.modules.get("sympy.stats.rv")  # slow to import, and loaded if it was used
    if stats is None or not isinstance(value, stats.RandomSymbol | stats.NamedArgsMixin):
        return None
    space = getattr(value, "pspace", None)
    distribution = getattr(space, "distribution", value)
    if not _is_discrete(distribution) and not isinstance(
        distribution, sys.modules["sympy.stats.crv"].SingleContinuousDistribution
    ):
        raise ModelError(
            f"pdf= takes a distribution of one variable, and {quoted(distribution)} is not one. "
            "Write its density out."
        )
    return distribution


def _is_discrete(distribution: Any) -> bool:
    return isinstance(
        distribution,
        sys.modules["sympy.stats.drv"].SingleDiscreteDistribution
        | sys.modules["sympy.stats.frv"].SingleFiniteDistribution,
    )


def density_and_support(distribution: Any, x: sp.Symbol) -> tuple[Expr, Expr]:
    try:
        if hasattr(distribution, "pmf"):  # a finite one states its support in its branches
            return distribution.pmf(x), sp.true
        return distribution.pdf(x), sp.Contains(x, distribution.set, evaluate=False)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise ModelError(
            f"SymPy gives no formula for the density of {quoted(distribution)}. Write it out."
        ) from error
