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
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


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
        threads = min((library.num_threads for library in _blas().lib_controllers), default=1)
        if threads <= 1:
            yield map
            return
        stack.enter_context(_blas().limit(limits=1))
        pool = ThreadPoolExecutor(min(threads, _MOST_THREADS), "derive")
        stack.callback(pool.shutdown, cancel_futures=True)
        yield pool.map
