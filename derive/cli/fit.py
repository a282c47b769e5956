"""`derive fit`: a model fitted to the columns of a file."""

from __future__ import annotations

import argparse
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derive.adapters.files.source import TableError
from derive.adapters.formulas import Resolved, resolve
from derive.adapters.roles import default_settings
from derive.cli import REFUSED
from derive.cli.results import fit_record, fit_text, groups_record, groups_text
from derive.cli.tabular import FILE_HELP, add_table_options, open_table, print_json
from derive.loading import load_estimator
from derive.runtime.data.inputs import read_data
from derive.runtime.data.wording import listed
from derive.runtime.errors import DataError
from derive.runtime.estimator import Estimator
from derive.runtime.inference.fit import load_fit
from derive.runtime.spec import Spec

if TYPE_CHECKING:
    from derive.adapters.files.selection import Selection
    from derive.adapters.files.table import Table


@dataclass
class Request:
    """The words after the file's name."""

    settings: dict[str, Any]
    columns: dict[str, str] = field(default_factory=dict)
    formula: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a shipped name or a .py file")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument(
        "words",
        nargs="*",
        default=[],
        metavar="NAME=VALUE",
        help='columns (y=species X=a,b), constants (ridge=1), or a formula ("y ~ a + C(b)")',
    )
    parser.add_argument("--by", metavar="COLUMNS", help="one fit for each group of rows")
    parser.add_argument("--weights", metavar="COLUMN", help="how often each row occurs")
    for name, summary in (("fixed", "hold a parameter"), ("start", "a starting value")):
        parser.add_argument(
            f"--{name}", type=_value, action="append", metavar="NAME=VALUE", help=summary
        )
    parser.add_argument("--no-intercept", action="store_true", help="in a regression")
    parser.add_argument("--level", type=_level, default=0.95, help="of the intervals; 0.95")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a summary")
    parser.add_argument("--plot", type=Path, metavar="IMAGE", help="a .png, .svg or .pdf to write")
    parser.add_argument("--save", type=Path, metavar="FIT", help="JSON for `derive predict`")
    add_table_options(parser)


def _value(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        numbers = list(map(float, value.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"write NAME=NUMBER or NAME=1,2,3, not {text}") from None
    return name.strip(), numbers if len(numbers) > 1 else numbers[0]


def _level(text: str) -> float:
    if not (re.fullmatch(r"0?\.[0-9]+", text) and 0 < float(text) < 1):
        raise argparse.ArgumentTypeError(f"give a number between 0 and 1, not {text}")
    return float(text)


def run(options: argparse.Namespace) -> int:
    estimator = load_estimator(options.model)
    request = _read_words(estimator, options.words)
    if options.no_intercept:
        request.settings["intercept"] = False
    if options.by and (options.plot or options.save):
        raise TableError("--plot and --save take one fit, so they do not go with --by.")
    if options.plot:
        from derive.adapters import plots

        plots.check_image_path(options.plot)
    if options.save:
        _check_holds_a_fit(options.save)
    named = itertools.chain(*(text.split(",") for text in request.columns.values()))
    table = open_table(options, [*named, *re.findall(r"[^\W\d]\w*", request.formula)])
    selection, single = _select(estimator, table, request, options)
    start, fixed = dict(options.start or ()), dict(options.fixed or ())
    with selection.naming_cells():
        data, settings, _, formula = _resolved(estimator, selection, request, single)
        if options.by:
            held = {name: given for name, given in (("start", start), ("fixed", fixed)) if given}
            return _fit_groups(estimator, selection, data, settings, held, options)
        fit = estimator.fit(data, selection.weights(), settings, start, fixed, "auto", {})
    fit.schema.formula = formula
    fit.dropped = fit.schema.dropped = int(selection.dropped.sum())
    if options.save:
        fit.save(options.save)
    if options.json:
        print_json(fit_record(fit, options.level))
    else:
        print(fit_text(fit, options.level))
    if options.plot:
        plots.save_figure(fit, options.plot)
    return 0


def _check_holds_a_fit(path: Path) -> None:
    if path.exists() and path.stat().st_size:
        try:
            load_fit(path)
        except DataError:
            raise FileExistsError(f"{path} is not a saved fit, so it is left as it is.") from None


def _fit_groups(
    estimator: Estimator,
    selection: Selection,
    data: list[Any],
    settings: Mapping[str, Any],
    held: dict[str, Any],
    options: argparse.Namespace,
) -> int:
    given, weights = (
        {c.name: v for c, v in zip(estimator.data, data, strict=True)},
        selection.weights(),
    )
    whole = read_data(estimator, given, weights, settings)  # a bad cell is the file's fault
    fits = estimator.fit_groups(data, weights, settings, selection.groups(), held)
    if options.json:
        print_json(groups_record(estimator, fits, int(selection.dropped.sum())))
    else:
        print(groups_text(estimator, fits, whole, options.by))
    return 0 if fits.ok.all() else REFUSED


def _read_words(spec: Spec, words: list[str]) -> Request:
    request = Request(default_settings(spec))
    known = [*(column.name for column in spec.data), *spec.constants]
    for word in words:
        name, equals, value = (part.strip() for part in word.partition("="))
        alike = [other for other in known if other.lower() == name.lower()]
        name = alike[0] if len(alike) == 1 else name
        if "~" in name and not request.formula:
            request.formula = word
        elif not equals and len(spec.data) == len(words) == 1:
            request.columns[known[0]] = word
        elif name not in known or not value:
            forms = [
                f"{other}={'NUMBER' if other in spec.constants else 'COLUMN'}" for other in known
            ]
            hint = f" To hold a parameter, write --fixed {word}." * (name in spec.names)
            raise TableError(f"{spec.name} takes {listed(forms)}, not {word}.{hint}")
        elif name in request.columns:
            raise TableError(f"{name} is given twice. List its columns once, as in {name}=a,b.")
        elif name not in spec.constants:
            request.columns[name] = value
        elif (number := _number(value)) is None:
            raise TableError(f"{name} takes a number, not {value}.")
        else:
            request.settings[name] = number
    return request


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _select(
    spec: Spec, table: Table, request: Request, options: argparse.Namespace
) -> tuple[Selection, dict[str, float]]:
    """The rows and columns to use, and the arguments that are one number for every row."""
    from derive.adapters.files.choice import choose_columns, formula_columns
    from derive.adapters.files.selection import GROUPS, WEIGHTS, Selection, variable

    numbers = {n: _number(v) for n, v in request.columns.items() if not table.matching(v)}
    single = {name: number for name, number in numbers.items() if number is not None}
    named = {n: table.names_in(v) for n, v in request.columns.items() if n not in single}
    others = {GROUPS: table.names_in(options.by)} if options.by else {}
    others |= {WEIGHTS: [table[options.weights].name]} if options.weights else {}
    taken = list(itertools.chain(*others.values()))
    if not request.formula:
        named = choose_columns(spec, table, named, single, taken)
    elif spec.data[0].name in request.columns:
        raise TableError(f"The formula takes the place of {spec.data[0].name}=. Give one of them.")
    else:
        named |= {variable(n): [n] for n in formula_columns(request.formula, table, named, taken)}
    if not named:
        raise TableError(f"{table.source} has no column {' or '.join(request.columns.values())}.")
    return Selection.of(table, named | others, options.missing), single


def _resolved(
    spec: Spec, selection: Selection, request: Request, single: dict[str, float]
) -> Resolved:
    given = selection.arguments(spec) | single
    data: list[Any] = [given.get(column.name) for column in spec.data]
    if not request.formula:
        return Resolved(data, request.settings, {}, None)
    options = {"data": selection.frame(selection.worded_variables(spec))}
    return resolve(spec, [request.formula, *data[1:]], request.settings, options, [])
