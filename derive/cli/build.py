"""`derive build`: estimators and their derivations, written to a folder."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from derive import models
from derive.cli.list import LISTING
from derive.emit.naming import identifier
from derive.explain.catalogue import catalogue, listing
from derive.files import check_replaceable, write_generated
from derive.language.errors import ModelError
from derive.loading import load_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="MODEL", help="a shipped name or a .py file")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("generated"),
        metavar="DIR",
        help="the folder for NAME.py and NAME.md (default: generated)",
    )
    parser.add_argument("--check", action="store_true", help="write nothing; fail if stale")
    parser.add_argument(
        "--shipped", action="store_true", help="every shipped model, sharing derive's runtime"
    )
    parser.add_argument("--catalogue", type=Path, metavar="FILE", help="also a page of the models")


def run(options: argparse.Namespace) -> int:
    if options.shipped == bool(options.models):
        raise ModelError("Name the models to build, or else pass --shipped.")
    files = _contents(options)
    stale = [p for p, text in files.items() if not p.is_file() or p.read_bytes() != text.encode()]
    if options.check:
        for path in stale:
            state = "stale" if path.exists() else "missing"
            print(f"{path} is {state}. Build it again.", file=sys.stderr)
        return int(bool(stale))
    for path in stale:
        check_replaceable(path, sources=options.models)
    for path in stale:
        write_generated(path, files[path])
        print(f"wrote {path}")
    if not stale:
        print(f"{options.output} is up to date")
    return 0


def _contents(options: argparse.Namespace) -> dict[Path, str]:
    files: dict[Path, str] = {}
    narrators = []
    for reference in options.models or models.names():
        model = load_model(reference)
        path = options.output / f"{identifier(model.name)}.py"
        if path in files:
            raise ModelError(f"Two of the models would both be written to {path}.")
        derivation = model.derive()
        files[path] = model.source(standalone=not options.shipped)
        files[path.with_suffix(".md")] = derivation.markdown()
        narrators.append(derivation.narrator)
    if options.shipped:
        files[options.output / LISTING] = listing(narrators)
    if options.catalogue:
        folder = Path(os.path.relpath(options.output, options.catalogue.parent))
        files[options.catalogue] = catalogue(narrators, folder.as_posix())
    return files
