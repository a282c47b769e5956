"""The interpreter in float64, on arrays of alternative values for the data of one row."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from derive import runtime
from derive.algebra import functions as fn
from derive.algebra.interpret import Interpreter, Positions
from derive.algebra.ir import Element, Index, Kind, Tensor, is_kind
from derive.runtime.spec import Array


def _loggamma(z: Array) -> Array:
    """Without SciPy, whose import would double the time that most models take to compile."""
    if np.all(z > 0):
        return np.vectorize(math.lgamma, otypes=[float])(np.minimum(z, 1e300))
    return runtime.loggamma(z)


_OPERATIONS: dict[type, Callable[..., Array]] = {
    sp.Add: lambda *terms: sum(terms),
    sp.Mul: lambda *factors: math.prod(factors),
    sp.Pow: np.power,
    sp.And: lambda *parts: reduce(np.logical_and, parts),
    sp.Or: lambda *parts: reduce(np.logical_or, parts),
    sp.Not: np.logical_not,
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
    sp.Ge: operator.ge,
    sp.Gt: operator.gt,
    sp.Le: operator.le,
    sp.Lt: operator.lt,
    sp.Abs: np.abs,
    sp.loggamma: _loggamma,
    fn.Magnitude: np.abs,
    fn.Sign: np.sign,
    fn.Log1p: np.log1p,
    fn.Expm1: np.expm1,
}


def _operation(function: type) -> Callable[..., Array]:
    name = fn.ORDINARY.get(function) or fn.runtime_name(function)
    module = np if name.startswith("np.") else runtime
    return _OPERATIONS.get(function) or getattr(module, name.removeprefix("np."))


class ArrayInterpreter(Interpreter):
    """Every value in the point must be a float or an array. It has no sums over rows."""

    def __call__(self, expr: Expr, at: Positions | None = None, row: int | None = None) -> Array:
        if isinstance(expr, Element):
            return super().__call__(expr, at, row)
        if expr.is_Atom:
            return bool(expr) if expr.is_Boolean else np.float64(expr)
        values = [int(part) if part.is_Integer else self(part, at, row) for part in expr.args]
        result = _operation(type(expr))(*values if not expr.is_Pow else map(np.float64, values))
        for mask, value in zip(expr.args, values, strict=True) if expr.is_Mul else ():
            if is_kind(mask, Kind.INDICATOR):
                result = np.where(value, result, 0.0)
        return result

    def _entry(self, tensor: Tensor, subscripts: tuple[int, ...], row: int | None) -> Array:
        at = dict(zip(tensor.formals, subscripts, strict=False))
        match tensor.kind:
            case Kind.LET | Kind.INDICATOR:
                return 1.0 * self(tensor.body, at, row)
            case Kind.SUM:
                return sum(self._along(tensor, tensor.bound, at, row))
            case Kind.LOGSUMEXP:
                return runtime.log_add_exp(*self._along(tensor, tensor.bound, at, row))
            case Kind.LOGDET:
                return np.log(np.linalg.det(self._matrix(tensor, tensor.bound, at, row)))
            case Kind.INVERSE:
                inverse = np.linalg.inv(self._matrix(tensor, tensor.formals[-2:], at, row))
                return inverse[..., subscripts[-2], subscripts[-1]]
        value = super()._entry(tensor, subscripts, row)
        return value if isinstance(value, np.ndarray) else np.float64(value)

    def _matrix(
        self, tensor: Tensor, indices: tuple[Index, ...], at: Positions, row: int | None
    ) -> Any:
        entries = np.stack(np.broadcast_arrays(*self._along(tensor, indices, at, row)), axis=-1)
        size = self.point.size(indices[0].axis)
        return entries.reshape(*entries.shape[:-1], size, size)
