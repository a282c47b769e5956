"""Python names for tensors, from what each one is."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import Element, Kind, Tensor, elements, has_data, is_kind, params_of
from derive.algebra.layout import fraction, signed_terms

_LONGEST = 30
_ROW_PREFIXES = {
    Kind.ROW_SUM: "sum",
    Kind.ROW_LOGSUMEXP: "logsumexp",
    Kind.ROW_MIN: "min",
    Kind.ROW_MAX: "max",
}
_POWERS = {2: "squared", 3: "cubed"}
_RELATIONS = {"==": "is", "!=": "is_not", "<": "below", ">": "above", "<=": "upto", ">=": "from"}


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def identifier(name: str) -> str:
    """A plain ASCII identifier for any name: β gives beta, and lambda gives lambda_."""
    spelt = "".join(map(_spelt, unicodedata.normalize("NFKD", name)))
    spelt = re.sub(r"[^A-Za-z0-9]+", "_", spelt).strip("_") or "value"
    spelt = f"value_{spelt}" if spelt[0].isdigit() else spelt
    return spelt + "_" * (keyword.iskeyword(spelt) or spelt in ("l", "O", "I"))


def _spelt(character: str) -> str:
    words = unicodedata.name(character, "").split()
    if words[:1] != ["GREEK"]:
        return character
    letter = words[-1].lower().replace("lamda", "lambda")
    return letter.capitalize() if "CAPITAL" in words else letter


class Namer:
    """Gives each tensor of a module one name, which nothing else in the module has."""

    def __init__(self, reserved: Iterable[str], functions: Collection[str]) -> None:
        self._functions = functions
        self._taken = {*reserved, *keyword.kwlist}
        self._names: dict[object, str] = {}
        self.role = "loglik"  # what is being written, for values with no short description

    def declared(self, name: str) -> str:
        """The variable for one of the user's own symbols."""
        if name not in self._names:
            chosen = identifier(name)
            while chosen in self._taken:
                chosen += "_"
            self._claim(name, chosen)
        return self._names[name]

    def unique(self, wanted: str) -> str:
        chosen, number = wanted, 1
        while chosen in self._taken:
            number += 1
            chosen = f"{wanted}_{number}"
        self._taken.add(chosen)
        return chosen

    def function(self, wanted: str) -> str:
        """A top-level name, which the runtime below it in a standalone file must not have."""
        return self.unique(wanted + "_" * (wanted in self._functions))

    def __call__(self, tensor: Tensor) -> str:
        if tensor.kind is Kind.SLOPE:
            return f"{self.declared(tensor.name)}_is_slope"
        if tensor.body is None:
            return self.declared(tensor.name)
        if tensor not in self._names:
            candidates = [name for name in self._candidates(tensor) if len(name) <= _LONGEST]
            free = [name for name in candidates[:2] if name not in self._taken]
            fallback = f"{self.role}_{'sum' if not tensor.per_row else 'term'}"
            self._claim(tensor, self.unique((free or candidates or [fallback])[0]))
        return self._names[tensor]

    def _claim(self, key: object, name: str) -> None:
        self._names[key] = name
        self._taken.add(name)

    def _candidates(self, tensor: Tensor) -> list[str]:
        body = tensor.body
        if body == 1:
            return ["n"]
        if tensor.kind is Kind.LET:
            return self._for_value(tensor)
        if tensor.kind is Kind.ROW_SUM:
            return self._for_row_sum(tensor)
        if tensor.kind is Kind.ROW_QUANTILE:
            return ["median" if body[2] == sp.S.Half else "quantile"]
        described = self.describe(body)
        if tensor.kind in _ROW_PREFIXES:
            return [f"{_ROW_PREFIXES[tensor.kind]}_{described}"]
        if tensor.kind is Kind.SUM:
            return self._for_sum(tensor)
        return {
            Kind.INDICATOR: [described, "in_branch"],
            Kind.LOGSUMEXP: ["log_total"],
            Kind.INVERSE: [f"{described}_inverse", "inverse"],
            Kind.LOGDET: [f"log_det_{described}", "log_det"],
        }[tensor.kind]

    def _for_value(self, tensor: Tensor) -> list[str]:
        body = tensor.body
        if tensor.name == sums.RESIDUAL:
            observed = [term for term in body.args if has_data(term) and not params_of(term)]
            return ["residual", f"{self.describe(observed[0])}_residual"]
        if tensor.name in ("share", "log_joint"):
            return [tensor.name]
        if tensor.name == "row_factor":
            return [f"{self.role}_factor"]
        if tensor.origin:
            subject, *params = map(self, tensor.origin)
            order = "2" * (len(params) > 1)
            return [f"d{order}_{subject}_d_{'_'.join(params)}", f"d{order}_d_{'_'.join(params)}"]
        if isinstance(body, fn.Expit):
            return ["complement" if body.args[0].could_extract_minus_sign() else "probability"]
        _, above, below = fraction(body)
        if below and len(above) == 1 and _is_residual(above[0]) and not any(map(has_data, below)):
            return ["standardised", f"standardised_{self(above[0].tensor)}"]
        described = self.describe(body)
        if tensor.name and len(described) > _LONGEST * 2 // 3:
            return [tensor.name]
        return [described]

    def _for_row_sum(self, tensor: Tensor) -> list[str]:
        classes, body = sums.partition(tensor.body, lambda f: not is_kind(f, Kind.DELTA))
        prefix = "class_" * (classes != 1)
        if body == 1:
            return ["class_counts"]
        described = f"{prefix}sum_{self.describe(body)}"
        weight, columns = sums.partition(body, lambda factor: bool(getattr(factor, "indices", ())))
        pair = sp.Mul.make_args(columns)
        prefix += "weighted_" * (weight != 1 and len(pair) == 2)
        if body.is_Pow and body.exp == 2 and _is_residual(body.base):
            return [f"{prefix}sum_squares", described]
        if len(pair) == 2 and pair[0].tensor is pair[1].tensor:
            return [prefix + ("scatter" if _is_residual(pair[0]) else "gram"), described]
        return [described]

    def _for_sum(self, tensor: Tensor) -> list[str]:
        body = tensor.body
        if sums.is_linear_form(body):
            return ["linear_predictor", f"{self(params_of(body)[0])}_predictor"]
        parts = elements(body)
        if tensor.per_row and len(parts) <= 2 and any(map(_is_residual, parts)):
            return ["scaled_residual" if len(tensor.formals) > _classes(tensor) else "distance"]
        described = self.describe(body)
        return [f"total_{described}" if not tensor.axes else described, "product"]

    def describe(self, expr: Expr) -> str:
        if isinstance(expr, Element):
            return "identity" if expr.tensor.kind is Kind.DELTA else self(expr.tensor).rstrip("_")
        if expr.is_Add:
            terms = [("minus" if m else "plus", self.describe(t)) for m, t in signed_terms(expr)]
            return "_".join(word for term in terms for word in term).removeprefix("plus_")
        if expr.is_Mul or (expr.is_Pow and expr.exp.is_negative):
            negative, *sides = fraction(expr)
            above, below = (
                "_".join(self.describe(factor) for factor in side if not factor.is_number)
                for side in sides
            )
            text = f"{above}_over_{below}" if above and below else above or f"inverse_{below}"
            return "minus_" * negative + text
        if expr.is_Pow:
            if expr.exp == sp.S.Half:
                return f"root_{self.describe(expr.base)}"
            return f"{self.describe(expr.base)}_{_POWERS.get(expr.exp, 'power')}"
        if expr.is_Relational:
            left, right = map(self.describe, expr.args)
            return f"{left}_{_RELATIONS[expr.rel_op]}_{right}"
        if expr.is_Atom:
            return {0: "zero", 1: "one", 2: "two"}.get(expr, "constant")
        if isinstance(expr, sp.polygamma):
            name = ("digamma", "trigamma", "polygamma")[min(expr.args[0], 2)]
            return f"{name}_{self.describe(expr.args[1])}"
        name = {fn.FlooredLog: "log", fn.Magnitude: "abs"}.get(type(expr), type(expr).__name__)
        arguments = [self.describe(argument) for argument in expr.args if not argument.is_number]
        return "_".join([snake_case(name), *arguments])


def _is_residual(expr: Expr) -> bool:
    return is_kind(expr, Kind.LET) and expr.tensor.name == sums.RESIDUAL


def _classes(tensor: Tensor) -> int:
    """How many of a sum's axes differ from the one that it runs over."""
    return sum(axis != tensor.bound[0].axis for axis in tensor.axes)
