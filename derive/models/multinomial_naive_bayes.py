"""Classes within which a row's counts are multinomial, given their total."""

from sympy import Idx, IndexedBase, Sum, log, loggamma, symbols

from derive import Label, Model, NonNegative, Simplex

d, K = symbols("d K", integer=True, positive=True)
j, y = Idx("j", d), Idx("y", K)
X, prior, p = symbols("X prior p", cls=IndexedBase)
smoothing = symbols("smoothing", nonnegative=True)

orderings = loggamma(Sum(X[j], j) + 1) - Sum(loggamma(X[j] + 1), j)
model = Model(
    "multinomial_naive_bayes",
    description=__doc__,
    logpdf=log(prior[y]) + orderings + Sum(X[j] * log(p[y, j]), j),
    data={X: NonNegative, y: Label},
    params={prior: Simplex, p: Simplex},
    constants={smoothing: 0},
    prior=smoothing * Sum(log(p[y, j]), j, y),
)
