"""A user's vector and class models, under other names, meet the checks of the shipped ones."""

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

from derive import (
    Binary,
    Count,
    Design,
    Label,
    Model,
    Positive,
    PositiveDefinite,
    Real,
    Simplex,
)
from tests.models.checks import check_derivatives, check_errors, check_maximum
from tests.models.coordinates import COVARIANCE, POSITIVE, REAL
from tests.models.references import (
    CENTRE,
    CENTRES,
    SHARES,
    SPREAD,
    N,
    Reference,
    draw_classes,
    draw_gaussian,
    with_intercept,
)

width, kinds = sp.symbols("width kinds", integer=True, positive=True)
f, species = sp.Idx("f", width), sp.Idx("species", kinds)
v, share, centre, slope, size = sp.symbols("v share centre slope size", cls=sp.IndexedBase)
tau, hit = sp.symbols("tau hit")
column, middle = sp.MatrixSymbol("v", width, 1), sp.MatrixSymbol("centre", width, 1)
P = sp.MatrixSymbol("P", width, width)


def classes_by_precision():
    distance = sp.Sum((v[f] - centre[species, f]) ** 2, f)
    model = Model(
        "flowers",
        pdf=share[species] * (tau / (2 * sp.pi)) ** (width / 2) * sp.exp(-tau * distance / 2),
        data={v: Real, species: Label},
        params={share: Simplex, centre: Real, tau: Positive},
    )

    def logpdf(X, y, share, centre, tau):
        return np.log(share[y]) + stats.norm.logpdf(X, centre[y], tau**-0.5).sum(1)

    params = {"share": SHARES, "centre": CENTRES, "tau": (POSITIVE, 0.7)}
    return model, logpdf, lambda rng, share, centre, tau: draw_classes(rng, share, centre), params


def gaussian_by_precision_matrix():
    distance = sp.Trace((column - middle).T * P * (column - middle))
    model = Model(
        "cloud",
        logpdf=(sp.log(sp.Determinant(P)) - distance - width * sp.log(2 * sp.pi)) / 2,
        data={column: Real},
        params={P: PositiveDefinite, middle: Real},
    )

    def logpdf(X, P, centre):
        return stats.multivariate_normal.logpdf(X, centre, np.linalg.inv(P))

    params = {"P": (COVARIANCE, np.linalg.inv(SPREAD)), "centre": CENTRE}
    return model, logpdf, lambda rng, P, centre: (draw_gaussian(rng, centre, SPREAD),), params


def multivariate_t():
    distance = sp.Trace((column - middle).T * P.I * (column - middle))
    height = (
        sp.loggamma(2 + width / 2) - (width * sp.log(4 * sp.pi) + sp.log(sp.Determinant(P))) / 2
    )
    model = Model(
        "heavy_cloud",
        logpdf=height - (2 + width / 2) * sp.log(1 + distance / 4),
        data={column: Real},
        params={middle: Real, P: PositiveDefinite},
    )

    def draw(rng, centre, P):
        return (stats.multivariate_t.rvs(centre, P, 4, size=N, random_state=rng),)

    def logpdf(X, centre, P):
        return stats.multivariate_t.logpdf(X, centre, P, 4)

    return model, logpdf, draw, {"centre": CENTRE, "P": (COVARIANCE, SPREAD)}


def poisson_classes():
    feature = v[f] * sp.log(size[species, f]) - size[species, f] - sp.loggamma(v[f] + 1)
    model = Model(
        "tallies",
        logpdf=sp.log(share[species]) + sp.Sum(feature, f),
        data={v: Count, species: Label},
        params={size: Positive, share: Simplex},
    )

    def draw(rng, size, share):
        y = rng.choice(3, N, p=share)
        return rng.poisson(size[y]), y

    def logpdf(X, y, size, share):
        return np.log(share[y]) + stats.poisson.logpmf(X, size[y]).sum(1)

    return model, logpdf, draw, {"size": (POSITIVE, [[1, 4], [2, 2], [5, 1]]), "share": SHARES}


def gamma_vector():
    feature = (size[f] - 1) * sp.log(v[f]) - v[f] / tau - size[f] * sp.log(tau)
    model = Model(
        "amounts",
        logpdf=sp.Sum(feature - sp.loggamma(size[f]), f),
        data={v: Positive},
        params={size: Positive, tau: Positive},
    )

    def logpdf(X, size, tau):
        return stats.gamma.logpdf(X, size, scale=tau).sum(1)

    params = {"size": (POSITIVE, [1.5, 3, 6]), "tau": (POSITIVE, 2)}
    return model, logpdf, lambda rng, size, tau: (rng.gamma(size, tau, (N, 3)),), params


def logit_with_outcome_first():
    chance = 1 / (1 + sp.exp(-sp.Sum(v[f] * slope[f], f)))
    model = Model(
        "clicks",
        logpdf=hit * sp.log(chance) + (1 - hit) * sp.log(1 - chance),
        data={hit: Binary, v: Design},
        params={slope: Real},
    )

    def draw(rng, slope):
        X = rng.normal(size=(N, 2))
        return rng.binomial(1, special.expit(with_intercept(X) @ slope)), X

    def logpdf(y, X, slope):
        return stats.bernoulli.logpmf(y, special.expit(with_intercept(X) @ slope))

    return model, logpdf, draw, {"slope": (REAL, [0.3, -1, 0.5])}


@pytest.mark.parametrize(
    "state",
    [
        classes_by_precision,
        gaussian_by_precision_matrix,
        multivariate_t,
        poisson_classes,
        gamma_vector,
        logit_with_outcome_first,
    ],
)
def test_a_users_model_meets_the_same_checks(state):
    model, logpdf, draw, params = state()
    reference = Reference.of(logpdf, draw, params)
    data = draw(np.random.default_rng(5), **reference.truth)
    for check in (check_maximum, check_derivatives, check_errors):
        check(model.compile(), reference, data)


def test_a_users_logistic_spelling_is_finite_at_a_predictor_of_800():
    module = logit_with_outcome_first()[0].compile()
    arguments = {"slope": [0, 1]}, [1, 0, 0, 1], [[800], [-800], [800], [-800]]
    assert module.loglik(*arguments) == -1600
    assert module.gradient(*arguments).tolist() == [0, -1600]
    assert np.isfinite(module.hessian(*arguments)).all()
