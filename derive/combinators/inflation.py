"""Zero inflation."""

from __future__ import annotations

import sympy as sp

from derive.combinators.parts import (
    Name,
    checked,
    density_of,
    new_name,
    replaced,
    restated,
    variable_of,
)
from derive.language.domains import Unit, interval
from derive.language.errors import ModelError
from derive.language.statement import name_of
from derive.model import Model


def zero_inflated(
    model: Model, *, inflation: Name = "inflation", variable: Name | None = None, name: str = ""
) -> Model:
    """`model` with a parameter `inflation`, the chance of a 0 that does not come from it.

    Where `model` itself gives no zeros (it is continuous, or truncated) this is a hurdle model.
    """
    model = checked(model)
    x, extra = variable_of(model, variable), sp.Symbol(new_name(model, inflation, "inflation"))
    domain = model.problem.domains[x.name]
    ends = domain.range
    if ends.low > domain.integer or ends.high < 0:
        raise ModelError(f"The domain of {x}, {domain}, does not reach 0.")
    density, support = (replaced(expr, x, x) for expr in (density_of(model), model.support))
    zero, at_zero = sp.S.Zero, sp.S.Zero
    if domain.integer and ends.low <= 0 and (possible := replaced(support, x, zero)) != sp.false:
        at_zero = sp.Piecewise((replaced(density, x, zero), possible), (0, True))
    if ends.low >= 0:
        domain = interval(ends._replace(low=0, open_low=False), domain.integer)
    has_cdf = model.cdf is not None and ends.low == 0 and support is sp.true
    return restated(
        model,
        name or f"zero_inflated_{model.name}",
        pdf=sp.Piecewise(
            (extra + (1 - extra) * at_zero, sp.Eq(x, 0)), ((1 - extra) * density, True)
        ),
        data=dict((x, domain) if name_of(s) == x.name else (s, d) for s, d in model.data.items()),
        params=model.params | {extra: Unit},
        support=[sp.Eq(x, 0) | c if c.has(x) else c for c in sp.And.make_args(support)],
        response=[x],
        cdf=extra + (1 - extra) * model.cdf if has_cdf else None,
    )
