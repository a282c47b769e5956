"""Counts with a log-linear mean mu and variance mu + mu²/r."""

from sympy import Idx, IndexedBase, Sum, binomial, exp, symbols

from derive import Count, Design, Model, Positive, Real, Slope

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, beta = symbols("X beta", cls=IndexedBase)
y, r = symbols("y r")
ridge = symbols("ridge", nonnegative=True)

mu = exp(Sum(X[j] * beta[j], j))
model = Model(
    "negative_binomial_regression",
    description=__doc__,
    pdf=binomial(y + r - 1, y) * (r / (r + mu)) ** r * (mu / (r + mu)) ** y,
    data={X: Design, y: Count},
    params={beta: Real, r: Positive},
    response=y,
    constants={ridge: 0},
    prior=-ridge * Sum(Slope(X[j]) * beta[j] ** 2, j) / 2,
)
