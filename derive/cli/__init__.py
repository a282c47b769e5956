"""The `derive` command. Each subcommand is a module with `configure` and `run`."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from derive.adapters.files.source import TableError
from derive.language.errors import ModelError

REFUSED, BAD_USAGE = 1, 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports those signals
# Only the chosen command's module is imported, so each pays for its own libraries alone.
_COMMANDS = {
    "list": "the shipped models, each with its estimator",
    "show": "a model's derivation, step by step",
    "new": "write a model script to start from",
    "build": "write a standalone estimator and its derivation",
    "fit": "fit a model to a table",
    "predict": "apply a saved fit to new rows",
    "compare": "rank the distributions that suit a column",
    "check": "find the first wrong step in a hand derivation",
}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a letter
    try:
        status = _run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Otherwise Python tries once more to flush as it exits, and complains.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return status


def _run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="derive", description="A likelihood compiler.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description)
        if name in arguments[:1]:
            return _run_command(name, command, arguments[1:])
    if parser.parse_args(arguments).version:
        from importlib.metadata import distributions  # late, as it is slow to import

        print("derive", *[d.version for d in distributions(name="derive-mle")][:1])
        return 0
    parser.print_help(sys.stderr)
    return BAD_USAGE


def _run_command(name: str, parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    from derive.runtime.errors import FitError  # late, so that Ctrl-C is caught while NumPy loads

    try:
        module = importlib.import_module(f"derive.cli.{name}")
        module.configure(parser)
        return int(module.run(parser.parse_intermixed_args(arguments)))
    except BrokenPipeError:
        raise
    except (FitError, ModelError, TableError, ModuleNotFoundError, OSError, MemoryError) as error:
        print(f"derive: {_message(error)}", file=sys.stderr)
        return REFUSED if isinstance(error, FitError) else BAD_USAGE


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error) or "There is not enough memory."
