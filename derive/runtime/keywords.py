"""Passing data and constants by declared names that cannot be Python arguments."""

from __future__ import annotations

import functools
import inspect
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any


def with_declared_names(variables: Mapping[str, str], function: Callable[..., Any]) -> Any:
    """`function`, taking each declared name as a keyword for the variable that stands for it.

    A name that is also an option, such as `weights`, means the option once its variable is given.
    """
    signature = inspect.signature(function)
    # Python normalises a keyword that is typed in a call: µ, the micro sign, arrives as μ.
    variables = {unicodedata.normalize("NFKC", n): v for n, v in variables.items()} | {**variables}

    @functools.wraps(function)
    def renaming(*arguments: Any, **keywords: Any) -> Any:
        given = {*signature.bind_partial(*arguments).arguments, *keywords}
        for name, variable in variables.items():
            if name in keywords and variable not in given:
                keywords[variable] = keywords.pop(name)
        return function(*arguments, **keywords)

    return renaming
