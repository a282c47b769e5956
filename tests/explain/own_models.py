"""Likelihoods that do not ship, chosen to reach the parts of a derivation that those miss."""

import sympy as sp
from sympy import Abs, Eq, Idx, IndexedBase, MatrixSymbol, Piecewise, Sum, exp, log, pi, sqrt

from derive import (
    Binary,
    Count,
    Design,
    Label,
    Model,
    NonNegative,
    Positive,
    PositiveDefinite,
    Real,
    Unit,
)

x, y, t, n, k, a, b, c, p = sp.symbols("x y t n k a b c p")
theta, mu, sigma, lam = sp.symbols("theta mu sigma lambda")
d, K = sp.symbols("d K", integer=True, positive=True)
MODELS = {}


def own(name, **statement):
    MODELS[name] = lambda: Model(name, **statement)


def normal(value, mean, deviation):
    return exp(-((value - mean) ** 2) / (2 * deviation**2)) / (sqrt(2 * pi) * deviation)


own(
    "rayleigh",
    pdf=x / sigma**2 * exp(-(x**2) / (2 * sigma**2)),
    data={x: Positive},
    params={sigma: Positive},
    response=x,
)
own(
    "mean_equals_variance",
    pdf=normal(x, theta, sqrt(theta)),
    data={x: Real},
    params={theta: Positive},
    response=x,
)
own(
    "mean_equals_deviation",
    logpdf=-((x - theta) ** 2) / (2 * theta**2) - log(2 * pi * theta**2) / 2,
    data={x: Real},
    params={theta: Real},
)
own(
    "coin_with_prior",
    pdf=sp.binomial(n, k) * p**k * (1 - p) ** (n - k),
    data={k: Count, n: Count},
    params={p: Unit},
    support=k <= n,
    response=k,
    constants={a: 2, b: 3},
    prior=(a - 1) * log(p) + (b - 1) * log(1 - p),
)
own(
    "straight_line",
    pdf=normal(y, a + b * x, sigma),
    data={x: Real, y: Real},
    params={a: Real, b: Real, sigma: Positive},
    response=y,
)
own(
    "parabola",
    pdf=normal(y, a + b * x + c * x**2, sigma),
    data={x: Real, y: Real},
    params={a: Real, b: Real, c: Real, sigma: Positive},
    response=y,
)
v_max, k_m = sp.symbols("V_max K_m")
own(
    "michaelis_menten",
    pdf=normal(y, v_max * x / (k_m + x), sigma),
    data={x: Positive, y: Real},
    params={v_max: Positive, k_m: Positive, sigma: Positive},
    response=y,
)
own(
    "inverse_gaussian",
    pdf=sqrt(lam / (2 * pi * x**3)) * exp(-lam * (x - mu) ** 2 / (2 * mu**2 * x)),
    data={x: Positive},
    params={mu: Positive, lam: Positive},
    response=x,
)
own(
    "hardy_weinberg",
    pdf=Piecewise((p**2, Eq(x, 0)), (2 * p * (1 - p), Eq(x, 1)), ((1 - p) ** 2, True)),
    data={x: Count},
    params={p: Unit},
    support=x <= 2,
    response=x,
)
own(
    "zero_inflated",
    pdf=Piecewise(
        (p + (1 - p) * exp(-lam), Eq(x, 0)), ((1 - p) * lam**x * exp(-lam) / sp.factorial(x), True)
    ),
    data={x: Count},
    params={p: Unit, lam: Positive},
    response=x,
)
own(
    "shifted_exponential",
    pdf=lam * exp(-lam * (x - theta)),
    data={x: Real},
    params={theta: Real, lam: Positive},
    support=x >= theta,
    response=x,
)
event = sp.Symbol("event")
own(
    "censored_gamma",
    logpdf=event * (a * log(b) + (a - 1) * log(t) - b * t)
    + (1 - event) * log(sp.uppergamma(a, b * t))
    - sp.loggamma(a),
    data={t: Positive, event: Binary},
    params={a: Positive, b: Positive},
)
own(
    "tobit",
    pdf=Piecewise((sp.erfc(mu / (sigma * sqrt(2))) / 2, Eq(y, 0)), (normal(y, mu, sigma), True)),
    data={y: NonNegative},
    params={mu: Real, sigma: Positive},
)
beta0, beta1, dose = sp.symbols("beta0 beta1 log_dose")
chance = 1 / (1 + exp(-beta0 - beta1 * dose))
own(
    "dose_response",
    pdf=chance**y * (1 - chance) ** (1 - y),
    data={dose: Real, y: Binary},
    params={beta0: Real, beta1: Real},
    response=y,
)
m, site = Idx("m", d), Idx("site", K)
Z, w, rate = sp.symbols("Z w rate", cls=IndexedBase)
own(
    "median_regression",
    logpdf=-Abs(y - Sum(Z[m] * w[m], m)) / b - log(2 * b),
    data={Z: Design, y: Real},
    params={w: Real, b: Positive},
    response=y,
)
own(
    "rates_by_site",
    pdf=(rate[site] * t) ** y * exp(-rate[site] * t) / sp.factorial(y),
    data={y: Count, t: Positive, site: Label},
    params={rate: Positive},
    response=y,
)
v, centre, precision = MatrixSymbol("v", d, 1), MatrixSymbol("m", d, 1), MatrixSymbol("Omega", d, d)
own(
    "precision",
    logpdf=log(sp.Determinant(precision)) / 2
    - sp.Trace((v - centre).T * precision * (v - centre)) / 2
    - d * log(2 * pi) / 2,
    data={v: Real},
    params={centre: Real, precision: PositiveDefinite},
    response=v,
)
own(
    "two_exponentials",
    pdf=p * a * exp(-a * t) + (1 - p) * b * exp(-b * t),
    data={t: Positive},
    params={p: Unit, a: Positive, b: Positive},
    response=t,
)
rho, s1, s2, m1, m2 = sp.symbols("rho sigma_x sigma_y mu_x mu_y")
zx, zy = (x - m1) / s1, (y - m2) / s2
own(
    "bivariate_normal",
    pdf=exp(-(zx**2 - 2 * rho * zx * zy + zy**2) / (2 * (1 - rho**2)))
    / (2 * pi * s1 * s2 * sqrt(1 - rho**2)),
    data={x: Real, y: Real},
    params={m1: Real, m2: Real, s1: Positive, s2: Positive, rho: sp.Interval.open(-1, 1)},
)
own(
    "lines_by_site",
    pdf=normal(y, Sum(Z[m] * w[site, m], m), sigma),
    data={Z: Design, y: Real, site: Label},
    params={w: Real, sigma: Positive},
    response=y,
)
