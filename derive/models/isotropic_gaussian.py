"""A Gaussian in d dimensions with the same variance in every direction."""

from sympy import Idx, IndexedBase, Sum, exp, pi, symbols

from derive import Model, Positive, Real

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, mu = symbols("X mu", cls=IndexedBase)
sigma2 = symbols("sigma2")

distance = Sum((X[j] - mu[j]) ** 2, j)
model = Model(
    "isotropic_gaussian",
    description=__doc__,
    pdf=exp(-distance / (2 * sigma2)) / (2 * pi * sigma2) ** (d / 2),
    data={X: Real},
    params={mu: Real, sigma2: Positive},
    response=X,
)
