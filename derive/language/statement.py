"""A model as its author stated it, checked for the mistakes that need no algebra to see."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy import Expr

from derive.language.distributions import density_and_support, distribution_in
from derive.language.domains import Domain, as_domain
from derive.language.errors import ModelError, quoted

MAX_NODES = 5000
MAX_DEPTH = 60
MAX_DECLARED_PARAMS = 40

_SYMBOLS = (sp.Symbol, sp.IndexedBase, sp.MatrixSymbol, sp.Idx)


def name_of(symbol: sp.Basic) -> str:
    return str(symbol.name)


class Statement:
    """The log-density of one row, with the domains of its data and parameters."""

    def __init__(
        self,
        name: str,
        *,
        logpdf: Any = None,
        pdf: Any = None,
        data: Mapping[Any, Any],
        params: Mapping[Any, Any],
        support: Any = None,
        response: Any = None,
        constants: Mapping[Any, float] | None = None,
        prior: Any = None,
        cdf: Any = None,
        description: str = "",
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ModelError(f"A model's name is a non-empty string, not {name!r}.")
        if (logpdf is None) == (pdf is None):
            raise ModelError("Give exactly one of logpdf= and pdf=.")
        if not isinstance(description, str):
            raise ModelError(f"description= takes a string, not {type(description).__name__}.")
        self.name = name
        self.description = description
        self.data = _domains(data, "data", forbidden=("positive_definite",))
        self.params = _domains(params, "params", forbidden=("label", "design"))
        self.support = _condition(support)
        self.response = tuple(_listed(response))
        if (distribution := distribution_in(pdf)) is not None:
            pdf, within = density_and_support(distribution, self._variable_of(pdf))
            self.support = sp.And(self.support, within)
        self.pdf = None if pdf is None else _expression(pdf, "pdf")
        self.logpdf: Expr = (
            _expression(logpdf, "logpdf") if pdf is None else sp.log(self.pdf, evaluate=False)
        )
        self.constants = _constants(constants or {})
        self.prior: Expr = sp.S.Zero if prior is None else _expression(prior, "prior")
        self.cdf: Expr | None = None if cdf is None else _expression(cdf, "cdf")
        self._check_declarations()
        self._completed()

    def _completed(self) -> None:
        """Runs once the statement is whole."""

    def _variable_of(self, distribution: Any) -> sp.Symbol:
        """The datum that a `sympy.stats` distribution is the distribution of."""
        named = [x for x in self.data if name_of(x) == getattr(distribution, "name", None)]
        mentioned = getattr(distribution, "pspace", distribution).atoms(sp.Symbol, sp.IndexedBase)
        unused = [x for x in self.data if x not in mentioned and isinstance(x, sp.Symbol)]
        for candidates in (named, self.response, unused):
            if len(candidates) == 1 and isinstance(candidates[0], sp.Symbol):
                return candidates[0]
        raise ModelError(
            f"Which of the data has the distribution {quoted(distribution)}? Name it in response=."
        )

    def _check_declarations(self) -> None:
        names = [name_of(symbol) for symbol in (*self.data, *self.params, *self.constants)]
        for name in names:
            if names.count(name) > 1:
                raise ModelError(f"{name} is declared twice among data, params and constants.")
        if len(self.params) > MAX_DECLARED_PARAMS:
            raise ModelError(
                f"The model declares {len(self.params)} parameters, and the limit is "
                f"{MAX_DECLARED_PARAMS}. State them as one vector, with IndexedBase."
            )
        for symbol, domain in self.params.items():
            if domain.integer:
                raise ModelError(
                    f"The parameter {symbol} has the domain {domain}, which has no derivative. "
                    "Declare it in constants= and compare the fits at several values."
                )
        for symbol in self.response:
            if not isinstance(symbol, _SYMBOLS) or name_of(symbol) not in map(name_of, self.data):
                raise ModelError(f"response={symbol} is not one of the data.")


def _listed(value: Any) -> Sequence[Any]:
    if value is None:
        return ()
    return list(value) if isinstance(value, list | tuple) else [value]


def _expression(value: Any, argument: str) -> Expr:
    if isinstance(value, int | float):
        value = sp.S(value)
    if isinstance(value, sp.MatrixBase) and value.shape == (1, 1):
        value = value[0, 0]
    if distribution_in(value) is not None:
        raise ModelError(f"Give a sympy.stats distribution as pdf=, not as {argument}=.")
    if not isinstance(value, Expr):
        raise ModelError(f"{argument}= takes a SymPy expression, not {type(value).__name__}.")
    _check_size(value, argument)
    return value


def _check_size(expr: sp.Basic, argument: str) -> None:
    pending, nodes = [(expr, 1)], 0
    while pending:
        node, depth = pending.pop()
        nodes += 1
        if nodes > MAX_NODES or depth > MAX_DEPTH:
            raise ModelError(
                f"{argument}= is past the limit of {MAX_NODES} terms and operations, "
                f"nested at most {MAX_DEPTH} deep."
            )
        if not isinstance(node, _SYMBOLS):
            pending += [(part, depth + 1) for part in node.args]


def _condition(value: Any) -> Expr:
    conditions = _listed(value)
    for condition in conditions:
        if condition is not True and not isinstance(condition, sp.logic.boolalg.Boolean):
            raise ModelError(
                f"support= takes a SymPy condition such as x >= theta, not {condition!r}. "
                "Write Eq(a, b) for equality, and join conditions with &."
            )
        _check_size(sp.S(condition), "support")
    support = sp.And(*conditions)
    if support is sp.false:
        raise ModelError("support= is never true.")
    return support


def _domains(declared: Any, argument: str, forbidden: tuple[str, ...]) -> dict[Any, Domain]:
    if not isinstance(declared, Mapping) or not declared:
        raise ModelError(f"{argument}= maps at least one symbol to its domain, as in {{x: Real}}.")
    domains = {}
    for symbol, value in declared.items():
        if not isinstance(symbol, _SYMBOLS):
            raise ModelError(f"{symbol!r} in {argument}= is not a SymPy symbol.")
        domains[symbol] = domain = as_domain(value, symbol)
        if domain.structure in forbidden:
            raise ModelError(f"{domain} cannot be the domain of {symbol} in {argument}=.")
        if isinstance(symbol, sp.Idx) != (domain.structure == "label"):
            raise ModelError(
                f"{symbol} is declared {domain}, but a Label, and nothing else, is an Idx "
                "with a size, such as Idx('c', K)."
            )
    return domains


def _constants(declared: Mapping[Any, Any]) -> dict[Any, float]:
    if not isinstance(declared, Mapping):
        raise ModelError("constants= maps each symbol to its default, as in {m: 10}.")
    constants = {}
    for symbol, default in declared.items():
        if not isinstance(symbol, sp.Symbol):
            raise ModelError(f"{symbol!r} in constants= is not a SymPy symbol.")
        try:
            constants[symbol] = int(default) if int(default) == default else float(default)
        except (TypeError, ValueError, OverflowError) as error:
            raise ModelError(f"The constant {symbol} needs a number, not {default!r}.") from error
    return constants
