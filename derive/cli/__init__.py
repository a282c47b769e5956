"""The `derive` command. Each subcommand is a module with `configure` and `run`."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence

from derive.language.errors import ModelError
from derive.runtime.errors import FitError

REFUSED, BAD_USAGE = 1, 2
# Only the chosen command's module is imported, so each pays for its own libraries alone.
_COMMANDS = {
    "list": "the shipped models, each with its estimator",
    "show": "a model's derivation, step by step",
    "build": "write a standalone estimator and its derivation",
    "check": "find the first wrong step in a hand derivation",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="derive", description="A likelihood compiler.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize())
        if name in arguments[:1]:
            module = importlib.import_module(f"derive.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except (FitError, ModelError, OSError) as error:
        print(f"derive: {error}", file=sys.stderr)
        return REFUSED if isinstance(error, FitError) else BAD_USAGE
