"""Rewrites that leave a formula's value alone, and make its code shorter and quicker."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cache

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra import sums
from derive.algebra.ir import (
    OVER_ROWS,
    Element,
    Graph,
    Kind,
    Tensor,
    free_indices,
    has_data,
    is_kind,
    per_row,
    tensors,
    varies,
)
from derive.algebra.rational import tidy
from derive.algebra.substitute import inline_lets, map_elements, redefine
from derive.emit.mirror import is_sign

_MOST_OPERATIONS_TO_FACTOR = 40
_MOST_AXES_TO_STORE = 2  # for each row; a value with more is summed term by term


def base_and_power(factor: Expr) -> tuple[Expr, Expr]:
    return factor.args if factor.is_Pow and factor.exp.is_Number else (factor, sp.S.One)


class SumNormaliser:
    """Opens the products inside sums over rows.

    Equal sums then become one, and no outer product is stored for each row before it is summed.
    """

    def __init__(self, graph: Graph, stated: frozenset[Tensor]) -> None:
        self.graph = graph
        self._stated = stated  # the model's own values, whose derivatives keep their names
        self._element = cache(self._normalised)
        self._first: dict[Expr, tuple[Element, Expr]] = {}  # a sum and its factor, by its core

    def __call__(self, expr: Expr) -> Expr:
        return map_elements(expr, self._element)

    def _normalised(self, element: Element) -> Expr:
        tensor = element.tensor
        if tensor.kind is Kind.SUM and not tensor.per_row and reads_rows(element):
            body = self.graph.opened(element)[0]
            return element if self(body) == body else redefine(self.graph, element, self)
        if tensor.kind is not Kind.ROW_SUM or not tensor.uses:
            return element
        body = self.graph.opened(element)[0]
        if expanded := self._by_angle_sums(body):
            return Add(*(sums.row_total(self.graph, term) for term in expanded))
        opened = self._opened(body)
        if opened == body:
            return self._as_earlier(element)
        terms = sums.distribute(
            opened, lambda factor: bool(free_indices(factor)) and varies(factor)
        )
        total = Add(*(sums.row_total(self.graph, term) for term in terms))
        return map_elements(total, self._as_earlier)

    def _as_earlier(self, element: Element) -> Expr:
        """A sum as a multiple of an earlier one, where only the naming of products differs."""
        tensor = element.tensor
        if tensor.kind is not Kind.ROW_SUM or tensor.axes or not varies(tensor.body):
            return element
        factor, core = sums.partition(without_named_products(self.graph, tensor.body), per_row)
        earlier, divisor = self._first.setdefault(core, (element, factor))
        return earlier * factor / divisor if divisor.is_positive else element

    def _by_angle_sums(self, product: Expr) -> list[Expr]:
        """The terms of cos(x − μ) or sin(x − μ), whose sums then need no second pass."""
        rest, wave = sums.partition(product, varies)
        if not isinstance(wave, sp.cos | sp.sin):
            return []
        terms = Add.make_args(inline_lets(self.graph, wave.args[0]))
        if any(map(varies, terms)):
            return []
        x, shift = Add(*filter(has_data, terms)), Add(*(t for t in terms if not has_data(t)))
        if isinstance(wave, sp.cos):
            return [rest * sp.cos(x) * sp.cos(shift), -rest * sp.sin(x) * sp.sin(shift)]
        return [rest * sp.sin(x) * sp.cos(shift), rest * sp.cos(x) * sp.sin(shift)]

    def _opened(self, product: Expr) -> Expr:
        factors = []
        for base, power in map(base_and_power, Mul.make_args(product)):
            if is_sign(base) and power.is_Integer:
                power %= 2
            elif isinstance(base, sp.exp) and varies(base) and free_indices(base):
                base = self.graph.define(Kind.LET, base)  # which may have a name already
            elif is_kind(base, Kind.LET) and power.is_Integer:
                body = self.graph.opened(base)[0]
                if self._opens(base, body, power):
                    base = Add(*map(self._opened, Add.make_args(body)))
            factors.append(base**power)
        return Mul(*factors)

    def _opens(self, value: Element, body: Expr, power: Expr) -> bool:
        if body.is_Add:
            return power == 1 and len(free_indices(body)) > _MOST_AXES_TO_STORE
        factors = Mul.make_args(body)
        if not (body.is_Mul or body.is_Pow or body.is_Atom) or any(map(is_sign, factors)):
            return False
        if power < 0 and any(is_kind(factor, Kind.INDICATOR) for factor in factors):
            return False
        if value.indices:
            return True
        return self._stated.isdisjoint(value.tensor.origin[:1]) and all(map(has_data, factors))


def without_named_products(graph: Graph, expr: Expr) -> Expr:
    def is_product(value: Element) -> bool:
        return bool(value.tensor.body.is_Mul) and not value.tensor.body.has(Add)

    return inline_lets(graph, expr, is_product)


def reads_rows(expr: Expr) -> bool:
    return any(tensor.kind in OVER_ROWS for tensor in tensors(expr))


def collected(expr: Expr) -> Expr:
    """A derivative with one term for each sum over rows, and their common factors outside."""
    groups: dict[Expr, list[Expr]] = defaultdict(list)
    for term in sums.distribute(expr, reads_rows):
        coefficient, statistic = sums.partition(term, reads_rows)
        groups[statistic].append(coefficient)
    gathered = Add(*(statistic * _shortest(Add(*parts)) for statistic, parts in groups.items()))
    return min(map(_with_common_factors_out, (gathered, expr)), key=sp.count_ops)


def _shortest(coefficient: Expr) -> Expr:
    is_plain = not coefficient.has(Add) or coefficient.has(sp.Function, sp.Float)
    if is_plain or sp.count_ops(coefficient) > _MOST_OPERATIONS_TO_FACTOR:
        return coefficient
    return tidy(coefficient)


def _powers(term: Expr) -> dict[tuple[Expr, bool], Expr]:
    """The factors that could be taken out. A mask hides NaN in the others, so it goes first."""
    factors = [factor for factor in Mul.make_args(term) if not factor.is_number]
    masks = [factor for factor in factors if is_kind(factor, Kind.INDICATOR)]
    pairs = map(base_and_power, masks or factors)
    return {(base, bool(power > 0)): power for base, power in pairs if power.is_Integer}


def _pulled_out(key: tuple[Expr, bool], terms: list[Expr]) -> tuple[Expr, Expr]:
    factor = key[0] ** min((_powers(term)[key] for term in terms), key=abs)
    # By position, since SymPy does not cancel exp(a + b) against exp(-a - b).
    rests = [
        Mul(*(f for f in Mul.make_args(term) if f != factor))
        if factor in Mul.make_args(term)
        else term / factor
        for term in terms
    ]
    return factor, Add(*rests)


def _with_common_factors_out(expr: Expr) -> Expr:
    terms = list(Add.make_args(expr))
    for key in _powers(terms[0]) if terms[1:] else ():
        if all(key in _powers(term) for term in terms):
            factor, rest = _pulled_out(key, terms)
            number, rest = rest.primitive()
            return Mul(number, factor, _with_common_factors_out(rest))
    return expr


def nested(expr: Expr) -> Expr:
    """A value for each row, with the factor that most terms share taken out, and so on inward."""
    if expr.is_Mul:
        return Mul(*map(nested, expr.args))
    if not expr.is_Add:
        return expr
    counts = Counter(key for term in expr.args for key in _powers(term))
    shared = (key for key, count in counts.items() if count > 1)
    best = max(shared, key=lambda key: (counts[key], varies(key[0])), default=None)
    if best is None:
        return Add(*map(nested, expr.args))
    factor, rest = _pulled_out(best, [term for term in expr.args if best in _powers(term)])
    return factor * nested(rest) + nested(Add(*(t for t in expr.args if best not in _powers(t))))


def rebuilt(expr: Expr, values: dict[Expr, Expr]) -> Expr:
    """`expr` with parts replaced, and no function or condition evaluated again."""
    if expr.is_Atom or expr in values:
        return values.get(expr, expr)
    arguments = [rebuilt(argument, values) for argument in expr.args]
    if all(new is old for new, old in zip(arguments, expr.args, strict=True)):
        return expr
    if expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Boolean or isinstance(expr, sp.Tuple):
        return expr.func(*arguments)
    return expr.func(*arguments, evaluate=False)
