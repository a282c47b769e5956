"""Worker threads over blocks of rows, on the cores that BLAS would have used."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8  # more only queue for the interpreter's lock
_CORES = threading.Lock()


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def shared_cores() -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` over as many threads as BLAS may use, while BLAS itself keeps to one.

    A block is too small for BLAS to share out well, and its threads would compete with ours.
    The setting belongs to the process, so of several fits at once only the first takes the cores.
    """
    if not _CORES.acquire(blocking=False):
        yield map
        return
    with ExitStack() as stack:
        stack.callback(_CORES.release)
        allowed = [(library, library.num_threads) for library in _blas_libraries()]
        threads = min((count for _, count in allowed), default=1)
        if threads <= 1:
            yield map
            return
        for library, count in allowed:
            stack.callback(library.set_num_threads, count)
            library.set_num_threads(1)
        pool = ThreadPoolExecutor(min(threads, _MOST_THREADS), "derive")
        stack.callback(pool.shutdown, cancel_futures=True)
        yield pool.map
