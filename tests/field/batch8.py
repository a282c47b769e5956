from functools import partial

import numpy as np
from scipy import special, stats
from sympy import (
    And,
    Eq,
    Heaviside,
    Idx,
    IndexedBase,
    Interval,
    Piecewise,
    S,
    Sum,
    Symbol,
    beta,
    exp,
    factorial,
    log,
    oo,
    pi,
    sqrt,
    symbols,
    tanh,
)

from derive import (
    Binary,
    Count,
    Design,
    Model,
    NonNegative,
    Positive,
    Real,
    Unit,
)

from .case import Case


def latency_above_a_floor(rng, n=75):
    """Latencies in nanoseconds above a known floor, by their median and a precision."""
    x, median, tau, floor_ = symbols("x median tau x0")
    pdf = sqrt(tau / (2 * pi)) / (x - floor_) * exp(-tau / 2 * log((x - floor_) / median) ** 2)
    return Case(
        partial(
            Model,
            pdf=pdf,
            support=x > floor_,
            data={x: Positive},
            params={median: Positive, tau: Positive},
            constants={floor_: 180000},
        ),
        [180000 + rng.lognormal(10.6, 0.8, n)],
        [4e4, 1.6],
        lambda x, median, tau: stats.lognorm.logpdf(x, tau**-0.5, 180000, median),
        closed="median tau",
    )


def instrument_bias(rng, n=50):
    """Two instruments read the same quantity, in ohms; the second has a bias and its own error."""
    x, y, mu, bias, v1, v2 = symbols("x y mu bias v1 v2")
    logpdf = (
        -log(2 * pi) - log(v1 * v2) / 2 - (x - mu) ** 2 / (2 * v1) - (y - mu - bias) ** 2 / (2 * v2)
    )
    return Case(
        partial(
            Model,
            logpdf=logpdf,
            data={x: Real, y: Real},
            params={mu: Real, bias: Real, v1: Positive, v2: Positive},
        ),
        [rng.normal(10000.2, 0.4, n), rng.normal(10000.9, 1.1, n)],
        [10000.2, 0.7, 0.16, 1.21],
        lambda x, y, mu, b, v1, v2: (
            stats.norm.logpdf(x, mu, v1**0.5) + stats.norm.logpdf(y, mu + b, v2**0.5)
        ),
        closed="mu bias v1 v2",
    )


def nest_survival(rng, n=95):
    """Mayfield's daily survival: days survived, and whether the nest then failed."""
    days, lost, s = symbols("days lost s")
    life, watched = rng.geometric(0.04, n) - 1, rng.integers(8, 29, n)
    return Case(
        partial(
            Model,
            pdf=s**days * Piecewise((1 - s, lost > 0), (1, True)),
            data={days: Count, lost: Binary},
            params={s: Unit},
        ),
        [np.minimum(life, watched), (life < watched).astype(int)],
        [0.96],
        lambda t, lost, s: np.where(
            lost, stats.geom.logpmf(t + 1, 1 - s), stats.geom.logsf(t, 1 - s)
        ),
        closed="s",
    )


def sibling_allele_sharing(rng, n=210):
    """Alleles shared by affected siblings, against the sibling risk ratio."""
    k, ratio = symbols("k lambda_s")
    z0 = 1 / (4 * ratio)
    return Case(
        partial(
            Model,
            pdf=Piecewise((z0, k < 1), (S.Half, k < 2), (S.Half - z0, True)),
            data={k: Count},
            params={ratio: Interval(1, oo)},
        ),
        [rng.choice(3, n, p=[0.125, 0.5, 0.375])],
        [2.0],
        lambda k, ratio: np.log(np.array([0.25 / ratio, 0.5, 0.5 - 0.25 / ratio])[k]),
        closed="lambda_s",
    )


def ridge_with_known_weights(rng, n=60):
    """House prices in dollars, each a mean of m sales, with a Gaussian prior."""
    X, b = symbols("X b", cls=IndexedBase)
    j = Idx("j", Symbol("d", integer=True, positive=True))
    y, m, s, tau = symbols("y m s tau")
    logpdf = -m * (y - Sum(b[j] * X[j], j)) ** 2 / (2 * s**2) - log(2 * pi * s**2 / m) / 2
    homes, sales = (
        np.column_stack([rng.uniform(700, 3800, n), rng.integers(1, 6, n)]),
        rng.integers(1, 12, n),
    )
    return Case(
        partial(
            Model,
            logpdf=logpdf,
            prior=-Sum(b[j] ** 2, j) / (2 * tau**2),
            constants={s: 40000, tau: 10000},
            data={X: Design, y: Real, m: Positive},
            params={b: Real},
        ),
        [homes, rng.normal(35000 + homes @ [140, 9000], 40000 / np.sqrt(sales)), sales],
        [np.array([35000.0, 140, 9000])],
        lambda X, y, m, b: stats.norm.logpdf(y, b[0] + X @ b[1:], 40000 / np.sqrt(m)),
        penalty=lambda b: stats.norm.logpdf(b, 0, 10000).sum(),
        closed="b",
    )


def uniform_in_a_sphere(rng, n=40):
    """Distances in parsecs of stars spread evenly out to the limit of a survey."""
    r, limit = symbols("r R")
    return Case(
        partial(
            Model,
            logpdf=log(3) + 2 * log(r) - 3 * log(limit),
            support=And(r > 0, r < limit),
            data={r: Real},
            params={limit: Positive},
        ),
        [2.4e4 * rng.power(3, n)],
        density=lambda r, limit: stats.powerlaw.logpdf(r, 3, scale=limit),
        formula=lambda r: [r.max()],
        closed="R",
        regular=False,
    )


def exponentiated_weibull(rng, n=350):
    """Kilometres to the first failure of a bus engine."""
    t, a, k, s = symbols("t alpha k s")
    cdf = (1 - exp(-((t / s) ** k))) ** a
    return Case(
        partial(
            Model,
            pdf=cdf.diff(t),
            data={t: Positive},
            params={a: Positive, k: Positive, s: Positive},
        ),
        [stats.exponweib.ppf(rng.random(n), 0.5, 2.6, 0, 1.9e5)],
        [0.5, 2.6, 1.9e5],
        lambda t, a, k, s: stats.exponweib.logpdf(t, a, k, 0, s),
    )


def seroprevalence_with_waning(rng, n=900):
    """Antibodies against age in years, under a reversible catalytic model."""
    age, y, lam, rho = symbols("age y λ ρ")
    p = lam / (lam + rho) * (1 - exp(-(lam + rho) * age))
    ages = rng.uniform(0.5, 70, n)

    def chance(age, lam, rho):
        return stats.expon.cdf(age * (lam + rho)) / (1 + rho / lam)

    return Case(
        partial(
            Model,
            pdf=Piecewise((p, Eq(y, 1)), (1 - p, Eq(y, 0))),
            data={age: Positive, y: Binary},
            params={lam: Positive, rho: Positive},
        ),
        [ages, rng.binomial(1, chance(ages, 0.07, 0.025))],
        [0.07, 0.025],
        lambda age, y, *p: stats.bernoulli.logpmf(y, chance(age, *p)),
    )


def omori_aftershocks(rng, n=450):
    """Seconds from a main shock to each aftershock within 30 days."""
    t, c, p, T = symbols("t c p T")
    pdf = (1 - p) * (t + c) ** -p / ((T + c) ** (1 - p) - c ** (1 - p))
    end = 30 * 86400
    return Case(
        partial(
            Model,
            pdf=pdf,
            data={t: Positive},
            params={c: Positive, p: Positive},
            constants={T: end},
        ),
        [stats.lomax.ppf(rng.random(n) * stats.lomax.cdf(end, 0.15, 0, 2500), 0.15, 0, 2500)],
        [2500.0, 1.15],
        lambda t, c, p: stats.lomax.logpdf(t, p - 1, 0, c) - stats.lomax.logcdf(end, p - 1, 0, c),
    )


def delay_discounting(rng, n=240):
    """Choices of a larger, later reward in dollars over a smaller one now; delays in days."""
    now, later, delay, y, k, temp = symbols("now later delay y k temperature")
    a, b = exp(later / (1 + k * delay) / temp), exp(now / temp)
    offers = [
        rng.uniform(100, 900, n),
        rng.uniform(900, 1500, n),
        rng.choice([7, 30, 90, 365, 730], n),
    ]

    def chance(now, later, delay, k, temp):
        return special.expit((later / (1 + k * delay) - now) / temp)

    return Case(
        partial(
            Model,
            pdf=(y * a + (1 - y) * b) / (a + b),
            data={now: Positive, later: Positive, delay: Positive, y: Binary},
            params={k: Positive, temp: Positive},
        ),
        [*offers, rng.binomial(1, chance(*offers, 0.012, 110))],
        [0.012, 110.0],
        lambda now, later, delay, y, *p: stats.bernoulli.logpmf(y, chance(now, later, delay, *p)),
    )


def ces_production(rng, n=160):
    """Output in dollars from capital in dollars and labour in hours."""
    K, L, Y, A, share, rho, s = symbols("K L Y A delta rho s")
    mean = log(A) - log(share * K**-rho + (1 - share) * L**-rho) / rho
    capital, labour = rng.lognormal(14, 1.3, n), rng.lognormal(11, 1, n)

    def curve(K, L, A, share, rho):
        return A * L * (1 + share * ((L / K) ** rho - 1)) ** (-1 / rho)

    return Case(
        partial(
            Model,
            logpdf=-((log(Y) - mean) ** 2) / (2 * s**2) - log(Y * s * sqrt(2 * pi)),
            data={K: Positive, L: Positive, Y: Positive},
            params={A: Positive, share: Unit, rho: Real, s: Positive},
        ),
        [capital, labour, curve(capital, labour, 22, 0.75, 0.5) * rng.lognormal(0, 0.15, n)],
        [22.0, 0.75, 0.5, 0.15],
        lambda K, L, Y, *p: stats.lognorm.logpdf(Y, p[3], scale=curve(K, L, *p[:3])),
    )


def split_normal_forecasts(rng, n=260):
    """Errors of inflation forecasts, with a different spread on each side of the mode."""
    x, mode, s1, s2 = symbols("x mode s1 s2")
    pdf = (
        sqrt(2 / pi)
        / (s1 + s2)
        * exp(-((x - mode) ** 2) / (2 * Piecewise((s1, x < mode), (s2, True)) ** 2))
    )

    def density(x, mode, s1, s2):
        return stats.halfnorm.logpdf(np.maximum((mode - x) / s1, (x - mode) / s2)) - np.log(s1 + s2)

    return Case(
        partial(Model, pdf=pdf, data={x: Real}, params={mode: Real, s1: Positive, s2: Positive}),
        [-0.002 + np.abs(rng.normal(size=n)) * rng.choice([-0.004, 0.012], n, p=[0.25, 0.75])],
        [-0.002, 0.004, 0.012],
        density,
        step=0.004,
    )


def robust_melting_curve(rng, n=90):
    """Fluorescence against temperature in kelvin, with Student errors."""
    T, y, mid, half, Tm, w, s, nu = symbols("T y mid half Tm w s nu")
    r = (y - mid - half * tanh((T - Tm) / w)) / s
    pdf = (1 + r**2 / nu) ** (-(nu + 1) / 2) / (s * sqrt(nu) * beta(S.Half, nu / 2))
    kelvin = np.linspace(298, 368, n)

    def curve(T, mid, half, Tm, w):
        return mid + half * (2 * special.expit(2 * (T - Tm) / w) - 1)

    return Case(
        partial(
            Model,
            pdf=pdf,
            data={T: Positive, y: Real},
            params={mid: Real, half: Real, Tm: Positive, w: Positive, s: Positive},
            constants={nu: 4},
        ),
        [kelvin, curve(kelvin, 21000, -13000, 331, 4.2) + 350 * rng.standard_t(4, n)],
        [21000.0, -13000.0, 331.0, 4.2, 350.0],
        lambda T, y, *p: stats.t.logpdf(y, 4, curve(T, *p[:4]), p[4]),
    )


def two_risk_groups(rng, n=1200):
    """Claims of good and bad drivers, with the years that each was insured."""
    k, e, w, good, bad = symbols("k e w good bad")
    pdf = (
        w * (good * e) ** k * exp(-good * e) + (1 - w) * (bad * e) ** k * exp(-bad * e)
    ) / factorial(k)
    years = rng.uniform(2, 20, n)
    return Case(
        partial(
            Model,
            pdf=pdf,
            data={k: Count, e: Positive},
            params={w: Unit, good: Positive, bad: Positive},
        ),
        [rng.poisson(years * np.where(rng.random(n) < 0.8, 0.05, 0.35)), years],
        [0.8, 0.05, 0.35],
        lambda k, e, w, a, b: np.log(
            w * stats.poisson.pmf(k, a * e) + (1 - w) * stats.poisson.pmf(k, b * e)
        ),
        mirror=lambda w, a, b: [1 - w, b, a],
    )


def dissolution_after_a_lag(rng, n=32):
    """Per cent of a tablet dissolved against minutes, with nothing released during a lag."""
    t, y, top, k, lag, s = symbols("t y top k t_lag s")
    mean = top * (1 - exp(-k * (t - lag))) * Heaviside(t - lag)
    minutes = np.linspace(5, 160, n)

    def curve(t, top, k, lag):
        return top * stats.expon.cdf(t, lag, 1 / k)

    return Case(
        partial(
            Model,
            pdf=exp(-((y - mean) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi)),
            data={t: Positive, y: Real},
            params={top: Positive, k: Positive, lag: NonNegative, s: Positive},
        ),
        [minutes, rng.normal(curve(minutes, 97, 0.035, 22.5), 1.8)],
        [97.0, 0.035, 22.5, 1.8],
        lambda t, y, *p: stats.norm.logpdf(y, curve(t, *p[:3]), p[3]),
        step=0.004,
    )
