"""The Cauchy distribution, whose tails are too heavy for a mean."""

from sympy import pi, symbols

from derive import Model, Positive, Real

x, loc, scale = symbols("x loc scale")

model = Model(
    "cauchy",
    description=__doc__,
    pdf=1 / (pi * scale * (1 + ((x - loc) / scale) ** 2)),
    data={x: Real},
    params={loc: Real, scale: Positive},
    response=x,
)
