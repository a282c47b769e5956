"""Time every estimator against its fastest peer, and check that their answers agree."""

from __future__ import annotations

import argparse
import re
import warnings
from collections.abc import Sequence

from benchmarks import costs, page
from benchmarks.timing import measure
from benchmarks.works import all_works

_WIDTHS = (-40, 14, 11, -30, 9, 7, 7, 7)


def _line(cells: Sequence[str]) -> str:
    pairs = zip(cells, _WIDTHS, strict=True)
    return " ".join(cell.ljust(-width) if width < 0 else cell.rjust(width) for cell, width in pairs)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", help="a regular expression that picks rows by name")
    parser.add_argument("--size", choices=["small", "large"], help="only inputs of this size")
    parser.add_argument("--scale", type=float, default=1, help="multiply the numbers of rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.2, help="spent repeating each timing")
    parser.add_argument("--costs", action="store_true", help="only growth, memory, import, compile")
    parser.add_argument("--write", action="store_true", help="rewrite docs/speed.md and its chart")
    options = parser.parse_args(arguments)
    is_partial = options.pattern or options.size or options.costs
    if options.write and is_partial:
        parser.error("--write needs a whole run")
    works = [
        work
        for work in all_works()
        if re.search(options.pattern or "", work.name)
        and options.size in (None, "small" if work.rows <= 1000 else "large")
    ]
    if not works:
        parser.error("no row has such a name and size")
    settings = options.scale, options.seed, options.seconds
    results, found, failures = [], [], 0
    absent: set[str] = set()
    print(page.hardware(), "" if options.costs else _line(page.HEADINGS), sep="\n")
    for work in [] if options.costs else works:
        try:
            with warnings.catch_warnings(action="ignore"):  # peers warn at loose tolerances
                results.append(measure(work, *settings, absent))
        except AssertionError as error:
            print(error)
            failures += 1
            continue
        missed = "  below target" * (results[-1].ratio < work.target)
        print(_line(page.cells(results[-1])) + missed, flush=True)
    if results:
        print(page.headline(results))
    if absent:
        print(f"Not installed, so not compared: {', '.join(sorted(absent))}.")
    if options.costs or not is_partial:
        found = [*costs.growth_and_memory(works, *settings), *costs.imports_and_compiles()]
    for what, figure, limit, detail in found:
        print(f"{what:<55} {figure:6.2f}  limit {limit:<5g} {detail}", "  over" * (figure > limit))
    if options.write and not failures:
        page.write_page(results, found)
    elif options.write:
        print(f"{page.PAGE.name} is left as it was, since {failures} rows have no agreed answer.")
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())
