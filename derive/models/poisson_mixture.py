"""A weighted sum of Poisson distributions."""

from sympy import Idx, IndexedBase, Sum, exp, factorial, symbols

from derive import Count, Model, NonNegative, Simplex

components = symbols("components", integer=True, positive=True)
k, x = Idx("k", components), symbols("x")
weight, rate = symbols("weight rate", cls=IndexedBase)

model = Model(
    "poisson_mixture",
    description=__doc__,
    pdf=Sum(weight[k] * rate[k] ** x * exp(-rate[k]) / factorial(x), k),
    data={x: Count},
    params={weight: Simplex, rate: NonNegative},
    response=x,
    constants={components: 2},
)
