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
    Symbol,
    besseli,
    binomial,
    erf,
    exp,
    factorial,
    gamma,
    log,
    loggamma,
    pi,
    sqrt,
    symbols,
    uppergamma,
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


def kumaraswamy_storage(rng, n=110):
    """Reservoir storage as a share of capacity."""
    x, a, b = symbols("x a b")
    return Case(
        partial(
            Model,
            pdf=a * b * x ** (a - 1) * (1 - x**a) ** (b - 1),
            data={x: Interval.open(0, 1)},
            params={a: Positive, b: Positive},
        ),
        [rng.beta(1, 40, n) ** (1 / 5.5)],
        [5.5, 40.0],
        lambda x, a, b: stats.beta.logpdf(x**a, 1, b) + np.log(a * x ** (a - 1)),
        closed="b",
    )


def stress_strength_ratio(rng, n=40):
    """Paired exponential lifetimes in hours, with a common rate and a hazard ratio."""
    x, y, lam, psi = symbols("x y λ ψ")
    return Case(
        partial(
            Model,
            pdf=lam * exp(-lam * x) * lam * psi * exp(-lam * psi * y),
            data={x: Positive, y: Positive},
            params={lam: Positive, psi: Positive},
        ),
        [rng.exponential(52000, n), rng.exponential(19000, n)],
        [1 / 52000, 2.7],
        lambda x, y, lam, psi: (
            stats.expon.logpdf(x, 0, 1 / lam) + stats.expon.logpdf(y, 0, 1 / lam / psi)
        ),
        closed="λ ψ",
    )


def two_state_weather(rng, n=365):
    """Yesterday's and today's rain, as a Markov chain."""
    prev, now, p01, p11 = symbols("prev now p01 p11")
    p = Piecewise((p11, Eq(prev, 1)), (p01, True))
    days = [0]
    for draw in rng.random(n):
        days.append(int(draw < (0.62 if days[-1] else 0.21)))
    return Case(
        partial(
            Model,
            pdf=p**now * (1 - p) ** (1 - now),
            data={prev: Binary, now: Binary},
            params={p01: Unit, p11: Unit},
        ),
        [np.array(days[:-1]), np.array(days[1:])],
        [0.21, 0.62],
        lambda prev, now, p01, p11: stats.bernoulli.logpmf(now, np.array([p01, p11])[prev]),
        closed="p01 p11",
    )


def geometric_brownian_motion(rng, n=250):
    """Share prices at uneven intervals, in years."""
    S0, S1, dt, mu, sigma = symbols("S0 S1 dt mu sigma")
    pdf = exp(-((log(S1 / S0) - (mu - sigma**2 / 2) * dt) ** 2) / (2 * sigma**2 * dt)) / (
        S1 * sigma * sqrt(2 * pi * dt)
    )
    gaps = rng.choice([1, 1, 1, 1, 3], n) / 365
    prices = 4200 * np.exp(np.cumsum(np.r_[0, rng.normal(0.06 * gaps, 0.22 * np.sqrt(gaps))]))

    def density(S0, S1, dt, mu, sigma):
        return stats.norm.logpdf(
            np.log(S1 / S0), (mu - sigma**2 / 2) * dt, sigma * dt**0.5
        ) - np.log(S1)

    return Case(
        partial(
            Model,
            pdf=pdf,
            data={S0: Positive, S1: Positive, dt: Positive},
            params={mu: Real, sigma: Positive},
        ),
        [prices[:-1], prices[1:], gaps],
        [0.08, 0.22],
        density,
        closed="mu sigma",
    )


def allometry(rng, n=64):
    """Metabolic rate in watts as a power of mass in kg, with lognormal scatter."""
    M, B, a, b, s = symbols("M B a b s")
    mass = np.exp(rng.uniform(-5, 8, n))
    return Case(
        partial(
            Model,
            pdf=exp(-(log(B / (a * M**b)) ** 2) / (2 * s**2)) / (B * s * sqrt(2 * pi)),
            data={M: Positive, B: Positive},
            params={a: Positive, b: Real, s: Positive},
        ),
        [mass, 3.4 * mass**0.74 * rng.lognormal(0, 0.3, n)],
        [3.4, 0.74, 0.3],
        lambda M, B, a, b, s: stats.lognorm.logpdf(B, s, scale=a * M**b),
        closed="a b s",
    )


def capped_pareto_losses(rng, n=180):
    """Losses above an unknown minimum, censored at a policy limit of five million."""
    x, capped, alpha, xm = symbols("x capped alpha x_m")
    logpdf = (1 - capped) * log(alpha / x) + alpha * log(xm / x)
    losses = 2.5e5 * (1 + rng.pareto(0.9, n))

    def density(x, capped, alpha, xm):
        return np.where(
            capped, stats.pareto.logsf(x, alpha, 0, xm), stats.pareto.logpdf(x, alpha, 0, xm)
        )

    return Case(
        partial(
            Model,
            logpdf=logpdf,
            support=xm <= x,
            data={x: Positive, capped: Binary},
            params={alpha: Positive, xm: Positive},
        ),
        [np.minimum(losses, 5e6), (losses > 5e6).astype(int)],
        density=density,
        formula=lambda x, capped: [(1 - capped).sum() / np.log(x / x.min()).sum(), x.min()],
        closed="alpha x_m",
        regular=False,
    )


def probit_with_natural_mortality(rng, n=14):
    """Insects killed at each concentration in mg/l, with Abbott's correction."""
    dose, m, k, c, ld50, slope = symbols("dose m k c LD50 slope")
    p = c + (1 - c) * (1 + erf(slope * log(dose / ld50, 10) / sqrt(2))) / 2
    doses, tested = np.geomspace(2e-4, 0.3, n), rng.integers(40, 61, n)

    def chance(dose, c, ld50, slope):
        return 1 - (1 - c) * stats.norm.sf(slope * np.log10(dose / ld50))

    return Case(
        partial(
            Model,
            logpdf=log(binomial(m, k)) + k * log(p) + (m - k) * log(1 - p),
            data={dose: Positive, m: Count, k: Count},
            params={c: Unit, ld50: Positive, slope: Positive},
        ),
        [doses, tested, rng.binomial(tested, chance(doses, 0.1, 0.018, 2.2))],
        [0.1, 0.018, 2.2],
        lambda dose, m, k, *p: stats.binom.logpmf(k, m, chance(dose, *p)),
    )


def generalised_gamma(rng, n=400):
    """Unemployment spells in days."""
    t, a, d, p = symbols("t a d p")
    return Case(
        partial(
            Model,
            pdf=p / a**d * t ** (d - 1) * exp(-((t / a) ** p)) / gamma(d / p),
            data={t: Positive},
            params={a: Positive, d: Positive, p: Positive},
        ),
        [160 * rng.gamma(1.9 / 1.3, size=n) ** (1 / 1.3)],
        [160.0, 1.9, 1.3],
        lambda t, a, d, p: stats.gengamma.logpdf(t, d / p, p, scale=a),
    )


def censored_gamma_lifetimes(rng, n=120):
    """Hours to failure, with the survivors written through the incomplete gamma function."""
    t, failed, k, theta = symbols("t failed k theta")
    logpdf = Piecewise(
        ((k - 1) * log(t) - t / theta - k * log(theta) - loggamma(k), Eq(failed, 1)),
        (log(uppergamma(k, t / theta) / gamma(k)), True),
    )
    life, seen = rng.gamma(2.6, 3100, n), rng.uniform(3000, 20000, n)
    return Case(
        partial(
            Model,
            logpdf=logpdf,
            data={t: Positive, failed: Binary},
            params={k: Positive, theta: Positive},
        ),
        [np.minimum(life, seen), (life < seen).astype(int)],
        [2.6, 3100.0],
        lambda t, d, k, s: np.where(
            d, stats.gamma.logpdf(t, k, 0, s), stats.gamma.logsf(t, k, 0, s)
        ),
    )


def planck_spectrum(rng, n=40):
    """Radiance against wavelength in metres, with known error bars."""
    w, y, s, eps, T, h, c, kB = symbols("w y s epsilon T h c k_B")
    mean = eps * 2 * h * c**2 / w**5 / (exp(h * c / (w * kB * T)) - 1)
    metres = np.linspace(4e-7, 2.5e-6, n)

    def curve(w, eps, T):
        light, quantum = 299792458, 6.62607015e-34
        return (
            eps * 2 * quantum * light**2 * w**-5 / np.expm1(quantum * light / 1.380649e-23 / w / T)
        )

    bars = 0.02 * curve(metres, 0.42, 2850) + 2e9
    return Case(
        partial(
            Model,
            logpdf=-((y - mean) ** 2) / (2 * s**2) - log(2 * pi * s**2) / 2,
            data={w: Positive, y: Real, s: Positive},
            params={eps: Unit, T: Positive},
            constants={h: 6.62607015e-34, c: 299792458, kB: 1.380649e-23},
        ),
        [metres, rng.normal(curve(metres, 0.42, 2850), bars), bars],
        [0.42, 2850.0],
        lambda w, y, s, *p: stats.norm.logpdf(y, curve(w, *p), s),
    )


def two_size_classes(rng, n=300):
    """Egg volumes in litres from two species, as a mixture written in scalars."""
    x, w, m1, m2, s1, s2 = symbols("x w m1 m2 s1 s2")

    def phi(m, s):
        return exp(-((x - m) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi))

    first = rng.random(n) < 0.3
    return Case(
        partial(
            Model,
            logpdf=log(w * phi(m1, s1) + (1 - w) * phi(m2, s2)),
            data={x: Real},
            params={w: Unit, m1: Real, s1: Positive, m2: Real, s2: Positive},
        ),
        [np.where(first, rng.normal(0.0021, 0.00015, n), rng.normal(0.0028, 0.00028, n))],
        [0.3, 0.0021, 0.00015, 0.0028, 0.00028],
        lambda x, w, a, s, b, t: np.log(
            w * stats.norm.pdf(x, a, s) + (1 - w) * stats.norm.pdf(x, b, t)
        ),
        mirror=lambda w, a, s, b, t: [1 - w, b, t, a, s],
    )


def zero_inflated_visits(rng, n=400):
    """Doctor visits, with separate covariates for the count and for never going."""
    X, Z, b, g = symbols("X Z b g", cls=IndexedBase)
    d, q = symbols("d q", integer=True, positive=True)
    j, k, y = Idx("j", d), Idx("k", q), Symbol("y")
    lam, never = exp(Sum(X[j] * b[j], j)), 1 / (1 + exp(-Sum(Z[k] * g[k], k)))
    pdf = Piecewise(
        (never + (1 - never) * exp(-lam), Eq(y, 0)),
        ((1 - never) * exp(-lam) * lam**y / factorial(y), True),
    )
    health = np.column_stack([rng.uniform(18, 85, n), rng.binomial(1, 0.3, n)])
    distance = rng.gamma(2, 4000, (n, 1))

    def density(X, Z, y, b, g):
        never = special.expit(g[0] + Z @ g[1:])
        return np.log(
            never * (y == 0) + (1 - never) * stats.poisson.pmf(y, np.exp(b[0] + X @ b[1:]))
        )

    goes = rng.random(n) > special.expit(-1.8 + 1.3e-4 * distance[:, 0])
    return Case(
        partial(Model, pdf=pdf, data={X: Design, Z: Design, y: Count}, params={b: Real, g: Real}),
        [health, distance, goes * rng.poisson(np.exp(0.2 + health @ [0.012, 0.6]))],
        [np.array([0.2, 0.012, 0.6]), np.array([-1.8, 1.3e-4])],
        density,
    )


def huber_line(rng, n=80):
    """Flow in m³/s against stage in mm, with Huber's density for the errors."""
    x, y, a, b, s = symbols("x y a b s")
    r, k = (y - a - b * x) / s, 1.345
    total = float(np.sqrt(2 * np.pi) * special.erf(k / np.sqrt(2)) + 2 * np.exp(-(k**2) / 2) / k)
    rho = Piecewise((r**2 / 2, Abs(r) <= k), (k * Abs(r) - k**2 / 2, True))
    stage = rng.uniform(800, 3200, n)
    return Case(
        partial(
            Model,
            logpdf=-rho - log(s * total),
            data={x: Real, y: Real},
            params={a: Real, b: Real, s: Positive},
        ),
        [stage, -35 + 0.062 * stage + 3 * rng.standard_t(2, n)],
        [-35.0, 0.062, 3.0],
        lambda x, y, a, b, s: -special.huber(k, (y - a - b * x) / s) - np.log(s * total),
        step=0.004,
    )


def logistic_growth(rng, n=30):
    """Cells a millilitre against minutes."""
    t, N, K, N0, r, sigma = symbols("t N K N0 r sigma")
    mean = K * N0 * exp(r * t) / (K + N0 * (exp(r * t) - 1))
    minutes = np.linspace(0, 870, n)

    def curve(t, K, N0, r):
        return K * special.expit(r * t + special.logit(N0 / K))

    return Case(
        partial(
            Model,
            logpdf=-log(2 * pi) / 2 - log(sigma) - (N - mean) ** 2 / (2 * sigma**2),
            data={t: NonNegative, N: Real},
            params={K: Positive, N0: Positive, r: Positive, sigma: Positive},
        ),
        [minutes, rng.normal(curve(minutes, 2.4e9, 6e6, 0.015), 7e7)],
        [2.4e9, 6e6, 0.015, 7e7],
        lambda t, N, *p: stats.norm.logpdf(N, curve(t, *p[:3]), p[3]),
    )


def skellam_goal_difference(rng, n=380):
    """Home goals less away goals."""
    z, a, b = symbols("z mu1 mu2")
    return Case(
        partial(
            Model,
            pdf=exp(-(a + b)) * (a / b) ** (z / 2) * besseli(Abs(z), 2 * sqrt(a * b)),
            data={z: Real},
            params={a: Positive, b: Positive},
        ),
        [rng.poisson(1.55, n) - rng.poisson(1.15, n)],
        [1.55, 1.15],
        stats.skellam.logpmf,
    )
