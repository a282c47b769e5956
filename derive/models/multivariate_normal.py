"""A Gaussian in d dimensions with a full covariance matrix."""

from sympy import Determinant, MatrixSymbol, Trace, log, pi, symbols

from derive import Model, PositiveDefinite, Real

d = symbols("d", integer=True, positive=True)
X, mu, Sigma = MatrixSymbol("X", d, 1), MatrixSymbol("mu", d, 1), MatrixSymbol("Sigma", d, d)

distance = Trace((X - mu).T * Sigma.I * (X - mu))
model = Model(
    "multivariate_normal",
    description=__doc__,
    logpdf=-(d * log(2 * pi) + log(Determinant(Sigma)) + distance) / 2,
    data={X: Real},
    params={mu: Real, Sigma: PositiveDefinite},
    response=X,
)
