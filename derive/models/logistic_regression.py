"""A binary outcome whose log-odds are linear in the covariates."""

from sympy import Idx, IndexedBase, Sum, exp, log, symbols

from derive import Binary, Design, Model, Real, Slope

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, beta = symbols("X beta", cls=IndexedBase)
y = symbols("y")
ridge = symbols("ridge", nonnegative=True)

p = 1 / (1 + exp(-Sum(X[j] * beta[j], j)))
model = Model(
    "logistic_regression",
    description=__doc__,
    logpdf=y * log(p) + (1 - y) * log(1 - p),
    data={X: Design, y: Binary},
    params={beta: Real},
    response=y,
    constants={ridge: 0},
    prior=-ridge * Sum(Slope(X[j]) * beta[j] ** 2, j) / 2,
)
