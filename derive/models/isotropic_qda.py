"""Gaussian classes with a variance each, the same in every direction."""

from sympy import Idx, IndexedBase, Sum, log, pi, symbols

from derive import Label, Model, Positive, Real, Simplex

d, K = symbols("d K", integer=True, positive=True)
j, y = Idx("j", d), Idx("y", K)
X, prior, mu, sigma2 = symbols("X prior mu sigma2", cls=IndexedBase)
ridge = symbols("ridge", nonnegative=True)

distance = Sum((X[j] - mu[y, j]) ** 2, j)
model = Model(
    "isotropic_qda",
    description=__doc__,
    logpdf=log(prior[y]) - distance / (2 * sigma2[y]) - d * log(2 * pi * sigma2[y]) / 2,
    data={X: Real, y: Label},
    params={prior: Simplex, mu: Real, sigma2: Positive},
    response=(X, y),
    constants={ridge: 0},
    prior=-ridge * d * Sum(1 / sigma2[y], y) / 2,
)
