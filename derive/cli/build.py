"""`derive build`: estimators and their derivations, written to a folder."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from derive import models
from derive.emit.naming import identifier
from derive.files import check_replaceable, write_generated
from derive.language.errors import ModelError
from derive.loading import load_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="MODEL", help="a shipped name or a .py file")
    parser.add_argument("-o", "--output", type=Path, default=Path("generated"), metavar="DIR")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if stale")
    parser.add_argument(
        "--shipped", action="store_true", help="every shipped model, sharing derive's runtime"
    )


def run(options: argparse.Namespace) -> int:
    references = models.names() if options.shipped else options.models
    if not references:
        raise ModelError("Name at least one model to build.")
    files: dict[Path, str] = {}
    for reference in references:
        model = load_model(reference)
        path = options.output / f"{identifier(model.name)}.py"
        if path in files:
            raise ModelError(f"Two of the models would both be written to {path}.")
        files[path] = model.source(standalone=not options.shipped)
    stale = [p for p, text in files.items() if not p.is_file() or p.read_bytes() != text.encode()]
    if options.check:
        for path in stale:
            print(f"{path} is stale. Build it again.", file=sys.stderr)
        return int(bool(stale))
    for path in stale:
        check_replaceable(path)
    for path in stale:
        write_generated(path, files[path])
        print(f"wrote {path}")
    return 0
