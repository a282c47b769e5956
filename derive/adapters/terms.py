"""Reading a formula, and holding it to arithmetic on columns.

formulaic evaluates a term as Python. A formula can come from a saved fit, so only
what is listed here may stand in one.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from derive.adapters.optional import require
from derive.runtime.errors import DataError

formulaic = require("formulaic", "frames")
_TRANSFORMS = require("formulaic.transforms", "frames").TRANSFORMS
_without_backticks = require("formulaic.utils.code", "frames").sanitize_variable_names

_MOST_CHARACTERS = 100_000
_SYNTAX = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.keyword)
_LEAVES = (ast.Constant, ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)
_CALLABLE = {
    *_TRANSFORMS.keys() - {"np", "contr"},
    *(f"contr.{name}" for name in vars(_TRANSFORMS["contr"]) if not name.startswith("_")),
    *(f"np.{name}" for name, value in vars(np).items() if isinstance(value, np.ufunc)),
    *(f"np.{name}" for name in ("where", "clip", "round", "pi", "e")),
    "abs",
}


class Terms(NamedTuple):
    left: list[Any]  # formulaic's terms, one for each response
    right: Any  # formulaic's formula
    left_columns: list[str]
    right_columns: list[str]


def parse_formula(text: str, available: Sequence[str]) -> Terms:
    """`available` are the columns that a dot stands for."""
    if len(text) > _MOST_CHARACTERS:
        raise DataError(f"A formula is limited to {_MOST_CHARACTERS} characters.")
    try:
        parsed = formulaic.Formula(text, _context={"__formulaic_variables_available__": available})
        left, right = getattr(parsed, "lhs", []), getattr(parsed, "rhs", parsed)
        if not isinstance(right, formulaic.SimpleFormula) or isinstance(left, tuple):
            raise SyntaxError("parts divided by | are not supported")
        return Terms(list(left), right, _columns(left, available), _columns(right, available))
    except (formulaic.errors.FormulaicError, SyntaxError, RecursionError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        hint = " A name with spaces or signs in it needs `backticks`." * ("backticks" not in cause)
        raise DataError(f"The formula {text[:200]!r} cannot be read: {cause}.{hint}") from error


def _columns(terms: Any, available: Collection[str]) -> list[str]:
    names = []
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method.value == "lookup":
            names.append(factor.expr)
        elif factor.eval_method.value == "python":
            aliases: dict[str, str] = {}
            tree = ast.parse(_without_backticks(factor.expr, {}, aliases), mode="eval")
            found = (aliases.get(name, name) for name in _names_in(tree))
            names += [name for name in found if name in available or name not in _CALLABLE]
    return list(dict.fromkeys(names))


def _names_in(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and not node.id.startswith("__"):
        yield node.id
    elif isinstance(node, ast.Call) and ast.unparse(node.func) in _CALLABLE:
        for argument in (*node.args, *node.keywords):
            if ast.unparse(node.func) == "Q" and isinstance(argument, ast.Constant):
                yield str(argument.value)
            yield from _names_in(argument)
    elif isinstance(node, _SYNTAX):
        for child in ast.iter_child_nodes(node):
            yield from _names_in(child)
    elif not isinstance(node, _LEAVES) and ast.unparse(node) not in _CALLABLE:
        raise SyntaxError(
            f"{ast.unparse(node)} is neither arithmetic, a NumPy function nor one of formulaic's. "
            "Compute it as a column first, or if it is a column's name, put it in `backticks`"
        )
