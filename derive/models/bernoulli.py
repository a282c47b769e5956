"""A coin with chance p of a 1."""

from sympy import symbols

from derive import Binary, Model, Unit

x, p = symbols("x p")

model = Model(
    "bernoulli",
    description=__doc__,
    pdf=p**x * (1 - p) ** (1 - x),
    data={x: Binary},
    params={p: Unit},
    response=x,
)
