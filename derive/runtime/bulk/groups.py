"""One fit for each group of rows: together where that can be verified, and otherwise singly."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.runtime.bulk.lockstep import Lockstep, lockstep_maxima
from derive.runtime.bulk.segments import Segments
from derive.runtime.data.inputs import Dataset, read_data
from derive.runtime.errors import DataError, FitError
from derive.runtime.layout import Layout, layout_for
from derive.runtime.spec import Array, Column, Spec, Values

_FEWEST_FOR_LOCKSTEP = 4
_LOCKSTEP_ROWS = 20_000  # taken together, so that temporaries stay in cache
_MOST_LOCKSTEP_ENTRIES = 24


@dataclass(frozen=True)
class GroupFits:
    """Arrays with the sorted groups along their first axis. A refused group is NaN."""

    groups: Array
    params: Values
    stderr: Values
    loglik: Array
    nobs: Array
    status: Array  # "maximum", "boundary", or the reason why the group was refused

    def __len__(self) -> int:
        return len(self.groups)

    def __repr__(self) -> str:
        refused = int((~self.ok).sum())
        return f"GroupFits({len(self)} groups, {refused} refused; {', '.join(self.params)})"

    @property
    def ok(self) -> Array:
        """Whether each group has an estimate."""
        return ~np.isnan(self.loglik)


class Grouping:
    """The user's arguments, and which of their rows each group has.

    `single(data, weights)` is the ordinary fit, with the user's other arguments.
    """

    def __init__(
        self,
        spec: Spec,
        data: Sequence[Any],
        weights: Any,
        settings: Mapping[str, Any],
        by: Any,
        missing: str,
        single: Callable[[list[Any], Any], Any],
    ) -> None:
        self.spec, self.settings, self.missing, self.single = spec, settings, missing, single
        self.groups, self.codes = _read_groups(spec, by)
        names = [*(column.name for column in spec.data), "weights"]
        self.arguments = [
            _sliceable(name, given, len(self.codes))
            for name, given in zip(names, [*data, weights], strict=True)
        ]
        self.order = np.argsort(self.codes, kind="stable")
        self.ends = np.concatenate([[0], np.bincount(self.codes).cumsum()])

    def _members(self, first: int, last: int) -> Array:
        return self.order[self.ends[first] : self.ends[last]]

    def _taken(self, members: Array) -> tuple[list[Any], Any]:
        *data, weights = (a[members] if np.ndim(a) else a for a in self.arguments)
        return data, weights

    def _read(self, members: Array) -> Dataset:
        data, weights = self._taken(members)
        given = {column.name: values for column, values in zip(self.spec.data, data, strict=True)}
        return read_data(self.spec, given, weights, self.settings, self.missing)

    def _sound_spans(self, first: int, last: int) -> Iterator[Array]:
        """The rows of those groups whose data are in order, found by halving."""
        members = self._members(first, last)
        try:
            self._read(members)
        except DataError:
            if last - first > 1:
                middle = (first + last) // 2
                yield from self._sound_spans(first, middle)
                yield from self._sound_spans(middle, last)
        else:
            yield members

    def _sound_rows(self) -> tuple[Dataset, Array]:
        """The checked rows, sorted by group, and the group of each."""
        members = self.order
        try:
            dataset = self._read(members)
        except DataError:
            spans = list(self._sound_spans(0, len(self.groups)))
            # If no group can be read, the fault is the call's: report it by the user's own rows.
            members = np.concatenate(spans) if spans else np.arange(len(self.codes))
            dataset = self._read(members)
        return dataset, self.codes[members if dataset.kept is None else members[dataset.kept]]

    def fit(self, fixed_for: Callable[[Layout], Values], together: bool) -> GroupFits:
        dataset, codes = self._sound_rows()
        layout, count = layout_for(self.spec, tuple(dataset.rows.sizes.items())), len(self.groups)
        params, stderr = (
            {name: np.full((count, *shape), np.nan) for name, shape in layout.shapes.items()}
            for _ in range(2)
        )
        status = np.full(count, "", object)
        nobs = np.bincount(codes, dataset.rows.weights, count).astype(float)
        fits = GroupFits(self.groups, params, stderr, np.full(count, np.nan), nobs, status)
        prior = self.spec.prior
        has_prior = bool(prior and (not prior.strength or dataset.rows.constants[prior.strength]))
        solver = Lockstep(layout, fixed_for(layout), has_prior)
        if together and solver.applies and layout.size <= _MOST_LOCKSTEP_ENTRIES:
            _fit_together(solver, dataset, codes, fits)
        for at in np.flatnonzero(status == "").tolist():
            self._fit_singly(at, dataset, fits)
        return dataclasses.replace(fits, status=status.astype(str))

    def _fit_singly(self, at: int, whole: Dataset, fits: GroupFits) -> None:
        members = self._members(at, at + 1)
        try:
            fit = self.single(*self._taken(members))
            errors = fit.stderr
        except FitError as error:
            reason = re.sub(
                r"(?<=\b[Rr]ow )\d+", lambda row: _user_row(members, row[0]), str(error)
            )
            fits.status[at] = f"{type(error).__name__}: {reason}"
            return
        fits.loglik[at], fits.status[at] = fit.loglik, fit.status
        for param in self.spec.params:
            name, shape = param.name, fits.params[param.name].shape[1:]
            places: list[Array] = [np.arange(size) for size in shape]
            if np.shape(fit.params[name]) != shape:  # the classes that the group lacks stay NaN
                own = self._read(members).classes
                for label in (c for c in self.spec.data if c.structure == "label"):
                    present = np.searchsorted(whole.classes[label.name], own[label.name])
                    pairs = zip(param.axes, places, strict=True)
                    places = [present if axis in label.axes else every for axis, every in pairs]
            cells = (at, *np.ix_(*places))
            fits.params[name][cells], fits.stderr[name][cells] = fit.params[name], errors[name]


def _user_row(members: Array, row: str) -> str:
    return str(members[int(row)]) if int(row) < len(members) else row


def _read_groups(spec: Spec, by: Any) -> tuple[Array, Array]:
    """The sorted labels and each row's place among them, with the checks of any other labels."""
    column = Column("by", axes=["groups"], structure="label")
    reader = Spec("groups", [column], [], spec.derivatives, spec.log_density)
    try:
        dataset = read_data(reader, {"by": by}, None, {})
    except DataError as error:
        raise DataError(str(error).replace('pass missing="drop"', "give it a label")) from None
    return dataset.classes["by"], np.asarray(dataset.rows.columns["by"])


def _sliceable(name: str, given: Any, length: int) -> Any:
    if hasattr(given, "tocsr"):
        array = given.tocsr()
    else:
        try:
            array = np.asanyarray(given)
        except ValueError as error:
            raise DataError(f"{name} is not a rectangular array.") from error
        if array.dtype.kind in "US" and isinstance(given, list | tuple):
            array = np.array(given, object)  # keeps a NaN among strings
    if array.ndim and array.shape[0] != length:
        raise DataError(f"{name} has {array.shape[0]} rows, but by has {length}.")
    return array if array.ndim else given


def _fit_together(solver: Lockstep, dataset: Dataset, codes: Array, fits: GroupFits) -> None:
    """Fill in the groups whose maxima the lockstep climb verifies."""
    rows, layout = dataset.rows, solver.layout
    if not all(isinstance(column, np.ndarray) for column in rows.columns.values()):
        return
    lengths = np.bincount(codes)
    present = np.flatnonzero(lengths)
    ends = lengths.cumsum()
    for places in np.split(present, np.flatnonzero(np.diff(ends[present] // _LOCKSTEP_ROWS)) + 1):
        if len(places) < _FEWEST_FOR_LOCKSTEP:
            continue
        part = slice(ends[places[0]] - lengths[places[0]], ends[places[-1]])
        columns = {n: np.ascontiguousarray(c[part].T, float) for n, c in rows.columns.items()}
        for name in filter(rows.has_intercept, columns):
            columns[name] = np.vstack([np.ones(part.stop - part.start), columns[name]])
        weights = None if rows.weights is None else np.asarray(rows.weights[part], float)
        peaks = lockstep_maxima(solver, Segments(columns, weights, lengths[places], rows.constants))
        done = places[peaks.verified]
        fits.loglik[done] = peaks.loglik[peaks.verified]
        fits.status[done] = "boundary" if solver.on_edge else "maximum"
        for table, entries in ((fits.params, peaks.vector), (fits.stderr, peaks.stderr)):
            for name, span in layout.spans.items():
                found = entries[span, peaks.verified].T
                table[name][done] = found.reshape(len(done), *layout.shapes[name])
