"""Proportions strictly between 0 and 1."""

from sympy import Interval, beta, symbols

from derive import Model, Positive

x, a, b = symbols("x a b")

model = Model(
    "beta",
    description=__doc__,
    pdf=x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b),
    data={x: Interval.open(0, 1)},
    params={a: Positive, b: Positive},
    response=x,
)
