"""The SymPy expressions of a derivation, with numbers put in, against the generated code."""

import importlib

import numpy as np
import pytest
import sympy as sp

from derive import Model, Real, models
from derive.algebra.ir import Index

ROWS, SIZE = 8, 2


def sample(problem, rng):
    """Data and parameters inside their domains, with every size 2."""

    def draw(tensor, shape):
        domain = problem.domains[tensor.name]
        if domain.structure == "positive_definite":
            root = rng.uniform(-0.5, 0.5, shape)
            return root @ root.swapaxes(-1, -2) + np.eye(SIZE)
        if domain.integer:
            values = rng.permuted(np.indices(shape)[0] % 4 // 2, axis=0)
            return values if domain.name == "Binary" else values + rng.integers(1, 5, shape)
        values = rng.uniform(0.2, 0.8, shape)
        if domain.structure == "design":
            values[:, 0] = 1
        return values / values.sum(-1, keepdims=True) if domain.structure == "simplex" else values

    data = {
        name: np.arange(ROWS) % SIZE
        if isinstance(column, Index)
        else draw(column, (ROWS, *[SIZE] * len(column.axes)))
        for name, column in problem.data.items()
    }
    params = {p.name: draw(p, (SIZE,) * len(p.axes)) for p in problem.params}
    in_support = {"trials": data.get("x", 0) + 2, "low": 0.1, "high": 0.9, "xm": 0.1}
    for values in (data, params):
        values.update({name: in_support[name] for name in values if name in in_support})
    return data, params


def as_array(derivation, expr, tensors, values):
    """`expr` at each value of its free indices, which are named in the order of the axes."""
    names = []
    for axis in (axis for tensor in tensors for axis in tensor.axes):
        stem = "j" if axis.letter == "j" else "k"
        names.append(stem + str(sum(name[0] == stem for name in names) or ""))
    shape = (SIZE,) * len(names)
    entries = [
        float(derivation.subs(expr, **values, **dict(zip(names, at, strict=True))))
        for at in np.ndindex(shape)
    ]
    return np.reshape(entries, shape)


@pytest.fixture(params=models.names())
def case(request, derived):
    derivation = derived(request.param)
    problem = derivation.plan.problem
    data, params = sample(problem, np.random.default_rng(3))
    known = {**problem.constants, "n": ROWS, "d": SIZE, "K": SIZE, **data}
    module = importlib.import_module(f"derive.generated.{request.param}")
    designs = [name for name in data if problem.domains[name].structure == "design"]
    arguments = {name: rows[:, 1:] if name in designs else rows for name, rows in data.items()}
    return derivation, module, arguments, known, params


def test_loglik_is_that_of_the_generated_code(case):
    derivation, module, data, known, params = case
    for param in derivation.plan.pinned:
        params[param.name][0] = 0
    value = derivation.subs(derivation.loglik, **known, **params)
    assert float(value) == pytest.approx(module.loglik(params, **data), rel=1e-10)


def test_gradient_and_hessian_are_finite_differences_of_loglik(case):
    derivation, _, _, known, params = case
    tensors = derivation.plan.problem.params
    rng, step = np.random.default_rng(5), 1e-4
    direction = {}
    for tensor in tensors:
        move = rng.uniform(-0.3, 0.3, (SIZE,) * len(tensor.axes))
        direction[tensor.name] = (move + move.swapaxes(-1, -2)) / 2 if tensor.symmetric else move

    def loglik(distance):
        moved = {name: params[name] + distance * direction[name] for name in params}
        return float(derivation.subs(derivation.loglik, **known, **moved))

    def along(expr, *of):
        entries = as_array(derivation, expr, of, known | params)
        for tensor in of:
            entries = np.tensordot(direction[tensor.name], entries, len(tensor.axes))
        return entries

    below, here, above = map(loglik, (-step, 0, step))
    slope = sum(along(derivation.gradient[u.name], u) for u in tensors)
    assert slope == pytest.approx((above - below) / (2 * step), rel=1e-5, abs=1e-6)
    if any(tensor.symmetric and len(tensor.axes) > 2 for tensor in tensors):
        return  # 64 entries with an inverse each take too long; lda has the same blocks
    curve = sum(along(derivation.hessian[u.name, v.name], u, v) for u in tensors for v in tensors)
    assert curve == pytest.approx((above - 2 * here + below) / step**2, rel=1e-4, abs=1e-5)


def test_closed_forms_are_the_fitted_values(case):
    derivation, module, data, known, params = case
    assert {*derivation.closed_form, *derivation.numeric} == set(params)
    if not derivation.closed_form:
        return
    fit = module.fit(**data, fixed={name: params[name] for name in derivation.numeric} or None)
    for tensor in derivation.plan.problem.params:
        if expr := derivation.closed_form.get(tensor.name):
            values = as_array(derivation, expr, [tensor], known | dict(fit.params))
            np.testing.assert_allclose(values, fit.params[tensor.name], rtol=1e-7, atol=1e-12)


def test_plain_subs_and_doit_work_too(derived):
    for name, param, expected in [
        ("uniform", "low", 1),
        ("laplace", "loc", 3),
        ("normal", "mu", 4),
    ]:
        expr = derived(name).closed_form[param]
        (n,) = (symbol for symbol in expr.free_symbols if str(symbol) == "n")
        assert expr.subs(n, 3).subs(sp.IndexedBase("x"), sp.Array([8, 1, 3])).doit() == expected


@pytest.mark.parametrize("rows", [[1.0, 2.0, 4.0], [-1.0, -2.0, -4.0]])
def test_of_two_roots_the_closed_form_is_the_likelier(rows):
    x, a = sp.symbols("x a")
    model = Model(
        "two_roots",
        logpdf=-(a**3) / 3 + a**2 * x + a,
        data={x: Real},
        params={a: sp.Interval(-9, 9)},
    )
    derivation = model.derive()
    value = float(derivation.subs(derivation.closed_form["a"], n=3, x=rows))
    assert value == pytest.approx(np.mean(rows) + np.sqrt(np.mean(rows) ** 2 + 1))
