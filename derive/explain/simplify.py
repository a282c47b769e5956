"""Shorter spellings of an expression, for a reader."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Container

import sympy as sp
from sympy import Add, Expr, Mul

from derive.algebra import sums
from derive.algebra.ir import (
    OVER_ROWS,
    Element,
    Graph,
    Kind,
    Tensor,
    elements,
    free_indices,
    in_order,
    is_kind,
    labels_of,
    params_of,
    tensors,
)
from derive.algebra.layout import oriented
from derive.algebra.rational import factored

_MOST_TO_FACTOR = 40  # symbols; factoring more is slow and seldom helps


def written_size(expr: Expr) -> int:
    """The number of symbols written in `expr`."""
    return sum(node.is_Symbol for node in sp.preorder_traversal(expr))


def with_bodies(expr: Expr) -> list[Expr]:
    """`expr`, and the body of each definition below it."""
    return [expr, *(tensor.body for tensor in in_order(tensors(expr)) if tensor.body is not None)]


def shortest(expr: Expr) -> Expr:
    """`expr`, or its factored form if that is clearly shorter."""
    if not expr.has(Add) or written_size(expr) > _MOST_TO_FACTOR:
        return expr
    # With its divisors held whole, a ratio keeps the brackets that the reader has already seen.
    divisors = [
        p.base for p in sp.ordered(expr.atoms(sp.Pow)) if p.exp.is_negative and p.base.is_Add
    ]
    held = {base: sp.Symbol(f"~divisor{at:03d}") for at, base in enumerate(divisors)}
    whole = factored(expr.xreplace(held)).xreplace({name: base for base, name in held.items()})
    return min(expr, whole, factored(expr), key=written_size)


def most_repeated(formulas: list[Expr], named: Container[Tensor]) -> Expr | None:
    """The innermost long bracket that recurs often enough to deserve a letter, if there is one."""
    counts: Counter[Expr] = Counter()
    pending = list(formulas)
    while pending:
        node = pending.pop()
        if isinstance(node, Element):
            is_opened = node.tensor.body is not None and node.tensor not in named
            pending += [node.tensor.body] * is_opened
            continue
        pending += node.args
        if node.is_Add:
            counts[oriented(node)] += 1

    def deserves(bracket: Expr) -> bool:
        is_polynomial = bracket.is_polynomial() and not bracket.atoms(sp.Function)
        is_log_ratio = all(isinstance(term.as_coeff_Mul()[1], sp.log) for term in bracket.args)
        size = written_size(bracket) + len(bracket.atoms(sp.Function))
        is_plain = not (
            free_indices(bracket) or labels_of(bracket) or is_polynomial or is_log_ratio
        )
        has_sums = any(tensor.kind in OVER_ROWS for tensor in tensors(bracket))
        return is_plain and not has_sums and size >= 4 and counts[bracket] >= 4

    return min(sp.ordered(filter(deserves, counts)), key=written_size, default=None)


def without_guards(graph: Graph, factors: list[Expr]) -> list[Expr]:
    """A product without [x ≠ 0] beside x, which only tells the computer that 0 log 0 is 0."""

    def is_guard(factor: Expr) -> bool:
        if not is_kind(factor, Kind.INDICATOR):
            return False
        condition = graph.opened(factor)[0]
        return isinstance(condition, sp.Ne) and condition.rhs == 0 and condition.lhs in factors

    return [factor for factor in factors if not is_guard(factor)]


def without_complements(graph: Graph, terms: list[Expr]) -> Expr:
    """A sum, with [x < a] + [x ≥ a] as 1."""
    cases = [term for term in terms if is_kind(term, Kind.INDICATOR)]
    for first, second in itertools.combinations(cases, 2):
        one, other = (graph.opened(case)[0] for case in (first, second))
        if one.is_Relational and other in (one.negated, one.negated.reversed):
            return Add(*terms) - first - second + 1
    return Add(*terms)


def without_implied(conditions: list[Expr]) -> Expr:
    """x = 1 and x ≠ 0 as x = 1."""
    known = {c.lhs: c.rhs for c in conditions if isinstance(c, sp.Eq) and c.rhs.is_Number}
    return sp.And(*(c for c in conditions if isinstance(c, sp.Eq) or c.xreplace(known) != sp.true))


def _is_long_sum(element: Element) -> bool:
    return is_kind(element, Kind.ROW_SUM) and written_size(element.tensor.body) > 3


def _carries(factor: Expr) -> bool:
    """Whether `factor` is what its term is about: a sum, a logarithm, a vector or the like."""
    if isinstance(factor, Element):
        is_sum = is_kind(factor, Kind.SUM, Kind.ROW_SUM) and factor.tensor.body != 1
        return is_sum or is_kind(factor, Kind.LOGDET) or bool(free_indices(factor))
    return isinstance(factor, sp.log | sp.loggamma | sp.polygamma)


def collected(expr: Expr) -> Expr:
    """`expr` with one term for each sum or logarithm in it, unless that is longer."""
    if not (expr.is_Add or expr.is_Mul) or written_size(expr) > 4 * _MOST_TO_FACTOR:
        return expr

    def is_opened(bracket: Expr) -> bool:
        return not sums.is_residual(bracket) and any(map(_carries, elements(bracket)))

    # A bracket round several sums cannot break across lines, so it is always multiplied out.
    brackets = [f for term in Add.make_args(expr) for f in Mul.make_args(term) if f.is_Add]
    is_wide = any(sum(map(_is_long_sum, elements(bracket))) > 1 for bracket in brackets)
    candidates = [] if is_wide else [expr]
    for test in (is_opened, lambda bracket: not sums.is_residual(bracket)):
        coefficients: dict[Expr, Expr] = defaultdict(lambda: sp.S.Zero)
        for term in sums.distribute(expr, test):
            coefficient, carrier = sums.partition(term, _carries)
            coefficients[carrier] += coefficient
        candidates.append(Add(*(shortest(c) * carrier for carrier, c in coefficients.items())))
    return min(candidates, key=written_size)


def with_named_ratios(factors: list[Expr]) -> Expr:
    """A product with one exponential, and Γ's gathered into a binomial or a beta function."""
    product, exponentials = sums.partition(Mul(*factors), lambda f: isinstance(f, sp.exp))
    product *= sp.exp(Add(*(f.args[0] for f in Mul.make_args(exponentials) if f != 1)))
    powers = product.as_powers_dict()
    if any(base.is_Add or is_kind(base, Kind.LET) for base in powers):
        product = Mul(*(base**power for base, power in powers.items()))
    gammas: dict[int, list[tuple[Expr, Expr]]] = {1: [], -1: []}
    for factor in Mul.make_args(product):
        base, power = factor.as_base_exp()
        if isinstance(base, sp.gamma | sp.factorial) and power in gammas:
            gammas[power].append((base, base.args[0] + int(isinstance(base, sp.factorial))))
    for top, whole in gammas[1]:
        for (left, a), (right, b) in itertools.permutations(gammas[-1], 2):
            if (
                whole + 1 == a + b
                and isinstance(left, sp.factorial)
                and written_size(a) <= written_size(b)
            ):
                ratio = sp.binomial(whole - 1, a - 1, evaluate=False)
            elif whole == a + b and params_of(a) and params_of(b):
                ratio = 1 / sp.beta(a, b, evaluate=False)
            else:
                continue
            return product / top * left * right * ratio
    return product
