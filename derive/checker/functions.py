"""Testing a hand-coded NumPy function against the model, at small random data sets."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from derive.checker.steps import Counterexample, Step, Verdict
from derive.checker.truth import Layout, Truth, Values

_POINTS, _SEEDS = 3, 12
_TOLERANCES = {"estimator": 1e-4}  # which may iterate; a formula is held to 1e-7
Arrays = dict[str, Any]
Call = Callable[[Arrays, Arrays], Any]


def check_function(truth: Truth, role: str, function: Callable[..., Any], line: int) -> Step:
    """The function is right if it is so under any one of the usual ways to call it."""
    cases = list(_cases(truth, role))
    if not cases:
        return Step(line, Verdict.UNREAD, "Not checked: no small data set had a maximum.")
    failures: list[Step] = []
    errors: list[Exception] = []
    for call in _calls(truth, role, function):
        try:
            with np.errstate(all="ignore"):
                found = [_flat(truth, call(params, data)) for params, data, _ in cases]
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            errors.append(error)
            continue
        failure = _compared(role, cases, found, line)
        if failure is None:
            return Step(line, Verdict.RIGHT, f"This is the {role}.")
        failures.append(failure)
    if not failures:
        raise errors[0]
    return max(failures, key=lambda step: (bool(step.cause), bool(step.counterexample)))


def _cases(truth: Truth, role: str) -> Iterator[tuple[Arrays, Arrays, Any]]:
    """Parameters, data with any column of ones included, and the right answer."""
    count = 0
    for seed in range(_SEEDS):
        values = (truth.optimum if role == "estimator" else truth.draw)(Layout(), seed)
        if values and count < _POINTS:
            count += 1
            params, data = _arrays(values, truth.params), _arrays(values, truth.problem.data)
            data |= {name: data[name].astype(int) for name in truth.labels}
            for pinned in truth.model.plan.pinned:
                params[pinned.name] -= params[pinned.name][0]
            if role == "estimator":
                yield params, data, _flat(truth, params)
            else:
                reference = getattr(truth.model.compile(), role)
                yield params, data, np.ravel(reference(params, *_as_fitted(truth, data).values()))


def _arrays(values: Values, names: Mapping[str, object]) -> Arrays:
    return {name: np.array(values[name], dtype=float)[()] for name in names}


def _as_fitted(truth: Truth, data: Arrays) -> Arrays:
    return {
        name: column[:, 1:] if name == truth.design else column for name, column in data.items()
    }


def _calls(truth: Truth, role: str, function: Callable[..., Any]) -> Iterator[Call]:
    """As a generated module is called, by the model's names, or with one flat vector."""
    try:
        named = list(inspect.signature(function).parameters)
    except ValueError:  # a built-in
        named = []
    wanted = [name for name in named if name in truth.problem.domains]
    by_name = bool(set(wanted) & set(truth.params)) and set(truth.problem.data) <= set(wanted)
    for columns in (lambda data: _as_fitted(truth, data), dict)[: 1 + bool(truth.design)]:
        styles: list[Callable[[Arrays, Arrays], Any]] = [
            lambda params, data: function(dict(params), *data.values()),
            lambda params, data: function(*params.values(), *data.values()),
            lambda params, data: function(_flat(truth, params), *data.values()),
        ]
        if role == "estimator":
            styles = [lambda params, data: function(*data.values())]
        elif by_name:
            styles = [lambda params, data: function(**{n: (params | data)[n] for n in wanted})]
        for style in styles:
            yield lambda params, data, style=style, columns=columns: style(  # type: ignore[misc]
                *({k: np.copy(a)[()] for k, a in d.items()} for d in (params, columns(data)))
            )


def _flat(truth: Truth, result: Any) -> Any:
    result = getattr(result, "params", result)
    if isinstance(result, Mapping):
        result = [result[name] for name in truth.params]
    parts = result if isinstance(result, list | tuple) else [result]
    return np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in parts])


def _compared(
    role: str, cases: list[tuple[Arrays, Arrays, Any]], found: list[Any], line: int
) -> Step | None:
    tolerance = _TOLERANCES.get(role, 1e-7)
    for (params, data, expected), result in zip(cases, found, strict=True):
        if result.shape != expected.shape:
            sizes = f"It returns {result.size} numbers, where {expected.size} are needed."
            return Step(line, Verdict.WRONG, f"This is not the {role}. {sizes}")
        if not np.allclose(result, expected, rtol=tolerance, atol=tolerance):
            given = data if role == "estimator" else data | params
            values = {name: _shown(value) for name, value in given.items()}
            example = Counterexample(values, _shown(result), _shown(expected))
            cause = _cause(result, expected, len(next(iter(data.values()))))
            return Step(line, Verdict.WRONG, f"This is not the {role}.", "", example, cause)
    return None


def _cause(found: Any, expected: Any, rows: int) -> str:
    wrong = ~np.isclose(found, expected, rtol=1e-4)
    where = "" if wrong.all() else f" in entry {', '.join(map(str, np.flatnonzero(wrong)[:6]))}"
    factors = {
        "a sign": -1,
        "an extra factor of 2": 2,
        "a lost factor of 2": 1 / 2,
        "a mean for a sum": 1 / rows,
        "a sum for a mean": rows,
        "n - 1 for n": rows / (rows - 1),
    }
    for cause, factor in factors.items():
        if wrong.any() and np.allclose(found[wrong], factor * expected[wrong], rtol=1e-4):
            return cause + where
    return ""


def _shown(value: Any) -> str:
    return str(np.round(value, 5).tolist())
