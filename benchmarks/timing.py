"""Timing one piece of work against its peers, at the accuracy that both must reach."""

from __future__ import annotations

import inspect
import math
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

AGREEMENT = 1e-6
_TOLERANCES = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 1e-12, 1e-14)
_LOOSE_AGREEMENT = 1e-3  # for a peer that cannot reach AGREEMENT at any setting

Answer = Sequence[Any]  # arrays and numbers, in one order for both sides
Contender = Callable[..., Answer]  # takes the data, and `tol` if it iterates


@dataclass(frozen=True)
class Work:
    """One row of the benchmark. `make` draws that many rows; what it returns is not timed."""

    name: str
    rows: int
    make: Callable[[np.random.Generator, int], Sequence[Any]]
    ours: Contender
    peers: Mapping[str, Contender]
    target: float


@dataclass(frozen=True)
class Result:
    name: str
    shape: str
    seconds: float
    peer: str
    peer_seconds: float
    gap: float  # between the two answers
    target: float
    memory: float  # the most that we allocated at once, as a share of the input
    input_bytes: int

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def gap_between(ours: Answer, theirs: Answer) -> float:
    """The largest relative difference. An entry near 0 is judged on the scale of the others."""
    mine, other = (np.concatenate([np.ravel(part) for part in side]) for side in (ours, theirs))
    scale = np.maximum(np.abs(mine), np.median(np.abs(mine)))
    gap = float(np.max(np.abs(mine - other) / np.where(scale > 0, scale, 1)))
    return math.inf if math.isnan(gap) else gap


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    answer = call()
    return time.perf_counter() - began, answer


def least_time(call: Callable[[], Any], budget: float, fewest: int = 3) -> float:
    """The minimum over repeats, which is the figure least disturbed by other work."""
    times = [timed(call)[0]]
    while sum(times) < budget or (len(times) < fewest and sum(times) < 4 * budget):
        times.append(timed(call)[0])
    return min(times)


def peak_bytes(call: Callable[[], Any]) -> int:
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def size_in_bytes(data: Sequence[Any]) -> int:
    def size(item: Any) -> int:
        if hasattr(item, "indices"):
            return item.data.nbytes + item.indices.nbytes
        return getattr(item, "nbytes", 0)

    return sum(map(size, data))


def _tuned(
    peer: Contender, data: Sequence[Any], truth: Answer, patience: float
) -> tuple[float, float, Callable[[], Any]]:
    """The gap, time and call at the loosest tolerance that agrees, or else at the closest."""
    calls = [partial(peer, *data)]
    if "tol" in inspect.signature(peer).parameters:
        calls = [partial(peer, *data, tol=tol) for tol in _TOLERANCES]
    trials = []
    for call in calls:
        seconds, answer = timed(call)
        trials.append((gap_between(truth, answer), seconds, call))
        if trials[-1][0] <= AGREEMENT or (trials[1:] and seconds > patience):
            break
    closest = min(gap for gap, _, _ in trials)
    enough = AGREEMENT if closest <= AGREEMENT else 2 * closest
    return next(trial for trial in trials if trial[0] <= enough)


def measure(work: Work, scale: float, seed: int, budget: float, absent: set[str]) -> Result:
    """Peers that are not installed are added to `absent`."""
    data = work.make(np.random.default_rng(seed), round(work.rows * scale))
    ours = partial(work.ours, *data)
    truth = ours()
    seconds, memory = least_time(ours, budget), peak_bytes(ours)
    entries = []
    for name, peer in work.peers.items():
        best = min((time for loose, time, *_ in entries if not loose), default=math.inf)
        try:
            gap, once, call = _tuned(peer, data, truth, 2 * best)
        except ImportError as error:
            absent.add(str(error.name))
            continue
        if gap <= _LOOSE_AGREEMENT:
            # Not the time of the trial, which may have taken in an import or a compile.
            repeated = least_time(call, budget)
            entries.append((gap > AGREEMENT, min(once, repeated), name, gap))
    if not entries:
        raise AssertionError(f"No peer agrees with our answer for {work.name}.")
    _, peer_seconds, peer_name, gap = min(entries)
    shape = max((item.shape for item in data if hasattr(item, "shape")), key=math.prod)
    size = size_in_bytes(data)
    return Result(
        work.name,
        " × ".join(f"{length:,}" for length in shape),
        seconds,
        peer_name,
        peer_seconds,
        gap,
        work.target,
        memory / size,
        size,
    )
