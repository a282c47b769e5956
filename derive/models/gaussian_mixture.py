"""A weighted sum of normal distributions."""

from sympy import Idx, IndexedBase, Sum, exp, pi, sqrt, symbols

from derive import Model, Positive, Real, Simplex

components = symbols("components", integer=True, positive=True)
k, x = Idx("k", components), symbols("x")
weight, mu, sigma2 = symbols("weight mu sigma2", cls=IndexedBase)

density = exp(-((x - mu[k]) ** 2) / (2 * sigma2[k])) / sqrt(2 * pi * sigma2[k])
model = Model(
    "gaussian_mixture",
    description=__doc__,
    pdf=Sum(weight[k] * density, k),
    data={x: Real},
    params={weight: Simplex, mu: Real, sigma2: Positive},
    response=x,
    constants={components: 2},
)
