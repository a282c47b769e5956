"""The stable forms that the compiler works in, rewritten as a textbook has them.

The result is still the IR, and has the same value. Powers, factorials and ratios come back from
their logarithms, and what a reader expects under a letter, such as pᵢ or S, is given one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.ir import (
    OVER_ROWS,
    Element,
    Index,
    Kind,
    Tensor,
    free_indices,
    has_data,
    in_order,
    is_kind,
    labels_of,
    per_row,
    rename,
    tensors,
    varies,
)
from derive.algebra.layout import fraction, oriented
from derive.algebra.scalars import Det, NormalDensity
from derive.algebra.signs import range_of
from derive.algebra.substitute import inline_lets, map_elements
from derive.algebra.symbols import Symbols
from derive.algebra.typeset import barred
from derive.explain.simplify import (
    collected,
    most_repeated,
    shortest,
    with_bodies,
    with_named_ratios,
    without_complements,
    without_guards,
    without_implied,
    written_size,
)
from derive.solve.plan import Plan

Classes = Mapping[Index, Index]
_LETTERS = "uzvtabc"
# The number of symbols past which a part of a derivative gets a letter.
_LONGEST_UNNAMED = 40


class Textbook:
    def __init__(self, plan: Plan, symbols: Symbols) -> None:
        self.graph, self.symbols = plan.problem.graph, symbols
        self.names: dict[Tensor, str] = {}
        self.diagonals: dict[Tensor, str] = {}
        self.stand_ins: dict[Tensor, Tensor] = {}  # leaves that are printed as others
        self.means: dict[Tensor, Tensor] = {}  # x̄ for a column x
        self._columns = set(plan.problem.data.values())
        self._naming = True
        self._known: dict[object, Expr] = {}
        self._repeated: set[Expr] = set()
        self._is_mixture = plan.mixture is not None
        self._log_links: dict[Expr, str] = {}  # each predictor's letters for its exponential
        self._log_links = {self(predictor): letters for predictor, letters in _log_links(plan)}
        self._known.clear()

    def __call__(self, expr: Expr, naming: bool = True) -> Expr:
        self._naming = naming
        return collected(self._rewritten(expr, {}))

    def name(self, body: Expr, letters: Iterable[str], always: bool = False) -> Expr:
        """`body` under the first of `letters` that is free."""
        if not (self._naming or always):
            return body
        element = self.graph.define(Kind.LET, body, range=range_of(body))
        if element.tensor not in self.names:
            self.names[element.tensor] = self.reserve(letters)
        return element

    def reserve(self, letters: Iterable[str]) -> str:
        letter = self.symbols.spare(*letters)
        self.symbols.taken.add(letter)
        return letter

    def through_means(self, expr: Expr) -> Expr:
        """A rewritten expression with n x̄ for each sum that is linear in the columns."""

        def change(total: Element) -> Expr:
            if not is_kind(total, Kind.ROW_SUM) or total == self.graph.count:
                return total
            body = self.graph.opened(total)[0]
            columns = [sums.partition(term, per_row)[1] for term in Add.make_args(body)]
            if not all(c == 1 or getattr(c, "tensor", None) in self._columns for c in columns):
                return total
            return self.graph.count * body.xreplace({c: self._mean(c) for c in columns if c != 1})

        return map_elements(expr, change)

    def _mean(self, column: Element) -> Expr:
        data = column.tensor
        if data not in self.means:
            self.means[data] = Tensor(Kind.DATA, data.name, data.axes, range=data.range)
            self.symbols.accents[self.means[data]] = barred
        return self.means[data](*column.indices)

    def weighted(self, hessian: Expr) -> Expr:
        """A rewritten sum of wᵢ xᵢxᵢᵀ with its weights named, so that it prints as XᵀWX."""
        scale, total = sums.partition(hessian, lambda factor: bool(free_indices(factor)))
        if not is_kind(total, Kind.ROW_SUM) or len(total.indices) != 2:
            return hessian
        weight, columns = sums.partition(
            self.graph.opened(total)[0], lambda factor: bool(free_indices(factor))
        )
        entries = Mul.make_args(columns)
        if weight == 1 or len(entries) != 2 or not all(is_kind(e, Kind.DATA) for e in entries):
            return hessian
        named = self.name(weight, "wvc")
        if named.tensor not in self.diagonals:
            self.diagonals[named.tensor] = self.reserve(self.names[named.tensor].upper())
        return scale * self.graph.define(Kind.ROW_SUM, named * columns)

    def _rewritten(self, expr: Expr, classes: Classes) -> Expr:
        if isinstance(expr, Element):
            key = (expr, tuple(classes.items()), self._naming)
            if key not in self._known:
                self._known[key] = self._element(expr, classes)
            return self._known[key]
        if expr.is_Atom:
            return expr
        if isinstance(expr, sp.exp):
            return self._exp(expr.args[0], classes)
        arguments = [self._rewritten(argument, classes) for argument in expr.args]
        if isinstance(expr, sp.Piecewise) or expr.is_Relational:
            return expr.func(*arguments, evaluate=False)
        if isinstance(expr, sp.And):
            return without_implied(arguments)
        if expr.is_Mul:
            return with_named_ratios(without_guards(self.graph, arguments))
        if expr.is_Add:
            return self._abbreviated(without_complements(self.graph, arguments))
        if expr.is_Pow:
            return self._power(*arguments)
        return self._function(expr, arguments)

    def _function(self, expr: Expr, arguments: list[Expr]) -> Expr:
        z = arguments[0]
        match expr:
            case fn.Expit():
                return self._chance(z)
            case fn.Sign():
                return fn.Sign(oriented(z)) * (1 if oriented(z) == z else -1)
            case fn.Ndtr():
                return _normal_cdf(z)
            case fn.LogNdtr():
                return sp.log(_normal_cdf(z))
            case fn.InverseMills():
                return NormalDensity(-z if fraction(z)[0] else z) / _normal_cdf(z)
            case fn.Magnitude() | fn.Partial() | sp.atan2():
                return expr.func(*arguments, evaluate=False)
            case fn.Special():
                return self._spelt_out(expr.func(*arguments).plain())
            case sp.gamma() | sp.loggamma() if _is_count(z - 1):
                factorial = sp.factorial(z - 1, evaluate=False)
                return factorial if isinstance(expr, sp.gamma) else sp.log(factorial)
        return self._abbreviated(expr.func(*arguments))

    def _abbreviated(self, expr: Expr) -> Expr:
        if expr.is_Add and self._naming:
            for sign in (1, -1):
                if sign * expr in self._repeated:
                    return sign * self.name(sign * expr, _LETTERS)
        return expr

    def abbreviate(self, formulas: list[Expr]) -> None:
        """From now on, the long brackets that recur in `formulas` stand under letters."""
        while len(self._repeated) < len(_LETTERS):
            bracket = most_repeated([self(formula) for formula in formulas], self.names)
            if bracket is None or bracket in self._repeated:
                return
            self._repeated.add(bracket)
            self._known.clear()

    def _spelt_out(self, expr: Expr) -> Expr:
        """The meaning of a special function, whose arguments are already rewritten."""
        if isinstance(expr, sp.exp):
            return self.exponential(expr.args[0])
        if expr.is_Atom or isinstance(expr, sp.lowergamma | sp.uppergamma):
            return expr
        arguments = list(map(self._spelt_out, expr.args))
        return self._function(expr, arguments)

    def _power(self, base: Expr, power: Expr) -> Expr:
        """(1 + exp(−z))⁻¹ is a chance, and (s/x)^(−k) reads better as (x/s)^k."""
        is_chance = power.is_Integer and power < 0 or is_kind(-power, Kind.DATA)
        if is_chance and self._naming and varies(base) and isinstance(base - 1, sp.exp):
            return self._chance(-(base - 1).args[0]) ** -power
        above, below = base.as_numer_denom()
        is_upside_down = has_data(below) and not has_data(above) or is_kind(-power, Kind.DATA)
        if is_upside_down and not power.is_Number and power.could_extract_minus_sign():
            return (1 / base) ** -power
        return base**power

    def _chance(self, log_odds: Expr) -> Expr:
        if not varies(log_odds) or not self._naming:
            return 1 / (1 + self.exponential(-log_odds))
        if log_odds.could_extract_minus_sign():
            return 1 - self._chance(-log_odds)
        return self.name(1 / (1 + self.exponential(-log_odds)), "pqs")

    def _exp(self, exponent: Expr, classes: Classes) -> Expr:
        # Only an exponent that is written out shows its logarithms.
        opened = inline_lets(self.graph, exponent, lambda e: e.tensor.name != sums.RESIDUAL)
        value = self.exponential(self._rewritten(opened, classes))
        totals = [-term for term in Add.make_args(exponent) if is_kind(-term, Kind.LOGSUMEXP)]
        if not (totals and per_row(value) and free_indices(value)):
            return value
        joint, (component,) = self.graph.opened(totals[0])
        own = [index for index in free_indices(value) if index.axis == component.axis]
        if not self._is_mixture or exponent + totals[0] != rename(joint, {component: own[0]}):
            return self.name(value, "pqs")
        term = self.name(self._exp(joint, classes), "gtc")
        total = self.graph.define(Kind.SUM, term, bound=(component,))
        return self.name(rename(term, {component: own[0]}) / total, "rγw")

    def exponential(self, exponent: Expr) -> Expr:
        """exp of a rewritten expression, with each multiple of a logarithm as a power."""
        powers: dict[Expr, Expr] = defaultdict(lambda: sp.S.Zero)
        rest = []
        for term in sums.distribute(exponent, lambda part: any(map(self._base, _leaves(part)))):
            power, logarithm = sums.partition(term, lambda factor: bool(self._base(factor)))
            if base := self._base(logarithm):
                powers[base] += power
            else:
                rest.append(term)
        bases: dict[Expr, Expr] = defaultdict(lambda: sp.S.One)
        for base, power in powers.items():
            if not power.is_Number and -power in bases:
                base, power = 1 / base, -power
            bases[power] *= base
        factors = [self._power(base, power) for power, base in bases.items()]
        return with_named_ratios([*factors, sp.exp(Add(*rest))])

    def _base(self, logarithm: Expr) -> Expr | None:
        """What `logarithm` is the logarithm of, if it is one."""
        if isinstance(logarithm, sp.log):
            return logarithm.args[0]
        if isinstance(logarithm, sp.loggamma):
            return sp.gamma(logarithm.args[0], evaluate=False)
        if is_kind(logarithm, Kind.LOGDET):
            return Det(logarithm)
        if logarithm in self._log_links and self._naming:
            return self.name(sp.exp(logarithm), self._log_links[logarithm])
        return None

    def _element(self, element: Element, classes: Classes) -> Expr:
        tensor, graph = element.tensor, self.graph
        if tensor.body is None or element == graph.count or sums.is_class_count(element):
            return rename(self.stand_ins.get(tensor, tensor)(*element.indices), classes)
        if tensor.kind is Kind.INVERSE:
            places = tuple(graph.fresh(axis) for axis in tensor.axes[-2:])
            entry = graph.opened(tensor(*element.indices[:-2], *places))[0]
            inverse = graph.define(Kind.INVERSE, self._rewritten(entry, classes), tail=places)
            return rename(inverse, dict(zip(places, element.indices[-2:], strict=True)))
        if tensor.kind in OVER_ROWS and (classes or labels_of(element)):
            # A subscript that is the outer row's class must not be read as the inner row's.
            generic = graph.generic(tensor)
            actual = [classes.get(index, index) for index in element.indices]
            at = dict(zip(generic.indices, actual, strict=True))
            return rename(self._rewritten(generic, {}), at)
        body, bound = graph.opened(element)
        if tensor.kind is Kind.ROW_SUM:
            return self._row_sum(body)
        body = self._rewritten(body, classes)
        if tensor.kind is Kind.LET:
            is_long = (
                written_size(body) > _LONGEST_UNNAMED
                and not free_indices(body)
                and not labels_of(body)
            )
            return self.name(body, _LETTERS) if is_long else body
        if tensor.kind in (Kind.LOGSUMEXP, Kind.ROW_LOGSUMEXP):
            kind = Kind.SUM if bound else Kind.ROW_SUM
            return sp.log(graph.define(kind, self.exponential(body), bound=bound))
        if tensor.kind is not Kind.SUM:
            return graph.define(tensor.kind, body, bound=bound, range=tensor.range)
        outside, body = sums.partition(body, lambda factor: bound[0] in free_indices(factor))
        if is_kind(body, Kind.ROW_SUM) and self._is_share(body.tensor.body):
            return outside * graph.count  # a row's responsibilities total one
        return outside * graph.define(Kind.SUM, body, bound=bound)

    def _is_share(self, expr: Expr) -> bool:
        return is_kind(expr, Kind.DATA) and expr.tensor in self.stand_ins.values()

    def _row_sum(self, body: Expr) -> Expr:
        rest, membership = sums.partition(body, lambda f: is_kind(f, Kind.DELTA) and per_row(f))
        classes = {}
        if is_kind(membership, Kind.DELTA):
            label, other = sorted(membership.indices, key=lambda index: not index.label)
            classes = {label: other}
        written = self.through_means(self._rewritten(rest, classes))
        # A special function may have come apart into terms, which then cancel with others.
        terms = Add.make_args(written) if isinstance(rest, fn.Special) else [shortest(written)]
        return Add(*(self._summed(membership, term) for term in terms))

    def _summed(self, membership: Expr, term: Expr) -> Expr:
        negative, above, below = fraction(term)
        factors = [*above, *(1 / factor for factor in below)]
        outside = Mul(*(factor for factor in factors if not per_row(factor))) * (-1) ** negative
        inside = Mul(*filter(per_row, factors))
        if membership * inside == 1:
            return outside * self.graph.count
        total = self.graph.define(Kind.ROW_SUM, membership * inside, range=range_of(inside))
        residuals = [f for f in Mul.make_args(inside) if sums.is_residual(f)]
        vectors = [i for i in free_indices(inside) if self.symbols.is_vector(i.axis)]
        if len(residuals) == len(vectors) == 2 and total.tensor.symmetric:
            total = self.name(total, "SAC")
        if is_kind(inside, Kind.INDICATOR) and membership == 1 and not free_indices(inside):
            total = self._count(self.graph.opened(inside)[0]) or total
        return outside * total

    def _count(self, condition: Expr) -> Expr | None:
        """The rows equal to 0 number n₀, and the others n − n₀."""
        parts = sp.And.make_args(condition)
        if not all(isinstance(c, sp.Eq | sp.Ne) and c.rhs.is_Integer and c.rhs >= 0 for c in parts):
            return None
        if isinstance(condition, sp.Eq):
            total = sums.row_total(self.graph, sums.indicator(self.graph, condition))
            return self.name(total, [f"{self.symbols.count().text}{condition.rhs}", "m"], True)
        if len({part.lhs for part in parts}) > 1 or condition.has(sp.Eq):
            return None
        return self.graph.count - Add(
            *(self._count(sp.Eq(*part.args)) for part in sp.ordered(parts))
        )


def _log_links(plan: Plan) -> Iterator[tuple[Expr, str]]:
    """The linear predictors that stand for a logarithm, with μ first for the log of the mean."""
    graph, bodies = plan.problem.graph, with_bodies(plan.problem.logpdf)
    mean = plan.prediction and inline_lets(graph, plan.prediction.formula)
    exponents = [node.args[0] for body in bodies for node in body.atoms(sp.exp)]
    for tensor in in_order(tensors(plan.problem.logpdf)):
        if tensor.kind is Kind.SUM and sums.is_linear_form(tensor.body) and not tensor.axes:
            if mean == sp.exp(tensor()):
                yield tensor(), "μλm"
            elif tensor() in exponents:
                yield tensor(), "λmν"


def _leaves(expr: Expr) -> list[Expr]:
    """The factors of each term."""
    return [factor for term in Add.make_args(expr) for factor in Mul.make_args(term)]


def _normal_cdf(z: Expr) -> Expr:
    return 1 - fn.Ndtr(-z) if fraction(z)[0] else fn.Ndtr(z)


def _is_count(expr: Expr) -> bool:
    """Whether `expr` adds and subtracts whole-numbered data, so that it has a factorial."""
    terms = [term.as_coeff_Mul() for term in Add.make_args(expr)]
    return all(c.is_Integer and is_kind(x, Kind.DATA) and x.tensor.integer for c, x in terms)
