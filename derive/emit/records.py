"""The code that describes a model's data and parameters to the runtime."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf

from sympy import Expr

from derive.algebra import sums
from derive.algebra.ir import Axis, Index, Kind, Tensor, elements, params_of, tensors
from derive.emit.waves import find_wave
from derive.language.domains import Domain
from derive.language.problem import Problem
from derive.solve.plan import Plan


def coefficients_of(problem: Problem, column: Tensor | Index) -> list[str]:
    if isinstance(column, Index):
        return []
    found = [p.name for p in problem.params if _is_coefficient(problem, p, column)]
    return found if found and _only_in_linear_forms(problem, column) else []


def column_record(problem: Problem, name: str) -> str:
    column, domain = problem.data[name], problem.domains[name]
    if isinstance(column, Index):
        return call("Column", repr(name), axes=_axes([column.axis]), structure=repr("label"))
    coefficients = coefficients_of(problem, column)
    return call(
        "Column",
        repr(name),
        **_domain(domain, column),
        integer=domain.integer and "True",
        coefficients=coefficients and repr(coefficients),
    )


def _users(problem: Problem, leaf: Tensor) -> list[Tensor | None]:
    """The definitions of the log-density that mention `leaf`, with None for the top level."""
    tops = [problem.logpdf, *problem.support]
    found: list[Tensor | None] = [None for top in tops if leaf in _mentioned(top)]
    definitions = {tensor for top in tops for tensor in tensors(top) if tensor.body is not None}
    return found + [tensor for tensor in definitions if leaf in _mentioned(tensor.body)]


def _only_in_linear_forms(problem: Problem, column: Tensor) -> bool:
    """Whether the runtime may change the basis of the column and of its coefficients."""
    return len(column.axes) == 1 and all(
        user is not None
        and user.kind is Kind.SUM
        and sums.is_linear_form(user.body)
        and _is_coefficient(problem, params_of(user.body)[0], column)
        for user in _users(problem, column)
    )


def _is_coefficient(problem: Problem, param: Tensor, column: Tensor) -> bool:
    users = _users(problem, param)
    return (
        problem.domains[param.name].name == "Real"
        and param.axes[-1:] == column.axes
        and bool(users)
        and all(user and sums.is_linear_form(user.body) and column in user.uses for user in users)
    )


def parameter_record(plan: Plan, param: Tensor) -> str:
    problem = plan.problem
    return call(
        "Parameter",
        repr(param.name),
        **_domain(problem.domains[param.name], param),
        pinned=param in plan.pinned and "True",
        frequency=(wave := find_wave(problem, param)) and repr(wave),
        kinked=param in plan.kinked and "True",
    )


def _mentioned(expr: Expr) -> set[Tensor]:
    return {element.tensor for element in elements(expr)}


def call(function: str, *arguments: str, **keywords: object) -> str:
    """A call, without the keywords whose values are empty or False."""
    named = [f"{key}={value}" for key, value in keywords.items() if value]
    return f"{function}({', '.join([*arguments, *named])})"


def listing(items: Iterable[str]) -> str:
    text = ", ".join(items)
    return text and f"[{text}]"


def names_of(params: Iterable[Tensor]) -> str:
    return listing(repr(param.name) for param in params)


def _axes(axes: Iterable[Axis]) -> str:
    return listing(repr(axis.length or axis.name) for axis in axes)


def _domain(domain: Domain, tensor: Tensor) -> dict[str, object]:
    low, high, open_low, open_high = domain.range
    ends = [
        {inf: "np.inf", -inf: "-np.inf"}.get(end, f"{end!r}".removesuffix(".0"))
        for end in (low, high)
    ]
    brackets = "[("[open_low] + "])"[open_high]
    return {
        "within": (low, high) != (-inf, inf) and call("Bounds", *ends, repr(brackets)),
        "axes": _axes(tensor.axes),
        "structure": domain.structure != "entries" and repr(domain.structure),
    }
