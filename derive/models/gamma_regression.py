"""A positive outcome whose log-mean is linear in the covariates, with constant shape."""

from sympy import Idx, IndexedBase, Sum, exp, gamma, symbols

from derive import Design, Model, Positive, Real, Slope

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, beta = symbols("X beta", cls=IndexedBase)
y, shape = symbols("y shape")
ridge = symbols("ridge", nonnegative=True)

rate = shape / exp(Sum(X[j] * beta[j], j))
model = Model(
    "gamma_regression",
    description=__doc__,
    pdf=rate**shape * y ** (shape - 1) * exp(-rate * y) / gamma(shape),
    data={X: Design, y: Positive},
    params={beta: Real, shape: Positive},
    response=y,
    constants={ridge: 0},
    prior=-ridge * Sum(Slope(X[j]) * beta[j] ** 2, j) / 2,
)
