"""A linear mean with normal errors, whose estimate is least squares."""

from sympy import Idx, IndexedBase, Sum, exp, pi, sqrt, symbols

from derive import Design, Model, Positive, Real, Slope

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, beta = symbols("X beta", cls=IndexedBase)
y, sigma2 = symbols("y sigma2")
ridge = symbols("ridge", nonnegative=True)

mean = Sum(X[j] * beta[j], j)
model = Model(
    "linear_regression",
    description=__doc__,
    pdf=exp(-((y - mean) ** 2) / (2 * sigma2)) / sqrt(2 * pi * sigma2),
    data={X: Design, y: Real},
    params={beta: Real, sigma2: Positive},
    response=y,
    constants={ridge: 0},
    prior=-ridge * Sum(Slope(X[j]) * beta[j] ** 2, j) / (2 * sigma2),
)
