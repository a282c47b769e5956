"""Labels drawn from a fixed set of classes."""

from sympy import Idx, IndexedBase, symbols

from derive import Label, Model, Simplex

K = symbols("K", integer=True, positive=True)
y, p = Idx("y", K), IndexedBase("p")

model = Model(
    "categorical",
    description=__doc__,
    pdf=p[y],
    data={y: Label},
    params={p: Simplex},
    response=y,
)
