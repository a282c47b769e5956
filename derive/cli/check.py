"""`derive check`: the verdict on each step of a hand derivation."""

from __future__ import annotations

import argparse
from pathlib import Path

from derive.checker import check_file
from derive.files import check_replaceable, write_generated


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="notes in Markdown, LaTeX, text or a notebook")
    parser.add_argument("--model", help="a shipped name or a .py file; by default it is inferred")
    parser.add_argument("--json", action="store_true", help="print the verdicts as JSON")
    parser.add_argument(
        "-o", "--html", type=Path, metavar="FILE", help="also write the report as one HTML page"
    )


def run(options: argparse.Namespace) -> int:
    if options.html:
        check_replaceable(options.html)
    report = check_file(options.file, options.model)
    print(report.json() if options.json else report.text())
    if options.html:
        write_generated(options.html, report.html())
    return report.status
