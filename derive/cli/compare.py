"""`derive compare`: the distributions that suit a column, ranked by AIC."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import numpy as np

from derive import models
from derive.adapters.files.source import TableError, quoted
from derive.adapters.roles import default_settings
from derive.cli.results import fit_record
from derive.cli.tabular import FILE_HELP, add_table_options, open_table, print_json
from derive.loading import load_estimator
from derive.runtime.errors import FitError
from derive.runtime.estimator import Estimator
from derive.runtime.inference.comparison import compare_fits
from derive.runtime.spec import Array

if TYPE_CHECKING:
    from derive.adapters.files.selection import Selection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("column", nargs="?", metavar="COLUMN", help="needed if there are several")
    parser.add_argument(
        "--models", metavar="A,B", help="shipped names or .py files, instead of all"
    )
    parser.add_argument(
        "--continuous", action="store_true", help="whole numbers are measurements, not counts"
    )
    parser.add_argument("--weights", metavar="COLUMN", help="how often each row occurs")
    parser.add_argument("--bic", action="store_true", help="rank by BIC")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_table_options(parser)


def run(options: argparse.Namespace) -> int:
    selection = _select(options)
    (name,) = selection.columns["x"]
    values, weights = selection.table[name].numbers(), selection.weights()
    if options.models:
        candidates = list(map(_named, options.models.split(",")))
    else:
        counts = selection.table[name].is_whole and values.min() >= 0 and not options.continuous
        candidates = _suited(values, counts)
        if counts:
            selection.table.source.note(
                "whole numbers are taken as counts. For measurements, pass --continuous."
            )
    fits, refused = {}, {}
    for estimator in candidates:
        try:
            with selection.naming_cells():
                settings = default_settings(estimator)
                fit = estimator.fit([values], weights, settings, None, None, "auto", {})
            fits[estimator.name] = compare_fits(fit).best  # which refuses an infinite likelihood
        except FitError as error:
            refused[estimator.name] = str(error)
    if not fits:
        raise FitError(f"No distribution fits {quoted(name)}. {next(iter(refused.values()))}")
    ranking = compare_fits(fits, by="bic" if options.bic else "aic")
    if options.json:
        ranked = [
            fit_record(row.fit, 0.95) | {"delta": row.delta, "weight": row.weight}
            for row in ranking
        ]
        print_json({"column": name, "ranking": ranked, "refused": refused})
    else:
        print(ranking.summary(), ranking.best.summary(), sep="\n\n")
        for model, reason in refused.items():
            print(f"\nNot ranked, {model}: {reason}")
    return 0


def _select(options: argparse.Namespace) -> Selection:
    from derive.adapters.files.choice import variables_of
    from derive.adapters.files.selection import WEIGHTS, Selection
    from derive.adapters.files.table import names_of

    table = open_table(options, filter(None, [options.column]))
    columns = {WEIGHTS: [table[options.weights].name]} if options.weights else {}
    taken = columns.get(WEIGHTS, [])
    fields = [
        field for field in variables_of(table) if field.is_numeric and field.name not in taken
    ]
    if options.column:
        fields = [table[options.column]]
    if len(fields) != 1:
        raise TableError(f"{table.source}: name one of {names_of(fields or table.fields)}.")
    return Selection.of(table, {"x": [fields[0].name]} | columns, options.missing)


def _is_univariate(estimator: Estimator) -> bool:
    return len(estimator.data) == 1 and not estimator.data[0].axes


def _named(reference: str) -> Estimator:
    if not _is_univariate(estimator := load_estimator(reference.strip())):
        raise TableError(f"{reference} is not a distribution of one column of numbers.")
    return estimator


def _suited(values: Array, counts: bool) -> list[Estimator]:
    """Only a model with a response is known to total one over the line: a circular one is not."""
    ends = np.array([values.min(), values.max()]).clip(-1e308, 1e308)
    return [
        estimator
        for estimator in map(load_estimator, models.names())
        if _is_univariate(estimator)
        and estimator.response
        and estimator.data[0].integer == counts
        and estimator.data[0].within.holds(ends).all()
    ]
