"""Counts of independent events."""

from sympy import exp, factorial, symbols

from derive import Count, Model, NonNegative

x, rate = symbols("x rate")

model = Model(
    "poisson",
    description=__doc__,
    pdf=rate**x * exp(-rate) / factorial(x),
    data={x: Count},
    params={rate: NonNegative},
    response=x,
)
