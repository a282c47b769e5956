"""Weibull lifetimes, seen to end where event is 1 and right-censored where it is 0."""

from sympy import log, symbols

from derive import Binary, Model, Positive

x, event, shape, scale = symbols("x event shape scale")

hazard = shape / scale * (x / scale) ** (shape - 1)
model = Model(
    "weibull_censored",
    description=__doc__,
    logpdf=event * log(hazard) - (x / scale) ** shape,
    data={x: Positive, event: Binary},
    params={shape: Positive, scale: Positive},
)
