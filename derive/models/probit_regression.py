"""A binary outcome whose chance is the normal distribution function of a linear predictor."""

from sympy import Idx, IndexedBase, Sum, erf, sqrt, symbols

from derive import Binary, Design, Model, Real, Slope

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, beta = symbols("X beta", cls=IndexedBase)
y = symbols("y")
ridge = symbols("ridge", nonnegative=True)

p = (1 + erf(Sum(X[j] * beta[j], j) / sqrt(2))) / 2
model = Model(
    "probit_regression",
    description=__doc__,
    pdf=p**y * (1 - p) ** (1 - y),
    data={X: Design, y: Binary},
    params={beta: Real},
    response=y,
    constants={ridge: 0},
    prior=-ridge * Sum(Slope(X[j]) * beta[j] ** 2, j) / 2,
)
