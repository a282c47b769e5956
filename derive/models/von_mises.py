"""Angles, in radians, concentrated about a mean direction."""

from sympy import besseli, cos, exp, pi, symbols

from derive import Model, NonNegative, Real

x, mu, kappa = symbols("x mu kappa")

model = Model(
    "von_mises",
    description=__doc__,
    pdf=exp(kappa * cos(x - mu)) / (2 * pi * besseli(0, kappa)),
    data={x: Real},
    params={mu: Real, kappa: NonNegative},
)
