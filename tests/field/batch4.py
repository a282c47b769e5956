from functools import partial

import numpy as np
from scipy import special, stats
from sympy import (
    Eq,
    Interval,
    Piecewise,
    Symbol,
    besselk,
    cos,
    erf,
    exp,
    factorial,
    log,
    loggamma,
    pi,
    sqrt,
    symbols,
)
from sympy import stats as sympy_stats

from derive import (
    Binary,
    Count,
    Model,
    NonNegative,
    Positive,
    Real,
    Unit,
)

from .case import Case


def bivariate_normal(rng, n=90):
    """Heights in cm and weights in grams, written with a correlation."""
    x, y, mx, my, sx, sy, rho = symbols("x y mu_x mu_y sigma_x sigma_y rho")
    u, v = (x - mx) / sx, (y - my) / sy
    pdf = exp(-(u**2 - 2 * rho * u * v + v**2) / (2 * (1 - rho**2))) / (
        2 * pi * sx * sy * sqrt(1 - rho**2)
    )
    height = rng.normal(171, 9, n)

    def density(x, y, mx, my, sx, sy, rho):
        given = stats.norm.logpdf(y, my + rho * sy / sx * (x - mx), sy * np.sqrt(1 - rho**2))
        return stats.norm.logpdf(x, mx, sx) + given

    return Case(
        partial(
            Model,
            pdf=pdf,
            data={x: Real, y: Real},
            params={mx: Real, my: Real, sx: Positive, sy: Positive, rho: Interval.open(-1, 1)},
        ),
        [height, rng.normal(72000 + 800 * (height - 171), 9600)],
        [171.0, 72000.0, 9.0, 12000.0, 0.6],
        density,
        closed="mu_x mu_y sigma_x sigma_y rho",
    )


def vasicek_rates(rng, n=480):
    """Monthly interest rates under an Ornstein-Uhlenbeck process: an autoregression in disguise."""
    r0, r1, kappa, theta, sigma, dt = symbols("r0 r1 kappa theta sigma dt")
    mean = theta + (r0 - theta) * exp(-kappa * dt)
    var = sigma**2 * (1 - exp(-2 * kappa * dt)) / (2 * kappa)
    path = [0.04]
    for shock in rng.normal(0, 0.004, n):
        path.append(0.045 + 0.95 * (path[-1] - 0.045) + shock)

    def density(r0, r1, kappa, theta, sigma):
        keep = np.exp(-kappa / 12)
        return stats.norm.logpdf(
            r1, keep * r0 + (1 - keep) * theta, sigma * np.sqrt((1 - keep**2) / 2 / kappa)
        )

    return Case(
        partial(
            Model,
            logpdf=-log(2 * pi * var) / 2 - (r1 - mean) ** 2 / (2 * var),
            data={r0: Real, r1: Real},
            params={kappa: Positive, theta: Real, sigma: Positive},
            constants={dt: 1 / 12},
        ),
        [np.array(path[:-1]), np.array(path[1:])],
        [0.6, 0.045, 0.014],
        density,
        closed="kappa theta sigma",
    )


def gutenberg_richter(rng, n=350):
    """Earthquake magnitudes above the level of completeness."""
    m, b, Mc = symbols("M b Mc")
    return Case(
        partial(
            Model,
            pdf=b * log(10) * 10 ** (-b * (m - Mc)),
            support=m >= Mc,
            data={m: Real},
            params={b: Positive},
            constants={Mc: 2.5},
        ),
        [2.5 + rng.exponential(0.43, n)],
        [1.0],
        lambda M, b: stats.expon.logpdf(M, 2.5, np.log10(np.e) / b),
        closed="b",
    )


def hurdle_lognormal(rng, n=260):
    """Medical spending in dollars: nothing, or a lognormal amount."""
    y, p, mu, sigma = symbols("y p mu sigma")
    pdf = Piecewise(
        (1 - p, Eq(y, 0)),
        (p * exp(-((log(y) - mu) ** 2) / (2 * sigma**2)) / (y * sigma * sqrt(2 * pi)), y > 0),
    )

    def density(y, p, mu, sigma):
        return np.where(
            y > 0, np.log(p) + stats.lognorm.logpdf(y, sigma, scale=np.exp(mu)), np.log1p(-p)
        )

    return Case(
        partial(Model, pdf=pdf, data={y: NonNegative}, params={p: Unit, mu: Real, sigma: Positive}),
        [rng.lognormal(7.1, 1.5, n) * (rng.random(n) < 0.7)],
        [0.7, 7.1, 1.5],
        density,
        closed="p mu sigma",
    )


def borel_outbreaks(rng, n=140):
    """Total sizes of transmission chains, each from one case."""
    k, R = symbols("k R")

    def outbreak():
        total = active = 1
        while active:
            active = rng.poisson(0.6 * active)
            total += active
        return total

    return Case(
        partial(
            Model,
            pdf=exp(-R * k) * (R * k) ** (k - 1) / factorial(k),
            support=k >= 1,
            data={k: Count},
            params={R: Unit},
        ),
        [np.array([outbreak() for _ in range(n)])],
        [0.6],
        lambda k, R: stats.poisson.logpmf(k - 1, R * k) - np.log(k),
        closed="R",
    )


def half_normal_distances(rng, n=75):
    """Distances in metres from a transect, with the density taken from `sympy.stats`."""
    x, sigma = Symbol("x"), Symbol("sigma", positive=True)
    pdf = 2 * sympy_stats.density(sympy_stats.Normal("Z", 0, sigma))(x)
    return Case(
        partial(Model, pdf=pdf, data={x: NonNegative}, params={sigma: Positive}),
        [np.abs(rng.normal(0, 38, n))],
        [38.0],
        lambda x, sigma: stats.halfnorm.logpdf(x, scale=sigma),
        closed="sigma",
    )


def log_series_abundance(rng, n=160):
    """Individuals of each species, under Fisher's log series."""
    k, p = symbols("k p")
    return Case(
        partial(
            Model,
            pdf=-(p**k) / (k * log(1 - p)),
            support=k >= 1,
            data={k: Count},
            params={p: Interval.open(0, 1)},
        ),
        [rng.logseries(0.997, n)],
        [0.997],
        stats.logser.logpmf,
    )


def random_effects_meta_analysis(rng, n=22):
    """Risk differences with known variances."""
    y, v, mu, tau2 = symbols("y v mu tau2")
    variances = rng.uniform(0.004, 0.03, n) ** 2
    return Case(
        partial(
            Model,
            logpdf=-log(2 * pi * (v + tau2)) / 2 - (y - mu) ** 2 / (2 * (v + tau2)),
            data={y: Real, v: Positive},
            params={mu: Real, tau2: NonNegative},
        ),
        [rng.normal(-0.021, np.sqrt(variances + 4e-4)), variances],
        [-0.021, 4e-4],
        lambda y, v, mu, tau2: stats.norm.logpdf(y, mu, np.sqrt(v + tau2)),
    )


def lorentzian_line(rng, n=120):
    """Counts in each channel of a spectrum, against wavelength in nm."""
    x, k, A, x0, w, B = symbols("x k A x0 w B")
    mu = B + A * w**2 / ((x - x0) ** 2 + w**2)
    grid = np.linspace(655.5, 657.5, n)

    def curve(x, A, x0, w, B):
        return B + A * np.pi * w * stats.cauchy.pdf(x, x0, w)

    return Case(
        partial(
            Model,
            logpdf=k * log(mu) - mu - loggamma(k + 1),
            data={x: Positive, k: Count},
            params={A: Positive, x0: Positive, w: Positive, B: Positive},
        ),
        [grid, rng.poisson(curve(grid, 340, 656.28, 0.045, 55))],
        [340.0, 656.28, 0.045, 55.0],
        lambda x, k, *p: stats.poisson.logpmf(k, curve(x, *p)),
    )


def interval_censored_incubation(rng, n=130):
    """Lognormal incubation periods, known to lie between two days."""
    lo, hi, mu, sigma = symbols("lo hi mu sigma")

    def cdf(t):
        return (1 + erf((log(t) - mu) / (sigma * sqrt(2)))) / 2

    days = rng.lognormal(1.62, 0.42, n)

    def density(lo, hi, mu, sigma):
        return np.log(np.subtract(*stats.lognorm.sf([lo, hi], sigma, scale=np.exp(mu))))

    return Case(
        partial(
            Model,
            pdf=cdf(hi) - cdf(lo),
            data={lo: NonNegative, hi: Positive},
            params={mu: Real, sigma: Positive},
        ),
        [
            np.maximum(np.floor(days) - rng.integers(0, 4, n), 0),
            np.ceil(days) + rng.integers(0, 3, n),
        ],
        [1.62, 0.42],
        density,
    )


def three_parameter_item(rng, n=1500):
    """Answers to one test item by people of known ability, with a prior on guessing."""
    theta, u, a, b, c = symbols("theta u a b c")
    P = c + (1 - c) / (1 + exp(-1.7 * a * (theta - b)))
    ability = rng.normal(size=n)

    def chance(theta, a, b, c):
        return 1 - (1 - c) * stats.logistic.sf(theta, b, 1 / (1.7 * a))

    return Case(
        partial(
            Model,
            pdf=P**u * (1 - P) ** (1 - u),
            prior=4 * log(c) + 16 * log(1 - c),
            data={theta: Real, u: Binary},
            params={a: Positive, b: Real, c: Unit},
        ),
        [ability, rng.binomial(1, chance(ability, 1.2, 0.5, 0.2))],
        [1.2, 0.5, 0.2],
        lambda theta, u, *p: stats.bernoulli.logpmf(u, chance(theta, *p)),
        penalty=lambda a, b, c: stats.beta.logpdf(c, 5, 17),
    )


def box_cox_volumes(rng, n=70):
    """Timber volume in cubic feet on girth in inches, after a power transformation."""
    x, y, a, b, lam, s2 = symbols("x y a b lambda s2")
    logpdf = (
        -(((y**lam - 1) / lam - a - b * x) ** 2) / (2 * s2)
        - log(2 * pi * s2) / 2
        + (lam - 1) * log(y)
    )
    girth = rng.uniform(8, 21, n)

    def density(x, y, a, b, lam, s2):
        return stats.norm.logpdf(special.boxcox(y, lam), a + b * x, np.sqrt(s2)) + np.log(
            y ** (lam - 1)
        )

    return Case(
        partial(
            Model,
            logpdf=logpdf,
            data={x: Positive, y: Positive},
            params={a: Real, b: Real, lam: Real, s2: Positive},
        ),
        [girth, special.inv_boxcox(rng.normal(0.4 + 0.41 * girth, 0.25), 0.33)],
        [0.4, 0.41, 0.33, 0.06],
        density,
    )


def wrapped_cauchy_turns(rng, n=180):
    """Headings of a moving animal, in radians."""
    a, mu, rho = symbols("a mu rho")
    return Case(
        partial(
            Model,
            pdf=(1 - rho**2) / (2 * pi * (1 + rho**2 - 2 * rho * cos(a - mu))),
            data={a: Real},
            params={mu: Interval(-pi, pi), rho: Unit},
        ),
        [np.angle(np.exp(1j * (2.8 + 0.5 * rng.standard_cauchy(n))))],
        [2.8, 0.6],
        lambda a, mu, rho: stats.wrapcauchy.logpdf((a - mu) % (2 * np.pi), rho),
    )


def normal_inverse_gaussian(rng, n=600):
    """Daily returns with heavy tails."""
    x, a, b, delta, mu = symbols("x alpha beta delta mu")
    q = sqrt(delta**2 + (x - mu) ** 2)
    pdf = a * delta * besselk(1, a * q) / (pi * q) * exp(delta * sqrt(a**2 - b**2) + b * (x - mu))
    variance = rng.wald(0.009 / np.sqrt(60**2 - 8**2), 0.009**2, n)
    return Case(
        partial(
            Model, pdf=pdf, data={x: Real}, params={a: Positive, b: Real, delta: Positive, mu: Real}
        ),
        [rng.normal(0.0015 - 8 * variance, np.sqrt(variance))],
        [60.0, -8.0, 0.009, 0.0015],
        lambda x, a, b, delta, mu: stats.norminvgauss.logpdf(x, a * delta, b * delta, mu, delta),
    )


def quadratic_plateau(rng, n=48):
    """Maize yield in kg/ha against nitrogen, level beyond an unknown rate."""
    N, y, top, c, N0, sigma = symbols("N y top c N0 sigma")
    mean = Piecewise((top - c * (N - N0) ** 2, N < N0), (top, True))
    rates = np.resize(np.arange(0.0, 320, 40), n)
    return Case(
        partial(
            Model,
            pdf=exp(-((y - mean) ** 2) / (2 * sigma**2)) / sqrt(2 * pi * sigma**2),
            data={N: NonNegative, y: Positive},
            params={top: Positive, c: Positive, N0: Positive, sigma: Positive},
        ),
        [rates, rng.normal(11800 - 0.17 * np.minimum(rates - 178, 0) ** 2, 450)],
        [11800.0, 0.17, 178.0, 450.0],
        lambda N, y, top, c, N0, s: stats.norm.logpdf(y, top - c * np.minimum(N - N0, 0) ** 2, s),
    )
