"""What a model as a whole says about its values, for naming them."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.algebra import sums
from derive.algebra.ir import Kind, Tensor, in_order, is_kind, tensors


class Facts:
    def __init__(self, logpdf: Expr, body: Callable[[Tensor], Expr]) -> None:
        self.body, self.stated = body, tensors(logpdf)
        self.denominators: set[Tensor] = set()
        bodies = [logpdf, *(tensor.body for tensor in self.stated if tensor.kind is Kind.LET)]
        squared = {power.base for body in bodies for power in body.atoms(sp.Pow) if power.exp == 2}
        self._differences = {
            tensor
            for tensor in self.stated
            if tensor.kind is Kind.LET and sums.is_residual(tensor.body)
            if tensor.name == sums.RESIDUAL or tensor(*tensor.formals) in squared
        }

    def is_residual(self, expr: Expr) -> bool:
        """A difference inside another, such as t − t₀ in a fitted curve, is not one."""
        if not is_kind(expr, Kind.LET):
            return False
        if expr.tensor in self._differences:
            return not any(expr.tensor in other.uses for other in self._differences)
        return bool(expr.tensor.name == sums.RESIDUAL)

    def history(self, tensor: Tensor) -> list[Tensor]:
        """For a derivative, what was differentiated and then each parameter; otherwise nothing."""
        if tensor in self.stated or not tensor.origin:
            return []
        if tensor.body.is_Function and type(tensor.body) is not type(tensor.origin[0].body):
            return []  # a call is better named for itself
        for known in in_order(self.stated)[::-1]:
            size = len(known.origin)
            if 0 < size < len(tensor.origin) and known.origin == tensor.origin[:size]:
                return [known, *tensor.origin[size:]]
        subject, *params = tensor.origin
        return [*((subject.serial < tensor.serial and self.history(subject)) or [subject]), *params]
