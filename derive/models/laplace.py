"""The double exponential distribution."""

from sympy import Abs, exp, symbols

from derive import Model, Positive, Real

x, loc, scale = symbols("x loc scale")

model = Model(
    "laplace",
    description=__doc__,
    pdf=exp(-Abs(x - loc) / scale) / (2 * scale),
    data={x: Real},
    params={loc: Real, scale: Positive},
    response=x,
)
