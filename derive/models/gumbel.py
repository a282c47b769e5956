"""The light-tailed limit law of maxima."""

from sympy import exp, symbols

from derive import Model, Positive, Real

x, loc, scale = symbols("x loc scale")

z = (x - loc) / scale
model = Model(
    "gumbel",
    description=__doc__,
    pdf=exp(-z - exp(-z)) / scale,
    data={x: Real},
    params={loc: Real, scale: Positive},
    response=x,
)
