"""Overdispersed counts, with mean mu and variance mu + mu²/r."""

from sympy import binomial, symbols

from derive import Count, Model, Positive

x, mu, r = symbols("x mu r")

model = Model(
    "negative_binomial",
    description=__doc__,
    pdf=binomial(x + r - 1, x) * (r / (r + mu)) ** r * (mu / (r + mu)) ** x,
    data={x: Count},
    params={mu: Positive, r: Positive},
    response=x,
)
