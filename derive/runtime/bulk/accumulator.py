"""Fitting from statistics that are gathered a batch at a time, with no rows kept.

A sum that no parameter enters is simply totalled. Any other is at most quadratic in a few columns,
so it is the same over a handful of stand-in rows with those columns' means and scatter.
"""

from __future__ import annotations

import copy
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from derive.runtime.bulk.moments import Moments
from derive.runtime.data.arguments import read_arguments
from derive.runtime.data.block import Block, ManyAtOnce, Merging
from derive.runtime.data.columns import Unbuilt
from derive.runtime.data.design import as_dense
from derive.runtime.data.inputs import Dataset, checked_data, sizes_of
from derive.runtime.data.labels import sorted_labels
from derive.runtime.data.rows import Rows
from derive.runtime.data.tables import matched_columns
from derive.runtime.errors import DataError
from derive.runtime.inference.fit import Fit
from derive.runtime.layout import layout_for
from derive.runtime.numeric.extended import Extended, rounded
from derive.runtime.search.solver import Request, Solver
from derive.runtime.search.values import read_values
from derive.runtime.spec import Array, Spec, Sums, Values

_NO_ROWS_KEPT = "An accumulator keeps no rows. Pass them as data=."
_PLAIN = ""  # stands for no weighting column


@dataclass(frozen=True)
class Sufficient:
    """What must be kept of the rows. A column is one of the data, or one that `features` gives."""

    columns: Sequence[str] = ()  # the sums that parameters enter are at most quadratic in these
    weighted_by: Mapping[str, int] = field(default_factory=dict)  # times one of these, to a power
    features: Callable[[Block], Values] | None = None
    statistics: Callable[..., Sums] | None = None
    totals: Sequence[str] = ()  # the statistics that are not such sums
    class_totals: Sequence[str] = ()  # likewise, with the classes along the first axis


class Accumulator:
    """Takes batches by `update` and other accumulators by `merge`, in any order, then fits."""

    def __init__(
        self, spec: Spec, sufficient: Sufficient, settings: Mapping[str, Any], missing: str
    ) -> None:
        self.spec, self.sufficient, self.settings = spec, sufficient, dict(settings)
        self.missing, self.dropped = missing, 0
        self._label = next((c.name for c in spec.data if c.structure == "label"), None)
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._headers: dict[str, list[str]] = {}
        self._widths: dict[str, tuple[int, ...]] = {}  # of the columns whose moments are kept
        self._moments: dict[tuple[str, Any], Moments] = {}  # by weighting column and class
        self._totals: dict[tuple[str, Any], Any] = {}  # by name and class

    @property
    def nobs(self) -> float:
        return math.fsum(float(m.total) for (by, _), m in self._moments.items() if by == _PLAIN)

    def update(self, *data: Any, weights: Any = None, **named: Any) -> Accumulator:
        """Take in a batch, given as to `fit`. A batch that is refused changes nothing."""
        names = [column.name for column in self.spec.data]
        if "weights" in names and len(data) <= names.index("weights"):
            named, weights = named | {"weights": weights}, None
        given = matched_columns(names, data, named, self._headers, None)
        batch = Accumulator(self.spec, self.sufficient, self.settings, self.missing)
        with np.errstate(all="ignore"):
            found = read_arguments(self.spec, given, weights, self.missing)
            batch.dropped = found.dropped
            if found.length:
                batch._read(checked_data(self.spec, found, self.settings, {}, False))
        return self.merge(batch)

    def _read(self, data: Dataset) -> None:
        rows, kept = data.rows, self.sufficient
        self._shapes = {name: column.shape[1:] for name, column in rows.columns.items()}
        self._headers = data.headers
        classes = data.classes[self._label].tolist() if self._label else [None]
        for block in rows.blocks():
            self._add(dict(self._moments_of(block, classes)), {})
        if kept.statistics and (kept.totals or kept.class_totals):
            sums = rows.changed(precise=_barely_varies(self.spec, rows)).totals(
                kept.statistics, (), 0
            )
            totals = {(name, None): sums[name] for name in kept.totals}
            for name in kept.class_totals:
                totals |= {(name, label): sums[name][at] for at, label in enumerate(classes)}
            self._add(
                {}, {k: v if isinstance(v, Merging) else Extended.of(v) for k, v in totals.items()}
            )

    def _moments_of(self, block: Block, classes: list[Any]) -> Iterator[tuple[Any, Moments]]:
        kept = self.sufficient
        found = {**block.data, **(kept.features(block) if kept.features else {})}
        # Plain columns of numbers are kept in any case, since starting values take their scale.
        flat = [c.name for c in self.spec.data if not c.axes and c.name not in kept.weighted_by]
        columns = {name: as_dense(found[name]) for name in (*kept.columns, *flat)}
        self._widths = {name: column.shape[1:] for name, column in columns.items()}
        parts = (column.reshape(block.length, -1) for column in columns.values())
        values = np.hstack([np.zeros((block.length, 0)), *parts])
        weights = np.ones(block.length) if block.weights is None else block.weights
        for by, power in {_PLAIN: 0, **kept.weighted_by}.items():
            own = weights * found[by] ** power if power else weights
            for at, label in enumerate(classes):
                members = (own != 0) & (block.data[self._label] == at if self._label else True)
                if members.any():
                    yield (by, label), Moments.of(values[members], own[members])

    def _add(self, moments: Mapping[Any, Moments], totals: Mapping[Any, Any]) -> None:
        own, sums = self._moments, self._totals
        self._moments = own | {k: own[k].joined(m) if k in own else m for k, m in moments.items()}
        self._totals = sums | {k: sums[k] + t if k in sums else t for k, t in totals.items()}

    def merge(self, other: Accumulator) -> Accumulator:
        """Take in all that `other` has taken in. `other` is left as it is."""
        if not isinstance(other, Accumulator) or _kind_of(other) != _kind_of(self):
            raise DataError(f"Only accumulators of {self.spec.name} with equal settings can merge.")
        for name, shape in other._shapes.items() if self._shapes else ():
            if shape != self._shapes[name]:
                raise DataError(f"{name} has {shape[0]} columns, but had {self._shapes[name][0]}.")
            headers = (part._headers.get(name) for part in (self, other))
            if shape and len({tuple(names) for names in headers if names}) > 1:
                raise DataError(f"{name} has other columns than before, or another order of them.")
        self._classes([*self._moments, *other._moments])
        self._shapes, self._widths = self._shapes or other._shapes, self._widths or other._widths
        self._headers = other._headers | self._headers
        self.dropped += other.dropped
        with np.errstate(all="ignore"):
            self._add(other._moments, other._totals)
        return self

    def __add__(self, other: Accumulator) -> Accumulator:
        return copy.copy(self).merge(other)

    def _classes(self, keys: list[tuple[str, Any]]) -> dict[str, Array]:
        try:
            return {self._label: sorted_labels(list({k[1] for k in keys}))} if self._label else {}
        except TypeError as error:
            raise DataError(f"The labels in {self._label} cannot be sorted: {error}.") from error

    def fit(
        self, *, start: Mapping[str, Any] | None = None, fixed: Mapping[str, Any] | None = None
    ) -> Fit:
        """The fit to all the rows so far. More can be taken in afterwards."""
        if not self._moments:
            raise DataError("The accumulator has no rows. Pass some to update().")
        with np.errstate(all="ignore"):
            classes = self._classes(list(self._moments))
            rows = self._rows(classes)
            data = Dataset(rows, classes, self.settings, self.dropped, None, self._headers)
            layout = layout_for(self.spec, tuple(rows.sizes.items()))
            begin = read_values(layout, start or {}, "start")
            request = Request(begin, read_values(layout, fixed or {}, "fixed"))
            solution = Solver(layout, data, request).solve()
            absent = {name: _NotKept(column) for name, column in rows.columns.items()}
            sealed = rows.changed(columns=absent)
            return Fit(layout, dataclasses.replace(data, rows=sealed), solution)

    def _rows(self, classes: Mapping[str, Array]) -> Rows:
        labels = classes[self._label].tolist() if self._label else [None]
        sets = {by: self._stand_ins(by, labels) for by, _ in self._moments}
        totals = {name: self._totals[name, None] for name in self.sufficient.totals}
        for name in self.sufficient.class_totals:
            totals[name] = np.stack([self._totals[name, label] for label in labels])
        found, weights = sets[_PLAIN]
        rows = StandIns(
            {},
            rounded(weights),
            len(weights),
            *sizes_of(self.spec, self._shapes, classes, self.settings),
        )
        rows.columns = {
            name: rounded(found[name])[:, int(rows.has_intercept(name)) :]
            if shape
            else rounded(found[name])
            for name, shape in self._shapes.items()
        }
        is_far_out = any(moments.is_far_out for moments in self._moments.values())
        return rows.changed(
            sufficient=self.sufficient, sets=sets, kept=totals, is_far_out=is_far_out
        )

    def _stand_ins(self, by: str, labels: list[Any]) -> tuple[Values, Array]:
        present = [(at, self._moments.get((by, label))) for at, label in enumerate(labels)]
        parts = [(at, *moments.stand_ins()) for at, moments in present if moments]
        values, weights = (np.concatenate([part[side] for part in parts]) for side in (1, 2))
        # What no quadratic sum reads only has to be there.
        columns = {name: np.ones((len(weights), *shape)) for name, shape in self._shapes.items()}
        start = 0
        for name, shape in self._widths.items():
            columns[name] = values[:, start : start + math.prod(shape)].reshape(-1, *shape)
            start += math.prod(shape)
        if self._label:
            columns[self._label] = np.concatenate([np.full(len(own), at) for at, _, own in parts])
        return columns, weights

    def __getstate__(self) -> dict[str, Any]:
        """The generated functions are found again through the model."""
        return {name: value for name, value in vars(self).items() if name != "sufficient"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        module = state["spec"].derivatives.__globals__
        vars(self).update(state, sufficient=module["accumulator"]().sufficient)

    def __repr__(self) -> str:
        return f"Accumulator({self.spec.name!r}, nobs={self.nobs:g})"


def _kind_of(accumulator: Accumulator) -> tuple[Any, ...]:
    spec = accumulator.spec
    return spec.derivatives.__code__.co_code, spec.name, spec.params, accumulator.settings


def _barely_varies(spec: Spec, rows: Rows) -> bool:
    """Whether statistics such as Σ log x will cancel, so that they need extended precision."""
    measured = (rows.columns[c.name] for c in spec.data if c.structure in ("entries", "simplex"))
    dense = (column for column in measured if isinstance(column, np.ndarray))
    return any(bool((c.std(axis=0) < 1e-2 * np.abs(c.mean(axis=0))).all()) for c in dense)


class _NotKept(Unbuilt):
    def __init__(self, column: Array) -> None:
        self.shape, self.dtype = column.shape, column.dtype

    def __getitem__(self, key: Any) -> Array:
        raise DataError(_NO_ROWS_KEPT)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        raise DataError(_NO_ROWS_KEPT)


@dataclass(eq=False)
class StandIns(Rows):
    """Rows that give the sums of those that were accumulated, and are good for nothing else."""

    sufficient: Sufficient = Sufficient()
    sets: Mapping[str, tuple[Values, Array]] = field(default_factory=dict)  # by weighting column
    kept: Mapping[str, Any] = field(default_factory=dict)
    is_far_out: bool = False

    @cached_property
    def n(self) -> Array:
        total = self.sets[_PLAIN][1].sum()
        return total if self.precise else rounded(total)

    def sample(self, length: int, extremes: bool = False) -> Rows:
        return self.changed(is_far_out=False) if self.is_far_out else self

    def totals(self, kernel: Callable[..., Sums], arguments: tuple[Array, ...], order: int) -> Any:
        def over(by: str, switched_on: bool) -> dict[str, Any]:
            stages = itertools.islice(
                kernel(self._stand_in(by, switched_on), *arguments), order + 1
            )
            return {name: value for stage in stages for name, value in stage.items()}

        kept = self.kept if kernel is self.sufficient.statistics else {}
        sums = over(_PLAIN, False) if self.sufficient.columns or not kept else {}
        for by in sorted(self.sets.keys() - {_PLAIN}):
            # A sum is linear in its weighting column, and one without it cancels exactly.
            on, off = over(by, True), over(by, False)
            added = (name for name in sums if not isinstance(sums[name], Merging))
            sums |= {name: sums[name] + (on[name] - off[name]) for name in added}
        return {name: v if self.precise else rounded(v) for name, v in {**sums, **kept}.items()}

    def _stand_in(self, by: str, switched_on: bool) -> Block:
        columns, weights = self.sets[by]
        columns = dict(columns)
        for name in self.sufficient.weighted_by:
            columns[name] = np.full(len(weights), float(switched_on and name == by))
        for name, basis in self.bases.items():
            first = int(self.has_intercept(name))
            whitened = (columns[name][:, first:] - basis.centre) @ basis.whitening
            columns[name] = np.concatenate([columns[name][:, :first], whitened], axis=1)
        if self.many:
            columns = {name: rounded(column)[:, None] for name, column in columns.items()}
        if self.many or not (self.precise or self.is_far_out):
            columns, weights = {n: rounded(c) for n, c in columns.items()}, rounded(weights)
        kind = ManyAtOnce if self.many else Block
        block = kind(columns, weights, len(weights), self.constants, self.sizes, self.slopes)
        block.hoisted = columns
        return block
