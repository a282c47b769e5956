"""Each shipped model written again, with SciPy's distributions where it has them.

A new model needs an entry here: a function from its parameters and data to each row's log-density,
under `@reference(draw, name=(kind, true value), ...)`.
"""

import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from tests.models.coordinates import (
    AGAINST_FIRST,
    COVARIANCE,
    POSITIVE,
    REAL,
    SIMPLEX,
    UNIT,
    Coordinates,
)

N = 150
REFERENCES = {}


class Reference(NamedTuple):
    logpdf: object
    draw: object
    kinds: dict
    truth: dict
    smooth: bool

    @classmethod
    def of(cls, logpdf, draw, params, smooth=True):
        kinds = {name: kind for name, (kind, _) in params.items()}
        truth = {name: np.array(value, float)[()] for name, (_, value) in params.items()}
        return cls(logpdf, draw, kinds, truth, smooth)

    def loglik(self, params, data):
        return self.logpdf(*data, **params).sum()

    def coordinates(self, unconstrained=False):
        return Coordinates(self.kinds, self.truth, unconstrained)


def reference(draw, smooth=True, **params):
    def register(logpdf):
        REFERENCES[logpdf.__name__] = Reference.of(logpdf, draw, params, smooth)
        return logpdf

    return register


@cache
def sample(name):
    found = REFERENCES[name]
    data = found.draw(np.random.default_rng(zlib.crc32(name.encode())), **found.truth)
    return data if isinstance(data, tuple) else (data,)


def from_scipy(name, distribution, arguments, smooth=True, **params):
    """A model that is SciPy's `distribution` with `arguments(**params)`."""
    density = getattr(distribution, "logpmf", None) or distribution.logpdf

    def logpdf(x, **values):
        return density(x, *arguments(**values))

    def draw(rng, **values):
        return distribution.rvs(*arguments(**values), size=N, random_state=rng)

    logpdf.__name__ = name
    reference(draw, smooth, **params)(logpdf)


def regression_from_scipy(name, distribution, arguments, **params):
    """The same, where `arguments` first takes the design with its intercept."""
    density = getattr(distribution, "logpmf", None) or distribution.logpdf

    def logpdf(X, y, **values):
        return density(y, *arguments(with_intercept(X), **values))

    def draw(rng, **values):
        X = rng.normal(size=(N, 2))
        return X, distribution.rvs(*arguments(with_intercept(X), **values), random_state=rng)

    logpdf.__name__ = name
    reference(draw, beta=(REAL, [0.4, 0.7, -0.5]), **params)(logpdf)


def with_intercept(X):
    return np.column_stack([np.ones(len(X)), X])


def in_order(**values):
    return values.values()


PLACE = {"loc": (REAL, 1.5), "scale": (POSITIVE, 2)}
MOMENTS = {"mu": (REAL, 0.5), "sigma2": (POSITIVE, 1.5)}
LIFETIME = {"shape": (POSITIVE, 1.7), "scale": (POSITIVE, 3)}

from_scipy("bernoulli", stats.bernoulli, in_order, p=(UNIT, 0.3))
from_scipy("beta", stats.beta, in_order, a=(POSITIVE, 2), b=(POSITIVE, 3.5))
from_scipy("cauchy", stats.cauchy, in_order, **PLACE)
from_scipy("exponential", stats.expon, lambda rate: (0, 1 / rate), rate=(POSITIVE, 0.6))
from_scipy(
    "gamma",
    stats.gamma,
    lambda shape, rate: (shape, 0, 1 / rate),
    shape=(POSITIVE, 2.5),
    rate=(POSITIVE, 0.7),
)
from_scipy("geometric", stats.geom, in_order, p=(UNIT, 0.3))
from_scipy(
    "gev", stats.genextreme, lambda loc, scale, xi: (-xi, loc, scale), **PLACE, xi=(REAL, 0.2)
)
from_scipy("gumbel", stats.gumbel_r, in_order, **PLACE)
from_scipy("laplace", stats.laplace, in_order, smooth=False, **PLACE)
from_scipy("lognormal", stats.lognorm, lambda mu, sigma2: (sigma2**0.5, 0, np.exp(mu)), **MOMENTS)
from_scipy(
    "negative_binomial",
    stats.nbinom,
    lambda mu, r: (r, r / (r + mu)),
    mu=(POSITIVE, 4),
    r=(POSITIVE, 2),
)
from_scipy("normal", stats.norm, lambda mu, sigma2: (mu, sigma2**0.5), **MOMENTS)
from_scipy(
    "pareto",
    stats.pareto,
    lambda xm, alpha: (alpha, 0, xm),
    smooth=False,
    xm=(POSITIVE, 2),
    alpha=(POSITIVE, 3),
)
from_scipy("poisson", stats.poisson, in_order, rate=(POSITIVE, 3.2))
from_scipy("student_t", stats.t, in_order, df=(POSITIVE, 3), **PLACE)
from_scipy(
    "uniform",
    stats.uniform,
    lambda low, high: (low, high - low),
    smooth=False,
    low=(REAL, -1),
    high=(REAL, 3),
)
from_scipy(
    "von_mises", stats.vonmises, lambda mu, kappa: (kappa, mu), mu=(REAL, 1), kappa=(POSITIVE, 2)
)
from_scipy("weibull", stats.weibull_min, lambda shape, scale: (shape, 0, scale), **LIFETIME)

regression_from_scipy(
    "gamma_regression",
    stats.gamma,
    lambda X, beta, shape: (shape, 0, np.exp(X @ beta) / shape),
    shape=(POSITIVE, 3),
)
regression_from_scipy(
    "heteroscedastic_regression",
    stats.norm,
    lambda X, beta, gamma: (X @ beta, np.exp(X @ gamma / 2)),
    gamma=(REAL, [0.2, -0.4, 0.3]),
)
regression_from_scipy(
    "linear_regression",
    stats.norm,
    lambda X, beta, sigma2: (X @ beta, sigma2**0.5),
    sigma2=(POSITIVE, 0.8),
)
regression_from_scipy(
    "logistic_regression", stats.bernoulli, lambda X, beta: [special.expit(X @ beta)]
)
regression_from_scipy(
    "negative_binomial_regression",
    stats.nbinom,
    lambda X, beta, r: (r, r / (r + np.exp(X @ beta))),
    r=(POSITIVE, 1.5),
)
regression_from_scipy("poisson_regression", stats.poisson, lambda X, beta: [np.exp(X @ beta)])
regression_from_scipy(
    "probit_regression", stats.bernoulli, lambda X, beta: [special.ndtr(X @ beta)]
)


def draw_binomial(rng, p):
    trials = rng.integers(1, 20, N)
    return rng.binomial(trials, p), trials


@reference(draw_binomial, p=(UNIT, 0.35))
def binomial(x, trials, p):
    return stats.binom.logpmf(x, trials, p)


def draw_censored(rng, shape, scale):
    life, watch = scale * rng.weibull(shape, N), rng.uniform(1, 6, N)
    return np.minimum(life, watch), life <= watch


@reference(draw_censored, **LIFETIME)
def weibull_censored(x, event, shape, scale):
    law = stats.weibull_min
    return np.where(event, law.logpdf(x, shape, 0, scale), law.logsf(x, shape, 0, scale))


@reference(lambda rng, alpha: rng.dirichlet(alpha, N), alpha=(POSITIVE, [1.5, 3, 2]))
def dirichlet(X, alpha):
    return stats.dirichlet.logpdf(X.T, alpha)


SHARES = (SIMPLEX, [0.3, 0.25, 0.45])
CENTRE, CENTRES = (REAL, [1, -2]), (REAL, [[0, 0], [2, 1], [-1, 2]])
SPREAD, SPREADS = [[2, 0.6], [0.6, 1]], [[[2, 0.6], [0.6, 1]], [[1, -0.4], [-0.4, 1.5]], np.eye(2)]


@reference(lambda rng, p: rng.choice(3, N, p=p), p=SHARES)
def categorical(y, p):
    return np.log(p[y])


def draw_gaussian(rng, mu, Sigma=None, sigma2=None):
    return rng.multivariate_normal(mu, sigma2 * np.eye(2) if Sigma is None else Sigma, N)


@reference(draw_gaussian, mu=CENTRE, sigma2=(POSITIVE, 1.5))
def isotropic_gaussian(X, mu, sigma2):
    return stats.norm.logpdf(X, mu, sigma2**0.5).sum(1)


@reference(draw_gaussian, mu=CENTRE, Sigma=(COVARIANCE, SPREAD))
def multivariate_normal(X, mu, Sigma):
    return stats.multivariate_normal.logpdf(X, mu, Sigma)


def draw_classes(rng, prior, mu, **_):
    y = rng.choice(len(prior), N, p=prior)
    return mu[y] + rng.multivariate_normal([0, 0], SPREAD, N), y


@reference(draw_classes, prior=SHARES, mu=CENTRES, sigma2=(POSITIVE, 1.5))
def isotropic_lda(X, y, prior, mu, sigma2):
    return np.log(prior[y]) + isotropic_gaussian(X, mu[y], sigma2)


@reference(draw_classes, prior=SHARES, mu=CENTRES, sigma2=(POSITIVE, [1.5, 1, 2]))
def isotropic_qda(X, y, prior, mu, sigma2):
    return isotropic_lda(X, y, prior, mu, sigma2[y, None])


@reference(draw_classes, prior=SHARES, mu=CENTRES, sigma2=(POSITIVE, [[2, 1], [1.5, 1], [2, 0.8]]))
def gaussian_naive_bayes(X, y, prior, mu, sigma2):
    return isotropic_lda(X, y, prior, mu, sigma2[y])


@reference(draw_classes, prior=SHARES, mu=CENTRES, Sigma=(COVARIANCE, SPREAD))
def lda(X, y, prior, mu, Sigma):
    return np.log(prior[y]) + multivariate_normal(X - mu[y], None, Sigma)


def by_component(X, weight, mu, Sigma):
    parts = [multivariate_normal(X, *pair) for pair in zip(mu, Sigma, strict=True)]
    return np.log(weight) + np.transpose(parts)


@reference(draw_classes, prior=SHARES, mu=CENTRES, Sigma=(COVARIANCE, SPREADS))
def qda(X, y, prior, mu, Sigma):
    return by_component(X, prior, mu, Sigma)[np.arange(len(y)), y]


def draw_coins(rng, prior, p):
    y = rng.choice(len(prior), N, p=prior)
    return rng.binomial(1, p[y]), y


@reference(draw_coins, prior=SHARES, p=(UNIT, [[0.3, 0.6], [0.5, 0.4], [0.7, 0.3]]))
def bernoulli_naive_bayes(X, y, prior, p):
    return np.log(prior[y]) + stats.bernoulli.logpmf(X, p[y]).sum(1)


def draw_words(rng, prior, p):
    y = rng.choice(len(prior), N, p=prior)
    return rng.multinomial(rng.integers(1, 9, N), p[y]), y


@reference(draw_words, prior=(SIMPLEX, [0.4, 0.6]), p=(SIMPLEX, [[0.2, 0.3, 0.5], [0.5, 0.3, 0.2]]))
def multinomial_naive_bayes(X, y, prior, p):
    return np.log(prior[y]) + stats.multinomial.logpmf(X, X.sum(1), p[y])


def draw_choices(rng, beta):
    X = rng.normal(size=(N, 2))
    return X, (with_intercept(X) @ beta.T + rng.gumbel(size=(N, len(beta)))).argmax(1)


@reference(draw_choices, beta=(AGAINST_FIRST, [[0, 0, 0], [0.3, 1, -0.5], [-0.2, 0.4, 0.8]]))
def softmax_regression(X, y, beta):
    return special.log_softmax(with_intercept(X) @ beta.T, axis=1)[np.arange(len(y)), y]


WEIGHT = (SIMPLEX, [0.4, 0.6])


def draw_normals(rng, weight, mu, sigma2):
    k = rng.choice(2, N, p=weight)
    return rng.normal(mu[k], sigma2[k] ** 0.5)


@reference(draw_normals, weight=WEIGHT, mu=(REAL, [-2, 3]), sigma2=(POSITIVE, [1, 2]))
def gaussian_mixture(x, weight, mu, sigma2):
    return np.log(stats.norm.pdf(x[:, None], mu, sigma2**0.5) @ weight)


@reference(
    lambda rng, weight, rate: rng.poisson(rng.choice(rate, N, p=weight)),
    weight=WEIGHT,
    rate=(POSITIVE, [2, 9]),
)
def poisson_mixture(x, weight, rate):
    return np.log(stats.poisson.pmf(x[:, None], rate) @ weight)


@reference(
    lambda rng, weight, mu, Sigma: draw_classes(rng, weight, mu)[0],
    weight=WEIGHT,
    mu=(REAL, [[-3, 1], [3, -1]]),
    Sigma=(COVARIANCE, SPREADS[:2]),
)
def multivariate_gaussian_mixture(X, weight, mu, Sigma):
    return special.logsumexp(by_component(X, weight, mu, Sigma), axis=1)
