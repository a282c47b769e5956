"""Student's t distribution, with its degrees of freedom estimated too."""

from sympy import gamma, pi, sqrt, symbols

from derive import Model, Positive, Real

x, df, loc, scale = symbols("x df loc scale")

z = (x - loc) / scale
height = gamma((df + 1) / 2) / (gamma(df / 2) * sqrt(pi * df) * scale)
model = Model(
    "student_t",
    description=__doc__,
    pdf=height * (1 + z**2 / df) ** (-(df + 1) / 2),
    data={x: Real},
    params={df: Positive, loc: Real, scale: Positive},
    response=x,
)
