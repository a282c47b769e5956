"""Each pass keeps an expression's value, and each derivative matches finite differences."""

import itertools

import mpmath
import pytest
import sympy as sp

from derive import models
from derive.algebra import functions as fn
from derive.algebra import sums
from derive.algebra.budget import within_budget
from derive.algebra.differentiate import differentiate
from derive.algebra.interpret import Interpreter, Point
from derive.algebra.ir import Kind, Tensor, tensors
from derive.algebra.signs import range_of
from derive.algebra.substitute import split_statistics, substitute
from derive.loading import load_model
from derive.solve.separate import InseparableError, separate


@pytest.fixture(autouse=True)
def more_digits():
    with mpmath.workdps(30):
        yield


def point_for(name, rows):
    point = Point(rows=rows, sizes={})
    if trials := load_model(name).problem.data.get("trials"):
        point.values[trials] = {(row,): mpmath.mpf(5) for row in range(rows)}
    return point


def assert_close(found, expected):
    assert abs(found - expected) <= 1e-12 * (1 + abs(expected))


def assert_is_derivative(point, slope, of, u, at=None):
    """At the last entry of `u`, which for a symmetric matrix is on the diagonal."""
    entry = [*point.subscripts(u.tensor.axes)][-1]
    at = {**(at or {}), **dict(zip(u.indices, entry, strict=True))}
    centre = point.leaf(u.tensor, entry)

    def moved(value):
        point.values[u.tensor][entry] = value
        return Interpreter(point)(of, at)

    expected = mpmath.diff(moved, centre)
    point.values[u.tensor][entry] = centre
    assert_close(Interpreter(point)(slope, at), expected)


@pytest.mark.parametrize("name", models.names())
def test_the_passes_keep_the_value(name):
    problem, point = load_model(name).problem, point_for(name, 4)
    graph, evaluate = problem.graph, Interpreter(point)
    rows = [evaluate(problem.logpdf, row=row) for row in range(4)]
    for row, stable in enumerate(rows):
        assert_close(mpmath.exp(stable), mpmath.exp(evaluate(problem.as_written, row=row)))
    loglik = sums.row_total(graph, problem.logpdf)
    assert_close(evaluate(loglik), sum(rows))
    assert_close(evaluate(split_statistics(graph, loglik)), sum(rows))
    for param in problem.params:
        try:
            assert_close(evaluate(separate(graph, loglik, param)), sum(rows))
        except InseparableError:
            continue
    for tensor in tensors(loglik):
        if tensor.body is not None and not tensor.axes:
            value, (low, high, *_) = evaluate(tensor(), row=0), range_of(tensor())
            assert not isinstance(value, mpmath.mpf) or low <= value <= high


@pytest.mark.parametrize("name", models.names())
def test_gradient_and_hessian(name):
    derivatives, point = load_model(name).plan.likelihood, point_for(name, 2)
    for u, score in derivatives.gradient.items():
        assert_is_derivative(point, score, derivatives.value, u)
    for (u, v), entry in derivatives.hessian.items():
        first = dict.fromkeys(u.indices, 0)
        assert_is_derivative(point, entry, derivatives.gradient[u], v, first)


def test_a_class_statistic_inside_a_row_is_differentiated_for_its_own_class():
    plan = load_model("isotropic_qda").plan
    graph, (_, mu, sigma2) = plan.problem.graph, plan.problem.params
    (step,) = (step for step in plan.steps if step.params == (sigma2,))
    row = substitute(graph, plan.problem.logpdf, {step.unknowns[0]: step.roots[0]})
    profile, u = sums.row_total(graph, sp.sin(row)), graph.generic(mu)
    assert_is_derivative(Point(rows=4, sizes={}), differentiate(graph, profile, u), profile, u)


def test_the_check_catches_a_wrong_derivative():
    derivatives = load_model("gamma").plan.likelihood
    u, score = next(iter(derivatives.gradient.items()))
    with pytest.raises(AssertionError):
        assert_is_derivative(Point(rows=2, sizes={}), score * 1.000001, derivatives.value, u)


A, B, C = (Tensor(Kind.PARAM, name)() for name in "abc")
UNARY = "Softplus Expit Log1p Expm1 LogExtremeCdf LogAbs FlooredLog Ndtr LogNdtr InverseMills"
BINARY = "LogAddExp LogNdtrBetween LogIve LogKve LogLowerGamma LogUpperGamma LogGammaTail"
CALLS = [
    *(getattr(fn, name)(A) for name in UNARY.split()),
    *(getattr(fn, name)(A, B) for name in BINARY.split()),
    *(f(A, B, k) for f, k in itertools.product((fn.Log1pOver, fn.ExpMinusOneOver), (0, 1))),
    *(f(A, B, 1) for f in (fn.LogIveSlope, fn.LogKveSlope)),
    fn.Log1mexp(-A),
    fn.Magnitude(A - B),
    fn.QuadraticRoot(A, B, -C),
    fn.LogBetainc(B, C, A),
    fn.LogZeta(B, A),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: type(call).__name__)
def test_each_derivative_rule(call):
    graph, point = load_model("normal").problem.graph, Point(rows=1, sizes={})
    point.values = {u.tensor: {(): mpmath.mpf(v)} for u, v in ((A, 0.6), (B, 1.7), (C, 2.2))}
    for u in sorted(call.free_symbols, key=str):
        assert_is_derivative(point, differentiate(graph, call, u), call, u)


def test_work_past_its_budget_is_abandoned():
    def endless():
        while True:
            try:
                sp.Integer(3).is_prime  # noqa: B018
                sp.sympify(2)
            except Exception:
                continue

    assert within_budget(endless, 0.01) is None
    assert within_budget(lambda: 5, 0.01) == 5
