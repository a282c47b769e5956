"""The number of successes in a known number of trials."""

from sympy import binomial, symbols

from derive import Count, Model, Unit

x, trials, p = symbols("x trials p")

model = Model(
    "binomial",
    description=__doc__,
    pdf=binomial(trials, x) * p**x * (1 - p) ** (trials - x),
    data={x: Count, trials: Count},
    params={p: Unit},
    support=x <= trials,
    response=x,
)
