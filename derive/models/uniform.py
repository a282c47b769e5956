"""Equal density between two unknown limits."""

from sympy import symbols

from derive import Model, Real

x, low, high = symbols("x low high")

model = Model(
    "uniform",
    description=__doc__,
    pdf=1 / (high - low),
    data={x: Real},
    params={low: Real, high: Real},
    support=(x >= low) & (x <= high),
    response=x,
)
