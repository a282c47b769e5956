"""What the combinators share: finding a model's symbols, and restating it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy import Expr

from derive.language.errors import ModelError
from derive.language.statement import name_of
from derive.model import Model

Name = Any  # a string, or a SymPy symbol of that name


def checked(model: object) -> Model:
    """`model`, or the one that a module such as `derive.models.gamma` defines."""
    model = getattr(model, "model", model)
    if not isinstance(model, Model):
        raise ModelError(
            f"A Model is needed, not {type(model).__name__}. The shipped ones are in derive.models."
        )
    return model


def restated(model: Model, name: str, **changes: Any) -> Model:
    density = {"logpdf": model.logpdf} if model.pdf is None else {"pdf": model.pdf}
    kept = ("data", "params", "support", "response", "constants", "prior", "cdf")
    arguments = {} if changes.keys() & {"pdf", "logpdf"} else density
    return Model(name, **arguments | {key: getattr(model, key) for key in kept} | changes)


def density_of(model: Model) -> Expr:
    return sp.exp(model.logpdf) if model.pdf is None else model.pdf


def text_of(name: Name) -> str:
    if not isinstance(name, str | sp.Symbol | sp.IndexedBase | sp.MatrixSymbol):
        raise ModelError(f"{name!r} is neither a name nor a SymPy symbol.")
    return name if isinstance(name, str) else name_of(name)


def find(name: Name, among: Iterable[sp.Basic], what: str) -> Any:
    symbols = {name_of(symbol): symbol for symbol in among}
    if text_of(name) not in symbols:
        raise ModelError(f"{name} is not among the model's {what}: {', '.join(symbols)}.")
    return symbols[text_of(name)]


def is_taken(model: Model, name: str) -> bool:
    written = sp.Tuple(model.logpdf, model.prior).atoms(sp.Symbol)
    return name in map(name_of, (*model.data, *model.params, *model.constants, *written))


def new_name(model: Model, name: Name, keyword: str) -> str:
    if is_taken(model, text_of(name)):
        raise ModelError(f"The model already has a symbol {name}. Choose another with {keyword}=.")
    return text_of(name)


def unused(model: Model, stem: str) -> str:
    """A name for an index or a size, which the user need not choose."""
    return unused(model, f"{stem}_") if is_taken(model, stem) else stem


def variable_of(model: Model, variable: Name | None) -> sp.Symbol:
    """The scalar datum that the model is a distribution of."""
    candidates = [variable] if variable is not None else model.response or list(model.data)
    if len(candidates) == 1:
        found = find(candidates[0], model.data, "data")
        if isinstance(found, sp.Symbol):
            return sp.Symbol(name_of(found))
    raise ModelError(
        f"The model {model.name} is not declared as the distribution of one scalar. Name it with "
        "response= in the model, or variable= here. To censor as well, censor last."
    )


def replaced(expr: Any, symbol: sp.Basic, value: Expr) -> Any:
    """`expr` with `value` for every symbol of that name, whatever its assumptions."""
    namesakes = [found for found in expr.atoms(sp.Symbol) if name_of(found) == name_of(symbol)]
    return expr.xreplace(dict.fromkeys(namesakes, value))
