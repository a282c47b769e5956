"""Recognising a parameter that sets how fast a sine or cosine turns along a column."""

from __future__ import annotations

import sympy as sp

from derive.algebra.ir import Kind, Tensor, elements, in_order, is_kind, tensors
from derive.algebra.substitute import inline_lets
from derive.language.problem import Problem


def find_wave(problem: Problem, param: Tensor) -> tuple[str, float, int] | None:
    """The column, c and power for which an angle has the term c · column · param^power."""
    definitions = (t.body for t in in_order(tensors(problem.logpdf)) if t.kind is Kind.LET)
    waves = {wave for body in (problem.logpdf, *definitions) for wave in body.atoms(sp.sin, sp.cos)}
    found = []
    for wave in waves if not param.axes else ():
        angle = inline_lets(problem.graph, wave.args[0])
        for column in (e for e in elements(angle) if is_kind(e, Kind.DATA) and not e.indices):
            for power in (1, -1):
                factor = angle.diff(column) / param() ** power
                if factor.is_number and factor != 0:
                    found.append((column.tensor.name, abs(float(factor)), power))
    return min(found, default=None)  # the fundamental, where there are harmonics
