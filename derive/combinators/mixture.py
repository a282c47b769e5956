"""A finite mixture."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.combinators.parts import (
    Name,
    checked,
    density_of,
    find,
    new_name,
    restated,
    unused,
)
from derive.language.domains import Simplex
from derive.language.errors import ModelError
from derive.language.statement import name_of
from derive.model import Model


def mixture(
    model: Model,
    components: int = 2,
    *,
    shared: Name | Iterable[Name] = (),
    weight: Name = "weight",
    name: str = "",
) -> Model:
    """Copies of `model`, each with its own value of every parameter that is not `shared`.

    Those gain a leading axis, and `components` becomes a keyword of `fit`.
    """
    model = checked(model)
    if not hasattr(components, "__index__") or components < 1:
        raise ModelError(f"components= is a whole number of at least 1, not {components!r}.")
    listed = shared if isinstance(shared, list | tuple | set) else [shared]
    own = model.params.keys() - {find(param, model.params, "parameters") for param in listed}
    if not own:
        raise ModelError("With every parameter shared, the components are all the same.")
    size = sp.Symbol(unused(model, "components"), integer=True, positive=True)
    k = sp.Idx(unused(model, "k"), size)
    weights = sp.IndexedBase(new_name(model, weight, "weight"))

    def differs(expr: Expr) -> bool:
        written = expr.atoms(sp.Symbol, sp.MatrixSymbol)
        return not set(map(name_of, own)).isdisjoint(map(name_of, written))

    conditions = sp.And.make_args(model.support)
    density = sp.Piecewise((density_of(model), sp.And(*filter(differs, conditions))), (0, True))
    has_cdf = model.cdf is not None and not any(map(differs, conditions))
    return restated(
        model,
        name or f"{model.name}_mixture",
        pdf=sp.Sum(weights[k] * density, k),
        params={weights: Simplex}
        | {s: replace(d, per=(k, *d.per)) if s in own else d for s, d in model.params.items()},
        support=[condition for condition in conditions if not differs(condition)],
        constants={size: components} | model.constants,
        prior=sum(sp.Sum(t, k) if differs(t) else t for t in sp.Add.make_args(model.prior)),
        cdf=sp.Sum(weights[k] * model.cdf, k) if has_cdf else None,
    )
