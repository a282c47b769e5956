"""Lifetimes whose hazard is a power of age."""

from sympy import exp, symbols

from derive import Model, Positive

x, shape, scale = symbols("x shape scale")

model = Model(
    "weibull",
    description=__doc__,
    pdf=shape / scale * (x / scale) ** (shape - 1) * exp(-((x / scale) ** shape)),
    data={x: Positive},
    params={shape: Positive, scale: Positive},
    response=x,
)
