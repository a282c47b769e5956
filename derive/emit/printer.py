"""Elementwise expressions as NumPy code, with the subscripts that make them broadcast."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import sympy as sp
from sympy import Expr

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import Axis, Element, Index, Kind, Tensor, free_indices, is_kind, per_row
from derive.algebra.layout import fraction, signed_terms
from derive.algebra.signs import is_positive, weak_sign
from derive.emit.guards import Resolved
from derive.emit.naming import snake_case

ROW = Index(Axis(-1, "n", "i"), 0)
Axes = Sequence[Index]

_CALLS: dict[type, str] = {
    **fn.ORDINARY,
    fn.Log1p: "np.log1p",
    fn.Expm1: "np.expm1",
    fn.Magnitude: "np.abs",
    fn.Sign: "np.sign",
    sp.Max: "largest",
    sp.Min: "smallest",
    sp.Not: "np.logical_not",
    Resolved: "rows.resolved",
}
_CONSTANTS = {sp.pi: "np.pi", sp.E: "np.e", sp.EulerGamma: "np.euler_gamma", sp.oo: "np.inf"}


def axes_of(expr: Expr) -> list[Index]:
    return [ROW] * per_row(expr) + free_indices(expr)


def subscripts(*groups: Axes) -> list[str]:
    """Each group of axes as einsum letters."""
    order = dict.fromkeys(axis for group in groups for axis in group if axis != ROW)
    letters = {ROW: "i", **dict(zip(order, "jklmpqrstuvw", strict=False))}
    return ["".join(letters[axis] for axis in group) for group in groups]


def arranged(code: str, own: Axes, target: Axes) -> str:
    """An array with axes `own`, turned and padded to broadcast against `target`."""
    wanted = [axis for axis in target if axis in own]
    if len(own) != len(wanted):
        code = 'np.einsum("{}->{}", {})'.format(*subscripts(own, wanted), code)
    elif list(own) != wanted:
        order = ", ".join(str(own.index(axis)) for axis in wanted)
        code += ".T" if len(own) == 2 else f".transpose({order})"
    if not wanted:
        return code
    slots = [":" if axis in own else "None" for axis in target[target.index(wanted[0]) :]]
    if "None" not in slots:
        return code
    while len(wanted) > 2 and slots[-1] == ":":
        slots.pop()
    return f"{code}[{', '.join(slots)}]"


class Printer:
    """Brackets are written freely here; `formatting` keeps only those that are needed."""

    def __init__(
        self,
        variable: Callable[[Tensor], str],
        label: Callable[[Index], str],
        size: Callable[[Axis], str],
    ) -> None:
        self.variable, self.label, self.size = variable, label, size

    def __call__(self, expr: Expr, target: Axes = ()) -> str:
        if isinstance(expr, Element):
            code, own = self._element(expr)
            if _is_symmetric(expr.tensor) and own[-2:] == list(expr.indices[-2:]):
                own[-2:] = sorted(own[-2:], key=list(target).index)
            return arranged(code, own, target)
        if expr.is_Add:
            return self._terms(expr, target)
        if expr.is_Float or (expr.is_Integer and abs(expr) > 2**53):
            return f"({float(expr)!r})"
        if expr.is_Integer:
            return f"({expr})"
        if expr.is_Mul or expr.is_Rational or (expr.is_Pow and expr.exp.is_Number and expr.exp < 0):
            return self._product(expr, target)
        if expr.is_Atom:
            return _CONSTANTS.get(expr) or f"({float(expr)!r})"
        return self._call(expr, target)

    def _terms(self, expr: Expr, target: Axes) -> str:
        divisor, whole = _over_one_number(expr)
        if divisor != 1:
            return f"({self(whole, target)}/{divisor})"
        (minus, first), *others = signed_terms(expr)
        rest = ("-+"[not subtracted] + self(term, target) for subtracted, term in others)
        if minus and first.is_Mul:
            return f"({self._product(first, target, True)}{''.join(rest)})"
        return f"({'-' * minus}{self(first, target)}{''.join(rest)})"

    def _product(self, expr: Expr, target: Axes, negated: bool = False) -> str:
        rest, masks = sums.partition(expr, lambda factor: is_kind(factor, Kind.INDICATOR))
        if masks != 1 and not all(
            f.is_number or is_kind(f, Kind.DATA) for f in sp.Mul.make_args(rest)
        ):
            taken = "*".join(self(mask, target) for mask in sp.Mul.make_args(masks))
            return "-" * negated + f"np.where({taken}, {self(rest, target)}, 0.0)"
        if (inside := _under_one_root(expr)) is not None:
            return f"({'-' * negated}np.sqrt({self(inside, target)}))"
        factors = [_over_one_number(factor) for factor in sp.Mul.make_args(expr)]
        divisor = sp.Mul(*(divisor for divisor, _ in factors))
        if divisor != 1 and sum(not whole.is_Number for _, whole in factors) > 1:
            expr = sp.Mul(*(whole for _, whole in factors), 1 / divisor)
        negative, above, below = fraction(expr)
        code = "-" * (negative != negated) + (
            "*".join(self(factor, target) for factor in above) or "1"
        )
        if below:
            code += f"/({'*'.join(self(factor, target) for factor in below)})"
        return f"({code})"

    def _call(self, expr: Expr, target: Axes) -> str:
        if isinstance(expr, fn.Partial):
            name, orders, *rest = expr.args
            arguments = ", ".join(self(argument, target) for argument in rest)
            return f"partial_derivative({snake_case(name.name)}, {tuple(orders)}, {arguments})"
        if (
            expr.is_Relational
            and not per_row(expr.lhs)
            and (per_row(expr.rhs) or expr.lhs.is_number)
        ):
            expr = expr.reversed  # x > 0, as people say it
        parts = [self(argument, target) for argument in expr.args]
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 2 and per_row(expr):
            return f"integer_power({parts[0]}, {expr.exp})"
        if expr.is_Pow:
            return f"np.sqrt({parts[0]})" if expr.exp == sp.S.Half else "({}**{})".format(*parts)
        if expr.is_Relational:
            return f"({parts[0]}{expr.rel_op}{parts[1]})"
        if isinstance(expr, sp.And | sp.Or):
            return f"({('&' if isinstance(expr, sp.And) else '|').join(parts)})"
        if isinstance(expr, sp.polygamma) and expr.args[0] in (0, 1):
            return f"{('digamma', 'trigamma')[expr.args[0]]}({parts[1]})"
        name = _CALLS.get(type(expr)) or snake_case(type(expr).__name__)
        if isinstance(expr, sp.log) and _vanishes_at_an_edge(expr.args[0]):
            name = "floored_log"
        if isinstance(expr, fn.Log1p) and _vanishes_at_an_edge(1 + expr.args[0]):
            name = "floored_log1p"
        return f"{name}({', '.join(parts)})"

    def _element(self, element: Element) -> tuple[str, list[Index]]:
        """The code for an element, and the axes of the array that it gives."""
        tensor, own = element.tensor, list(element.indices)
        if tensor.kind is Kind.DELTA:
            return self._delta(*sorted(own, key=lambda index: (not index.label, index.runs)))
        code, own = self.variable(tensor), [ROW] * tensor.per_row + own
        if any(index.position for index in own):
            code += f"[{', '.join(str(index.number) if index.position else ':' for index in own)}]"
            own = [index for index in own if not index.position]
        labels = [index for index in own if index.label]
        if not labels:
            return code, own
        chosen = [ROW] * tensor.per_row + labels
        others = [index for index in own if index not in chosen]
        if own != chosen + others:
            order = sorted(range(len(own)), key=lambda at: own[at] not in chosen)
            code += f".transpose({', '.join(map(str, order))})"
        keys = ["block.row" if index == ROW else self.label(index) for index in chosen]
        by_rows = len(keys) == 1 and others  # take() copies whole rows faster than [] does
        code += f".take({keys[0]}, axis=0)" if by_rows else f"[{', '.join(keys)}]"
        return code, [ROW, *others]

    def _delta(self, first: Index, second: Index) -> tuple[str, list[Index]]:
        if first.label and second.runs:
            return f"one_hot({self.label(first)}, {self.size(first.axis)})", [ROW, second]
        if first.label:
            other = self.label(second) if second.label else second.number
            return f"np.where({self.label(first)} == {other}, 1.0, 0.0)", [ROW]
        identity = f"np.eye({self.size(first.axis)})"
        if first.position:
            return f"{identity}[{first.number}]", [second]
        return identity, [first, second]


def _is_symmetric(tensor: Tensor) -> bool:
    """In its last two axes: as defined, or as A S A is for symmetric A and S."""
    if tensor.symmetric or tensor.kind is not Kind.SUM or len(tensor.formals) < 2:
        return tensor.symmetric
    factors = sp.Mul.make_args(tensor.body)
    inner = [f.tensor for f in factors if is_kind(f, Kind.SUM) and f.indices[-1:] == tensor.bound]
    if len(factors) != 2 or len(inner) != 1 or len(inner[0].formals) != len(tensor.formals):
        return False
    bread = next(f for f in factors if not is_kind(f, Kind.SUM))
    filling = sp.Mul.make_args(inner[0].body)
    if not all(isinstance(f, Element) and f.tensor.symmetric for f in (bread, *filling)):
        return False
    row = inner[0].formals[-2]
    return len(filling) == 2 and any(f.tensor is bread.tensor and row in f.indices for f in filling)


def _under_one_root(product: Expr) -> Expr | None:
    """The square of √2 √a / (2 √b), for example, which people write under one sign."""
    number, rest = product.as_coeff_Mul()
    roots = sp.Mul.make_args(rest)
    if not (number > 0 and roots[1:] and all(r.is_Pow and abs(r.exp) == sp.S.Half for r in roots)):
        return None
    if sum(weak_sign(root.base) <= 0 for root in roots) > 1:
        return None  # two negative values would hide each other
    return sp.Mul(number**2, *(root.base ** (2 * root.exp) for root in roots))


def _over_one_number(expr: Expr) -> tuple[int, Expr]:
    """1/2 + a/2 as 2 and 1 + a; anything whose terms have no one divisor as 1 and itself."""
    numbers = [term.as_coeff_Mul()[0] for term in sp.Add.make_args(expr)]
    divisors = {number.q if number.is_Rational else 1 for number in numbers}
    if not expr.is_Add or len(divisors) > 1 or max(divisors) > 100:
        return 1, expr
    return max(divisors), sp.Add(*(term * max(divisors) for term in expr.args))


def _vanishes_at_an_edge(expr: Expr) -> bool:
    """Whether a parameter on a closed edge can make `expr` 0, so that 0 log 0 can arise."""
    return is_positive(expr, interior=True) and not is_positive(expr)
