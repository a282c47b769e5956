"""Running a pass over many blocks: in a fixed order, on every core, and with a progress line."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import reduce
from typing import Any

import numpy as np

from derive.runtime.data.columns import spans_of
from derive.runtime.extensions import adapter

QUIET_SECONDS = 2.0  # a fit that ends sooner shows no progress
_MANY_TASKS, _THREADS_SECONDS = 24, 2e-3


class Job:
    """The threads and the progress of one large piece of work."""

    def __init__(self) -> None:
        self.map: Callable[..., Iterable[Any]] = map
        self.passes, self.done, self.total = 0, 0, 0
        self._is_counting = False

    def results(self, run: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
        """In order. Of a few tasks, the first shows whether the rest are worth the threads."""
        if len(tasks) >= _MANY_TASKS:
            yield from self.map(run, tasks)
            return
        began = time.perf_counter()
        first, rest = run(tasks[0]), tasks[1:]
        is_worth = rest[1:] and (time.perf_counter() - began) * len(rest) > _THREADS_SECONDS
        yield first
        yield from (self.map if is_worth else map)(run, rest)

    def counted(self, results: Iterable[Any], total: int) -> Iterator[Any]:
        """The results of one pass, which has `total` of them, or 0 if that is not yet known."""
        if self._is_counting:  # these are the blocks of one batch
            yield from results
            return
        self.passes, self.done, self.total = self.passes + 1, 0, total
        self._is_counting = True
        try:
            for result in results:
                self.done += 1
                yield result
        finally:
            self._is_counting = False

    def __str__(self) -> str:
        share = f", {self.done / self.total:.0%}" if self.total else ""
        return f"pass {max(self.passes, 1)}{share}"


_CURRENT_JOB: ContextVar[Job | None] = ContextVar("job", default=None)


@contextmanager
def large_job(title: str = "") -> Iterator[Job]:
    """The job under way, or a new one. One with a `title` shows its progress on a terminal."""
    if job := _CURRENT_JOB.get():
        yield job
        return
    with ExitStack() as stack:
        job = Job()
        stack.callback(_CURRENT_JOB.reset, _CURRENT_JOB.set(job))
        with suppress(NotImplementedError):  # a standalone estimator leaves threads to BLAS
            job.map = stack.enter_context(adapter("threads").shared_cores())
        if title and sys.stderr and sys.stderr.isatty():
            stack.enter_context(_progress_line(title, job))
        yield job


@contextmanager
def _progress_line(title: str, job: Job) -> Iterator[None]:
    ended, began = threading.Event(), time.monotonic()

    def show() -> None:
        line = ""
        while not ended.wait(0.2 if line else QUIET_SECONDS):
            line = f"{title}: {job}, {time.monotonic() - began:.0f} s".ljust(len(line))
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=show, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        ended.set()
        ticker.join()


def folded_blocks(visit: Callable[[int], Any], count: int, merge: Callable[[Any, Any], Any]) -> Any:
    """`visit` of each number below `count`, merged in an order that no thread count changes."""
    if count == 1:
        return visit(0)

    def run(span: slice) -> Any:
        with np.errstate(all="ignore"):  # each thread has a state of its own
            return reduce(merge, map(visit, range(span.start, span.stop)))

    runs = spans_of(count, min(max(count // 16, 1), 8))
    with large_job() as job:
        return reduce(merge, job.counted(job.results(run, runs), len(runs)))


def merged_sums(totals: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    return totals | {n: totals[n] + value if n in totals else value for n, value in more.items()}
