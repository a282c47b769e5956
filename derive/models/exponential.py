"""Waiting times between events that come at a constant rate."""

from sympy import exp, symbols

from derive import Model, NonNegative, Positive

x, rate = symbols("x rate")

model = Model(
    "exponential",
    description=__doc__,
    pdf=rate * exp(-rate * x),
    data={x: NonNegative},
    params={rate: Positive},
    response=x,
)
