"""A gamma distribution, by shape and rate."""

from sympy import log, loggamma, symbols

from derive import Model, Positive

x, shape, rate = symbols("x shape rate")

model = Model(
    "gamma",
    description=__doc__,
    logpdf=shape * log(rate) + (shape - 1) * log(x) - rate * x - loggamma(shape),
    data={x: Positive},
    params={shape: Positive, rate: Positive},
    response=x,
)
