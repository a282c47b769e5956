"""Censoring and truncation."""

from __future__ import annotations

import sys
from math import inf
from typing import Any

import sympy as sp
from sympy import Expr, log

from derive.combinators.parts import Name, checked, density_of, is_taken, new_name, restated
from derive.combinators.tails import Tails
from derive.language.domains import Binary, Domain, interval
from derive.language.errors import ModelError
from derive.language.statement import name_of
from derive.model import Model

_LARGEST = sys.float_info.max  # only inf is greater


def censored(
    model: Model,
    side: str = "right",
    *,
    event: Name = "event",
    cdf: Expr | None = None,
    variable: Name | None = None,
    name: str = "",
) -> Model:
    """`model` with a column `event`: 1 where the value was observed, and 0 where it is a limit.

    The true value is then at least the limit for `side="right"`, and at most it for "left".
    """
    if side not in ("right", "left"):
        raise ModelError(f'side= is "right" or "left", not {side!r}. See also interval_censored.')
    model = checked(model)
    tails, observed = Tails(model, variable, cdf), sp.Symbol(new_name(model, event, "event"))
    tail = tails.from_(tails.x) if side == "right" else tails.up_to(tails.x)
    # A limit may lie beyond an edge of the support that a parameter moves.
    support = [sp.Eq(observed, 0) | c if c in tails.moving else c for c in tails.conditions]
    terms = log(tails.density, evaluate=False), log(tail, evaluate=False)
    logpdf = observed * terms[0] + (1 - observed) * terms[1]
    if tails.moving:
        logpdf = sp.Piecewise((terms[0], sp.Eq(observed, 1)), (terms[1], True))
    return restated(
        model,
        name or f"{side}_censored_{model.name}",
        logpdf=logpdf,
        data=model.data | {observed: Binary},
        support=support,
        response=None,
        cdf=None,
    )


def interval_censored(
    model: Model,
    *,
    low: Name = "low",
    high: Name = "high",
    cdf: Expr | None = None,
    variable: Name | None = None,
    name: str = "",
) -> Model:
    """`model` with two columns in place of its variable, between which the value lies.

    Equal ends are an exact value. An open end is inf, or the least value of the domain.
    """
    model = checked(model)
    tails = Tails(model, variable, cdf)
    first, last = sp.Symbol(new_name(model, low, "low")), sp.Symbol(new_name(model, high, "high"))
    bottom, top, *_ = tails.domain.range
    inner = {first.name: tails.domain, last.name: tails.domain}
    tails.domains |= inner  # the open ends have branches of their own
    at_bottom = first < -_LARGEST if bottom == -inf else sp.Eq(first, sp.nsimplify(bottom))
    at_top = last > _LARGEST if top == inf else sp.Eq(last, sp.nsimplify(top))
    exact = sp.Eq(first, last)
    pdf = sp.Piecewise(
        (tails.at(tails.density, first), exact),
        (1, at_bottom & at_top),
        (tails.from_(first), at_top),
        (tails.up_to(last), at_bottom),
        (tails.between(first, last), True),
    )
    ends = tails.domain.range
    columns = {
        first: interval(ends._replace(open_low=False), tails.domain.integer),
        last: interval(ends._replace(open_high=False), tails.domain.integer),
    }
    data: dict[Any, Domain] = {}
    for symbol, domain in model.data.items():
        data |= columns if name_of(symbol) == tails.x.name else {symbol: domain}
    support = [~exact | tails.at(c, first) if c.has(tails.x) else c for c in tails.conditions]
    return restated(
        model,
        name or f"interval_censored_{model.name}",
        pdf=pdf,
        data=data,
        support=[first <= last, *support],
        response=None,
        cdf=None,
    )


def truncated(
    model: Model,
    low: Any = None,
    high: Any = None,
    *,
    cdf: Expr | None = None,
    variable: Name | None = None,
    name: str = "",
) -> Model:
    """`model` given that its variable lies from `low` to `high`, ends included.

    A limit is a number, an expression in the model's symbols, or the name of a new column.
    """
    if low is None and high is None:
        raise ModelError("Give low=, high= or both.")
    model = checked(model)
    tails, data = Tails(model, variable, cdf), dict(model.data)
    low, high = (_limit(end, tails) for end in (low, high))
    for end, closed in ((low, {"open_low": False}), (high, {})):
        if isinstance(end, sp.Symbol) and not is_taken(model, end.name):
            ends = tails.domain.range
            ends = ends._replace(**closed) if ends.low > -inf else ends
            data[end] = interval(ends, tails.domain.integer)
            tails.domains[end.name] = tails.domain
    if low is not None and high is not None and (high - low).is_negative:
        raise ModelError(f"low={low} is above high={high}.")
    within = [tails.x >= low] if low is not None else []
    within += [tails.x <= high] if high is not None else []
    mass = tails.between(low, high)
    return restated(
        model,
        name or f"truncated_{model.name}",
        pdf=tails.at(density_of(model)) / mass,
        data=data,
        support=[tails.at(model.support), *within],
        response=[tails.x],
        cdf=None if tails.cdf is None else tails.between(low, tails.x) / mass,
    )


def _limit(end: Any, tails: Tails) -> Expr | None:
    if isinstance(end, str):
        return sp.Symbol(end)
    try:
        end = end if end is None else sp.sympify(end, strict=True)
    except sp.SympifyError:
        end = sp.nan
    if end is not None and (not isinstance(end, Expr) or end is sp.nan):
        raise ModelError("A limit is a number, a SymPy expression or the name of a new column.")
    if end is None or end.is_infinite:
        return None
    if tails.step and end.is_number and end % 1 != 0 and float(end) % 1:
        raise ModelError(f"{tails.x} takes whole numbers, so the limit {end} must be one.")
    return sp.Integer(end) if end.is_Float and not float(end) % 1 else end
