"""A power-law tail above an unknown minimum."""

from sympy import symbols

from derive import Model, Positive

x, xm, alpha = symbols("x xm alpha")

model = Model(
    "pareto",
    description=__doc__,
    pdf=alpha * xm**alpha / x ** (alpha + 1),
    data={x: Positive},
    params={xm: Positive, alpha: Positive},
    support=x >= xm,
    response=x,
)
