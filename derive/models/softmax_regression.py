"""Classes whose log-odds against the first class are linear in the covariates."""

from sympy import Idx, IndexedBase, Sum, exp, symbols

from derive import Design, Label, Model, Real, Slope

d, K = symbols("d K", integer=True, positive=True)
j, k, y = Idx("j", d), Idx("k", K), Idx("y", K)
X, beta = symbols("X beta", cls=IndexedBase)
ridge = symbols("ridge", nonnegative=True)

# The penalty is on distances from the mean over classes, so no class is treated as special.
centred = beta[k, j] - Sum(beta[y, j], y) / K
model = Model(
    "softmax_regression",
    description=__doc__,
    pdf=exp(Sum(X[j] * beta[y, j], j)) / Sum(exp(Sum(X[j] * beta[k, j], j)), k),
    data={X: Design, y: Label},
    params={beta: Real},
    response=y,
    constants={ridge: 0},
    prior=-ridge * Sum(Slope(X[j]) * centred**2, k, j) / 2,
)
