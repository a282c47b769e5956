"""`derive show`: a model's derivation, step by step."""

from __future__ import annotations

import argparse
from pathlib import Path

from derive.files import GENERATED_MARK, write_generated
from derive.loading import load_model

_FORMATS = {".txt": "text", ".md": "markdown", ".tex": "latex", ".html": "html"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a shipped name or a .py file")
    parser.add_argument(
        "--format", choices=_FORMATS.values(), help="by default text, or what FILE's ending says"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here, not print")


def run(options: argparse.Namespace) -> int:
    path = options.output
    chosen = options.format or _FORMATS.get(path.suffix.lower() if path else "", "text")
    document = getattr(load_model(options.model).derive(), chosen)()
    if path is None:
        print(document, end="")
        return 0
    # The other formats carry the mark in a comment.
    marked = f"{GENERATED_MARK}\n\n{document}" if chosen == "text" else document
    write_generated(path, marked, sources=[options.model])
    print(f"wrote {path}")
    return 0
