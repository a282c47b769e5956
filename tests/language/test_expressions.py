"""Whatever is typed has the value and the derivatives that SymPy and mpmath give it."""

import functools
import itertools

import mpmath
import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Eq, Max, Min, Ne, Piecewise, erf, erfc, exp, log, pi, sqrt
from sympy.codegen.cfunctions import expm1

from derive import Binary, Count, Model, NonNegative, Positive, Real

x, k, a, b, j = sp.symbols("x k a b j")
z = (x - a) / b
REGULARISED = functools.partial(mpmath.betainc, regularized=True)


def compiled(expr, domain=Positive, **more):
    data, params = {x: domain, k: Count}, {a: Real, b: Positive}
    return Model("typed", logpdf=expr, data=data, params=params, **more).compile()


def assert_matches(module, exact, rows, at, rtol=1e-9):
    """`exact` is evaluated in mpmath, with digits to spare for its differences."""
    function = sp.lambdify(
        (x, k, a, b), exact, [{"mpmath": mpmath, "betainc_regularized": REGULARISED}, "mpmath"]
    )
    params, columns = dict(zip("ab", at, strict=True)), np.transpose(rows)

    def total(*values):
        return mpmath.fsum(function(*map(mpmath.mpf, row), *values) for row in rows)

    with mpmath.workdps(30):
        orders = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
        expected = [float(mpmath.re(mpmath.diff(total, [*map(mpmath.mpf, at)], o))) for o in orders]
    hessian = module.hessian(params, *columns)[np.triu_indices(2)]
    found = [module.loglik(params, *columns), *module.gradient(params, *columns), *hessian]
    assert found == pytest.approx(expected, rel=rtol, abs=1e-12)


TERMS = [
    Piecewise((a * x, x < 1), (Piecewise((b * x, Eq(k, 0)), (a * b, True)), x < 2), (b**2, True)),
    Piecewise((a**2 * b, sp.Xor(x > 1, k > 1)), (log(b), sp.Implies(x > 1, Ne(k, 0))), (a, True)),
    Piecewise((exp(a) * b, Max(x, k) > 2), (a / b, True)),
    -(Max(x - a, 0) ** 2) / b - Min(x, b, 3 * a) ** 2,
    log(Max(a * x, b) + Abs(z)) + sp.sign(x - 1) * a,
    sqrt((x - a) ** 2) / b + log(sqrt(a**2)) + log(Abs(a - 3) * x),
    sp.Heaviside(x - 1) * a * b + sp.KroneckerDelta(k, 2) * b**a,
    log(a * 0**k + b * exp(-a) * a**k / sp.factorial(k)),
    x**a * b**x + (a * x) ** b + 2**a + (a - x) ** k + (x / b) ** 0.123456789,
    log((a - 2) * (x - 5) / b) + log(-(b**k) / log(a / 2)),
    log(sp.binomial(k + b, k) * sp.beta(a + k, b) * sp.rf(a, k) * sp.ff(b + 9, k)),
    log(sp.binomial(1000, k) * b**k + a**2 * sp.gamma(b + 400) / sp.gamma(400)),
    sp.digamma(a * x) + sp.trigamma(b) + sp.harmonic(k) * a + sp.gamma(a - 2),
    log(erf(x * b)) + erfc(z) + log(erf(z + 1) - erf(z)) + sp.erfinv(a / 2),
    log(sp.besseli(0, a * x) * sp.besseli(k, b) * sp.besselk(1, b * x)) + sp.besseli(1, z),
    log(sp.besseli(a, b * x)) + log(sp.besselk(a, b * x)),
    sp.besselj(0, a * x) * b + sp.bessely(1, b) * sp.besseli(0, 2),
    log(sp.lowergamma(b, a * x)) + log(sp.uppergamma(b + k, x)),
    log(sp.uppergamma(a - 2, x / b)) + sp.expint(1, a * x),
    log(sp.betainc_regularized(a, b, 0, x / 4)) + log(1 - sp.betainc_regularized(b, 2, 0, a / 2)),
    log(sp.zeta(1 + b, k + a)) + sp.LambertW(a * x) + sp.Ei(b),
    sp.sin(z) * sp.cos(a)
    + sp.tan(a)
    + sp.atan2(a, b * x)
    + sp.acos(a / 2)
    + sp.asinh(z)
    + sp.sec(a),
    log(sp.sech(z) ** 2) + log(sp.sinh(b * x)) + log(sp.tanh(b * x)) + log(1 - sp.tanh(z) ** 2),
    log(b, 10) + log(a * x, 2) + 1.38e-23 * a / (1e-23 * b) + x * sp.EulerGamma * sp.floor(x) * a,
    log(sp.Sum(b**j / sp.factorial(j) ** a, (j, 0, 6)))
    + sp.Product(1 + a * j * x, (j, 1, 3))
    + sp.Sum(1 / (b * j + x), (j, 2, 9)),
    log(sp.Derivative(1 - exp(-((x / b) ** a)), x)).doit(),
    (x**a - 1) / a + log(1 + a * x / b) / a + log(a / (1 - exp(-a * x))),
]


@pytest.mark.parametrize("term", TERMS, ids=range(len(TERMS)))
def test_value_and_derivatives(term):
    rows = [(0.4, 0), (1.3, 2), (1.7, 0), (2.9, 3)]
    exact = term.replace(sp.KroneckerDelta, lambda *sides: Piecewise((1, Eq(*sides)), (0, True)))
    exact = exact.replace(sp.Implies, lambda p, q: ~p | q).replace(
        sp.Xor, lambda p, q: p & ~q | q & ~p
    )
    exact = exact.replace(
        lambda node: isinstance(node, sp.Sum | sp.Product), lambda node: node.doit()
    )
    assert_matches(compiled(term), exact, rows, (0.7, 1.6), 1e-8)


@pytest.mark.parametrize(
    ("typed", "formula"),
    [
        (sp.Sum(log(b + j), (j, 0, k - 1)) * a, (sp.loggamma(b + k) - sp.loggamma(b)) * a),
        (log(sp.Sum(b**j / sp.factorial(j), (j, 1, sp.oo))) * a, a * log(exp(b) - 1)),
        (log(sp.Integral(j**b * exp(-j), (j, 0, x))) * a, log(sp.lowergamma(b + 1, x)) * a),
        (log(sp.Derivative(exp(a * x**b), x)), log(a * b * x ** (b - 1)) + a * x**b),
    ],
)
def test_sums_and_integrals_with_a_closed_form_are_evaluated(typed, formula):
    assert_matches(compiled(typed), formula, [(0.4, 1), (1.3, 2)], (0.7, 1.6), 1e-8)


LOGISTIC = [
    1 / (1 + exp(-z)),
    exp(z) / (1 + exp(z)),
    1 - 1 / (1 + exp(z)),
    (1 + sp.tanh(z / 2)) / 2,
]
NORMAL = [(1 + erf(z / sqrt(2))) / 2, erfc(-z / sqrt(2)) / 2, 1 - 0.5 * erfc(z / 2**0.5)]
SPELLINGS = {
    "logistic": (LOGISTIC, -log(1 + exp(-z)), -log(1 + exp(z))),
    "normal": (NORMAL, *(log(erfc(s * z / sqrt(2), evaluate=False) / 2) for s in (-1, 1))),
    "extreme": ([1 - exp(-exp(z)), 1 - exp(-exp(x / b) / exp(a / b))], None, -exp(z)),
}


@pytest.mark.parametrize("family", SPELLINGS)
def test_spellings_agree_in_deep_tails(family):
    spellings, lower, upper = SPELLINGS[family]
    if lower is None:
        lower = log(-expm1(-exp(z)))
    far = [
        (-900.0, 1),
        (-40.0, 1),
        (-40.0, 0),
        (0.3, 1),
        (5.0, 0),
        (40.0, 0),
        (40.0, 1),
        (900.0, 1),
    ]
    for p, as_pdf in itertools.product(spellings, (False, True)):
        typed = log(p**k * (1 - p) ** (1 - k)) if as_pdf else k * log(p) + (1 - k) * log(1 - p)
        module = compiled(typed, Real)
        for row in far[: -1 if family == "extreme" else None]:
            assert_matches(module, lower if row[1] else upper, [row], (0.5, 1.0), 1e-7)


@pytest.mark.parametrize("shape", [0.0, 1e-12, -1e-6, 3e-3, 0.2])
def test_a_quotient_is_smooth_where_its_shape_passes_zero(shape):
    general = -log(b) - (1 + 1 / a) * log(1 + a * x / b) + (x**a - 1) / a
    limit = -log(b) - x / b + log(x)
    series = sum((-a) ** m * (x / b) ** (m + 1) / (m + 1) for m in range(40))
    exact = (
        -log(b)
        - (1 + a) * series
        + sum(a**m * log(x) ** (m + 1) / sp.factorial(m + 1) for m in range(20))
    )
    for typed in (general, Piecewise((limit, Eq(a, 0)), (general, True))):
        assert_matches(compiled(typed), exact, [(0.4, 0), (2.5, 0)], (shape, 1.6), 1e-11)


@pytest.mark.parametrize(
    ("term", "at_zero"),
    [
        (k * log(b * x) - a * x, 0),
        (log((b * x) ** k * exp(-a * x)), 0),
        (-((x / b) ** a) + b, b),
        (k * log(1 - exp(-b * x)) - a, -a),
        (-((1 - a * x**b / (a**b + x**b)) ** 2) * a * b, -a * b),
        ((1 - k) * log(1 - 1 / (1 + (b / x) ** a)) + k * log(1 / (1 + (b / x) ** a)) + b, b),
        (log(erf((1 - a) / b) - erf((log(x) - a) / b)), log(erf((1 - a) / b) + 1)),
        (log(1 - sp.lowergamma(b, a * x) / sp.gamma(b)) + b, b),
    ],
    ids=range(8),
)
def test_a_row_of_zeros_takes_the_limit(term, at_zero):
    assert_matches(compiled(term, NonNegative), sp.S(at_zero), [(0.0, 0)], (0.7, 1.6))


def test_a_flag_may_choose_between_exponentials():
    flag = Model(
        "choice",
        pdf=(k * exp(a * x) + (1 - k) * exp(b)) / (exp(a * x) + exp(b)),
        data={x: Positive, k: Binary},
        params={a: Real, b: Positive},
    )
    exact = k * a * x + (1 - k) * b - log(exp(a * x) + exp(b))
    assert_matches(flag.compile(), exact, [(0.5, 0), (2000.0, 0), (3.0, 1)], (0.7, 1.6))


def test_a_constant_power_of_a_negative_number():
    m = sp.Symbol("m")
    module = compiled(-(z**m) - log(b * pi), Real, constants={m: 4})
    assert_matches(module, -(z**4) - log(b * pi), [(-1.0, 0), (2.0, 0)], (0.7, 1.6))
