"""What cannot be compiled is a ModelError that names the cause."""

import random

import numpy as np
import pytest
import sympy as sp
from sympy import Eq, Piecewise, Sum, exp, log

from derive import Count, Label, Model, ModelError, Positive, PositiveDefinite, Real, Simplex
from derive.language.statement import MAX_DECLARED_PARAMS, MAX_DEPTH, MAX_NODES

x, a, b, t, d = sp.symbols("x a b t d")
X, B, j = sp.IndexedBase("X"), sp.IndexedBase("B"), sp.Idx("j", d)


def compiled(logpdf=-((x - a) ** 2), **changes):
    arguments = {"data": {x: Real}, "params": {a: Real}} | changes
    return Model("m", logpdf=logpdf, **arguments).compile()


@pytest.mark.parametrize(
    ("logpdf", "message"),
    [
        (a * x - b, "b is not declared"),
        (x**2, "does not depend on the parameter a"),
        ("a * x", "SymPy expression, not str"),
        (x > a, "SymPy expression"),
        (sp.Function("f")(a, x), r"f\(a, x\)"),
        (sp.DiracDelta(x - a), "DiracDelta"),
        (sp.hyper([a], [2], x), "hyper"),
        (sp.LambertW(a * x, -1), r"LambertW\(a\*x, -1\)"),
        (sp.polygamma(a, x), r"polygamma\(a, x\)"),
        (sp.besselj(a, x), r"besselj\(a, x\)"),
        (sp.floor(a * x), r"floor\(a\*x\)"),
        (sp.I * a * x, "ImaginaryUnit"),
        (log(-exp(a * x)), "not a finite real number"),
        (a * x + sp.oo, "not a finite real number"),
        (log(Piecewise((0, x > a), (0 * a, True))), "density is 0|not a finite|does not depend"),
        (sp.Integral(exp(-(t**a)) / (t + sp.sin(t)), (t, 1, x)), "no closed form"),
        (sp.Integral(t * a * x, t), "no closed form"),
        (Sum(x**t / sp.factorial(t) ** a, (t, 0, sp.oo)), "sum to a fixed number"),
        (sp.MatrixSymbol("a", 2, 2), "matrix, not a number"),
    ],
    ids=range(19),
)
def test_a_term_is_quoted(logpdf, message):
    with pytest.raises(ModelError, match=message):
        compiled(logpdf)


@pytest.mark.parametrize(
    ("logpdf", "message"),
    [
        (X[j] * B[j], "index j in .* is free"),
        (Sum(X[j] * B[j] * j, j), "only be a subscript"),
        (Sum(X[j + 1] * B[j], j), "plain index"),
        (B[0] + Sum(X[t] * B[t], (t, 1, d)), "a symbol of its own"),
        (Sum(X[j] * B[j, j], j) + B[0], "different sizes or number"),
        (Sum(X[j], j) * Sum(B[t], (t, 1, sp.Symbol("m"))), "No data give the size m"),
        (Sum(X[j] * B[j], j) + B[-1], "out of range|a symbol of its own"),
    ],
    ids=range(7),
)
def test_a_subscript_is_checked(logpdf, message):
    with pytest.raises(ModelError, match=message):
        compiled(logpdf, data={X: Real}, params={B: Real})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pdf": a}, "exactly one"),
        ({"params": {a: Count}}, "no derivative"),
        ({"params": {a: "positive"}}, "not a domain"),
        ({"params": {a: sp.Interval(0, x)}}, "support="),
        ({"params": {a: Simplex}}, "needs a subscript"),
        ({"params": {a: PositiveDefinite}}, "square MatrixSymbol"),
        ({"params": {x: Real}}, "declared twice"),
        ({"params": [a]}, "maps at least one symbol"),
        ({"data": {x: Label}}, "is an Idx"),
        ({"support": x == a}, "Write Eq"),
        ({"support": (x > 2) & (x < 1)}, "leaves no values"),
        ({"support": x < 0, "data": {x: Positive}}, "No row is in the support"),
        ({"constants": {b: "ten"}}, "needs a number"),
        ({"constants": [b]}, "maps each symbol"),
        ({"prior": -a * x}, "cannot depend on data"),
        ({"response": a}, "not one of the data"),
    ],
    ids=range(16),
)
def test_a_declaration_is_checked(changes, message):
    with pytest.raises(ModelError, match=message):
        compiled(**changes)


def test_the_stated_limits():
    nested = a
    for _ in range(MAX_DEPTH):
        nested = sp.Function("f")(nested, nested)
    many = sp.symbols(f"b:{MAX_DECLARED_PARAMS + 1}")
    for changes in (
        {"logpdf": nested},
        {"logpdf": sp.Add(*(a * x**k for k in range(MAX_NODES // 4)))},
        {"logpdf": sp.Add(*many), "params": dict.fromkeys(many, Real)},
    ):
        with pytest.raises(ModelError, match="limit"):
            compiled(**changes)


def test_a_long_product_of_sums_is_not_multiplied_out():
    product = sp.Mul(*(k * b + a * x for k in range(1, 13)))
    module = compiled(product, params={a: Real, b: Real})
    assert module.loglik({"a": 1, "b": 1}, [0.5]) == pytest.approx(np.prod(np.arange(1.5, 13)))


def random_expression(rng, depth):
    if not depth:
        return rng.choice([x, x, t, a, a, b, b, sp.S(2), sp.S(0.3)])
    first, second = (random_expression(rng, rng.randint(depth // 2, depth - 1)) for _ in range(2))
    unary = (exp, log, sp.sqrt, sp.Abs, sp.erfc, sp.gamma, sp.tanh, sp.cos)
    return rng.choice(
        [
            *[lambda: first + second, lambda: first * second] * 2,
            lambda: first - second,
            lambda: first / second,
            lambda: first**second,
            lambda: (1 - first) ** 2,
            lambda: Piecewise((first, rng.choice([x > 1, Eq(t, 0), x > a])), (second, True)),
            *[lambda: rng.choice(unary)(first)] * 4,
        ]
    )()


@pytest.mark.parametrize("seed", range(25))
def test_a_random_expression_is_right_or_a_model_error(seed):
    expr = random_expression(random.Random(seed), 4)
    params = {p: domain for p, domain in ((a, Real), (b, Positive)) if expr.has(p)}
    try:
        module = compiled(expr, data={x: Positive, t: Count}, params=params)
    except ModelError:
        return
    at = {x: 1.3, t: 2, a: 0.7, b: 1.6}
    expected = expr.subs(at).evalf()
    branches = (pair.expr for node in expr.atoms(Piecewise) for pair in node.args)
    is_real = expected.is_Float and all(branch.subs(at).is_real for branch in branches)
    if is_real and abs(expected) < 1e100:
        found = module.loglik({p.name: at[p] for p in params}, [at[x]], [at[t]])
        assert found == pytest.approx(float(expected), rel=1e-9)
