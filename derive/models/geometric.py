"""The trial, counted from 1, on which the first success comes."""

from sympy import symbols

from derive import Count, Model, Unit

x, p = symbols("x p")

model = Model(
    "geometric",
    description=__doc__,
    pdf=p * (1 - p) ** (x - 1),
    data={x: Count},
    params={p: Unit},
    support=x >= 1,
    response=x,
)
