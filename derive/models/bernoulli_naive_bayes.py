"""Classes within which the features are independent coins."""

from sympy import Idx, IndexedBase, Sum, log, symbols

from derive import Binary, Label, Model, Simplex, Unit

d, K = symbols("d K", integer=True, positive=True)
j, y = Idx("j", d), Idx("y", K)
X, prior, p = symbols("X prior p", cls=IndexedBase)
smoothing = symbols("smoothing", nonnegative=True)

model = Model(
    "bernoulli_naive_bayes",
    description=__doc__,
    logpdf=log(prior[y]) + Sum(X[j] * log(p[y, j]) + (1 - X[j]) * log(1 - p[y, j]), j),
    data={X: Binary, y: Label},
    params={prior: Simplex, p: Unit},
    response=(X, y),
    constants={smoothing: 0},
    prior=smoothing * Sum(log(p[y, j]) + log(1 - p[y, j]), j, y),
)
