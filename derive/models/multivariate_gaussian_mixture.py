"""A weighted sum of Gaussians, each with a full covariance matrix."""

from sympy import Determinant, Idx, IndexedBase, MatrixSymbol, Sum, Trace, exp, pi, sqrt, symbols

from derive import Model, PositiveDefinite, Real, Simplex

d, components = symbols("d components", integer=True, positive=True)
k, weight = Idx("k", components), IndexedBase("weight")
X, mu, Sigma = MatrixSymbol("X", d, 1), MatrixSymbol("mu", d, 1), MatrixSymbol("Sigma", d, d)

distance = Trace((X - mu).T * Sigma.I * (X - mu))
density = exp(-distance / 2) / sqrt((2 * pi) ** d * Determinant(Sigma))
model = Model(
    "multivariate_gaussian_mixture",
    description=__doc__,
    pdf=Sum(weight[k] * density, k),
    data={X: Real},
    params={weight: Simplex, mu: Real[k], Sigma: PositiveDefinite[k]},
    response=X,
    constants={components: 2},
)
