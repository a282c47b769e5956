"""The generalised extreme value distribution, heavy-tailed where xi > 0."""

from sympy import exp, symbols

from derive import Model, Positive, Real

x, loc, scale, xi = symbols("x loc scale xi")

base = 1 + xi * (x - loc) / scale
model = Model(
    "gev",
    description=__doc__,
    pdf=base ** (-1 / xi - 1) * exp(-(base ** (-1 / xi))) / scale,
    data={x: Real},
    params={loc: Real, scale: Positive, xi: Real},
    support=base > 0,
    response=x,
)
