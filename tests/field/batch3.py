from functools import partial

import numpy as np
from scipy import special, stats
from sympy import (
    Abs,
    Eq,
    Idx,
    IndexedBase,
    Interval,
    Max,
    Min,
    Piecewise,
    Sum,
    Symbol,
    cos,
    erfc,
    exp,
    factorial,
    gamma,
    log,
    loggamma,
    pi,
    sqrt,
    symbols,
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


def nakagami_fading(rng, n=200):
    """Signal amplitudes in volts."""
    x, m, omega = symbols("x m Omega")
    pdf = 2 * m**m / (gamma(m) * omega**m) * x ** (2 * m - 1) * exp(-m * x**2 / omega)
    return Case(
        partial(Model, pdf=pdf, data={x: Positive}, params={m: Positive, omega: Positive}),
        [np.sqrt(rng.gamma(1.8, 4e-11 / 1.8, n))],
        [1.8, 4e-11],
        lambda x, m, omega: stats.nakagami.logpdf(x, m, scale=np.sqrt(omega)),
        closed="Omega",
    )


def lindley_waiting(rng, n=100):
    """Waiting times in minutes."""
    x, theta = symbols("x theta")

    def density(x, theta):
        one, two = (stats.gamma.pdf(x, shape, scale=1 / theta) for shape in (1, 2))
        return np.log((theta * one + two) / (1 + theta))

    return Case(
        partial(
            Model,
            pdf=theta**2 / (1 + theta) * (1 + x) * exp(-theta * x),
            data={x: Positive},
            params={theta: Positive},
        ),
        [rng.gamma(1 + (rng.random(n) > 0.19 / 1.19), 1 / 0.19)],
        [0.19],
        density,
        closed="theta",
    )


def on_off_counting(rng, n=20):
    """Photon counts on and off a source in each run, with exposures in seconds."""
    on, off, t, tau, s, b = symbols("n_on n_off t tau s b")
    pdf = (
        exp(-(s + b) * t)
        * ((s + b) * t) ** on
        / factorial(on)
        * exp(-b * tau * t)
        * (b * tau * t) ** off
        / factorial(off)
    )
    seconds = rng.uniform(900, 1800, n)
    return Case(
        partial(
            Model,
            pdf=pdf,
            data={on: Count, off: Count, t: Positive},
            params={s: NonNegative, b: Positive},
            constants={tau: 5},
        ),
        [rng.poisson(0.011 * seconds), rng.poisson(0.04 * seconds), seconds],
        [0.003, 0.008],
        lambda on, off, t, s, b: (
            stats.poisson.logpmf(on, (s + b) * t) + stats.poisson.logpmf(off, 5 * b * t)
        ),
        closed="s b",
    )


def randomised_response(rng, n=800):
    """Warner's design: the sensitive question is asked with probability 0.7, else its negation."""
    y, share, p = symbols("y pi_A p")
    yes = p * share + (1 - p) * (1 - share)
    return Case(
        partial(
            Model,
            pdf=yes**y * (1 - yes) ** (1 - y),
            data={y: Binary},
            params={share: Unit},
            constants={p: 0.7},
        ),
        [rng.binomial(1, 0.38, n)],
        [0.2],
        lambda y, share: stats.bernoulli.logpmf(y, 0.3 + 0.4 * share),
        closed="pi_A",
    )


def piecewise_hazard(rng, n=220):
    """Days to relapse, with one hazard in the first 90 days and another after them."""
    t, d, h1, h2, tau = symbols("t d h1 h2 tau")
    hazard = Piecewise((h1, t < tau), (h2, True))
    logpdf = d * log(hazard) - h1 * Min(t, tau) - h2 * Max(t - tau, 0)
    early = rng.exponential(1 / 0.004, n)
    life, seen = (
        np.where(early < 90, early, 90 + rng.exponential(1 / 0.0009, n)),
        rng.uniform(30, 1500, n),
    )

    def density(t, d, h1, h2):
        return np.where(t < 90, d * np.log(h1) - h1 * t, d * np.log(h2) - 90 * h1 - h2 * (t - 90))

    return Case(
        partial(
            Model,
            logpdf=logpdf,
            data={t: Positive, d: Binary},
            params={h1: Positive, h2: Positive},
            constants={tau: 90},
        ),
        [np.minimum(life, seen), (life < seen).astype(int)],
        [0.004, 0.0009],
        density,
        closed="h1 h2",
    )


def log_laplace_prices(rng, n=151):
    """Price ratios: the location is a median of logarithms."""
    x, mu, b = symbols("x mu b")

    def formula(x):
        centre = np.median(np.log(x))
        return [centre, np.abs(np.log(x) - centre).mean()]

    return Case(
        partial(
            Model,
            pdf=exp(-Abs(log(x) - mu) / b) / (2 * b * x),
            data={x: Positive},
            params={mu: Real, b: Positive},
        ),
        [np.exp(rng.laplace(0.03, 0.2, n))],
        density=lambda x, mu, b: stats.loglaplace.logpdf(x, 1 / b, scale=np.exp(mu)),
        formula=formula,
        closed="mu b",
        regular=False,
    )


def three_parameter_weibull(rng, n=120):
    """Strengths in pascals above an unknown threshold."""
    x, k, eta, g = symbols("x k eta gamma")
    pdf = k / eta * ((x - g) / eta) ** (k - 1) * exp(-(((x - g) / eta) ** k))
    return Case(
        partial(
            Model,
            pdf=pdf,
            support=x > g,
            data={x: Positive},
            params={k: Positive, eta: Positive, g: Real},
        ),
        [2.1e8 + 1.4e8 * rng.weibull(2.8, n)],
        [2.8, 1.4e8, 2.1e8],
        lambda x, k, eta, g: stats.weibull_min.logpdf(x, k, g, eta),
    )


def arrhenius_life_test(rng, n=80):
    """Weibull hours to failure at four temperatures in kelvin, stopped at 5000 hours."""
    t, T, failed, A, Ea, shape = symbols("t T failed A Ea shape")
    eta = A * exp(Ea / (8.617e-5 * T))
    survival = exp(-((t / eta) ** shape))
    density = shape / eta * (t / eta) ** (shape - 1) * survival
    kelvin = np.resize([358.0, 378, 398, 423], n)
    life = 2e-6 * np.exp(0.7 / (8.617e-5 * kelvin)) * rng.weibull(1.9, n)

    def reference(t, T, failed, A, Ea, shape):
        law = {"c": shape, "scale": A * np.exp(Ea / (8.617e-5 * T))}
        return np.where(
            failed, stats.weibull_min.logpdf(t, **law), stats.weibull_min.logsf(t, **law)
        )

    return Case(
        partial(
            Model,
            pdf=density**failed * survival ** (1 - failed),
            data={t: Positive, T: Positive, failed: Binary},
            params={A: Positive, Ea: Real, shape: Positive},
        ),
        [np.minimum(life, 5000), kelvin, (life < 5000).astype(int)],
        [2e-6, 0.7, 1.9],
        reference,
        step=0.004,
    )


def damped_oscillation(rng, n=150):
    """A ring-down in volts against seconds, over about six cycles."""
    t, y, A, tau, w, phi, sigma = symbols("t y A tau omega phi sigma")
    mean = A * exp(-t / tau) * cos(w * t + phi)
    seconds = np.linspace(0, 0.005, n)

    def curve(t, A, tau, w, phi):
        return (A * np.exp(1j * (w * t + phi) - t / tau)).real

    return Case(
        partial(
            Model,
            logpdf=-((y - mean) ** 2) / (2 * sigma**2) - log(sigma) - log(2 * pi) / 2,
            data={t: NonNegative, y: Real},
            params={
                A: Positive,
                tau: Positive,
                w: Positive,
                phi: Interval(-pi, pi),
                sigma: Positive,
            },
        ),
        [seconds, rng.normal(curve(seconds, 0.08, 0.002, 7500, 0.6), 0.004)],
        [0.08, 0.002, 7500.0, 0.6, 0.004],
        lambda t, y, *p: stats.norm.logpdf(y, curve(t, *p[:4]), p[4]),
    )


def abo_blood_groups(rng, n=520):
    """Phenotypes 0 to 3 are O, A, B and AB."""
    g, p, q = symbols("g p q")
    r = 1 - p - q
    pdf = Piecewise(
        (r**2, Eq(g, 0)),
        (p**2 + 2 * p * r, Eq(g, 1)),
        (q**2 + 2 * q * r, Eq(g, 2)),
        (2 * p * q, True),
    )

    def cells(p, q):
        o = (1 - p - q) ** 2 if p + q < 1 else np.nan
        return np.array([o, (1 - q) ** 2 - o, (1 - p) ** 2 - o, 2 * p * q])

    return Case(
        partial(Model, pdf=pdf, data={g: Count}, params={p: Unit, q: Unit}),
        [rng.choice(4, n, p=cells(0.27, 0.07))],
        [0.27, 0.07],
        lambda g, p, q: np.log(cells(p, q)[g]),
    )


def ex_gaussian_reactions(rng, n=250):
    """Reaction times in milliseconds."""
    x, mu, sigma, tau = symbols("x mu sigma tau")
    pdf = (
        exp((mu - x) / tau + sigma**2 / (2 * tau**2))
        * erfc((mu + sigma**2 / tau - x) / (sqrt(2) * sigma))
        / (2 * tau)
    )
    return Case(
        partial(
            Model, pdf=pdf, data={x: Positive}, params={mu: Real, sigma: Positive, tau: Positive}
        ),
        [rng.normal(420, 45, n) + rng.exponential(160, n)],
        [420.0, 45.0, 160.0],
        lambda x, mu, sigma, tau: stats.exponnorm.logpdf(x, tau / sigma, mu, sigma),
    )


def beta_regression(rng, n=130):
    """Shares of income spent on food, on income in dollars and household size."""
    X, b = symbols("X b", cls=IndexedBase)
    j = Idx("j", Symbol("d", integer=True, positive=True))
    y, phi = symbols("y phi")
    mu = exp(Sum(X[j] * b[j], j)) / (1 + exp(Sum(X[j] * b[j], j)))
    logpdf = (
        loggamma(phi)
        - loggamma(mu * phi)
        - loggamma((1 - mu) * phi)
        + (mu * phi - 1) * log(y)
        + ((1 - mu) * phi - 1) * log(1 - y)
    )
    covariates = np.column_stack([rng.lognormal(10.9, 0.4, n), rng.integers(1, 7, n)])

    def shapes(X, b, phi):
        mean = special.expit(b[0] + X @ b[1:])
        return mean * phi, (1 - mean) * phi

    truth = [np.array([-0.6, -1.2e-5, 0.12]), 35.0]
    return Case(
        partial(Model, logpdf=logpdf, data={X: Design, y: Unit}, params={b: Real, phi: Positive}),
        [covariates, rng.beta(*shapes(covariates, *truth))],
        truth,
        lambda X, y, b, phi: stats.beta.logpdf(y, *shapes(X, b, phi)),
    )


def disaster_change_point(rng, n=110):
    """Yearly counts whose rate shifts, along a ramp of known width, at an unknown time."""
    year, k, early, late, when = symbols("year k early late when")
    rate = early + (late - early) / (1 + exp(-(year - when) / 2))
    years = 1851 + np.arange(n)

    def mean(year, early, late, when):
        return (early + late) / 2 + (late - early) / 2 * np.tanh((year - when) / 4)

    return Case(
        partial(
            Model,
            logpdf=k * log(rate) - rate - loggamma(k + 1),
            data={year: Real, k: Count},
            params={early: Positive, late: Positive, when: Real},
        ),
        [years, rng.poisson(mean(years, 3.1, 0.9, 1890))],
        [3.1, 0.9, 1890.0],
        lambda year, k, *p: stats.poisson.logpmf(k, mean(year, *p)),
    )


def burr_severity(rng, n=400):
    """Claim sizes in euros, seen only above a deductible."""
    x, a, g, theta, d = symbols("x alpha gamma theta d")
    density = a * g * (x / theta) ** g / (x * (1 + (x / theta) ** g) ** (a + 1))
    return Case(
        partial(
            Model,
            pdf=density * (1 + (d / theta) ** g) ** a,
            support=x > d,
            data={x: Positive},
            params={a: Positive, g: Positive, theta: Positive},
            constants={d: 500},
        ),
        [
            stats.burr12.isf(
                rng.random(n) * stats.burr12.sf(500, 1.7, 1.3, 0, 6000), 1.7, 1.3, 0, 6000
            )
        ],
        [1.3, 1.7, 6000.0],
        lambda x, a, g, s: stats.burr12.logpdf(x, g, a, 0, s) - stats.burr12.logsf(500, g, a, 0, s),
    )


def growing_failure_counts(rng, n=20):
    """Weekly bug counts that still rise: a Goel-Okumoto curve then has no finite maximum."""
    week, k, a, b = symbols("week k a b")
    mean = a * (exp(-b * (week - 1)) - exp(-b * week))
    weeks = np.arange(1, n + 1)
    return Case(
        partial(
            Model,
            pdf=mean**k * exp(-mean) / factorial(k),
            data={week: Positive, k: Count},
            params={a: Positive, b: Positive},
        ),
        [weeks, rng.poisson(4 + 0.6 * weeks)],
        raises="NoMaximumError",
    )
