"""Counts whose log-mean is linear in the covariates."""

from sympy import Idx, IndexedBase, Sum, exp, factorial, symbols

from derive import Count, Design, Model, Real, Slope

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, beta = symbols("X beta", cls=IndexedBase)
y = symbols("y")
ridge = symbols("ridge", nonnegative=True)

mean = exp(Sum(X[j] * beta[j], j))
model = Model(
    "poisson_regression",
    description=__doc__,
    pdf=mean**y * exp(-mean) / factorial(y),
    data={X: Design, y: Count},
    params={beta: Real},
    response=y,
    constants={ridge: 0},
    prior=-ridge * Sum(Slope(X[j]) * beta[j] ** 2, j) / 2,
)
