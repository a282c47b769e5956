"""`derive list`: the shipped models, each with its estimator in a line."""

from __future__ import annotations

import argparse
from importlib.resources import files

# `derive build --shipped` writes the list, so showing it takes no algebra.
LISTING = "estimators.txt"


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> int:
    listing = files("derive.generated").joinpath(LISTING).read_text(encoding="utf-8")
    print(listing.partition("\n\n")[2], end="")
    return 0
