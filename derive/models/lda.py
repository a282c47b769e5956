"""Linear discriminant analysis: Gaussian classes that share one covariance matrix."""

from sympy import Determinant, Idx, IndexedBase, MatrixSymbol, Trace, log, pi, symbols

from derive import Label, Model, PositiveDefinite, Real, Simplex

d, K = symbols("d K", integer=True, positive=True)
y, prior = Idx("y", K), IndexedBase("prior")
X, mu, Sigma = MatrixSymbol("X", d, 1), MatrixSymbol("mu", d, 1), MatrixSymbol("Sigma", d, d)
ridge = symbols("ridge", nonnegative=True)

distance = Trace((X - mu).T * Sigma.I * (X - mu))
model = Model(
    "lda",
    description=__doc__,
    logpdf=log(prior[y]) - (d * log(2 * pi) + log(Determinant(Sigma)) + distance) / 2,
    data={X: Real, y: Label},
    params={prior: Simplex, mu: Real[y], Sigma: PositiveDefinite},
    response=(X, y),
    constants={ridge: 0},
    prior=-ridge * Trace(Sigma.I) / 2,
)
