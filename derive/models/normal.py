"""A normal distribution with unknown mean and variance."""

from sympy import exp, pi, sqrt, symbols

from derive import Model, Positive, Real

x, mu, sigma2 = symbols("x mu sigma2")

model = Model(
    "normal",
    description=__doc__,
    pdf=exp(-((x - mu) ** 2) / (2 * sigma2)) / sqrt(2 * pi * sigma2),
    data={x: Real},
    params={mu: Real, sigma2: Positive},
    response=x,
)
