"""Classes within which the features are independent and normal."""

from sympy import Idx, IndexedBase, Sum, log, pi, symbols

from derive import Label, Model, Positive, Real, Simplex

d, K = symbols("d K", integer=True, positive=True)
j, y = Idx("j", d), Idx("y", K)
X, prior, mu, sigma2 = symbols("X prior mu sigma2", cls=IndexedBase)
ridge = symbols("ridge", nonnegative=True)

feature = -((X[j] - mu[y, j]) ** 2) / (2 * sigma2[y, j]) - log(2 * pi * sigma2[y, j]) / 2
model = Model(
    "gaussian_naive_bayes",
    description=__doc__,
    logpdf=log(prior[y]) + Sum(feature, j),
    data={X: Real, y: Label},
    params={prior: Simplex, mu: Real, sigma2: Positive},
    response=(X, y),
    constants={ridge: 0},
    prior=-ridge * Sum(1 / sigma2[y, j], j, y) / 2,
)
