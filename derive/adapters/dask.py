"""Dask arrays and data frames as a source of batches: one task a chunk, one reduction a pass."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from functools import partial, reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from derive.runtime.data.arguments import name_of
from derive.runtime.data.batches import Batch, Merge, Visit, merged_unless_none
from derive.runtime.data.passes import large_job
from derive.runtime.data.tables import Headed, frame_keys, plain_columns
from derive.runtime.errors import DataError

_FAN_IN = 8


class Chunks:
    """The arguments, cut at the same rows. Dask's current scheduler runs the tasks."""

    noun = "chunk"

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.single = {n: v for n, v in given.items() if np.isscalar(v)}
        columns = {name: values for name, values in given.items() if name not in self.single}
        self.headers = {}
        if not _are_aligned_frames(list(columns.values())):
            keys = {name: frame_keys(values) for name, values in columns.items()}
            self.headers = {name: list(found) for name, found in keys.items() if found}
            columns = _aligned_arrays(columns)
        pieces = [
            np.ravel(values.to_delayed()) if isinstance(values, da.Array) else values.to_delayed()
            for values in columns.values()
        ]
        self.parts = [dict(zip(columns, part, strict=True)) for part in zip(*pieces, strict=True)]

    def __iter__(self) -> Iterator[Batch]:
        return (_batch(self.single, self.headers, *dask.compute(part)) for part in self.parts)

    def fold(self, visit: Visit, merge: Merge) -> Any:
        # As a node of the graph, the work travels to each worker once, and not with every task.
        work = dask.delayed(partial(_visited, visit, self.single, self.headers), pure=False)
        task = dask.delayed(operator.call, pure=False)
        join = dask.delayed(partial(_joined, merge), pure=False)
        level = [task(work, number, part) for number, part in enumerate(self.parts)]
        while len(level) > 1:  # a fixed tree, so that the sums do not depend on the workers
            level = [join(*level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        with large_job() as job:
            (total,) = job.counted((node.compute() for node in level), 0)
        return total


def _batch(single: Batch, headers: Mapping[str, list[str]], part: Batch) -> Batch:
    return single | {n: Headed(v, headers[n]) if n in headers else v for n, v in part.items()}


def _visited(visit: Visit, single: Batch, headers: Any, number: int, part: Batch) -> Any:
    return visit(number, _batch(single, headers, part))


def _joined(merge: Merge, *results: Any) -> Any:
    return reduce(partial(merged_unless_none, merge), results)


def _are_aligned_frames(columns: list[Any]) -> bool:
    """Cut at the same index, so that partitions pair up without counting their rows first."""
    cuts = {getattr(values, "divisions", None) for values in columns}
    return len(cuts) == 1 and None not in cuts


def _aligned_arrays(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Each with whole rows in a chunk, and cut where the widest Dask collection is cut."""
    arrays = {}
    for name, values in columns.items():
        if hasattr(type(values), "divisions"):
            values = values.to_dask_array(lengths=True)
        elif not isinstance(values, da.Array):
            values = np.asanyarray(plain_columns({name: values})[0][name])
        elif np.isnan(values.shape).any():
            values = values.copy().compute_chunk_sizes()
        if values.ndim == 0:
            raise DataError(
                f"{name_of(name)} needs to be a plain number, or to have one value for each row."
            )
        arrays[name] = values
    spread = {name: array for name, array in arrays.items() if isinstance(array, da.Array)}
    first = max(spread, key=lambda name: spread[name].size)
    for name, array in arrays.items():
        if len(array) != len(arrays[first]):
            raise DataError(
                f"{name_of(name)} has {len(array)} rows, but {first} has {len(arrays[first])}."
            )
    cuts = spread[first].chunks[0]
    return {
        name: (da.rechunk if name in spread else da.from_array)(a, (cuts, *a.shape[1:]))
        for name, a in arrays.items()
    }
