"""One estimator's module: its functions, and the record that tells the runtime about them."""

from __future__ import annotations

import ast
import builtins
import inspect
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.algebra.ir import Index, Kind, params_of, tensors
from derive.algebra.notation import Notation
from derive.algebra.substitute import substitute
from derive.emit import formatting
from derive.emit.bundle import runtime_exports, runtime_functions
from derive.emit.calculus import write_derivatives, write_step
from derive.emit.context import Context
from derive.emit.distances import only_differences_matter
from derive.emit.functions import Function, FunctionWriter
from derive.emit.guards import fits_exactly_at_zero, row_barriers, support_barriers
from derive.emit.mirror import NormalLogOdds, in_one_call, with_one_tail
from derive.emit.naming import Names, identifier
from derive.emit.printer import ROW
from derive.emit.prune import GUARDS
from derive.emit.records import (
    call,
    coefficients_of,
    column_record,
    listing,
    names_of,
    parameter_record,
)
from derive.emit.sufficiency import find_sufficiency
from derive.emit.waves import find_wave
from derive.language.errors import ModelError
from derive.solve.plan import Plan, Rule, Step, evaluation_order

_OWN_NAMES = """np rows block stats sums further_sums expected statistics expected_statistics
derivatives prior_derivatives log_density prediction responsibilities features estimator sufficient
fit fit_groups accumulator loglik gradient hessian load
params weights start fixed method options by intercept missing data learning_rate
cache annotations Any Mapping"""
_SHADOWABLE = {"min", "max", "sum", "range", "abs", "id", "type", "input", "pow", "bin", "dir"}


@dataclass(frozen=True)
class Module:
    """What the template is given."""

    name: str
    summary: str
    formulas: list[str]
    functions: list[Function]
    record: list[str]  # the lines that build the runtime's `Estimator`
    data: list[str]  # the variables for the data, in order
    options: dict[str, tuple[str, float]]  # keywords of `fit`: variable to name and default
    renamed: dict[str, str]  # the declared data and constants whose variables are spelt otherwise
    sufficient: list[str]  # the lines that say what an accumulator keeps; none if it cannot
    lacking: frozenset[str]  # the traits whose parts of the runtime it never reaches

    @property
    def settings(self) -> list[str]:
        return [
            f"{variable}: {'bool' if isinstance(value, bool) else 'float'} = "
            + formatting.number(value)
            for variable, (_, value) in self.options.items()
        ]

    def arguments(self, default: str = "") -> list[str]:
        """What every public function takes: the data, the weights and the settings."""
        data = [f"{variable}: Any{default}" for variable in self.data]
        return [*data, "*", "weights: Any = None", *self.settings]

    @property
    def runtime_names(self) -> list[str]:
        lines = [line for function in self.functions for line in function.body]
        lines += self.record + self.sufficient
        tree = ast.parse("def body():\n" + "\n".join(lines))
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        for function in self.functions:
            used |= {function.returns, *(text.split()[-1] for text in function.arguments)}
        return sorted(used & runtime_exports().keys())


class ModuleWriter:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.problem = plan, plan.problem
        reserved = {*_OWN_NAMES.split(), *runtime_exports(), *dir(builtins)} - _SHADOWABLE
        self.names = Names(reserved, runtime_functions())
        declared = (*self.problem.domains, *self.problem.constants)
        # A name that can stand as it is must not be taken by the respelling of another.
        for name in sorted(declared, key=lambda name: identifier(name) != name or name in reserved):
            self.names.declared(name)
        for tensor in sorted(tensors(self.problem.logpdf), key=lambda tensor: tensor.serial):
            for axis in tensor.axes:
                self.names.declared(axis.name)
        self.writer = FunctionWriter(Context(self.problem, self.names))

    def write(self) -> Module:
        plan, problem = self.plan, self.problem
        barriers = support_barriers(problem)
        density, likelihood = in_one_call(plan)
        derivatives = write_derivatives(self.writer, "derivatives", "ℓ", likelihood, barriers)
        reads_again = bool(self.writer.passes)
        fields = {
            "name": repr(problem.statement.name),
            "data": listing(column_record(problem, name) for name in problem.data),
            "params": listing(parameter_record(plan, param) for param in problem.params),
            "constants": problem.constants and repr(problem.constants),
            "response": problem.response and repr(list(problem.response)),
            "derivatives": derivatives,
            "prior": self._prior(),
            "closed_forms": self._steps(evaluation_order(plan.steps), "estimate"),
            "is_global": plan.is_global and "True",
            "is_global_unpenalised": _is_global_unpenalised(plan) and "True",
            "reads_rows_once": not reads_again and "True",
            "has_series": any(t.kind is Kind.COUNTER for t in tensors(density)) and "True",
            "log_density": self._rowwise(
                "log_density", density + row_barriers(problem), (), "The log-density of each row."
            ),
            "requirements": listing(self._requirements()),
            "limits": listing(self._limits()),
            "prediction": self._prediction(),
            "mixture": self._mixture(),
        }
        arguments = ", ".join(f"{key}={value}" for key, value in fields.items() if value)
        options: dict[str, tuple[str, float]] = {
            self.names.declared(name): (name, default)
            for name, default in problem.constants.items()
        }
        if any(domain.structure == "design" for domain in problem.domains.values()):
            if "intercept" in problem.constants:
                raise ModelError("With a Design, intercept= is an option. Rename the constant.")
            options["intercept"] = ("intercept", True)
        notation = Notation(problem.graph)
        formulas = [f"log f = {notation.text(problem.logpdf)}"]
        formulas += [f"support: {notation.text(condition)}" for condition in problem.support]
        formulas += [f"log prior = {notation.text(problem.prior)}"] * (problem.prior != 0)
        summary = inspect.cleandoc(str(problem.statement.description)).strip()
        variables = {n: self.names.declared(n) for n in (*problem.data, *problem.constants)}
        sufficient = self._sufficient()
        return Module(
            identifier(problem.statement.name),
            summary or f"The model {problem.statement.name}.",
            formulas,
            self.writer.finish(),
            formatting.statement("return ", f"Estimator({arguments})"),
            [self.names.declared(name) for name in problem.data],
            options,
            {name: variable for name, variable in variables.items() if name != variable},
            formatting.statement("sufficient = ", sufficient) if sufficient else [],
            self._lacking(),
        )

    def _lacking(self) -> frozenset[str]:
        plan, problem = self.plan, self.problem
        steps = plan.steps + (plan.mixture.steps if plan.mixture else ())
        present: dict[str, object] = {
            "mixture": plan.mixture,
            "corners": plan.kinked or not all(step.regular for step in steps),
            "frequency": any(find_wave(problem, param) for param in problem.params),
            "coefficients": any(coefficients_of(problem, c) for c in problem.data.values()),
            "prior": plan.prior,
            **{domain.structure: True for domain in problem.domains.values()},
        }
        return frozenset(trait for trait in GUARDS if not present.get(trait))

    def _prior(self) -> str:
        if self.plan.prior is None:
            return ""
        function = write_derivatives(self.writer, "prior_derivatives", "log prior", self.plan.prior)
        prior = self.problem.prior
        switches = sorted(
            tensor.name
            for tensor in tensors(prior)
            if tensor.kind is Kind.CONSTANT
            and substitute(self.problem.graph, prior, {tensor(): sp.S.Zero}) == 0
        )
        return call("Prior", function, strength=switches and repr(switches[0]))

    def _steps(self, steps: tuple[Step, ...], prefix: str) -> str:
        return listing(
            call(
                "ClosedForm",
                names_of(step.params),
                write_step(self.writer, step, prefix),
                needs=names_of(step.needs),
                assumes=names_of(step.assumes),
                kind=step.rule.name.lower() in ("edge", "corner", "quantile")
                and repr(step.rule.name.lower()),
                proved=not step.proved and "False",
                candidates=bool(step.alternatives) and "True",
                may_vanish=_may_vanish(step) and "True",
            )
            for step in steps
        )

    def _rowwise(
        self, name: str, expr: Expr, indices: tuple[Index, ...], doc: str, params: bool = True
    ) -> str:
        scope = self.writer.rowwise([expr])
        code = scope.code(expr, [ROW, *indices])
        if scope.lines and scope.lines[-1].startswith(f"    {code} = "):
            scope.lines[-1] = scope.lines[-1].replace(f"{code} = ", "return ", 1)
        else:
            if name != "log_density" and not expr.has(NormalLogOdds):  # that has its formula above
                scope.lines += formatting.comment(scope.notation().text(expr))
            scope.lines += formatting.statement("return ", code)
        arguments = self.problem.params if params else ()
        return self.writer.add(name, "block: Block", arguments, "Array", doc, scope)

    def _requirements(self) -> list[str]:
        requirements = []
        for condition in self.problem.support:
            if not params_of(condition):
                text = Notation(self.problem.graph).text(condition).replace("ᵢ", "")
                name = self.names.function("in_support")
                doc = "Whether each row meets a condition of the support."
                self._rowwise(name, condition, (), doc, params=False)
                requirements.append(call("Requirement", repr(text), name))
        return requirements

    def _limits(self) -> list[str]:
        limits = []
        for bound in self.plan.bounds:
            side = "upper" if bound.upper else "lower"
            name = self.names.function(f"{side}_limit_of_{self.names.stem(bound.param.name)}")
            scope = self.writer.over_rows(name, (), [[("limit", bound.value)]])
            code = scope.code(bound.value)
            scope.lines += formatting.statement("return ", code)
            doc = "The furthest that the support lets this parameter go."
            self.writer.add(name, "rows: Rows", (), "Array", doc, scope)
            limits.append(call("Limit", repr(bound.param.name), name, upper=bound.upper and "True"))
        return limits

    def _prediction(self) -> str:
        found = self.plan.prediction
        if found is None:
            return ""
        doc = {
            "classes": "Each class's log-posterior for each row, by Bayes' rule, up to a constant.",
            "binary": "The log-odds of the second class for each row.",
            "mean": "The expected response for each row.",
        }[found.kind]
        indices = (found.index,) if found.index else ()
        context, formula = self.writer.context, with_one_tail(found.formula)
        if found.index:
            context.relative = only_differences_matter(context.graph, formula, found.index)
        function = self._rowwise("prediction", formula, indices, doc)
        context.relative = set()
        return call("Prediction", repr(found.kind), repr(found.target), function)

    def _sufficient(self) -> str:
        writer, hoisted = self.writer, self.writer.context.hoisted
        is_binary = self.plan.prediction and self.plan.prediction.kind == "binary"
        found = None if is_binary or self.plan.mixture else find_sufficiency(writer)
        if found is None:
            return ""
        keys = {t: hoisted.get(t, t.name) for t in (*found.columns, *found.weighted_by)}
        if computed := {key: tensor() for tensor, key in keys.items() if tensor in hoisted}:
            scope = writer.rowwise(computed.values())
            entries = ", ".join(f"{key!r}: {scope.code(v, [ROW])}" for key, v in computed.items())
            scope.lines += formatting.statement("return ", f"{{{entries}}}")
            doc = "The functions of each row whose moments an accumulator keeps."
            writer.add("features", "block: Block", (), "dict[str, Array]", doc, scope)
        return call(
            "Sufficient",
            columns=listing(repr(keys[tensor]) for tensor in found.columns),
            weighted_by={keys[tensor]: power for tensor, power in found.weighted_by.items()},
            features=computed and "features",
            statistics=(found.totals or found.class_totals) and "statistics",
            totals=listing(repr(writer.statistics.namer(tensor)) for tensor in found.totals),
            class_totals=listing(repr(writer.statistics.namer(t)) for t in found.class_totals),
        )

    def _mixture(self) -> str:
        mixture = self.plan.mixture
        if mixture is None:
            return ""
        doc = "The E step: each component's share of each row."
        shares = self._rowwise(
            "responsibilities", mixture.responsibility, (mixture.component,), doc
        )
        return call(
            "Mixture",
            repr(mixture.component.axis.name),
            shares,
            updates=self._steps(mixture.steps, "update"),
        )


def _may_vanish(step: Step) -> bool:
    is_scale = step.rule is Rule.TWO_TERMS and step.params[0].range.low == 0
    return is_scale and fits_exactly_at_zero(step.roots[0])


def _is_global_unpenalised(plan: Plan) -> bool:
    return bool(plan.unpenalised_concavity) and all(step.proved for step in plan.steps)
