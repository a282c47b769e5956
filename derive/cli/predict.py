"""`derive predict`: a saved fit applied to the rows of a file, written as CSV."""

from __future__ import annotations

import argparse
import csv
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.adapters.files.source import TableError
from derive.adapters.files.spelling import is_number
from derive.adapters.roles import is_classifier
from derive.cli.tabular import FILE_HELP, add_table_options, open_table, print_json
from derive.loading import load_estimator
from derive.runtime.data.tables import Headers
from derive.runtime.errors import DataError
from derive.runtime.inference.encoding import numbers_to_json
from derive.runtime.inference.fit import Fit, load_fit
from derive.runtime.inference.record import AbsentCode
from derive.runtime.spec import Array

if TYPE_CHECKING:
    from derive.adapters.files.selection import Selection

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", type=Path, metavar="FIT", help="what `derive fit --save` wrote")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("--model", metavar="MODEL", help="the .py file, for a model of your own")
    parser.add_argument("--json", action="store_true", help="print the new columns alone, as JSON")
    add_table_options(parser)


def run(options: argparse.Namespace) -> int:
    from derive.adapters.files.selection import Selection

    fit = _load(options)
    columns = _needed_columns(fit)
    table = open_table(options, (name for names in columns.values() for name in names))
    selection = Selection.of(table, columns, options.missing)
    with selection.naming_cells():
        results = _predictions(fit, selection)
    cells = {name: _with_gaps(values, selection.dropped) for name, values in results.items()}
    if options.json:
        print_json(cells)
        return 0
    given = [field for field in table.fields if field.name or field.sample]
    header = [field.name for field in given]
    header += [_unused(name, header) for name in cells]
    columns_out = [*(field.cells.to_pylist() for field in given), *cells.values()]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(zip(*(map(_inert, column) for column in columns_out), strict=True))
    return 0


def _load(options: argparse.Namespace) -> Fit:
    try:
        fit = load_fit(options.fit, options.model and load_estimator(options.model))
    except DataError as error:
        raise TableError(str(error)) from error
    if isinstance(fit.spec.log_density, AbsentCode):
        raise TableError(
            f"{options.fit} is a fit of your own model {fit.model}, and holds no code. "
            "Name the model's script with --model."
        )
    return fit


def _needed_columns(fit: Fit) -> Headers:
    from derive.adapters.files.selection import variable

    target = fit.spec.prediction.target if fit.spec.prediction else None
    wanted = [column.name for column in fit.spec.data if column.name != target]
    if not (record := fit.schema.formula):
        for name in wanted:
            if name not in fit.schema.headers and fit.schema.rows.columns[name].ndim > 1:
                raise TableError(f"The fit has no names for the columns of {name}. Fit a frame.")
        return {name: fit.schema.headers.get(name, [name]) for name in wanted}
    from derive.adapters.formulas import columns_needed

    return {variable(name): [name] for name in columns_needed(record, wanted)}


def _predictions(fit: Fit, selection: Selection) -> dict[str, Array]:
    """The mean, or the class and each class's probability, or else the log-density."""
    spec, fitted = fit.spec, fit.schema
    if fitted.formula:
        data = [selection.frame(fitted.formula["categorical"])]
    else:
        worded = [name for name, labels in fitted.classes.items() if labels.dtype.kind in "OU"]
        arguments = selection.arguments(spec, worded)
        data = [arguments[name].array for name in selection.columns]
    if spec.prediction is None:
        return {"log_density": fit.log_density(*data)}
    results = {"prediction": fit.predict(*data)}
    if is_classifier(spec):
        chances = zip(fit.classes, fit.predict_proba(*data).T, strict=True)
        results |= {f"p_{label}": values for label, values in chances}
    return results


def _with_gaps(values: Array, dropped: Array) -> list[Any]:
    """A row that was left out keeps its place, with nothing in it."""
    cells = np.full(len(dropped), None)
    cells[~dropped] = numbers_to_json(values) if values.dtype.kind == "f" else values.tolist()
    return cells.tolist()


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_new", taken) if name in taken else name


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless it has an apostrophe."""
    runs = isinstance(cell, str) and cell.startswith(_STARTS_A_FORMULA)
    return f"'{cell}" if runs and not (is_number(cell) or cell == "-inf") else cell
