"""`derive.check`: a gradient, a Hessian or an estimator, tested from Python."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import mpmath
import sympy as sp

from derive.checker.functions import check_function
from derive.checker.notes import judged, truth_of
from derive.checker.report import Part, Report
from derive.checker.sources import Formula, Section
from derive.checker.statements import Chain, Passage, Side, read_passages
from derive.checker.symbolic import ROW, from_sympy
from derive.checker.tree import Node, Unreadable, free_subscripts, reduction, symbol
from derive.checker.truth import Truth
from derive.checker.values import DIGITS
from derive.model import Model

_ANNOUNCEMENTS = {
    "loglik": "The log-likelihood is",
    "gradient": "The gradient is",
    "hessian": "The Hessian is",
    "estimator": "The estimate is",
}


def check(
    model: Model | str,
    *,
    loglik: Any = None,
    gradient: Any = None,
    hessian: Any = None,
    estimator: Any = None,
) -> Report:
    """Test formulas or code against a model. The report is true if all of them are right.

    Each argument is LaTeX, a SymPy expression, a mapping from parameters to either (from pairs of
    parameters for `hessian`), a list of formulas, or a function that is called as its namesake in
    a generated module is. The report numbers the formulas as its lines.
    """
    given = {"loglik": loglik, "gradient": gradient, "hessian": hessian, "estimator": estimator}
    entries = [(role, *entry) for role, value in given.items() for entry in _entries(value)]
    if not entries:
        raise TypeError("Give at least one of loglik=, gradient=, hessian= and estimator=.")
    truth, steps = truth_of(model), []
    passage = Passage(1, "", "")
    with mpmath.workdps(DIGITS):
        for line, (role, names, value) in enumerate(entries, start=1):
            if callable(value) and not isinstance(value, sp.Basic):
                steps.append(check_function(truth, role, value, line))
            else:
                passage.chains += _chains(truth, role, names, value, line)
        parts = judged([passage], truth)
    part = parts[0] if parts else Part(1, truth.model.name, "given", {}, [])
    steps = sorted(part.steps + steps, key=lambda step: step.line)
    return Report("formula", [replace(part, steps=steps)])


def _entries(value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        for key, entry in value.items():
            yield tuple(map(str, key if isinstance(key, tuple) else (key,))), entry
    elif isinstance(value, list | tuple):
        yield from (((), entry) for entry in value)
    elif value is not None:
        yield (), value


def _chains(truth: Truth, role: str, names: tuple[str, ...], value: Any, line: int) -> list[Chain]:
    unknown = [name for name in names if name not in truth.params]
    if unknown:
        raise ValueError(f"{unknown[0]} is not one of the parameters: {', '.join(truth.params)}.")
    if names and len(names) != 1 + (role == "hessian"):
        raise ValueError(f"The keys of {role}= are {'pairs of ' * (role == 'hessian')}parameters.")
    if isinstance(value, str):
        formula = Formula(
            " ".join(value.replace("$", " ").split()), line, True, _ANNOUNCEMENTS[role]
        )
        chains = read_passages([Section(line, formulas=[formula])], {})[0].chains
    else:
        chains = [Chain([_side(truth, role, value, line)], True, _ANNOUNCEMENTS[role], line)]
    for chain in chains:
        if len(chain.sides) == 1:
            chain.aside = False
            if names:
                head = _head(truth, role, names, chain.head)
                chain.sides = [Side("", line, (head,)), replace(chain.sides[0], relation="=")]
    if role == "estimator" and chains and len(chains[0].sides) == 1:
        # The formula need not mention a parameter, so name them all, as ℓ(θ) would.
        mention = Node("apply", (symbol("ℓ"), *map(symbol, truth.params)))
        chains.append(Chain([Side("", line, (mention,))], True, "", line))
    return chains


def _side(truth: Truth, role: str, value: Any, line: int) -> Side:
    try:
        tree = from_sympy(value, truth)
    except Unreadable as error:
        return Side("", line, (), str(error))
    except sp.SympifyError:
        raise TypeError(f"{role}= takes LaTeX, SymPy or a function, not {value!r}.") from None
    # As in a model's logpdf, a formula for one row stands for its sum over rows.
    is_total = ROW.text not in free_subscripts(tree) and tree.names & {"n", ROW.text}
    is_of_a_row = role != "estimator" and not is_total
    return Side("", line, (reduction("sum", tree, ROW) if is_of_a_row else tree,))


def _head(truth: Truth, role: str, names: tuple[str, ...], side: Node) -> Node:
    """The left side, with the free subscripts of the right: j for features, k for classes."""
    free = sorted(free_subscripts(side) - {ROW.text})
    targets = []
    for name in names:
        subscripts = []
        for axis in truth.params[name].axes:
            fitting = [s for s in free if (s[0] in "jlm") == (axis.name in truth.features)]
            subscripts += [symbol(free.pop(free.index(letter))) for letter in fitting[:1]]
        targets.append(symbol(name, *subscripts))
    if role == "estimator":
        return replace(targets[0], mark="hat")
    return Node("diff", (symbol("ℓ"), *targets))
