"""The model: a stated likelihood, and the calls that compile it."""

from __future__ import annotations

import hashlib
from functools import cached_property
from types import ModuleType
from typing import Any

from derive.derivation import Derivation
from derive.emit.module import Module, ModuleWriter
from derive.emit.render import render_module
from derive.language.normalisation import check_normalised
from derive.language.problem import lower
from derive.language.statement import Statement
from derive.runtime.origin import module_from_source
from derive.solve.plan import Plan
from derive.solve.planner import make_plan


class Model(Statement):
    """The log-density of one row, in plain SymPy. The sum over rows is implicit."""

    def _completed(self) -> None:
        self.problem = lower(self)  # now, so that a mistake is reported where it was made

    @cached_property
    def plan(self) -> Plan:
        check_normalised(self.problem)
        return make_plan(self.problem)

    @cached_property
    def _module(self) -> Module:
        return ModuleWriter(self.plan).write()

    def derive(self) -> Derivation:
        return Derivation(self.plan, lambda: self.source(standalone=False))

    def source(self, standalone: bool = True) -> str:
        """The estimator as one file's text, which by default needs nothing from `derive`."""
        return render_module(self._module, standalone)

    def compile(self) -> ModuleType:
        """The estimator as a module that shares `derive`'s runtime, `Fit` and errors."""
        text = self.source(standalone=False)
        name = f"derive_{self._module.name}_{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        return module_from_source(name, text)

    def fit(self, *data: Any, **options: Any) -> Any:
        """Short for `self.compile().fit(...)`."""
        return self.compile().fit(*data, **options)

    def _repr_html_(self) -> str:
        return self.derive()._repr_html_()

    def __repr__(self) -> str:
        return f"Model({self.name!r}, data={self.data}, params={self.params})"
