"""What one symbol may stand for, and how plausible each role is. Costs only order the search."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf

import mpmath
import numpy as np
from mpmath import mpf

from derive.algebra.ir import Tensor
from derive.checker import vocabulary as words
from derive.checker.truth import Truth, Values
from derive.checker.uses import COUNT_LETTERS, DATA_LETTERS, Use, Uses
from derive.checker.values import Value, each, power, stacked

ROWS = "#"
CONSTANT_LETTERS = frozenset({"C", "c", "K", "Z"})
_Change = Callable[[Value], Value]


def _inverse(value: Value) -> Value:
    return stacked([*map(_inverse, value)]) if np.ndim(value) > 2 else power(value, mpf(-1))


def _square(value: Value) -> Value:
    return value * value


def _root(value: Value) -> Value:
    return each(lambda entry: power(entry, mpf(0.5)), value)


def _reciprocal(value: Value) -> Value:
    return each(lambda entry: 1 / entry, value)


# From the model's value to the writer's, and back.
_CHANGES: dict[str, tuple[_Change, _Change]] = {
    "": (lambda value: value, lambda value: value),
    "root": (_root, _square),
    "square": (_square, _root),
    "reciprocal": (_reciprocal, _reciprocal),
    "inverse": (_inverse, _inverse),
    "transposed": (np.transpose, np.transpose),
    "second": (lambda shares: shares[1], lambda share: stacked([1 - share, share])),
    "signs": (lambda bit: bit * 2 - 1, lambda sign: (sign + 1) / 2),
}
_MEANINGS = {
    ROWS: "the number of rows",
    "multiplier": "a Lagrange multiplier",
    "root": "√{}",
    "square": "{}²",
    "reciprocal": "1/{}",
    "inverse": "the inverse of {}",
    "transposed": "{} transposed",
    "second": "{} of class 1",
    "signs": "{} as ±1",
    "one-hot": "{}, one-hot",
    "counts": "the count of each {}",
    "total": "the total of {}",
    "zeros": "the number of zeros in {}",
}
_PARTS = {"intercept": 0, "slope": -1, "slopes": slice(1, None)}
# The letters that are customary for a parameter of each name, the most usual first.
_CUSTOM = {
    "mu": "μ m θ",
    "loc": "μ θ m a x_0",
    "sigma2": "σ s v τ",
    "scale": "σ b λ θ β η γ s",
    "shape": "α k κ a β γ r",
    "rate": "λ β θ μ b",
    "p": "p θ π φ μ q",
    "prior": "π φ p",
    "weight": "π w α φ",
    "beta": "β w θ W b Θ",
    "Sigma": "Σ C V",
    "low": "a α θ_1",
    "high": "b θ β θ_2",
    "xm": "x_m x_min x_0 m k θ σ",
    "alpha": "α a",
    "a": "α a",
    "b": "β b",
    "df": "ν",
}
_INTERCEPTS = frozenset({"b", "c", "α", "a"})


@dataclass(frozen=True)
class View:
    """A symbol's value in terms of the model's `source`."""

    kind: str  # param, data, statistic, size, constant or multiplier
    source: str
    axes: tuple[str, ...] = ()  # that its subscripts run over
    how: str = ""
    part: str = ""  # of the coefficients, or of the design's columns
    origins: tuple[int, ...] = ()  # the first value of each subscript
    offset: int = 0

    @property
    def meaning(self) -> str:
        if self.kind in ("size", "multiplier"):
            return _MEANINGS.get(self.source, f"the size {self.source}")
        whole = _MEANINGS.get(self.how, "{}").format(self.source)
        return f"the {self.part} of {whole}" if self.part and self.kind == "param" else whole

    def read(self, values: Values, first_class: int) -> Value:
        if self.kind == "size":
            return mpf(values[ROWS + self.source.strip(ROWS)] + self.offset)
        value = values[self.source]
        if self.part:
            value = np.asarray(value[..., _PARTS[self.part]])[()]
        if self.how in ("one-hot", "counts"):
            classes = range(values.get(ROWS + self.axes[-1], 2))
            table = stacked([[mpf(label == k) for k in classes] for label in value])
            return table if self.how == "one-hot" else table.sum(axis=0)
        if self.how in ("total", "zeros"):
            return mpmath.fsum(value if self.how == "total" else 1 - value)
        return value + first_class if self.how == "label" else _CHANGES[self.how][0](value)

    def written(self, values: Values, value: Value, first_class: int) -> Value:
        """The model's value of `source` when the symbol has this value."""
        value = value - first_class if self.how == "label" else _CHANGES[self.how][1](value)
        if not self.part:
            return value
        whole = values[self.source].copy()
        whole[..., _PARTS[self.part]] = value
        return whole


Role = tuple[float, View | None]


def roles(truth: Truth, name: str, use: Use, uses: Uses) -> Iterator[Role]:
    ends = {tree.args[-(tree.op == "add")].text for tree in uses.trees if tree.op in ("add", "mul")}
    is_spare = name in CONSTANT_LETTERS & ends and not use.target
    is_only_named = use.target and not use.computed
    yield (0 if is_spare else 0.9 if is_only_named else 4 if use.target or use.limits else 3), None
    if not use.depth and not use.target:
        yield from _sizes(truth, name, use)
    if use.limits:
        return
    if not use.target:
        yield from _data(truth, name, use, uses)
    is_per_row = "i" in use.letters and not use.target
    if not is_per_row and name not in DATA_LETTERS | {"n", "N", "n[]", "N[]"}:
        for param in truth.params.values():
            for cost, view in _parameter(truth, param, name, use):
                is_vector = view and view.axes and truth.design and not use.depth
                yield cost + bool(is_vector and not uses.has_vectors) / 2, view
    for constant in sorted(set(truth.constants) - set(truth.axes)):
        if not use.depth and not use.target:
            is_named = name in (constant, words.GREEK.get(constant))
            if is_named or truth.problem.constants[constant]:
                yield (0 if is_named else 2), View("constant", constant)
    if name in tuple("λανηγμβ") and any(truth.structure(p) == "simplex" for p in truth.params):
        yield (0.5 if name == "λ" else 1.5), View("multiplier", "multiplier")


def _sizes(truth: Truth, name: str, use: Use) -> Iterator[Role]:
    over_rows = bool(use.limits & {"i", "n", "ι", "t"})
    if name in COUNT_LETTERS | {"T"} or use.limits:
        is_usual = name in "nN" or (over_rows and name not in "Kkd")
        yield (0 if is_usual else 1), View("size", ROWS)
    for axis in truth.axes:
        usual = (
            ("dp" if truth.design and not use.limits else "dDp")
            if axis in truth.features
            else "KCk"
        )
        if name in tuple(usual) or name == axis:
            yield 0, View("size", axis)
        elif use.limits or name in "mMkJV":
            yield 1 + over_rows, View("size", axis)


def _data(truth: Truth, name: str, use: Use, uses: Uses) -> Iterator[Role]:
    letter = name.removesuffix("[]")
    is_latin = letter.isascii() and letter not in ("e", "p", "H", "I")
    is_data = letter in DATA_LETTERS
    by_row = bool(use.letters - set("klc")) or bool(use.literals and is_data)
    for source, column in truth.columns.items():
        axes = (ROWS, *(axis.name for axis in column.axes))
        if letter.lower() == source.lower() or letter == words.GREEK.get(source):
            cost = 0.0
        elif by_row and (is_latin or letter in "δφθτξ"):
            cost = 0.5 if is_data and len(truth.problem.data) == 1 else 1.2
        elif is_data or (letter in "Φ" and source == truth.design):
            cost = 1.3
        else:
            cost = 1.1 if is_latin and column.integer and not use.depth and len(name) == 1 else inf
        is_bit = column.integer and column.range.high == 1
        if use.depth <= len(axes) and cost < inf:
            yield cost, View("data", source, axes)
            if is_bit and uses.passage.says(r"\{\s*(-1\s*,\s*\+?1|\+?1\s*,\s*-1)\s*\\?\}|\\pm\s*1"):
                yield cost - 0.1, View("data", source, axes, "signs")
        if column.axes or source not in truth.response:
            continue
        if (
            not use.depth
            and (is_latin or "_" in name or name == "H")
            and not truth.design
            and name not in "nN"
        ):
            counts_zeros = name[-1] in "0Ttf"
            yield (
                1.4 + counts_zeros / 5 + (not column.integer),
                View("statistic", source, (), "total"),
            )
            if is_bit:
                yield 1.6 - counts_zeros / 5, View("statistic", source, (), "zeros")
        if is_bit and name.endswith("[]") and use.literals <= {0, 1} and not use.letters:
            yield 0.5, View("statistic", source, ("bit",), "counts", origins=(0,))
    for source, label in truth.labels.items():
        axis, cost = label.axis.name, 0 if letter.lower() == source.lower() else 1
        if use.depth <= 1 and is_latin and name == letter and (by_row or is_data):
            yield cost, View("data", source, (ROWS,), "label")
        if use.depth != 1 and is_latin and (is_data or by_row or letter == "T"):
            yield cost + 0.2, View("data", source, (ROWS, axis), "one-hot")
        if use.depth == 1 and is_latin and (name != letter or not truth.features):
            yield (0 if name != letter else 1.1), View("statistic", source, (axis,), "counts")


def _parameter(truth: Truth, param: Tensor, name: str, use: Use) -> Iterator[Role]:
    axes = tuple(axis.name for axis in param.axes)
    stem = param.name.rstrip("0123456789")
    custom = [*_CUSTOM.get(param.name, "").split(), words.GREEK.get(stem, stem), param.name]
    letter = name.partition("_")[0]
    cost = 0.05 * custom.index(name) if name in custom else 1 if letter in custom else 2
    cost = -1 if name == param.name and len(name) > 1 else min(cost, 0.8) if name == "θ" else cost
    cost += 0.4 * (not use.target) - 0.5 * (use.called == param.name.lower())
    if use.depth > len(axes):
        return
    if param.symmetric:
        if letter[0].isupper():
            yield cost, View("param", param.name, axes)
            yield (0.2 if letter in "ΛΩΘKP" else 3), View("param", param.name, axes, "inverse")
        return
    if letter == "Σ":
        return
    is_squared = param.name.endswith("2") and param.range.low == 0
    is_scalar = not use.depth and not set(axes) <= truth.features
    cost += is_scalar * (not truth.design)
    if not (is_squared and letter in "σs"):
        yield cost, View("param", param.name, axes)
    if len(axes) == 2:
        yield cost + 0.3, View("param", param.name, axes[::-1], "transposed")
    if truth.structure(param.name) == "simplex":
        if is_scalar and len(axes) == 1:
            yield cost - 0.5, View("param", param.name, (), "second")
    elif param.range.low == 0 and param.range.high == inf:
        if is_squared:
            yield cost + (letter not in "σs"), View("param", param.name, axes, "root")
        is_called = (
            use.called in ("mean", "scale", "rate", "precision") and use.called != param.name
        )
        if letter != "σ" and name != param.name:
            yield (
                min(cost, 1) + 1.2 - is_called + (name == custom[0] and not is_called),
                View("param", param.name, axes, "reciprocal"),
            )
    if truth.design and axes and axes[-1] in truth.features:
        is_offset = name in _INTERCEPTS or name.endswith("_0")
        if use.depth < len(axes):
            yield (
                (0.3 if is_offset else 4.5),
                View("param", param.name, axes[:-1], part="intercept"),
            )
        yield cost + 0.3 + is_offset, View("param", param.name, axes, part="slopes")
        if len(axes) == 1 and not use.depth:
            yield min(cost, 1) + 0.35, View("param", param.name, (), part="slope")
