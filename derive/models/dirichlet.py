"""Compositions: rows of positive shares that total one."""

from sympy import Idx, IndexedBase, Sum, log, loggamma, symbols

from derive import Model, Positive, Simplex

d = symbols("d", integer=True, positive=True)
j = Idx("j", d)
X, alpha = symbols("X alpha", cls=IndexedBase)

model = Model(
    "dirichlet",
    description=__doc__,
    logpdf=loggamma(Sum(alpha[j], j)) + Sum((alpha[j] - 1) * log(X[j]) - loggamma(alpha[j]), j),
    data={X: Simplex},
    params={alpha: Positive},
    response=X,
)
