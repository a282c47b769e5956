"""`derive new`: a model script to start from."""

from __future__ import annotations

import argparse
import importlib.resources
import json
import shlex
from pathlib import Path

from derive import models
from derive.language.errors import ModelError

_STARTER = '''"""Lifetimes with a Rayleigh density. Replace it with your own."""

from sympy import exp, symbols

from derive import Model, Positive

x, sigma = symbols("x sigma")

model = Model(
    "rayleigh",
    description=__doc__,
    # The density of one row, or its logarithm as logpdf=. The sum over rows is implicit.
    pdf=x / sigma**2 * exp(-(x**2) / (2 * sigma**2)),
    # Domains: Real, Positive, NonNegative, Unit, Count, Binary, or a SymPy Interval.
    data={x: Positive},
    params={sigma: Positive},
    # What the density is of. It is checked to total one, so a lost constant is caught.
    response=x,
)
'''


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="writes NAME.py")
    parser.add_argument("--like", metavar="MODEL", help="start from a shipped model's script")


def run(options: argparse.Namespace) -> int:
    path = Path(options.name.removesuffix(".py") + ".py")
    if not options.name.removesuffix(".py").rpartition("/")[2].strip(". "):
        raise ModelError("Give the model a name, as in: derive new lifetimes")
    script, name = _STARTER, "rayleigh"
    if options.like:
        if (name := options.like) not in models.names():
            raise ModelError(f"{name} is not a shipped model. `derive list` shows them.")
        script = importlib.resources.files(models).joinpath(f"{name}.py").read_text("utf-8")
    # JSON's quoting is also Python's, so any name stays a string.
    content = script.replace(f'"{name}"', json.dumps(path.stem), 1).encode()
    with path.open("xb") as file:
        file.write(content)
    shown = shlex.quote(str(path))
    print(f"wrote {path}\nNext: derive show {shown}, or derive fit {shown} FILE")
    return 0
