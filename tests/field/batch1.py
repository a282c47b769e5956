from functools import partial

import numpy as np
from scipy import stats
from sympy import (
    Abs,
    Eq,
    Idx,
    IndexedBase,
    Max,
    Piecewise,
    Sum,
    Symbol,
    besseli,
    binomial,
    erf,
    exp,
    factorial,
    gamma,
    log,
    pi,
    sqrt,
    symbols,
)

from derive import Binary, Count, Design, Model, NonNegative, Positive, Real, Unit

from .case import Case


def maxwell_speeds(rng, n=120):
    """Molecular speeds in m/s; the temperature is wanted, with SI constants."""
    v, T, m, kB = symbols("v T m k_B")
    mass, boltzmann = 4.65e-26, 1.380649e-23
    pdf = 4 * pi * (m / (2 * pi * kB * T)) ** 1.5 * v**2 * exp(-m * v**2 / (2 * kB * T))
    return Case(
        partial(
            Model,
            pdf=pdf,
            data={v: Positive},
            params={T: Positive},
            constants={m: mass, kB: boltzmann},
        ),
        [np.sqrt(boltzmann * 295 / mass * rng.chisquare(3, n))],
        [295.0],
        lambda v, T: stats.maxwell.logpdf(v, scale=np.sqrt(boltzmann * T / mass)),
        closed="T",
    )


def inverse_gaussian_repairs(rng, n=70):
    """Repair times in seconds."""
    x, mu, lam = symbols("x mu lambda")
    pdf = sqrt(lam / (2 * pi * x**3)) * exp(-lam * (x - mu) ** 2 / (2 * mu**2 * x))
    return Case(
        partial(Model, pdf=pdf, data={x: Positive}, params={mu: Positive, lam: Positive}),
        [rng.wald(13000, 6000, n)],
        [13000.0, 6000.0],
        lambda x, mu, lam: stats.invgauss.logpdf(x, mu / lam, scale=lam),
        closed="mu lambda",
    )


def genetic_linkage(rng, n=197):
    """Four phenotype classes of a cross: the score is a quadratic."""
    g, theta = symbols("g theta")
    pdf = Piecewise(((2 + theta) / 4, Eq(g, 0)), (theta / 4, Eq(g, 3)), ((1 - theta) / 4, True))
    return Case(
        partial(Model, pdf=pdf, data={g: Count}, params={theta: Unit}),
        [rng.choice(4, n, p=[0.65, 0.1, 0.1, 0.15])],
        [0.6],
        lambda g, t: np.log(np.array([2 + t, 1 - t, 1 - t, t])[g] / 4),
        closed="theta",
    )


def guarantee_time(rng, n=40):
    """A two-parameter exponential, in hours."""
    t, t0, theta = symbols("t t0 theta")
    return Case(
        partial(
            Model,
            pdf=exp(-(t - t0) / theta) / theta,
            support=t >= t0,
            data={t: Positive},
            params={t0: Real, theta: Positive},
        ),
        [1500 + rng.exponential(8200, n)],
        density=lambda t, t0, theta: stats.expon.logpdf(t, t0, theta),
        formula=lambda t: [t.min(), t.mean() - t.min()],
        closed="t0 theta",
        regular=False,
    )


def claim_frequency_with_prior(rng, n=150):
    """Claims a policy-year, under a gamma prior."""
    k, years, lam, a, b = symbols("k years lambda a b")
    exposure = rng.uniform(0.1, 3, n)
    return Case(
        partial(
            Model,
            pdf=(lam * years) ** k * exp(-lam * years) / factorial(k),
            prior=(a - 1) * log(lam) - b * lam,
            constants={a: 3, b: 25},
            data={k: Count, years: Positive},
            params={lam: Positive},
        ),
        [rng.poisson(0.09 * exposure), exposure],
        [0.09],
        lambda k, years, lam: stats.poisson.logpmf(k, lam * years),
        penalty=lambda lam: 2 * np.log(lam) - 25 * lam,
        closed="lambda",
    )


def weighted_calibration(rng, n=25):
    """A straight line through points with known error bars: amperes against volts."""
    x, y, s, a, b = symbols("x y s a b")
    volts, bars = rng.uniform(200, 1200, n), rng.uniform(1e-10, 6e-10, n)
    return Case(
        partial(
            Model,
            logpdf=-(((y - a - b * x) / s) ** 2) / 2 - log(s * sqrt(2 * pi)),
            data={x: Real, y: Real, s: Positive},
            params={a: Real, b: Real},
        ),
        [volts, rng.normal(2e-9 + 4e-12 * volts, bars), bars],
        [2e-9, 4e-12],
        lambda x, y, s, a, b: stats.norm.logpdf(y, a + b * x, s),
        closed="a b",
    )


def michaelis_menten(rng, n=36):
    """Reaction rates in mol/s against molar concentration."""
    S, v, Vmax, Km, sigma = symbols("S v Vmax Km sigma")
    molar = np.geomspace(2e-6, 1e-3, n)
    pdf = exp(-((v - Vmax * S / (Km + S)) ** 2) / (2 * sigma**2)) / (sigma * sqrt(2 * pi))
    return Case(
        partial(
            Model,
            pdf=pdf,
            data={S: Positive, v: Real},
            params={Vmax: Positive, Km: Positive, sigma: Positive},
        ),
        [molar, rng.normal(3.2e-8 * molar / (6e-5 + molar), 1.2e-9)],
        [3.2e-8, 6e-5, 1.2e-9],
        lambda S, v, top, half, sd: stats.norm.logpdf(v, top * S / (half + S), sd),
    )


def gompertz_mortality(rng, n=300):
    """Ages at death in years, with the living censored."""
    t, dead, a, b = symbols("t dead a b")
    life = np.log1p(0.095 / 4e-5 * rng.exponential(size=n)) / 0.095
    seen = rng.uniform(60, 105, n)

    def density(t, dead, a, b):
        law = {"c": a / b, "scale": 1 / b}
        return np.where(dead, stats.gompertz.logpdf(t, **law), stats.gompertz.logsf(t, **law))

    return Case(
        partial(
            Model,
            logpdf=dead * (log(a) + b * t) - a / b * (exp(b * t) - 1),
            data={t: Positive, dead: Binary},
            params={a: Positive, b: Positive},
        ),
        [np.minimum(life, seen), (life <= seen).astype(int)],
        [4e-5, 0.095],
        density,
    )


def rice_magnitudes(rng, n=150):
    """Magnitudes of a noisy complex signal, in scanner units."""
    x, nu, sigma = symbols("x nu sigma")
    pdf = x / sigma**2 * exp(-(x**2 + nu**2) / (2 * sigma**2)) * besseli(0, x * nu / sigma**2)
    return Case(
        partial(Model, pdf=pdf, data={x: Positive}, params={nu: Positive, sigma: Positive}),
        [np.hypot(rng.normal(1850, 45, n), rng.normal(0, 45, n))],
        [1850.0, 45.0],
        lambda x, nu, s: np.log(2 * x / s**2) + stats.ncx2.logpdf((x / s) ** 2, 2, (nu / s) ** 2),
    )


def site_occupancy(rng, n=110):
    """Detections in repeated visits to sites that may be empty."""
    y, J, psi, p = symbols("y J psi p")
    visits = rng.integers(3, 8, n)
    pdf = Piecewise(
        (psi * (1 - p) ** J + 1 - psi, Eq(y, 0)),
        (psi * binomial(J, y) * p**y * (1 - p) ** (J - y), True),
    )
    return Case(
        partial(Model, pdf=pdf, data={y: Count, J: Count}, params={psi: Unit, p: Unit}),
        [rng.binomial(visits, 0.3) * (rng.random(n) < 0.6), visits],
        [0.6, 0.3],
        lambda y, J, psi, p: np.log(psi * stats.binom.pmf(y, J, p) + (1 - psi) * (y == 0)),
    )


def lomax_claims(rng, n=250):
    """Claim sizes in dollars."""
    x, alpha, theta = symbols("x α θ")
    return Case(
        partial(
            Model,
            pdf=alpha * theta**alpha / (x + theta) ** (alpha + 1),
            data={x: Positive},
            params={alpha: Positive, theta: Positive},
        ),
        [45000 * rng.pareto(2.2, n)],
        [2.2, 45000.0],
        lambda x, alpha, theta: stats.lomax.logpdf(x, alpha, scale=theta),
    )


def tobit_spending(rng, n=200):
    """Spending in dollars, censored at zero, on income and age."""
    X, beta = symbols("X beta", cls=IndexedBase)
    j = Idx("j", Symbol("d", integer=True, positive=True))
    y, sigma = symbols("y sigma")
    eta = Sum(X[j] * beta[j], j)
    logpdf = Piecewise(
        (log((1 + erf(-eta / sigma / sqrt(2))) / 2), Eq(y, 0)),
        (-log(sigma) - log(2 * pi) / 2 - (y - eta) ** 2 / (2 * sigma**2), True),
    )
    covariates = np.column_stack([rng.lognormal(10.8, 0.5, n), rng.uniform(20, 70, n)])

    def density(X, y, beta, sigma):
        mean = beta[0] + X @ beta[1:]
        return np.where(y > 0, stats.norm.logpdf(y, mean, sigma), stats.norm.logcdf(0, mean, sigma))

    return Case(
        partial(
            Model,
            logpdf=logpdf,
            data={X: Design, y: NonNegative},
            params={beta: Real, sigma: Positive},
        ),
        [covariates, np.maximum(0, rng.normal(covariates @ [0.04, -25] - 600, 1100))],
        [np.array([-600, 0.04, -25]), 1100.0],
        density,
    )


def two_lifetimes(rng, n=400):
    """A fast and a slow decay, in seconds."""
    t, f, tau1, tau2 = symbols("t f tau1 tau2")
    pdf = f / tau1 * exp(-t / tau1) + (1 - f) / tau2 * exp(-t / tau2)
    return Case(
        partial(
            Model, pdf=pdf, data={t: Positive}, params={f: Unit, tau1: Positive, tau2: Positive}
        ),
        [rng.exponential(np.where(rng.random(n) < 0.65, 4e-10, 3.8e-9))],
        [0.65, 4e-10, 3.8e-9],
        lambda t, f, a, b: np.log(
            f * stats.expon.pdf(t, 0, a) + (1 - f) * stats.expon.pdf(t, 0, b)
        ),
        mirror=lambda f, a, b: [1 - f, b, a],
    )


def broken_stick(rng, n=60):
    """Oxygen uptake in ml/min against power in watts, with a change of slope."""
    x, y, a, b, c, knot, sigma = symbols("x y a b c knot sigma")
    mean = a + b * x + c * Max(x - knot, 0)
    watts = np.linspace(40, 340, n)
    return Case(
        partial(
            Model,
            logpdf=-log(2 * pi * sigma**2) / 2 - (y - mean) ** 2 / (2 * sigma**2),
            data={x: Real, y: Real},
            params={a: Real, b: Real, c: Real, knot: Real, sigma: Positive},
        ),
        [watts, rng.normal(450 + 9 * watts + 7 * np.maximum(watts - 215, 0), 60)],
        [450.0, 9.0, 7.0, 215.0, 60.0],
        lambda x, y, a, b, c, k, s: stats.norm.logpdf(y, a + b * x + c * (x - k) * (x > k), s),
        step=0.004,
    )


def exponential_power_returns(rng, n=300):
    """Daily returns under a generalised error distribution."""
    x, mu, alpha, beta = symbols("x mu alpha beta")
    pdf = beta / (2 * alpha * gamma(1 / beta)) * exp(-((Abs(x - mu) / alpha) ** beta))
    sizes = 0.012 * rng.gamma(1 / 1.5, size=n) ** (1 / 1.5)
    return Case(
        partial(Model, pdf=pdf, data={x: Real}, params={mu: Real, alpha: Positive, beta: Positive}),
        [4e-4 + sizes * rng.choice([-1, 1], n)],
        [4e-4, 0.012, 1.5],
        lambda x, mu, alpha, beta: stats.gennorm.logpdf(x, beta, mu, alpha),
        step=0.004,
    )
