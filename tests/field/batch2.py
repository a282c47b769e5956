from functools import partial

import numpy as np
from scipy import special, stats
from sympy import (
    Eq,
    Idx,
    IndexedBase,
    Interval,
    Piecewise,
    Rational,
    Symbol,
    beta,
    binomial,
    erfc,
    exp,
    factorial,
    log,
    pi,
    sqrt,
    symbols,
)

from derive import (
    Binary,
    Count,
    Label,
    Model,
    Positive,
    Real,
    Unit,
)

from .case import Case


def hardy_weinberg_inbreeding(rng, n=500):
    """Copies of an allele in each individual: frequency and inbreeding solve only together."""
    g, p, F = symbols("g p F")
    q = 1 - p
    pdf = Piecewise(
        (p**2 + F * p * q, Eq(g, 2)), (2 * p * q * (1 - F), Eq(g, 1)), (q**2 + F * p * q, Eq(g, 0))
    )

    def density(g, p, F):
        return np.log((1 - F) * stats.binom.pmf(g, 2, p) + F * np.array([1 - p, 0, p])[g])

    return Case(
        partial(Model, pdf=pdf, data={g: Count}, params={p: Unit, F: Interval(-1, 1)}),
        [rng.choice(3, n, p=[0.532, 0.336, 0.132])],
        [0.3, 0.2],
        density,
        closed="p F",
    )


def jukes_cantor(rng, n=12):
    """Differing sites among the aligned sites of each gene: a distance in substitutions a site."""
    k, L, d = symbols("k L d")
    p = Rational(3, 4) * (1 - exp(-4 * d / 3))
    sites = rng.integers(300, 2500, n)
    return Case(
        partial(
            Model,
            pdf=binomial(L, k) * p**k * (1 - p) ** (L - k),
            data={k: Count, L: Count},
            params={d: Positive},
        ),
        [rng.binomial(sites, 0.11), sites],
        [0.12],
        lambda k, L, d: stats.binom.logpmf(k, L, -0.75 * np.expm1(-d / 0.75)),
        closed="d",
    )


def pooled_testing(rng, n=240):
    """Pools of 50 mosquitoes, positive if any one is infected."""
    y, p, m = symbols("y p m")
    logpdf = y * log(1 - (1 - p) ** m) + (1 - y) * m * log(1 - p)
    return Case(
        partial(Model, logpdf=logpdf, data={y: Binary}, params={p: Unit}, constants={m: 50}),
        [(rng.binomial(50, 0.003, n) > 0).astype(int)],
        [0.003],
        lambda y, p: stats.bernoulli.logpmf(y, stats.binom.sf(0, 50, p)),
        closed="p",
    )


def constant_variation(rng, n=30):
    """An assay in mol/l whose standard deviation is a known fraction of its mean."""
    x, mu, cv = symbols("x mu cv")
    pdf = 1 / (sqrt(2 * pi) * cv * mu) * exp(-((x - mu) ** 2) / (2 * cv**2 * mu**2))
    return Case(
        partial(Model, pdf=pdf, data={x: Real}, params={mu: Positive}, constants={cv: 0.15}),
        [rng.normal(4.2e-9, 0.2 * 4.2e-9, n)],
        [4.2e-9],
        lambda x, mu: stats.norm.logpdf(x, mu, 0.2 * mu),
        closed="mu",
        options={"cv": 0.2},
    )


def power_function(rng, n=45):
    """A power law up to an unknown ceiling: fragment sizes in metres."""
    x, a, b = symbols("x a b")
    return Case(
        partial(
            Model,
            pdf=Piecewise((a * x ** (a - 1) / b**a, x <= b), (0, True)),
            data={x: Positive},
            params={a: Positive, b: Positive},
        ),
        [3.5e-4 * rng.power(2.4, n)],
        density=lambda x, a, b: stats.powerlaw.logpdf(x, a, scale=b),
        formula=lambda x: [1 / np.log(x.max() / x).mean(), x.max()],
        closed="a b",
        regular=False,
    )


def loss_rates_by_class(rng, n=300):
    """Claims and exposure in each of several tariff zones."""
    c = Idx("c", Symbol("K", integer=True, positive=True))
    rate = IndexedBase("rate")
    k, e = symbols("k e")
    zone, years = rng.integers(4, size=n), rng.uniform(20, 900, n)
    rates = np.array([0.011, 0.03, 0.052, 0.004])
    return Case(
        partial(
            Model,
            logpdf=k * log(e * rate[c]) - e * rate[c] - log(factorial(k)),
            data={k: Count, e: Positive, c: Label},
            params={rate: Positive},
        ),
        [rng.poisson(rates[zone] * years), years, zone],
        [rates],
        lambda k, e, zone, rate: stats.poisson.logpmf(k, e * rate[zone]),
        closed="rate",
    )


def four_parameter_logistic(rng, n=48):
    """A dose-response curve: luminescence counts against molar concentration."""
    c, y, top, bottom, ec50, h, s2 = symbols("c y top bottom EC50 h s2")
    mean = bottom + (top - bottom) / (1 + (ec50 / c) ** h)
    molar = np.geomspace(1e-10, 1e-5, n)

    def curve(c, bottom, top, ec50, h):
        return bottom + (top - bottom) * special.expit(h * np.log(c / ec50))

    return Case(
        partial(
            Model,
            logpdf=-((y - mean) ** 2) / (2 * s2) - log(2 * pi * s2) / 2,
            data={c: Positive, y: Real},
            params={bottom: Real, top: Real, ec50: Positive, h: Positive, s2: Positive},
        ),
        [molar, rng.normal(curve(molar, 12000, 310000, 4e-8, 1.2), 9000)],
        [12000.0, 310000.0, 4e-8, 1.2, 8.1e7],
        lambda c, y, *p: stats.norm.logpdf(y, curve(c, *p[:4]), np.sqrt(p[4])),
    )


def oral_absorption(rng, n=24):
    """One compartment after an oral dose: mg/l against hours, with lognormal errors."""
    t, C, ka, ke, V, sigma, dose = symbols("t C ka ke V sigma dose")
    predicted = dose * ka / (V * (ka - ke)) * (exp(-ke * t) - exp(-ka * t))
    logpdf = -log(C * sigma * sqrt(2 * pi)) - (log(C) - log(predicted)) ** 2 / (2 * sigma**2)
    hours = np.geomspace(0.25, 36, n)

    def curve(t, ka, ke, V):
        return 320 / V * ka * np.exp(-ke * t) * t * special.exprel((ke - ka) * t)

    return Case(
        partial(
            Model,
            logpdf=logpdf,
            data={t: Positive, C: Positive},
            params={ka: Positive, ke: Positive, V: Positive, sigma: Positive},
            constants={dose: 320},
        ),
        [hours, curve(hours, 1.5, 0.085, 33) * rng.lognormal(0, 0.12, n)],
        [1.5, 0.085, 33.0, 0.12],
        lambda t, C, ka, ke, V, s: stats.lognorm.logpdf(C, s, scale=curve(t, ka, ke, V)),
        mirror=lambda ka, ke, V, s: [ke, ka, V * ke / ka, s],
    )


def birnbaum_saunders(rng, n=100):
    """Cycles to fatigue failure."""
    t, a, b = symbols("t alpha beta")
    pdf = (
        (sqrt(t / b) + sqrt(b / t))
        / (2 * a * t * sqrt(2 * pi))
        * exp(-(t / b + b / t - 2) / (2 * a**2))
    )
    half = 0.17 * rng.normal(size=n) / 2
    return Case(
        partial(Model, pdf=pdf, data={t: Positive}, params={a: Positive, b: Positive}),
        [1.3e6 * (half + np.hypot(half, 1)) ** 2],
        [0.17, 1.3e6],
        lambda t, a, b: stats.fatiguelife.logpdf(t, a, scale=b),
    )


def beta_binomial_litters(rng, n=90):
    """Affected pups in each litter."""
    k, m, a, b = symbols("k m a b")
    litter = rng.integers(5, 16, n)
    return Case(
        partial(
            Model,
            pdf=binomial(m, k) * beta(k + a, m - k + b) / beta(a, b),
            data={k: Count, m: Count},
            params={a: Positive, b: Positive},
        ),
        [rng.binomial(litter, rng.beta(1.2, 4.5, n)), litter],
        [1.2, 4.5],
        stats.betabinom.logpmf,
    )


def peaks_over_threshold(rng, n=140):
    """Fire losses above two million, under a generalised Pareto law."""
    x, xi, sigma, u = symbols("x xi sigma u")
    z = 1 + xi * (x - u) / sigma
    return Case(
        partial(
            Model,
            pdf=z ** (-1 / xi - 1) / sigma,
            support=z > 0,
            data={x: Positive},
            params={xi: Real, sigma: Positive},
            constants={u: 2e6},
        ),
        [stats.genpareto.ppf(rng.random(n), 0.45, 2e6, 1.4e6)],
        [0.45, 1.4e6],
        lambda x, xi, sigma: stats.genpareto.logpdf(x, xi, 2e6, sigma),
    )


def resonance_on_background(rng, n=600):
    """Invariant masses in MeV: a Gaussian peak on a flat background between 2900 and 3300."""
    m, f, mu, sigma = symbols("m f mu sigma")
    pdf = f * exp(-(((m - mu) / sigma) ** 2) / 2) / (sigma * sqrt(2 * pi)) + (1 - f) / 400
    signal = rng.random(n) < 0.25
    return Case(
        partial(
            Model,
            pdf=pdf,
            data={m: Interval(2900, 3300)},
            params={f: Unit, mu: Real, sigma: Positive},
        ),
        [np.where(signal, rng.normal(3097, 11, n), rng.uniform(2900, 3300, n))],
        [0.25, 3097.0, 11.0],
        lambda m, f, mu, sigma: np.log(f * stats.norm.pdf(m, mu, sigma) + (1 - f) / 400),
    )


def stochastic_frontier(rng, n=250):
    """Log output on capital, with normal noise and half-normal inefficiency."""
    y, K, b0, b1, sigma, lam = symbols("y K b0 b1 sigma lambda")
    e = y - b0 - b1 * log(K)
    pdf = (
        2
        / sigma
        * exp(-(e**2) / (2 * sigma**2))
        / sqrt(2 * pi)
        * erfc(e * lam / (sigma * sqrt(2)))
        / 2
    )
    capital = rng.lognormal(15, 1.2, n)
    output = 3 + 0.7 * np.log(capital) + rng.normal(0, 0.15, n) - np.abs(rng.normal(0, 0.35, n))
    return Case(
        partial(
            Model,
            pdf=pdf,
            data={y: Real, K: Positive},
            params={b0: Real, b1: Real, sigma: Positive, lam: Positive},
        ),
        [output, capital],
        [3.0, 0.7, 0.38, 2.3],
        lambda y, K, b0, b1, s, lam: stats.skewnorm.logpdf(y, -lam, b0 + b1 * np.log(K), s),
    )


def psychometric_function(rng, n=600):
    """Two-alternative forced choice against contrast, with lapses."""
    x, r, alpha, slope, lapse = symbols("x r alpha slope lapse")
    p = 0.5 + (0.5 - lapse) * (1 - exp(-((x / alpha) ** slope)))
    contrast = rng.choice(np.geomspace(0.002, 0.08, 9), n)

    def chance(x, alpha, slope, lapse):
        return 0.5 + (0.5 - lapse) * stats.weibull_min.cdf(x, slope, scale=alpha)

    return Case(
        partial(
            Model,
            logpdf=r * log(p) + (1 - r) * log(1 - p),
            data={x: Positive, r: Binary},
            params={alpha: Positive, slope: Positive, lapse: Interval(0, 0.5)},
        ),
        [contrast, rng.binomial(1, chance(contrast, 0.011, 2.5, 0.04))],
        [0.011, 2.5, 0.04],
        lambda x, r, *p: stats.bernoulli.logpmf(r, chance(x, *p)),
    )


def von_bertalanffy(rng, n=120):
    """Length of fish in mm at age in years."""
    age, L, Linf, k, t0, sigma = symbols("age L Linf k t0 sigma")
    z = (L - Linf * (1 - exp(-k * (age - t0)))) / sigma
    ages = rng.integers(1, 15, n)
    return Case(
        partial(
            Model,
            logpdf=-0.5 * z**2 - log(sigma) - 0.5 * log(2 * pi),
            data={age: Positive, L: Positive},
            params={Linf: Positive, k: Positive, t0: Real, sigma: Positive},
        ),
        [ages, rng.normal(-870 * np.expm1(-0.21 * (ages + 0.6)), 35)],
        [870.0, 0.21, -0.6, 35.0],
        lambda a, L, top, k, t0, s: stats.norm.logpdf(L, -top * np.expm1(k * (t0 - a)), s),
    )
