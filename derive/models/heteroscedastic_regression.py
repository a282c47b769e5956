"""Normal errors whose mean and log-variance are both linear in the covariates."""

from sympy import Idx, IndexedBase, Sum, exp, pi, sqrt, symbols

from derive import Design, Model, Real, Slope

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, beta, gamma = symbols("X beta gamma", cls=IndexedBase)
y = symbols("y")
ridge = symbols("ridge", nonnegative=True)

mean, variance = Sum(X[j] * beta[j], j), exp(Sum(X[j] * gamma[j], j))
model = Model(
    "heteroscedastic_regression",
    description=__doc__,
    pdf=exp(-((y - mean) ** 2) / (2 * variance)) / sqrt(2 * pi * variance),
    data={X: Design, y: Real},
    params={beta: Real, gamma: Real},
    response=y,
    constants={ridge: 0},
    prior=-ridge * Sum(Slope(X[j]) * (beta[j] ** 2 + gamma[j] ** 2), j) / 2,
)
