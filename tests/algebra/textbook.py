"""Scalar likelihoods from textbooks, each with a sampler and the parameters left to iteration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy import Abs, Eq, Max, Min, Piecewise, Rational, binomial, exp, factorial, log, pi, sqrt

from derive import Binary, Count, Model, NonNegative, Positive, Real, Unit

N = 60
x, y, t, w, k, m, e = sp.symbols("x y t w k m e")
a, b, c, p, q, s, u, v, mu, nu, rho, lam, theta = sp.symbols("a b c p q s u v mu nu rho lam theta")


class Case(NamedTuple):
    arguments: dict
    sample: Callable
    numeric: tuple
    proved: bool

    def model(self):
        return Model("case", **self.arguments)


CASES = {}


def case(name, pdf, data, params, sample, numeric="", proved=True, **more):
    density = {} if pdf is None else {"pdf": pdf}
    arguments = {**density, "data": data, "params": params, **more}
    CASES[name] = Case(arguments, sample, tuple(numeric.split()), proved)


def normal(z, mean, variance):
    return exp(-((z - mean) ** 2) / (2 * variance)) / sqrt(2 * pi * variance)


def poisson(rate, count=k):
    return rate**count * exp(-rate) / factorial(count)


def cells(*probabilities):
    return Piecewise(*((chance, Eq(k, at)) for at, chance in enumerate(probabilities)))


def positives(r):
    return [r.gamma(3, 0.7, N)]


def reals(r):
    return [r.normal(1.5, 1.2, N)]


def fractions(r):
    return [r.beta(3, 1.5, N)]


def counts(r):
    return [r.poisson(2.2, N)]


def naturals(r):
    return [1 + r.poisson(1.2, N)]


def classes(*chances):
    return lambda r: [r.choice(len(chances), N, p=chances)]


def censored(r):
    return [r.gamma(3, 0.7, N), r.random(N) < 0.7]


def line(r):
    dose = r.uniform(0.5, 3, N)
    return [dose, 1 + 2 * dose + r.normal(0, 0.4, N)]


def weighted_line(r):
    return [*line(r), r.uniform(0.5, 2, N)]


def two_groups(r):
    return [r.poisson(3, N), r.random(N) < 0.5]


def trials(r):
    size = r.integers(1, 9, N)
    return [r.binomial(size, 0.4), size]


X, R, U, K = {x: Positive}, {x: Real}, {x: sp.Interval.open(0, 1)}, {k: Count}
THETA, XY, CENSORED = {theta: Positive}, {x: Real, y: Real}, {x: Positive, e: Binary}
OPEN = sp.Interval.open(0, 1)

# Two terms, perhaps in a power, an exponential or a logarithm of the parameter.
case("rayleigh", x / s**2 * exp(-(x**2) / (2 * s**2)), X, {s: Positive}, positives)
case("maxwell", sqrt(2 / pi) * x**2 / a**3 * exp(-(x**2) / (2 * a**2)), X, {a: Positive}, positives)
case("maxwell_energy", 2 * sqrt(x / pi) * theta**-1.5 * exp(-x / theta), X, THETA, positives)
case("half_normal", 2 * normal(x, 0, s**2), {x: NonNegative}, {s: Positive}, positives)
case("levy", sqrt(c / (2 * pi)) * exp(-c / (2 * x)) / x**1.5, X, {c: Positive}, positives)
case("normal_sd", normal(x, mu, s**2), R, {mu: Real, s: Positive}, reals)
case("normal_precision", normal(x, mu, 1 / v), R, {mu: Real, v: Positive}, reals)
case("normal_log_sd", normal(x, mu, exp(2 * s)), R, {mu: Real, s: Real}, reals)
case(
    "normal_natural",
    exp(a * x - b * x**2 - a**2 / (4 * b)) * sqrt(b / pi),
    R,
    {a: Real, b: Positive},
    reals,
)
case("normal_cv", normal(x, mu, (c * mu) ** 2), R, {mu: Positive, c: Positive}, reals, proved=False)
case("lognormal_median", normal(log(x / u), 0, s**2) / x, X, {u: Positive, s: Positive}, positives)
case(
    "lognormal_mean",
    normal(log(x), log(u) - v / 2, v) / x,
    X,
    {u: Positive, v: Positive},
    positives,
)
case(
    "inverse_gaussian",
    sqrt(lam / (2 * pi * x**3)) * exp(-lam * (x - mu) ** 2 / (2 * mu**2 * x)),
    X,
    {mu: Positive, lam: Positive},
    positives,
)
case(
    "first_passage",
    a / sqrt(2 * pi * x**3) * exp(-((a - nu * x) ** 2) / (2 * x)),
    X,
    {a: Positive, nu: Positive},
    positives,
)
case("exponential_mean", exp(-x / theta) / theta, X, THETA, positives)
case("exponential_log_rate", exp(a - exp(a) * x), X, {a: Real}, positives)
case("half_life", log(2) / theta * 2 ** (-x / theta), X, THETA, positives)
case(
    "erlang",
    lam**m * x ** (m - 1) * exp(-lam * x) / factorial(m - 1),
    X,
    {lam: Positive},
    positives,
    constants={m: 3},
)
case(
    "weibull_known_shape",
    m / s * (x / s) ** (m - 1) * exp(-((x / s) ** m)),
    X,
    {s: Positive},
    positives,
    constants={m: 2.5},
    proved=False,
)
case("power", theta * x ** (theta - 1), U, THETA, fractions)
case("power_plus_one", (theta + 1) * x**theta, U, {theta: sp.Interval.open(-1, sp.oo)}, fractions)
case("power_reciprocal", x ** ((1 - theta) / theta) / theta, U, THETA, fractions)
case("lomax_unit", theta / (1 + x) ** (theta + 1), X, THETA, positives)
case("topp_leone", 2 * theta * (1 - x) * (x * (2 - x)) ** (theta - 1), U, THETA, fractions)
case("skew_logistic", theta * exp(-x) / (1 + exp(-x)) ** (theta + 1), R, THETA, reals)
case(
    "power_law",
    (a - 1) / m * (x / m) ** -a,
    X,
    {a: sp.Interval.open(1, sp.oo)},
    lambda r: [2 + r.pareto(2, N)],
    constants={m: 2},
    support=x >= m,
)
case(
    "gutenberg_richter",
    b * log(10) * 10 ** (-b * (x - m)),
    R,
    {b: Positive},
    positives,
    constants={m: 0.1},
)
case(
    "borel",
    exp(-mu * k) * (mu * k) ** (k - 1) / factorial(k),
    K,
    {mu: Unit},
    naturals,
    support=k >= 1,
)
case("geometric_mean", mu**k / (1 + mu) ** (k + 1), K, {mu: Positive}, counts)
case("boltzmann", (1 - exp(-1 / theta)) * exp(-k / theta), K, THETA, counts)
case(
    "negative_binomial_p",
    binomial(k + m - 1, k) * p**m * (1 - p) ** k,
    K,
    {p: Unit},
    counts,
    constants={m: 3},
)
case(
    "poisson_exposure",
    poisson(lam * t),
    {k: Count, t: Positive},
    {lam: Positive},
    lambda r: counts(r) + positives(r),
)
case("poisson_log_rate", poisson(exp(a)), K, {a: Real}, counts)
case("poisson_background", poisson(s + m), K, {s: NonNegative}, counts, constants={m: 0.5})
case("poisson_square", poisson(theta**2), K, THETA, counts)
BERNOULLI = classes(0.7, 0.3)
for name, chance, domain in [
    ("logit", 1 / (1 + exp(-a)), Real),
    ("probit", (1 + sp.erf(a / sqrt(2))) / 2, Real),
    ("cloglog", 1 - exp(-exp(a)), Real),
    ("odds", a / (1 + a), Positive),
    ("single_hit", 1 - exp(-a), Positive),
    ("pooled_test", 1 - (1 - a) ** 5, Unit),
    ("recessive", a**2, Unit),
    ("randomised_response", 0.8 * a + 0.2 * (1 - a), Unit),
    ("jukes_cantor", Rational(3, 4) * (1 - exp(-4 * a / 3)), Positive),
    ("haldane", (1 - exp(-2 * a)) / 2, Positive),
    ("rabi", sp.sin(a / 2) ** 2, sp.Interval(0, pi)),
]:
    case(
        f"bernoulli_{name}",
        chance**k * (1 - chance) ** (1 - k),
        {k: Binary},
        {a: domain},
        BERNOULLI,
    )
pooled = 1 - (1 - p) ** c
case(
    "pools_of_known_size",
    binomial(m, k) * pooled**k * (1 - pooled) ** (m - k),
    {k: Count, m: Count},
    {p: Unit},
    trials,
    constants={c: 5},
    support=k <= m,
    proved=False,
)

# Quadratics.
case("lindley", theta**2 / (1 + theta) * (1 + x) * exp(-theta * x), X, THETA, positives)
case("normal_theta_theta", normal(x, theta, theta), R, THETA, reals)
case("normal_theta_squared", normal(x, theta, theta**2), R, THETA, reals)
case("normal_theta_either_sign", normal(x, theta, theta**2), R, {theta: Real}, reals, proved=False)
case(
    "gamma_hyperbola",
    exp(-x * theta - y / theta),
    {x: Positive, y: Positive},
    THETA,
    lambda r: positives(r) + positives(r),
)

# Counts over branches.
THREE, FOUR = classes(0.2, 0.5, 0.3), classes(0.6, 0.1, 0.1, 0.2)
case("hardy_weinberg", cells((1 - p) ** 2, 2 * p * (1 - p), p**2), K, {p: Unit}, THREE)
case(
    "hardy_weinberg_logs",
    None,
    K,
    {p: OPEN},
    THREE,
    logpdf=Piecewise(
        (2 * log(1 - p), Eq(k, 0)), (log(2 * p * (1 - p)), Eq(k, 1)), (2 * log(p), True)
    ),
)
case(
    "hardy_weinberg_counts",
    (p**2) ** x * (2 * p * (1 - p)) ** y * ((1 - p) ** 2) ** w,
    {x: Count, y: Count, w: Count},
    {p: Unit},
    lambda r: list(r.poisson(3, (3, N))),
)
case(
    "inbreeding",
    cells((1 - p) ** 2 + c * p * (1 - p), 2 * p * (1 - p) * (1 - c), p**2 + c * p * (1 - p)),
    K,
    {p: Unit, c: sp.Interval(-1, 1)},
    classes(0.35, 0.3, 0.35),
    proved=False,
)
case("linkage", cells((2 + p) / 4, (1 - p) / 4, (1 - p) / 4, p / 4), K, {p: Unit}, FOUR)
case(
    "linkage_floats",
    cells(0.5 + 0.25 * p, 0.25 * (1 - p), 0.25 - 0.25 * p, 0.25 * p),
    K,
    {p: OPEN},
    FOUR,
)
case("trinomial", cells(p, q, 1 - p - q), K, {p: Unit, q: Unit}, THREE)
case("four_cells", cells(2 * p / 3, p / 3, 2 * (1 - p) / 3, (1 - p) / 3), K, {p: Unit}, FOUR)
case(
    "independence",
    cells(p * q, p * (1 - q), (1 - p) * q, (1 - p) * (1 - q)),
    K,
    {p: Unit, q: Unit},
    FOUR,
)
case("calves", cells(1 - p, p * (1 - p), p**2), K, {p: Unit}, THREE)
case(
    "twins",
    cells(p * (1 + c) / 2, (1 - p) * (1 + c) / 2, (1 - c) / 2),
    K,
    {p: Unit, c: Unit},
    THREE,
)
case(
    "hurdle_geometric",
    Piecewise((p, Eq(k, 0)), ((1 - p) * q * (1 - q) ** (k - 1), True)),
    K,
    {p: Unit, q: Unit},
    counts,
)
case(
    "hurdle_poisson",
    Piecewise((p, Eq(k, 0)), ((1 - p) * poisson(lam) / (1 - exp(-lam)), True)),
    K,
    {p: Unit, lam: Positive},
    counts,
    "lam",
    proved=False,
)
case(
    "delta_lognormal",
    Piecewise((p, Eq(x, 0)), ((1 - p) * normal(log(x), mu, v) / x, True)),
    {x: NonNegative},
    {p: Unit, mu: Real, v: Positive},
    lambda r: [positives(r)[0] * (r.random(N) < 0.7)],
)
case(
    "zero_inflated_poisson",
    Piecewise((p + (1 - p) * exp(-lam), Eq(k, 0)), ((1 - p) * poisson(lam), True)),
    K,
    {p: Unit, lam: Positive},
    lambda r: [r.poisson(3, N) * (r.random(N) < 0.7)],
    "lam",
    proved=False,
)
case(
    "zero_inflated_geometric",
    Piecewise((p + (1 - p) * q, Eq(k, 0)), ((1 - p) * q * (1 - q) ** k, True)),
    K,
    {p: Unit, q: Unit},
    lambda r: [r.geometric(0.2, N) * (r.random(N) < 0.6)],
    proved=False,
)
case(
    "piecewise_hazard",
    Piecewise((a**e * exp(-a * x), x < m), (b**e * exp(-a * m - b * (x - m)), True)),
    CENSORED,
    {a: Positive, b: Positive},
    censored,
    constants={m: 2},
)
case(
    "piecewise_hazard_min",
    Piecewise((a, x < 2), (b, True)) * exp(-a * Min(x, 2) - b * Max(x - 2, 0)),
    X,
    {a: Positive, b: Positive},
    positives,
)
case(
    "two_sided_exponential",
    a * b / (a + b) * Piecewise((exp(a * x), x < 0), (exp(-b * x), True)),
    R,
    {a: Positive, b: Positive},
    reals,
    proved=False,
)
case(
    "markov_chain",
    Piecewise((p**y * (1 - p) ** (1 - y), Eq(x, 0)), (q**y * (1 - q) ** (1 - y), True)),
    {x: Binary, y: Binary},
    {p: Unit, q: Unit},
    lambda r: BERNOULLI(r) + BERNOULLI(r),
)
case("censored_exponential", lam**e * exp(-lam * x), CENSORED, {lam: Positive}, censored)
case(
    "censored_exponential_branches",
    Piecewise((exp(-x / theta) / theta, Eq(e, 1)), (exp(-x / theta), True)),
    CENSORED,
    THETA,
    censored,
)
case(
    "censored_at_a_limit",
    Piecewise((lam * exp(-lam * x), x < m), (exp(-lam * m), True)),
    X,
    {lam: Positive},
    positives,
    constants={m: 3},
)
case("censored_rayleigh", (x / v) ** e * exp(-(x**2) / (2 * v)), CENSORED, {v: Positive}, censored)
case("rounded_exponential", exp(-lam * k) - exp(-lam * (k + 1)), K, {lam: Positive}, counts)
case(
    "competing_risks",
    a**e * b ** (1 - e) * exp(-(a + b) * x),
    CENSORED,
    {a: Positive, b: Positive},
    censored,
)

# Equations that solve only together.
quadratic = ((x - mu) / s) ** 2 - 2 * rho * (x - mu) * (y - nu) / (s * u) + ((y - nu) / u) ** 2
CORRELATION = sp.Interval.open(-1, 1)
case(
    "bivariate_normal",
    exp(-quadratic / (2 * (1 - rho**2))) / (2 * pi * s * u * sqrt(1 - rho**2)),
    XY,
    {mu: Real, nu: Real, s: Positive, u: Positive, rho: CORRELATION},
    line,
    proved=False,
)
form = (v * (x - mu) ** 2 - 2 * c * (x - mu) * (y - nu) + u * (y - nu) ** 2) / (u * v - c**2)
case(
    "bivariate_normal_covariance",
    exp(-form / 2) / (2 * pi * sqrt(u * v - c**2)),
    XY,
    {mu: Real, nu: Real, u: Positive, v: Positive, c: Real},
    line,
    proved=False,
)
case(
    "equal_variances",
    exp(-(x**2 - 2 * rho * x * y + y**2) / (2 * v * (1 - rho**2)))
    / (2 * pi * v * sqrt(1 - rho**2)),
    XY,
    {v: Positive, rho: CORRELATION},
    line,
    proved=False,
)
case("simple_regression", normal(y, a + b * x, v), XY, {a: Real, b: Real, v: Positive}, line)
case(
    "simple_regression_sd_first",
    normal(y, a + b * x, s**2),
    XY,
    {s: Positive, b: Real, a: Real},
    line,
)
case(
    "through_the_origin",
    normal(y, b * x, v * x),
    {x: Positive, y: Real},
    {b: Real, v: Positive},
    line,
)
case(
    "weighted_regression",
    normal(y, a + b * x, v / w),
    XY | {w: Positive},
    {a: Real, b: Real, v: Positive},
    weighted_line,
)
case(
    "known_errors",
    normal(y, a + b * x, w**2),
    XY | {w: Positive},
    {a: Real, b: Real},
    weighted_line,
)
case("weighted_mean", normal(y, mu, x**2), {x: Positive, y: Real}, {mu: Real}, line)
case(
    "parabola",
    normal(y, a + b * x + c * x**2, v),
    XY,
    {a: Real, b: Real, c: Real, v: Positive},
    line,
)
case(
    "allometry",
    normal(log(y), log(a * x**b), v) / y,
    {x: Positive, y: Positive},
    {a: Positive, b: Real, v: Positive},
    line,
)
case(
    "arrhenius",
    normal(log(y), log(a) - b / (8.314 * x), s**2),
    {x: Positive, y: Positive},
    {a: Positive, b: Real, s: Positive},
    line,
)
case(
    "reverting",
    normal(y, mu + b * (x - mu), v),
    XY,
    {mu: Real, b: Real, v: Positive},
    line,
    proved=False,
)
case(
    "calibration",
    normal(y, b * (x - c), v),
    XY,
    {b: Real, c: Real, v: Positive},
    line,
    proved=False,
)
case(
    "brownian_drift",
    normal(y, mu * x, s**2 * x),
    {x: Positive, y: Real},
    {mu: Real, s: Positive},
    line,
)
case(
    "geometric_brownian",
    normal(y, (mu - s**2 / 2) * x, s**2 * x),
    {x: Positive, y: Real},
    {mu: Real, s: Positive},
    line,
)
GROUPS = {k: Count, e: Binary}
case(
    "two_means",
    normal(k, Piecewise((a, Eq(e, 1)), (b, True)), v),
    GROUPS,
    {a: Real, b: Real, v: Positive},
    two_groups,
)
case(
    "two_normals",
    normal(k, Piecewise((a, Eq(e, 1)), (b, True)), Piecewise((s, Eq(e, 1)), (u, True)) ** 2),
    GROUPS,
    {a: Real, b: Real, s: Positive, u: Positive},
    two_groups,
)
case(
    "two_variances",
    normal(k, 0, Piecewise((a, Eq(e, 1)), (b, True))),
    GROUPS,
    {a: Positive, b: Positive},
    two_groups,
)
case(
    "rate_ratio",
    poisson(lam * theta**e),
    GROUPS,
    {lam: Positive, theta: Positive},
    two_groups,
    proved=False,
)
case("log_rate_ratio", poisson(exp(a + b * e)), GROUPS, {a: Real, b: Real}, two_groups)
case("two_rates", poisson(a * e + b * (1 - e)), GROUPS, {a: Positive, b: Positive}, two_groups)
risk = 1 / (1 + exp(-a - b * x))
case(
    "odds_ratio",
    risk**y * (1 - risk) ** (1 - y),
    {x: Binary, y: Binary},
    {a: Real, b: Real},
    lambda r: BERNOULLI(r) + BERNOULLI(r),
)
case(
    "on_off",
    poisson(s + b) * poisson(3 * b, m),
    {k: Count, m: Count},
    {s: NonNegative, b: Positive},
    lambda r: counts(r) + counts(r),
)
case(
    "thinning",
    poisson(lam, m) * binomial(m, k) * p**k * (1 - p) ** (m - k),
    {k: Count, m: Count},
    {lam: Positive, p: Unit},
    trials,
)

# Edges of the support.
case("uniform_upper", 1 / theta, X, THETA, positives, support=x <= theta)
case(
    "uniform_branches",
    Piecewise((1 / theta, (x >= 0) & (x <= theta)), (0, True)),
    R,
    THETA,
    positives,
)
case("uniform_step", sp.Heaviside(theta - x) / theta, X, THETA, positives)
case("uniform_symmetric", 1 / (2 * theta), R, THETA, reals, support=Abs(x) <= theta)
case(
    "uniform_symmetric_both", 1 / (2 * theta), R, THETA, reals, support=(-theta <= x) & (x <= theta)
)
case(
    "uniform_double",
    1 / theta,
    X,
    THETA,
    lambda r: [r.uniform(2, 4, N)],
    support=(theta <= x) & (x <= 2 * theta),
)
case("uniform_width", 1 / s, R, {a: Real, s: Positive}, reals, support=(a <= x) & (x <= a + s))
case("uniform_centre", 1 / (2 * s), R, {mu: Real, s: Positive}, reals, support=Abs(x - mu) <= s)
case("disc", 1 / (pi * s**2), XY, {s: Positive}, line, support=x**2 + y**2 <= s**2)
case("ramp", 2 * x / theta**2, X, THETA, positives, support=x / theta <= 1)
case(
    "shifted_exponential",
    lam * exp(-lam * (x - mu)),
    R,
    {mu: Real, lam: Positive},
    reals,
    support=x >= mu,
)
case(
    "shifted_exponential_strict",
    Piecewise((0, x <= mu), (exp(-(x - mu) / s) / s, True)),
    R,
    {s: Positive, mu: Real},
    reals,
)
case(
    "shifted_censored",
    lam**e * exp(-lam * (x - mu)),
    CENSORED,
    {mu: Real, lam: Positive},
    censored,
    support=x >= mu,
)
case(
    "shifted_half_normal", 2 * normal(x, mu, v), R, {mu: Real, v: Positive}, reals, support=x >= mu
)
case(
    "power_function",
    a * x ** (a - 1) / b**a,
    X,
    {a: Positive, b: Positive},
    positives,
    support=x <= b,
)
case(
    "log_uniform",
    1 / (x * log(b / a)),
    X,
    {a: Positive, b: Positive},
    positives,
    support=(a <= x) & (x <= b),
)
case(
    "truncated_pareto",
    a * u**a * x ** (-a - 1) / (1 - (u / v) ** a),
    X,
    {a: Positive, u: Positive, v: Positive},
    lambda r: [1 + r.pareto(2, N)],
    "a",
    proved=False,
    support=(u <= x) & (x <= v),
)
case("inverse_square", theta / x**2, X, THETA, positives, support=x >= theta)
case(
    "frontier",
    exp(-(y - b * x) / s) / s,
    {x: Positive, y: Real},
    {b: Real, s: Positive},
    line,
    support=y >= b * x,
)

# Medians and quantiles.
ODD = lambda r: [r.gamma(3, 0.7, N + 1)]  # noqa: E731
case("laplace_rate", lam / 2 * exp(-lam * Abs(x - mu)), R, {lam: Positive, mu: Real}, ODD)
case(
    "laplace_scaled",
    exp(-sqrt(2) * Abs((mu - x) / s)) / (sqrt(2) * s),
    R,
    {mu: Real, s: Positive},
    ODD,
)
case(
    "laplace_branches",
    Piecewise((exp((x - mu) / s), x < mu), (exp((mu - x) / s), True)) / (2 * s),
    R,
    {mu: Real, s: Positive},
    ODD,
)
case("laplace_root", exp(-sqrt((x - mu) ** 2) / s) / (2 * s), R, {mu: Real, s: Positive}, ODD)
case("log_laplace", exp(-Abs(log(x) - mu) / s) / (2 * s * x), X, {mu: Real, s: Positive}, ODD)
case(
    "log_laplace_median",
    exp(-Abs(log(x / u)) / s) / (2 * s * x),
    X,
    {u: Positive, s: Positive},
    ODD,
)
case(
    "pinball",
    exp(-Max(0.3 * (x - mu), -0.7 * (x - mu)) / s) * 0.21 / s,
    R,
    {mu: Real, s: Positive},
    ODD,
)
case(
    "pinball_constant",
    q * (1 - q) / s * exp(-(x - mu) / s * (q - Piecewise((1, x < mu), (0, True)))),
    R,
    {mu: Real, s: Positive},
    ODD,
    constants={q: 0.3},
)
case(
    "pinball_absolute",
    exp(-(Abs(x - mu) - 0.4 * (x - mu)) / s) * 0.42 / s,
    R,
    {mu: Real, s: Positive},
    ODD,
)
case(
    "weighted_median",
    exp(-Abs(y - mu) / (s * x)) / (2 * s * x),
    {x: Positive, y: Real},
    {mu: Real, s: Positive},
    line,
)
case(
    "least_absolute_slope",
    exp(-Abs(y - b * x) / s) / (2 * s),
    {x: Positive, y: Real},
    {b: Real, s: Positive},
    line,
)

# Conjugate priors.
case(
    "beta_prior",
    p**k * (1 - p) ** (1 - k),
    {k: Binary},
    {p: Unit},
    BERNOULLI,
    prior=(a - 1) * log(p) + (b - 1) * log(1 - p),
    constants={a: 2, b: 3},
    proved=False,
)
case("gamma_prior", poisson(lam), K, {lam: Positive}, counts, prior=log(lam**2 * exp(-3 * lam)))
case(
    "normal_prior",
    normal(x, mu, 2),
    R,
    {mu: Real},
    reals,
    prior=log(normal(mu, m, c**2)),
    constants={m: 0, c: 0.5},
)
case(
    "normal_inverse_gamma",
    normal(x, mu, v),
    R,
    {mu: Real, v: Positive},
    reals,
    prior=log(normal(mu, 1, v / 4)) - 3 * log(v) - 2 / v,
)
case(
    "pareto_prior",
    1 / theta,
    X,
    THETA,
    positives,
    support=(x <= theta) & (theta >= 20),
    prior=-3 * log(theta),
)

# One parameter solved, and the other iterated on the profile.
case(
    "gompertz",
    a * exp(b * x) * exp(-a / b * (exp(b * x) - 1)),
    X,
    {a: Positive, b: Positive},
    positives,
    "b",
    proved=False,
)
case(
    "kumaraswamy",
    a * b * x ** (a - 1) * (1 - x**a) ** (b - 1),
    U,
    {a: Positive, b: Positive},
    fractions,
    "a",
    proved=False,
)
case(
    "lomax",
    a / s * (1 + x / s) ** (-a - 1),
    X,
    {a: Positive, s: Positive},
    lambda r: [r.pareto(1.5, N)],
    "s",
    proved=False,
)
case(
    "frechet",
    a / s * (x / s) ** (-1 - a) * exp(-((x / s) ** -a)),
    X,
    {a: Positive, s: Positive},
    positives,
    "a",
)
case(
    "inverse_gamma",
    b**a / sp.gamma(a) * x ** (-a - 1) * exp(-b / x),
    X,
    {a: Positive, b: Positive},
    positives,
    "a",
)
case(
    "gamma_scale",
    x ** (a - 1) * exp(-x / s) / (sp.gamma(a) * s**a),
    X,
    {a: Positive, s: Positive},
    positives,
    "a",
)
case(
    "nakagami",
    2 * a**a / (sp.gamma(a) * u**a) * x ** (2 * a - 1) * exp(-a * x**2 / u),
    X,
    {a: Positive, u: Positive},
    positives,
    "a",
)
case(
    "michaelis_menten",
    normal(y, a * x / (b + x), v),
    {x: Positive, y: Real},
    {a: Positive, b: Positive, v: Positive},
    line,
    "b",
    proved=False,
)
case(
    "decay",
    normal(y, a * exp(b * x) + c, s**2),
    XY,
    {a: Real, b: Real, c: Real, s: Positive},
    lambda r: [z := r.uniform(0, 4, N), 1 + 3 * np.exp(-z) + r.normal(0, 0.1, N)],
    "b",
    proved=False,
)
