"""Which parameters of a fit come from closed forms, in what order, and which are searched for."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from derive.runtime.layout import Layout
from derive.runtime.search.closed import solved_by, usable_steps
from derive.runtime.spec import ClosedForm


class Route:
    """`held` marks the entries that are fixed or pinned; `excluded` have no usable closed form."""

    def __init__(self, layout: Layout, excluded: frozenset[str], held: bytes) -> None:
        self.layout, self.held = layout, np.frombuffer(held, bool)
        self.known = {name for name, span in layout.spans.items() if self.held[span].all()}
        self.steps = usable_steps(layout.spec.closed_forms, excluded)
        self.is_closed = layout.spans.keys() <= self.known | solved_by(self.steps)
        self.is_proved = all(step.proved for step in self.steps)
        self.early: list[ClosedForm] = []  # these need nothing that is searched for
        self.following: list[ClosedForm] = []
        for step in self.steps:
            is_ready = {*step.needs} <= self.known | solved_by(self.early) and not step.candidates
            (self.early if is_ready else self.following).append(step)
        # A profile is cut off where its formula leaves a closed range.
        self.walled = list(filter(self._can_reach_an_edge, self.following))
        self.on_edge = self._mask(step for step in self.steps if step.kind == "edge")
        # With no zero score, these have no Wald error, and Newton's model leaves them out.
        self.irregular = self._mask(step for step in self.steps if step.kind != "root")
        self.moving = ~(self.held | self._mask(self.early) | self.irregular)
        self.searched = int(self.moving.sum())
        scales = solved_by(step for step in self.steps if step.may_vanish)
        self.may_touch_an_end = [
            param
            for name, param in layout.params.items()
            if (param.within.brackets != "()" or name in scales)
            and (param.structure != "simplex" or layout.shapes[name][-1] > 1)
        ]

    def _mask(self, steps: Iterable[ClosedForm]) -> np.ndarray:
        return self.layout.mask(solved_by(steps))

    def _can_reach_an_edge(self, step: ClosedForm) -> bool:
        params = (self.layout.params[name] for name in step.params)
        closed = any(p.within.brackets != "()" and p.structure == "entries" for p in params)
        return closed and step.kind == "root" and not (step.may_vanish or step.candidates)


route_for = lru_cache(maxsize=256)(Route)
