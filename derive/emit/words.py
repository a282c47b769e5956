"""Names for the values within one generated function, from what each one is."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import sympy as sp
from sympy import Expr, Mul

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import (
    Element,
    Kind,
    Tensor,
    elements,
    has_data,
    in_order,
    is_kind,
    params_of,
)
from derive.algebra.layout import fraction, signed_terms
from derive.emit.facts import Facts
from derive.emit.guards import Resolved
from derive.emit.naming import Names, snake_case
from derive.emit.tidy import reads_rows

_LONGEST_VALUE, _LONGEST_SUM = 24, 48
_ORDINALS = ("second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_EXTREMES = {Kind.ROW_LOGSUMEXP: "logsumexp", Kind.ROW_MIN: "min", Kind.ROW_MAX: "max"}
_RELATIONS = {"==": "is", "!=": "is_not", "<": "below", ">": "above", "<=": "upto", ">=": "from"}
_NUMBERS = {0: "zero", 1: "one", 2: "two", sp.S.Half: "half", sp.pi: "pi"}
_FUNCTIONS = {fn.FlooredLog: "log", fn.Magnitude: "abs", fn.InverseMills: "mills"}
_MOMENTS = {2: "scatter", 3: "third_moment", 4: "fourth_moment"}
_LOGS = (sp.log, fn.FlooredLog, fn.Log1p)
_KEPT_NAMES = ("share", "log_joint", "sign", "margin")


class Namer:
    """A description where one is short; otherwise a word for the kind, and what sets it apart."""

    def __init__(self, names: Names, facts: Facts) -> None:
        self._module, self._facts, self._body = names, facts, facts.body
        self._names: dict[Tensor, str] = {}
        self._owners: dict[str, Tensor] = {}
        self.role = "loglik"  # what is being written, for values with no short description

    def __call__(self, tensor: Tensor) -> str:
        if tensor.kind is Kind.SLOPE:
            return f"{self._module.stem(tensor.name)}_is_slope"
        if tensor.kind is Kind.COUNTER:
            return self._module.declared(f"counter_{tensor.axes[0].length}")
        if tensor.body is None:
            return self._module.declared(tensor.name)
        if tensor not in self._names:
            options = self._options(tensor, list(filter(None, self._candidates(tensor))))
            name = next(n for n in options if n not in self._owners and n not in self._module.taken)
            self._names[tensor], self._owners[name] = name, tensor
        return self._names[tensor]

    def adopt(self, tensor: Tensor, name: str) -> None:
        """Describe `tensor` by the name that it has in another function."""
        self._names[tensor] = name

    def _options(self, tensor: Tensor, candidates: list[str]) -> Iterator[str]:
        yield from candidates
        word, rival = candidates[-1], self._owners.get(candidates[-1])
        mine, theirs = (
            {e.tensor for e in elements(t.body)} if t else set() for t in (tensor, rival)
        )
        own = in_order(_with_uses(mine - theirs) - _with_uses(theirs - mine))
        for kind in (Kind.PARAM, Kind.DATA):
            yield from (f"{word}_{self._module.stem(t.name)}" for t in own if t.kind is kind)
        yield from (f"{ordinal}_{word}" for ordinal in _ORDINALS[: 99 * bool(rival)])
        yield f"{word}_value"
        yield from (f"{word}_{number}" for number in itertools.count(len(_ORDINALS) + 2))

    def _candidates(self, tensor: Tensor) -> list[str]:
        body, kind = self._body(tensor), tensor.kind
        if tensor.body == 1:
            return ["n"]
        if kind is Kind.LET:
            return self._for_value(tensor, body)
        if kind is Kind.ROW_SUM:
            return self._for_row_sum(body)
        if kind is Kind.ROW_QUANTILE:
            return ["median" if body[2] == sp.S.Half else "quantile"]
        if kind is Kind.SUM:
            return self._for_sum(tensor, body)
        if kind is Kind.LOGSUMEXP:
            return ["log_total"]
        pattern, plain = {
            Kind.INDICATOR: ("{}", "in_branch"),
            Kind.INVERSE: ("{}_inverse", "inverse"),
            Kind.LOGDET: ("log_det_{}", "log_det"),
        }.get(kind) or (_EXTREMES[kind] + "_{}", f"{_EXTREMES[kind]}_term")
        return [_within(pattern.format(self._describe(body)), _LONGEST_VALUE + 8), plain]

    def _for_value(self, tensor: Tensor, body: Expr) -> list[str]:
        if tensor.name == sums.RESIDUAL and all(
            isinstance(t.as_coeff_Mul()[1], _LOGS) for t in tensor.body.args
        ):
            return ["log_ratio"]
        if self._facts.is_residual(tensor(*tensor.formals)):
            is_weight = tensor not in self._facts.stated and self.role.startswith("curvature")
            return [self.role if is_weight else "residual"]
        if tensor.name in _KEPT_NAMES:
            return [tensor.name]
        if tensor.name == "row_factor":
            return [self.role]
        if body.is_Add and reads_rows(body) and not params_of(body):
            own = sp.Add(*filter(has_data, body.args))
            return [_within(f"centred_{self._describe(own)}", _LONGEST_VALUE), "centred"]
        if history := self._facts.history(tensor):
            subject, *params = history
            short = self._derivative(params)
            known = self._names.get(subject, "")
            order, _, over = short.partition("_")
            return [_within(f"{order}_{known}_d_{over}", _LONGEST_VALUE + 6) * bool(known) or short]
        if isinstance(body, Resolved):
            inner = body.args[0].tensor
            name = self(inner) if inner.kind is Kind.ROW_SUM else "sum_squares"
            return [name, f"resolved_{name}"]
        if isinstance(body, fn.Expit):
            return ["complement" if body.args[0].could_extract_minus_sign() else "probability"]
        if word := self._word_for(body):
            return [word]
        if tensor in self._facts.denominators and body.is_Add:
            return ["denominator"]
        if body.is_Pow and body.exp in (2, -1) and body.base.is_Symbol:
            stem = self._describe(body.base)
            return [f"{stem}_squared" if body.exp == 2 else f"inverse_{stem}"]
        plain = (
            f"{_function_name(body).removesuffix('_over')}_term"
            if body.is_Function
            else tensor.name
        )
        plain = "offset" if plain == sums.RESIDUAL else plain
        if isinstance(body, sp.exp):
            plain = "exponential"
        elif not plain:
            plain = "power" if body.is_Pow else "combination" if body.is_Add else "factor"
        described = _within(self._describe(body), _LONGEST_VALUE)
        return [described, plain] if described and "_term" not in described else [plain]

    def _word_for(self, body: Expr) -> str:
        """What statisticians call a value of this form, if they have a word for it."""
        if isinstance(body, fn.LogAddExp):
            return "log_total"
        if isinstance(body, sp.exp) and has_data(body):
            exponent = self._through_name(body.args[0])
            parts = [e.tensor.body for e in elements(exponent) if is_kind(e, Kind.LET)]
            if exponent.is_Add and any(isinstance(part, fn.LogAddExp) for part in parts):
                return "share"
            if exponent.is_Mul and any(map(_is_logarithm, parts)):
                return "power"
        _, above, below = fraction(body)
        varying = [factor for factor in above if has_data(factor)]
        if below and len(varying) == 1 and not any(map(has_data, below)):
            if self._facts.is_residual(varying[0]):
                return "standardised" if len(above) == 1 else "scaled_residual"
            if varying[0].is_Pow and self._facts.is_residual(varying[0].base):
                return "scaled_square" if varying[0].exp == 2 else "scaled_power"
        return ""

    def _through_name(self, expr: Expr) -> Expr:
        number, rest = expr.as_coeff_Mul()
        is_named = is_kind(rest, Kind.LET) and rest.tensor.name == "exponent"
        return number * self._body(rest.tensor) if is_named else expr

    def _derivative(self, params: list[Tensor]) -> str:
        stems = dict.fromkeys(self(param).rstrip("_") for param in params)
        return "_".join(["d2" if params[1:] else "d", *stems])

    def _for_row_sum(self, product: Expr) -> list[str]:
        classes, body = sums.partition(product, lambda factor: not is_kind(factor, Kind.DELTA))
        prefix = "class_" * (classes != 1)
        if body == 1:
            return ["class_counts"]
        _, columns = sums.partition(body, lambda f: bool(getattr(f, "indices", ())))
        pair = [
            f for f in Mul.make_args(columns) if self._facts.is_residual(f) or is_kind(f, Kind.DATA)
        ]
        known = ""
        if body.is_Pow and body.exp == 2 and self._facts.is_residual(body.base):
            known = f"{prefix}sum_squares"
        elif vectors := _repeated_vectors(body):
            shares = self._describe(body / Mul(*vectors), True).replace("responsibility", "share")
            crosses = len({vector.indices[0] for vector in vectors}) > 1
            known = f"{shares}_{'cross_' * crosses}{_MOMENTS.get(len(vectors), 'moment')}"
        elif len(pair) >= 2 and pair[-1].tensor is pair[-2].tensor:
            known = prefix + "weighted_" * (body != pair[-1] * pair[-2])
            known += "scatter" if self._facts.is_residual(pair[-1]) else "gram"
        described = (f"{prefix}sum_{self._describe(body, brief)}" for brief in (True, False))
        return [known, *(_within(name, _LONGEST_SUM) for name in described), f"{self.role}_sum"]

    def _for_sum(self, tensor: Tensor, body: Expr) -> list[str]:
        if sums.is_linear_form(body):
            return ["eta"]
        parts = elements(body)
        if tensor.per_row and any(map(self._facts.is_residual, parts)):
            is_vector = tensor.bound[0].axis in tensor.axes
            return ["scaled_residual" if is_vector else "distance"]
        others = [part for part in parts if not is_kind(part, Kind.INVERSE)]
        if len(parts) == 2 and tensor.bound[0].axis in tensor.axes and len(others) < 2:
            if not others:
                return [f"{self._describe(parts[0])}_squared"]
            other = self._describe(others[0]).removeprefix("class_")
            return ["sandwich" if other.startswith("scaled_") else f"scaled_{other}"]
        is_product = len(parts) > 1 and tensor.axes
        described = "total_" * (not is_product) + self._describe(body).removeprefix("total_")
        return [_within(described, _LONGEST_SUM), f"{self.role}_part"]

    def _describe(self, expr: Expr, brief: bool = False) -> str:
        if isinstance(expr, Element):
            if brief and (history := self._facts.history(expr.tensor)):
                return self._derivative(history[1:])
            return "identity" if expr.tensor.kind is Kind.DELTA else self(expr.tensor).rstrip("_")
        if expr.is_number:
            return _NUMBERS.get(expr, "constant")
        if expr.is_Add:
            terms = [("minus" if m else "plus", self._describe(t)) for m, t in signed_terms(expr)]
            return "_".join(word for term in terms for word in term).removeprefix("plus_")
        if expr.is_Mul or (expr.is_Pow and expr.exp.is_Number and expr.exp < 0):
            negative, *sides = fraction(expr)
            above, below = (
                "_".join(self._describe(f, brief) for f in side if f == 2 or not f.is_number)
                for side in sides
            )
            text = f"{above}_over_{below}" if above and below else above or f"inverse_{below}"
            return "minus_" * negative + text
        if expr.is_Pow:
            base = self._describe(expr.base, brief)
            if expr.exp.is_Integer:
                return base + ("_sq" if expr.exp == 2 else f"_pow{expr.exp}")
            return f"root_{base}" if expr.exp == sp.S.Half else f"{base}_power"
        if expr.is_Relational:
            expr = expr if has_data(expr.lhs) else expr.reversed
            own = sp.Add(*filter(has_data, sp.Add.make_args(expr.lhs)))
            left, right = map(self._describe, (own, expr.rhs - expr.lhs + own))
            return f"{left}_{_RELATIONS[expr.rel_op]}_{right}"
        if isinstance(expr, sp.And | sp.Or):
            return f"_{_function_name(expr)}_".join(map(self._describe, expr.args))
        if expr.is_Atom:
            return "value"
        arguments = [self._describe(argument) for argument in expr.args if elements(argument)]
        return "_".join([_function_name(expr), *arguments])


def _function_name(call: Expr) -> str:
    if isinstance(call, sp.polygamma):
        return ("digamma", "trigamma", "polygamma")[min(call.args[0], 2)]
    order = call.args[0] if call.args[1:] and call.args[0].is_Integer and call.args[0] >= 0 else ""
    return f"{snake_case(_FUNCTIONS.get(type(call), type(call).__name__))}{order}"


def _repeated_vectors(product: Expr) -> list[Element]:
    """The factors, if there are several, that are a row's offset from each component."""
    vectors = [f for f in Mul.make_args(product) if isinstance(f, Element) and f.indices[1:]]
    return vectors if vectors[1:] and len({vector.tensor for vector in vectors}) == 1 else []


def _with_uses(found: set[Tensor]) -> set[Tensor]:
    return found.union(*(tensor.uses for tensor in found))


def _within(name: str, longest: int) -> str:
    return name if len(name) <= longest else ""


def _is_logarithm(value: Expr) -> bool:
    """Whether a row's value is a logarithm, perhaps shifted."""
    varying = [term for term in sp.Add.make_args(value) if has_data(term)]
    return len(varying) == 1 and isinstance(varying[0], _LOGS)
