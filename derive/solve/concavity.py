"""Proofs of concavity, by the composition rules of convex analysis."""

from __future__ import annotations

from collections.abc import Set
from enum import Flag, auto
from functools import reduce
from operator import and_

import sympy as sp
from sympy import Add, Expr

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import Element, Kind, Tensor, is_kind, per_row, tensors
from derive.algebra.signs import is_non_negative, weak_sign


class Shape(Flag):
    UNKNOWN = 0
    CONCAVE = auto()
    CONVEX = auto()
    AFFINE = CONCAVE | CONVEX

    def flipped(self) -> Shape:
        return ~self if self in (Shape.CONCAVE, Shape.CONVEX) else self


# Each function's own shape, and whether it rises (1), falls (-1) or does neither (0).
_FUNCTIONS: dict[type, tuple[Shape, int]] = {
    sp.exp: (Shape.CONVEX, 1),
    fn.Expm1: (Shape.CONVEX, 1),
    fn.Softplus: (Shape.CONVEX, 1),
    fn.LogAddExp: (Shape.CONVEX, 1),
    fn.Magnitude: (Shape.CONVEX, 0),
    sp.cosh: (Shape.CONVEX, 0),
    sp.log: (Shape.CONCAVE, 1),
    fn.Log1p: (Shape.CONCAVE, 1),
    fn.LogExtremeCdf: (Shape.CONCAVE, 1),
    fn.LogNdtr: (Shape.CONCAVE, 1),
    fn.LogNdtrBetween: (Shape.CONCAVE, 0),
    fn.Log1mexp: (Shape.CONCAVE, -1),
}


def is_concave(expr: Expr, params: Set[Tensor]) -> bool:
    return Shape.CONCAVE in shape_of(expr, params)


def is_natural_family(logpdf: Expr, params: Set[Tensor]) -> bool:
    """Whether the parameters meet the data only linearly.

    For a true density the rest is then minus a log-partition function, which is concave.
    """
    terms = sums.distribute(logpdf, per_row)
    return shape_of(Add(*filter(per_row, terms)), params) == Shape.AFFINE


def shape_of(expr: Expr, params: Set[Tensor]) -> Shape:
    """The shape of `expr` as a function of `params` jointly."""
    if params.isdisjoint(tensors(expr)):
        return Shape.AFFINE
    if isinstance(expr, Element):
        match expr.tensor.kind:
            case Kind.PARAM:
                return Shape.AFFINE
            case Kind.LET | Kind.SUM | Kind.ROW_SUM:
                return shape_of(expr.tensor.body, params)
            case Kind.LOGSUMEXP | Kind.ROW_LOGSUMEXP:
                return _composed(Shape.CONVEX, 1, shape_of(expr.tensor.body, params))
        return Shape.UNKNOWN
    if expr.is_Mul:
        scale, moving = sums.partition(expr, lambda f: not params.isdisjoint(tensors(f)))
        return Shape.UNKNOWN if moving.is_Mul else _scaled(shape_of(moving, params), scale)
    if expr.is_Add:
        return _shape_of_sum(expr, params)
    inner = reduce(and_, (shape_of(argument, params) for argument in expr.args))
    if expr.is_Pow and expr.exp.is_Number:
        if is_non_negative(expr.base):
            own = Shape.CONCAVE if 0 < expr.exp < 1 else Shape.CONVEX
            return _composed(own, 1 if expr.exp > 0 else -1, inner)
        return _composed(Shape.CONVEX, 0, inner) if expr.exp > 0 and expr.exp.is_even else Shape(0)
    if (isinstance(expr, sp.loggamma) and is_non_negative(expr.args[0])) or (
        isinstance(expr, fn.LogIve) and expr.args[0] == 0
    ):
        return _composed(Shape.CONVEX, 0, inner)
    return _composed(*_FUNCTIONS.get(type(expr), (Shape.UNKNOWN, 0)), inner)


def _shape_of_sum(expr: Expr, params: Set[Tensor]) -> Shape:
    for term in expr.args:
        scale, function = sums.partition(term, lambda factor: isinstance(factor, sp.loggamma))
        if not isinstance(function, sp.loggamma) or not params.isdisjoint(tensors(scale)):
            continue
        # log Γ(z) - z log z is convex, since ψ'(z) > 1/z.
        number, z = function.args[0].as_coeff_Mul()
        partner = -scale * number * z * sp.log(z)
        if partner in expr.args and is_kind(z, Kind.PARAM) and number > 0:
            return _scaled(Shape.CONVEX, scale) & shape_of(expr - term - partner, params)
    return reduce(and_, (shape_of(term, params) for term in expr.args))


def _scaled(shape: Shape, scale: Expr) -> Shape:
    sign = weak_sign(scale)
    return shape if sign > 0 else shape.flipped() if sign < 0 else _if_affine(shape)


def _if_affine(shape: Shape) -> Shape:
    return shape if shape == Shape.AFFINE else Shape.UNKNOWN


def _composed(outer: Shape, direction: int, inner: Shape) -> Shape:
    needed = outer if direction > 0 else outer.flipped() if direction < 0 else Shape.AFFINE
    return outer if needed in inner else Shape.UNKNOWN
