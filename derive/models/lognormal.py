"""A positive quantity whose logarithm is normal."""

from sympy import exp, log, pi, sqrt, symbols

from derive import Model, Positive, Real

x, mu, sigma2 = symbols("x mu sigma2")

model = Model(
    "lognormal",
    description=__doc__,
    pdf=exp(-((log(x) - mu) ** 2) / (2 * sigma2)) / (x * sqrt(2 * pi * sigma2)),
    data={x: Positive},
    params={mu: Real, sigma2: Positive},
    response=x,
)
