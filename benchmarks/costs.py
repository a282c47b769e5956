"""Costs that have no peer: growth with the rows, memory, and the time to import and to compile."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import Work, least_time, peak_bytes, size_in_bytes

_ROOT = Path(__file__).parent.parent
_GROWN_BYTES = 160e6
_GROWN = (
    "normal",
    "gamma",
    "weibull",
    "student_t",
    "linear_regression",
    "logistic_regression",
    "lda",
    "qda",
    "user's log_logistic",
)
_HOISTING = ("weibull", "user's log_logistic")  # each keeps log(x), which is one more column
_COMPILE_ALL = """
import importlib, json, time
import derive.model, derive.models
seconds = {}
for name in derive.models.names():
    began = time.perf_counter()
    importlib.import_module(f"derive.models.{name}").model.compile()
    seconds[name] = time.perf_counter() - began
print(json.dumps(seconds))
"""


class Cost(NamedTuple):
    what: str
    figure: float
    limit: float
    detail: str


def growth_and_memory(works: list[Work], scale: float, seed: int, budget: float) -> Iterator[Cost]:
    for name in _GROWN:
        own = [work for work in works if work.name == name]
        if not own:
            continue
        work, random = max(own, key=lambda work: work.rows), np.random.default_rng(seed)
        rows = round(scale * _GROWN_BYTES * 100 / size_in_bytes(work.make(random, 100)))
        data = work.make(random, rows)
        whole = partial(work.ours, *data)
        tenth = partial(work.ours, *(column[: rows // 10] for column in data))
        short, long = (least_time(call, 2 * budget, 5) for call in (tenth, whole))
        detail = f"{short * 1e3:.1f} ms, then {long * 1e3:.1f} ms for {rows:,} rows"
        yield Cost(f"time at ten times the rows: {name}", long / short, 12, detail)
        extra, size = peak_bytes(whole), size_in_bytes(data)
        detail = f"{extra / 1e6:.1f} MB beside {size / 1e6:.0f} MB"
        yield Cost(f"extra memory: {name}", extra / size, 0.25 + (name in _HOISTING), detail)


def _printed_by(code: str, cache: str) -> str:
    """In a new process, with bytecode kept in `cache` as it would be for an installed package."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=_ROOT, env=environment, text=True)


def _import_seconds(modules: str, cache: str) -> float:
    code = f"import time; t = time.perf_counter(); import {modules}; print(time.perf_counter() - t)"
    return min(float(_printed_by(code, cache)) for _ in range(7))


def imports_and_compiles() -> Iterator[Cost]:
    with tempfile.TemporaryDirectory() as cache:
        for name, used in (("normal", "numpy"), ("probit_regression", "scipy.special")):
            ours = _import_seconds(f"derive.generated.{name}, {used}", cache)
            theirs = _import_seconds(used, cache)
            detail = f"{ours * 1e3:.0f} ms; import {used} {theirs * 1e3:.0f} ms"
            yield Cost(f"import: {name}", ours / theirs, 1.3, detail)
        sympy = _import_seconds("sympy", cache)
        runs = [json.loads(_printed_by(_COMPILE_ALL, cache)) for _ in range(2)]
    seconds = {name: min(run[name] for run in runs) for name in runs[0]}
    slowest = max(seconds, key=seconds.__getitem__)
    for which, taken in (
        ("median model", statistics.median(seconds.values())),
        (f"slowest model, {slowest}", seconds[slowest]),
    ):
        detail = f"{taken * 1e3:.0f} ms; import sympy {sympy * 1e3:.0f} ms"
        yield Cost(f"compile: {which}", taken / sympy, 2, detail)
