from functools import partial

import numpy as np
from scipy import special, stats
from sympy import (
    Abs,
    Eq,
    Idx,
    IndexedBase,
    Interval,
    Piecewise,
    Sum,
    exp,
    factorial,
    gamma,
    log,
    loggamma,
    oo,
    pi,
    sqrt,
    symbols,
    zeta,
)

from derive import (
    Binary,
    Count,
    Label,
    Model,
    NonNegative,
    Positive,
    Real,
    Simplex,
    Unit,
)

from .case import Case


def levy_first_passage(rng, n=60):
    """First-passage times in seconds over a known distance: a diffusion constant in m²/s."""
    t, D, L = symbols("t D L")
    return Case(
        partial(
            Model,
            pdf=L / sqrt(4 * pi * D * t**3) * exp(-(L**2) / (4 * D * t)),
            data={t: Positive},
            params={D: Positive},
            constants={L: 2e-6},
        ),
        [4e-12 / (2 * 4.3e-13) / rng.normal(size=n) ** 2],
        [4.3e-13],
        lambda t, D: stats.levy.logpdf(t, scale=4e-12 / (2 * D)),
        closed="D",
    )


def crow_amsaa(rng, n=45):
    """Failure times of a repairable system watched for 4000 hours, given their number."""
    t, b, T = symbols("t beta T")
    return Case(
        partial(
            Model,
            logpdf=log(b) + (b - 1) * log(t) - b * log(T),
            data={t: Positive},
            params={b: Positive},
            constants={T: 4000},
        ),
        [4000 * rng.power(0.6, n)],
        [0.6],
        lambda t, b: stats.powerlaw.logpdf(t, b, scale=4000),
        closed="beta",
    )


def odds_ratio(rng, n=320):
    """A logistic model with one binary exposure, typed in scalars."""
    x, y, a, b = symbols("x y a b")
    exposed = rng.binomial(1, 0.35, n)
    return Case(
        partial(
            Model,
            logpdf=y * (a + b * x) - log(1 + exp(a + b * x)),
            data={x: Binary, y: Binary},
            params={a: Real, b: Real},
        ),
        [exposed, rng.binomial(1, special.expit(-1.4 + 0.9 * exposed))],
        [-1.4, 0.9],
        lambda x, y, a, b: stats.bernoulli.logpmf(y, special.expit(a + b * x)),
        closed="a b",
    )


def centred_uniform(rng, n=35):
    """Machined diameters in mm, uniform within a tolerance of the centre."""
    x, c, w = symbols("x c w")
    return Case(
        partial(
            Model,
            pdf=1 / (2 * w),
            support=Abs(x - c) <= w,
            data={x: Real},
            params={c: Real, w: Positive},
        ),
        [rng.uniform(24.98, 25.03, n)],
        density=lambda x, c, w: np.full(x.size, -np.log(2 * w)),
        formula=lambda x: [(x.max() + x.min()) / 2, np.ptp(x) / 2],
        closed="c w",
        regular=False,
    )


def word_counts_by_class(rng, n=150):
    """Poisson naive Bayes with class shares."""
    d, K = symbols("d K", integer=True, positive=True)
    j, c = Idx("j", d), Idx("c", K)
    X, share, lam = symbols("X share lambda", cls=IndexedBase)
    logpdf = log(share[c]) + Sum(X[j] * log(lam[c, j]) - lam[c, j] - loggamma(X[j] + 1), j)
    topic = rng.choice(3, n, p=[0.5, 0.3, 0.2])

    def formula(X, c):
        return [np.bincount(c) / c.size, np.array([X[c == k].mean(axis=0) for k in range(3)])]

    def errors(X, c, share, lam):
        return [np.sqrt(share * (1 - share) / c.size), np.sqrt(lam / np.bincount(c)[:, None])]

    return Case(
        partial(
            Model, logpdf=logpdf, data={X: Count, c: Label}, params={share: Simplex, lam: Positive}
        ),
        [rng.poisson(rng.uniform(1, 30, (3, 4))[topic]), topic],
        density=lambda X, c, share, lam: np.log(share[c]) + stats.poisson.logpmf(X, lam[c]).sum(1),
        formula=formula,
        errors=errors,
        closed="share lambda",
    )


def shrunken_variance(rng, n=8):
    """Replicate intensities under a normal-inverse-gamma prior."""
    x, mu, v = symbols("x mu v")
    prior = -log(v) / 2 - 2 * (mu - 5000) ** 2 / (2 * v) - 4 * log(v) - 250000 / v
    return Case(
        partial(
            Model,
            logpdf=-((x - mu) ** 2) / (2 * v) - log(2 * pi * v) / 2,
            prior=prior,
            data={x: Real},
            params={mu: Real, v: Positive},
        ),
        [rng.normal(5400, 300, n)],
        [5400.0, 9e4],
        lambda x, mu, v: stats.norm.logpdf(x, mu, np.sqrt(v)),
        penalty=lambda mu, v: (
            stats.norm.logpdf(mu, 5000, np.sqrt(v / 2)) + stats.invgamma.logpdf(v, 3, scale=250000)
        ),
        closed="mu v",
    )


def sigmoid_emax_with_placebo(rng, n=90):
    """Fall in blood pressure against dose in mg, with a placebo arm at dose zero."""
    dose, y, E0, Emax, ED50, h, sigma = symbols("dose y E0 Emax ED50 h sigma")
    mean = E0 + Emax * dose**h / (ED50**h + dose**h)
    doses = np.resize([0, 5, 12.5, 25, 50, 150], n)

    def curve(dose, E0, Emax, ED50, h):
        return E0 + Emax - Emax / (1 + (dose / ED50) ** h)

    return Case(
        partial(
            Model,
            logpdf=-log(sigma * sqrt(2 * pi)) - ((y - mean) / sigma) ** 2 / 2,
            data={dose: NonNegative, y: Real},
            params={E0: Real, Emax: Real, ED50: Positive, h: Positive, sigma: Positive},
        ),
        [doses, rng.normal(curve(doses, -2, -17, 20, 1.7), 2.5)],
        [-2.0, -17.0, 20.0, 1.7, 2.5],
        lambda dose, y, *p: stats.norm.logpdf(y, curve(dose, *p[:4]), p[4]),
    )


def makeham_deaths(rng, n=66):
    """Deaths and person-years at each age from 30."""
    age, D, E, A, B, c = symbols("age D E A B c")
    mu = A + B * c**age
    ages = np.linspace(30, 95, n)
    exposure = 4e4 * np.exp(-(((ages - 30) / 38) ** 2))
    return Case(
        partial(
            Model,
            logpdf=D * log(E * mu) - E * mu - log(factorial(D)),
            data={age: Positive, D: Count, E: Positive},
            params={A: Positive, B: Positive, c: Interval.open(1, oo)},
        ),
        [ages, rng.poisson(exposure * (2.2e-4 + 2.7e-6 * 1.124**ages)), exposure],
        [2.2e-4, 2.7e-6, 1.124],
        lambda age, D, E, A, B, c: stats.poisson.logpmf(D, E * (A + B * np.exp(age * np.log(c)))),
    )


def cure_fraction(rng, n=280):
    """Months to relapse: a share is cured, and the rest follow a log-logistic law."""
    t, d, cure, a, b = symbols("t delta pi alpha beta")
    survival = 1 / (1 + (t / a) ** b)
    life = np.where(rng.random(n) < 0.35, np.inf, 14 * np.exp(rng.logistic(0, 1 / 2.1, n)))
    seen = rng.uniform(12, 120, n)

    def density(t, d, cure, a, b):
        relapse, free = stats.fisk.pdf(t, b, scale=a), stats.fisk.sf(t, b, scale=a)
        return np.log(np.where(d, (1 - cure) * relapse, cure + (1 - cure) * free))

    return Case(
        partial(
            Model,
            logpdf=d * log(-(1 - cure) * survival.diff(t))
            + (1 - d) * log(cure + (1 - cure) * survival),
            data={t: Positive, d: Binary},
            params={cure: Unit, a: Positive, b: Positive},
        ),
        [np.minimum(life, seen), (life < seen).astype(int)],
        [0.35, 14.0, 2.1],
        density,
    )


def ordered_logit(rng, n=350):
    """Ratings 1 to 3 against income in dollars."""
    x, y, b, c1, c2 = symbols("x y b c1 c2")

    def F(z):
        return 1 / (1 + exp(-z))

    pdf = Piecewise(
        (F(c1 - b * x), Eq(y, 1)),
        (F(c2 - b * x) - F(c1 - b * x), Eq(y, 2)),
        (1 - F(c2 - b * x), Eq(y, 3)),
    )
    income = rng.lognormal(10.7, 0.5, n)

    def density(x, y, b, c1, c2):
        cuts = np.array([-np.inf, c1, c2, np.inf])
        return np.log(special.expit(cuts[y] - b * x) - special.expit(cuts[y - 1] - b * x))

    return Case(
        partial(Model, pdf=pdf, data={x: Real, y: Count}, params={b: Real, c1: Real, c2: Real}),
        [income, 1 + np.digitize(rng.logistic(4e-5 * income), [1.1, 2.9])],
        [4e-5, 1.1, 2.9],
        density,
    )


def clayton_copula(rng, n=200):
    """Ranks of two lines of loss."""
    u, v, theta = symbols("u v theta")
    pdf = (1 + theta) * (u * v) ** (-1 - theta) * (u**-theta + v**-theta - 1) ** (-2 - 1 / theta)
    pair = (1 + rng.exponential(size=(2, n)) / rng.gamma(1 / 2.5, size=n)) ** (-1 / 2.5)

    def density(u, v, theta):
        a, b = -theta * np.log([u, v])
        return (
            np.log1p(theta)
            + (1 + 1 / theta) * (a + b)
            - (2 + 1 / theta) * np.log(np.exp(a) + np.expm1(b))
        )

    return Case(
        partial(Model, pdf=pdf, data={u: Unit, v: Unit}, params={theta: Positive}),
        list(pair),
        [2.5],
        density,
    )


def zipf_degrees(rng, n=500):
    """Degrees of the nodes of a network."""
    k, s = symbols("k s")
    return Case(
        partial(
            Model,
            pdf=k**-s / zeta(s),
            support=k >= 1,
            data={k: Count},
            params={s: Interval.open(1, oo)},
        ),
        [rng.zipf(2.3, n)],
        [2.3],
        lambda k, s: -s * np.log(k) - np.log(special.zeta(s)),
    )


def biexponential_disposition(rng, n=18):
    """Plasma levels in ng/ml after an injection, with proportional errors."""
    t, C, A, a, B, b, cv = symbols("t C A alpha B beta cv")
    f = A * exp(-a * t) + B * exp(-b * t)
    minutes = np.geomspace(2, 1440, n)

    def curve(t, A, a, B, b):
        return np.exp(-np.outer(t, [a, b])) @ [A, B]

    return Case(
        partial(
            Model,
            pdf=exp(-((C - f) ** 2) / (2 * (cv * f) ** 2)) / sqrt(2 * pi * (cv * f) ** 2),
            data={t: Positive, C: Positive},
            params={A: Positive, a: Positive, B: Positive, b: Positive, cv: Positive},
        ),
        [minutes, curve(minutes, 4200, 0.045, 650, 0.0021) * rng.normal(1, 0.08, n)],
        [4200.0, 0.045, 650.0, 0.0021, 0.08],
        lambda t, C, *p: stats.norm.logpdf(C, curve(t, *p[:4]), p[4] * curve(t, *p[:4])),
        mirror=lambda A, a, B, b, cv: [B, b, A, a, cv],
    )


def river_level_shift(rng, n=100):
    """Annual flow that drops at an unknown year; the year is known only to within its gap."""
    year, y, before, after, when, sigma = symbols("year y before after when sigma")
    mean = Piecewise((before, year <= when), (after, True))
    years = 1871 + np.arange(n)

    def formula(year, y):
        splits = [np.split(y, [k]) for k in range(1, y.size)]
        squares = [a.var() * a.size + b.var() * b.size for a, b in splits]
        a, b = splits[np.argmin(squares)]
        return [a.mean(), b.mean(), year[a.size - 1] + 0.5, np.sqrt(min(squares) / y.size)]

    return Case(
        partial(
            Model,
            logpdf=-((y - mean) ** 2) / (2 * sigma**2) - log(2 * pi * sigma**2) / 2,
            data={year: Real, y: Real},
            params={before: Real, after: Real, when: Real, sigma: Positive},
        ),
        [years, rng.normal(np.where(years <= 1898, 1100, 850), 125)],
        density=lambda year, y, a, b, when, s: stats.norm.logpdf(
            y, np.where(year <= when, a, b), s
        ),
        formula=formula,
        regular=False,
        ties={"when": 0.5},
    )


def zero_truncated_negative_binomial(rng, n=2000):
    """Nights in hospital, as a table of frequencies."""
    y, mu, alpha = symbols("y mu alpha")
    r, p = 1 / alpha, 1 / (1 + alpha * mu)
    pdf = gamma(y + r) / (gamma(r) * factorial(y)) * p**r * (1 - p) ** y / (1 - p**r)
    nights = rng.negative_binomial(1.6, 1.6 / 9.6, n)
    values, counts = np.unique(nights[nights > 0], return_counts=True)

    def density(y, mu, alpha):
        law = 1 / alpha, 1 / (1 + alpha * mu)
        return stats.nbinom.logpmf(y, *law) - stats.nbinom.logsf(0, *law)

    return Case(
        partial(
            Model, pdf=pdf, support=y > 0, data={y: Count}, params={mu: Positive, alpha: Positive}
        ),
        [values],
        [8.0, 0.625],
        density,
        options={"weights": counts},
    )
