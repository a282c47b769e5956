"""The data sets that the numbers in a worked example could describe, as in "8 heads in 10"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from derive.checker.readings import Reading
from derive.checker.truth import Truth

_NUMBER = r"(?<![\w.^_{])-?\d+(?:\.\d+)?"
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MAX_EXAMPLE_ROWS = 200


def examples(reading: Reading) -> Iterator[Reading]:
    """The reading on each data set that the numbers in the prose could describe."""
    truth = reading.truth
    if truth is None or truth.features:
        return
    prose = re.sub(r"\\[,; ]|\$", "", reading.uses.passage.prose)
    for value, word in enumerate(_NUMBER_WORDS):
        prose = re.sub(rf"(?i)\b{word}\b", str(value), prose)
    runs = re.findall(
        rf"{_NUMBER}(?:\s*(?:,|,? and)\s+{_NUMBER}|,{_NUMBER}){{2,}}(?!\s*,\s*\\)", prose
    )
    lists = [tuple(re.findall(_NUMBER, run)) for run in runs]
    numbers = list(dict.fromkeys(re.findall(_NUMBER, prose)))[:6]
    names = list(truth.problem.data)
    for columns in _data_sets(truth, lists, numbers):
        rows = len(columns[0])
        if 0 < rows <= _MAX_EXAMPLE_ROWS and len(columns) == len(names):
            sizes = tuple((i.axis.name, len(set(columns[0]))) for i in truth.labels.values())
            data = tuple(zip(names, columns, strict=True))
            yield replace(
                reading, layout=replace(reading.layout, rows=rows, sizes=sizes, data=data)
            )


def _data_sets(
    truth: Truth, lists: list[tuple[str, ...]], numbers: list[str]
) -> Iterator[tuple[tuple[str, ...], ...]]:
    counts = [int(n) for n in numbers if n.isdigit()]
    pairs = [(a, b) for a in counts for b in counts if a != b and a > 0]
    if truth.labels:
        for run in lists:
            if all(n.isdigit() and 0 < int(n) <= _MAX_EXAMPLE_ROWS for n in run):
                yield (tuple(str(k) for k, n in enumerate(run) for _ in range(int(n))),)
        return
    column = next(iter(truth.columns.values()))
    if len(truth.columns) == 2:
        yield from (((str(a),), (str(b),)) for a, b in pairs)
        return
    low, high = column.range[:2]
    yield from ((run,) for run in lists if all(low <= float(n) <= high for n in run))
    pairs = [(a, b) for a, b in pairs if b <= _MAX_EXAMPLE_ROWS]
    if column.integer and high == 1:
        pairs = [(a, b) for a, b in pairs if a <= _MAX_EXAMPLE_ROWS]
        yield from ((("1",) * a + ("0",) * (b - a),) for a, b in pairs if a < b)
        yield from ((("1",) * a + ("0",) * b,) for a, b in pairs)
    elif not lists and len(truth.params) == 1:  # a count of rows, with their total or mean
        for rows in (n for n in counts if 0 < n <= _MAX_EXAMPLE_ROWS):
            for number in (n for n in numbers if low < float(n) < high and n != str(rows)):
                yield ((number,) * rows,)
                if float(number) >= rows:
                    yield ((str(round(float(number) - rows + 1, 9)), *("1",) * (rows - 1)),)
