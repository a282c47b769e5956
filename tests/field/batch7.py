from functools import partial

import numpy as np
from scipy import special, stats
from sympy import (
    Eq,
    Idx,
    IndexedBase,
    Interval,
    Min,
    Ne,
    Piecewise,
    Rational,
    Symbol,
    asinh,
    besseli,
    binomial,
    cos,
    erf,
    erfc,
    exp,
    factorial,
    gamma,
    log,
    loggamma,
    oo,
    pi,
    sqrt,
    symbols,
)

from derive import (
    Binary,
    Count,
    Label,
    Model,
    NonNegative,
    Positive,
    Real,
    Unit,
)

from .case import Case


def inverse_gamma_variances(rng, n=90):
    """Realised daily variances."""
    x, a, b = symbols("x alpha beta")
    return Case(
        partial(
            Model,
            pdf=b**a / gamma(a) * x ** (-a - 1) * exp(-b / x),
            data={x: Positive},
            params={a: Positive, b: Positive},
        ),
        [3e-4 / rng.gamma(3.4, size=n)],
        [3.4, 3e-4],
        lambda x, a, b: stats.invgamma.logpdf(x, a, scale=b),
        closed="beta",
    )


def left_truncated_rayleigh(rng, n=85):
    """Wave heights in cm, recorded only above each buoy's threshold."""
    h, h0, sigma = symbols("h h0 sigma")
    floors = rng.choice([50.0, 100, 150], n)
    return Case(
        partial(
            Model,
            pdf=h / sigma**2 * exp(-(h**2) / (2 * sigma**2)) / exp(-(h0**2) / (2 * sigma**2)),
            support=h > h0,
            data={h: Positive, h0: NonNegative},
            params={sigma: Positive},
        ),
        [np.sqrt(floors**2 + 140**2 * rng.chisquare(2, n)), floors],
        [140.0],
        lambda h, h0, s: stats.rayleigh.logpdf(h, 0, s) - stats.rayleigh.logsf(h0, 0, s),
        closed="sigma",
    )


def selfing_rate(rng, n=260):
    """Heterozygosity at a locus of known allele frequency, in a partly self-fertilising plant."""
    het, s, p = symbols("het s p")
    H = 2 * p * (1 - p) * (1 - s / (2 - s))
    return Case(
        partial(
            Model,
            logpdf=het * log(H) + (1 - het) * log(1 - H),
            data={het: Binary},
            params={s: Unit},
            constants={p: 0.4},
        ),
        [rng.binomial(1, 0.27, n)],
        [0.6],
        lambda het, s: stats.bernoulli.logpmf(het, 0.96 * (1 - s) / (2 - s)),
        closed="s",
    )


def coalescent_times(rng, n=29):
    """Generations during which a genealogy has k lineages: the effective population size."""
    t, k, N = symbols("t k N_e")
    rate = binomial(k, 2) / (2 * N)
    lineages = np.arange(2, n + 2)
    return Case(
        partial(
            Model, pdf=rate * exp(-rate * t), data={t: Positive, k: Count}, params={N: Positive}
        ),
        [rng.exponential(4 * 2.5e6 / (lineages * (lineages - 1))), lineages],
        [2.5e6],
        lambda t, k, N: stats.expon.logpdf(t, 0, 4 * N / (k * (k - 1))),
        closed="N_e",
    )


def wiener_degradation(rng, n=140):
    """Crack growth in metres between inspections, with a drift for each batch and one diffusion."""
    c = Idx("c", Symbol("K", integer=True, positive=True))
    drift = IndexedBase("drift")
    dx, dt, sigma = symbols("dx dt sigma")
    batch, cycles = rng.integers(3, size=n), rng.uniform(5e3, 4e4, n)
    drifts = np.array([2e-9, 3.1e-9, 5.5e-9])
    return Case(
        partial(
            Model,
            pdf=exp(-((dx - drift[c] * dt) ** 2) / (2 * sigma**2 * dt))
            / sqrt(2 * pi * sigma**2 * dt),
            data={dx: Real, dt: Positive, c: Label},
            params={drift: Real, sigma: Positive},
        ),
        [rng.normal(drifts[batch] * cycles, 1e-7 * np.sqrt(cycles)), cycles, batch],
        [drifts, 1e-7],
        lambda dx, dt, c, drift, s: stats.norm.logpdf(dx, drift[c] * dt, s * np.sqrt(dt)),
        closed="drift sigma",
    )


def vaccine_efficacy(rng, n=60):
    """Cases and person-days at each site, in the vaccinated or the placebo arm."""
    k, days, arm, lam, VE = symbols("k days arm lambda VE")
    mean = lam * days * (1 - VE * arm)
    arms, time = np.resize([0, 1], n), rng.uniform(8e3, 6e4, n)
    return Case(
        partial(
            Model,
            logpdf=k * log(mean) - mean - loggamma(k + 1),
            data={k: Count, days: Positive, arm: Binary},
            params={lam: Positive, VE: Interval(-oo, 1)},
        ),
        [rng.poisson(2e-4 * time * np.where(arms, 0.25, 1)), time, arms],
        [2e-4, 0.75],
        lambda k, days, arm, lam, ve: stats.poisson.logpmf(
            k, lam * days * np.where(arm, 1 - ve, 1)
        ),
        closed="lambda VE",
    )


def holling_functional_response(rng, n=56):
    """Prey eaten out of those offered in a day."""
    N, k, a, h = symbols("N k a h")
    p = a / (1 + a * h * N)
    offered = np.resize([5, 10, 20, 30, 50, 75, 100], n)
    return Case(
        partial(
            Model,
            pdf=factorial(N) / (factorial(k) * factorial(N - k)) * p**k * (1 - p) ** (N - k),
            data={N: Count, k: Count},
            params={a: Positive, h: Positive},
        ),
        [offered, rng.binomial(offered, 1 / (1 / 0.55 + 0.017 * offered))],
        [0.55, 0.017],
        lambda N, k, a, h: stats.binom.logpmf(k, N, 1 / (1 / a + h * N)),
    )


def hockey_stick_recruitment(rng, n=45):
    """Recruits against spawning biomass in tonnes, level above a break point."""
    B, R, a, Bs, sigma = symbols("B R a B_star sigma")
    biomass = rng.uniform(2e4, 4e5, n)
    return Case(
        partial(
            Model,
            logpdf=-((log(R) - log(a * Min(B, Bs))) ** 2) / (2 * sigma**2)
            - log(R * sigma)
            - log(2 * pi) / 2,
            data={B: Positive, R: Positive},
            params={a: Positive, Bs: Positive, sigma: Positive},
        ),
        [biomass, 3200 * np.minimum(biomass, 1.5e5) * rng.lognormal(0, 0.25, n)],
        [3200.0, 1.5e5, 0.25],
        lambda B, R, a, Bs, s: stats.lognorm.logpdf(R, s, scale=a * np.minimum(B, Bs)),
        step=0.004,
    )


def heckman_wages(rng, n=500):
    """Log wages, seen only for those who work."""
    school, kids, works, y = symbols("school kids works y")
    b0, b1, g0, g1, sigma, rho = symbols("b0 b1 g0 g1 sigma rho")

    def Phi(z):
        return erfc(-z / sqrt(2)) / 2

    u, index = (y - b0 - b1 * school) / sigma, g0 + g1 * kids
    seen = log(Phi((index + rho * u) / sqrt(1 - rho**2))) - u**2 / 2 - log(sqrt(2 * pi) * sigma)
    years, children = rng.integers(8, 20, n), rng.poisson(1.3, n)
    taste, luck = rng.normal(size=(2, n))
    working = (1.1 - 0.6 * children + taste > 0).astype(int)

    def density(school, kids, works, y, b0, b1, g0, g1, sigma, rho):
        mean, index = b0 + b1 * school, g0 + g1 * kids
        chosen = stats.norm.logsf(-index, rho * (y - mean) / sigma, np.sqrt(1 - rho**2))
        return np.where(works, chosen + stats.norm.logpdf(y, mean, sigma), stats.norm.logsf(index))

    return Case(
        partial(
            Model,
            logpdf=works * seen + (1 - works) * log(1 - Phi(index)),
            data={school: Real, kids: Count, works: Binary, y: Real},
            params={
                b0: Real,
                b1: Real,
                g0: Real,
                g1: Real,
                sigma: Positive,
                rho: Interval.open(-1, 1),
            },
        ),
        [
            years,
            children,
            working,
            working * (9.1 + 0.09 * years + 0.5 * (0.6 * taste + 0.8 * luck)),
        ],
        [9.1, 0.09, 1.1, -0.6, 0.5, 0.6],
        density,
    )


def decay_over_background(rng, n=80):
    """Counts in successive channels of a muon lifetime experiment, against seconds."""
    t, k, N0, half, B = symbols("t k N0 t_half B")
    mean = N0 * 2 ** (-t / half) + B
    seconds = np.linspace(2e-7, 2e-5, n)
    return Case(
        partial(
            Model,
            pdf=mean**k / gamma(k + 1) * exp(-mean),
            data={t: Positive, k: Count},
            params={N0: Positive, half: Positive, B: NonNegative},
        ),
        [seconds, rng.poisson(2600 * np.exp(-seconds / 2.197e-6) + 14)],
        [2600.0, 1.52e-6, 14.0],
        lambda t, k, N0, half, B: stats.poisson.logpmf(k, B + N0 * np.exp(-np.log(2) * t / half)),
    )


def johnson_su_load(rng, n=500):
    """Forecast errors in megawatts."""
    x, g, d, xi, lam = symbols("x gamma delta xi lambda")
    z = (x - xi) / lam
    pdf = d / (lam * sqrt(2 * pi) * sqrt(1 + z**2)) * exp(-((g + d * asinh(z)) ** 2) / 2)
    return Case(
        partial(
            Model, pdf=pdf, data={x: Real}, params={g: Real, d: Positive, xi: Real, lam: Positive}
        ),
        [-120 + 640 * np.sinh((rng.normal(size=n) + 0.5) / 1.3)],
        [-0.5, 1.3, -120.0, 640.0],
        stats.johnsonsu.logpdf,
    )


def censored_concentrations(rng, n=100):
    """Arsenic in g/l against well depth, with values below the detection limit flagged."""
    depth, y, below, a, b, s = symbols("depth y below a b s")
    z = (log(y) - a - b * depth) / s
    pdf = Piecewise(
        (Rational(1, 2) + erf(z / sqrt(2)) / 2, Ne(below, 0)),
        (exp(-(z**2) / 2) / (sqrt(2 * pi) * s * y), True),
    )
    metres = rng.uniform(5, 250, n)
    level = rng.lognormal(-10.5 - 0.012 * metres, 1.1)

    def density(depth, y, below, a, b, s):
        law = {"s": s, "scale": np.exp(a + b * depth)}
        return np.where(below, stats.lognorm.logcdf(y, **law), stats.lognorm.logpdf(y, **law))

    return Case(
        partial(
            Model,
            pdf=pdf,
            data={depth: Positive, y: Positive, below: Binary},
            params={a: Real, b: Real, s: Positive},
        ),
        [metres, np.maximum(level, 3e-6), (level < 3e-6).astype(int)],
        [-10.5, -0.012, 1.1],
        density,
    )


def travel_mode_choice(rng, n=420):
    """A conditional logit for car, bus or train, on cost in cents and time in minutes."""
    costs, times = symbols("cost0:3"), symbols("time0:3")
    choice, bus, train, bc, bt = symbols("choice bus train b_cost b_time")
    V = [
        a + bc * cost + bt * time
        for a, cost, time in zip([0, bus, train], costs, times, strict=True)
    ]
    chosen = Piecewise(*[(V[i], Eq(choice, i)) for i in range(3)])
    cents, minutes = rng.uniform(150, 1400, (3, n)), rng.uniform(10, 90, (3, n))

    def density(choice, *rest):
        *columns, bus, train, bc, bt = rest
        utility = np.c_[[0, bus, train]] + bc * np.array(columns[:3]) + bt * np.array(columns[3:])
        return np.choose(choice, special.log_softmax(utility, axis=0))

    utility = np.c_[[0, -0.8, -0.3]] - 0.003 * cents - 0.045 * minutes + rng.gumbel(size=(3, n))
    return Case(
        partial(
            Model,
            logpdf=chosen - log(sum(exp(v) for v in V)),
            data={choice: Count} | dict.fromkeys(costs + times, Positive),
            params={bus: Real, train: Real, bc: Real, bt: Real},
        ),
        [utility.argmax(axis=0), *cents, *minutes],
        [-0.8, -0.3, -0.003, -0.045],
        density,
    )


def colour_memory(rng, n=300):
    """Recall errors in degrees: a von Mises memory, or a guess."""
    e, g, kappa = symbols("e g kappa")
    pdf = (1 - g) * exp(kappa * cos(pi * e / 180)) / (360 * besseli(0, kappa)) + g / 360
    errors = np.where(rng.random(n) < 0.25, rng.uniform(-np.pi, np.pi, n), rng.vonmises(0, 11, n))
    return Case(
        partial(Model, pdf=pdf, data={e: Interval(-180, 180)}, params={g: Unit, kappa: Positive}),
        [np.degrees(errors)],
        [0.25, 11.0],
        lambda e, g, k: np.log(
            (1 - g) * np.radians(stats.vonmises.pdf(np.radians(e), k)) + g / 360
        ),
    )


def bass_diffusion(rng, n=22):
    """Units sold each year after a launch."""
    t, y, m, p, q, s = symbols("t y m p q s")
    mean = m * (p + q) ** 2 / p * exp(-(p + q) * t) / (1 + q / p * exp(-(p + q) * t)) ** 2
    years = np.linspace(1, 22, n)

    def curve(t, m, p, q):
        return m * (p + q) / q * stats.logistic.pdf(t, np.log(q / p) / (p + q), 1 / (p + q))

    return Case(
        partial(
            Model,
            logpdf=-(((y - mean) / s) ** 2 + log(2 * pi * s**2)) / 2,
            data={t: Positive, y: Real},
            params={m: Positive, p: Positive, q: Positive, s: Positive},
        ),
        [years, rng.normal(curve(years, 3.8e7, 0.008, 0.41), 1.5e5)],
        [3.8e7, 0.008, 0.41, 1.5e5],
        lambda t, y, *p: stats.norm.logpdf(y, curve(t, *p[:3]), p[3]),
    )
