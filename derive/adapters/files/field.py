"""One column of a file: its cells as text, read as numbers or labels when asked."""

from __future__ import annotations

import contextlib
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from derive.adapters.files.arrow import kept, matches, pa, pc, to_numpy
from derive.adapters.files.source import Source, folded, quoted
from derive.adapters.files.spelling import (
    FALSE,
    MISSING,
    NUMBER,
    OTHER_MARK,
    SPACERS,
    TRUE,
    is_number,
    spelt,
)
from derive.runtime.errors import DataError
from derive.runtime.spec import Array

_SAMPLE_ROWS = 200
_SHORTEST_WORD = 4  # shorter labels are codes, in which case can matter: AA, Aa, aa
_EXACT = "Correct it, or pass --exact-labels to keep labels as they are."


def sample_of(cells: Any) -> list[str]:
    trimmed = (cell.strip() for cell in cells[:_SAMPLE_ROWS].to_pylist())
    return [cell for cell in trimmed if not spelt(cell, MISSING)]


@dataclass(eq=False)
class Field:
    name: str
    raw: Any  # an Arrow column of text
    rows: Array  # each cell's row in the file, from 1
    source: Source
    mark: str | None  # the decimal mark, or None where the file leaves it open

    @cached_property
    def cells(self) -> Any:
        return pc.utf8_trim_whitespace(self.raw)

    def text(self, at: int) -> str:
        return self.cells[int(at)].as_py()

    def fault(self, at: int, reason: str) -> DataError:
        content = f"holds {quoted(self.text(at))}" if self.text(at) else "is empty"
        place = f"{self.source}, row {self.rows[at]}, column {quoted(self.name)}"
        return DataError(f"{place} {content}{reason}")

    @cached_property
    def sample(self) -> list[str]:
        return sample_of(self.raw)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is meant as numbers, though some cells may be bad."""
        return 2 * sum(map(is_number, self.sample)) >= max(len(self.sample), 1)

    @cached_property
    def is_yes_or_no(self) -> bool:
        return bool(self.sample) and all(spelt(cell, f"{TRUE}|{FALSE}") for cell in self.sample)

    @cached_property
    def missing(self) -> Array:
        if self.is_numeric and not np.isnan(self.readable).any():
            return np.zeros(len(self.rows), bool)
        as_written = self.source.exact_labels and not self.is_numeric
        return matches(self.cells, "" if as_written else MISSING)

    @cached_property
    def readable(self) -> Array:
        """The cells as numbers, with NaN for each that is not one."""
        if self.mark == ".":
            with contextlib.suppress(pa.ArrowInvalid):
                return to_numpy(self.raw.cast(pa.float64()))
        values = np.full(len(self.cells), np.nan)
        if self.is_yes_or_no:
            values[matches(self.cells, TRUE)], values[matches(self.cells, FALSE)] = 1, 0
            return values
        mark = self.mark or "."
        valid = matches(self.cells, NUMBER[mark] if self.mark else "[-+]?[0-9]+")
        if valid.any():
            digits = kept(self.cells, valid)
            digits = pc.replace_substring_regex(digits, f"[{OTHER_MARK[mark]}{SPACERS}]", "")
            digits = pc.replace_substring(pc.replace_substring(digits, mark, "."), "−", "-")
            values[valid] = to_numpy(digits.cast(pa.float64()))
        return values

    def numbers(self) -> Array:
        if not (bad := np.isnan(self.readable)).any():
            return self.readable
        at = int(bad.argmax())
        if is_number(self.text(at)):
            cause = (
                f"but the decimal mark is {self.mark!r}"
                if self.mark
                else "whose mark may stand before decimals or between thousands"
            )
            raise self.fault(at, f", {cause}. Give the decimal mark: --decimal . or --decimal ,")
        if not self.is_numeric:
            advice = f'A column of categories needs a formula, as in "y ~ x + {self.name}".'
        elif at == 0 and not any(map(str.isdigit, self.text(at))):
            advice = f"If that row names columns or units, pass --header {self.rows[0]}."
        else:
            advice = "Correct the cell."
        raise self.fault(at, f", which is not a number. {advice}")

    def labels(self, as_text: bool = False) -> Array:
        """Numbers if every cell is one, so that 10 sorts after 9; otherwise text."""
        if self.is_numeric and not as_text:
            bad = np.isnan(self.readable)
            if bad.sum() == 1 and len(bad) > 3 and not self.source.exact_labels:
                raise self.fault(bad.argmax(), f", but every other label is a number. {_EXACT}")
            # Identifiers such as 007, and those too long for a float, stay text.
            distinct = pa.chunked_array([self.cells.unique()])
            if not bad.any() and not matches(distinct, "0[0-9]+|[0-9]{16,}|-?inf.*").any():
                return self.readable.astype(np.int64) if self.is_whole else self.readable
        encoded = self.cells.dictionary_encode().combine_chunks()
        texts = [unicodedata.normalize("NFC", text) for text in encoded.dictionary.to_pylist()]
        codes: Array = np.from_dlpack(encoded.indices)
        if not self.source.exact_labels:
            self._refuse_two_spellings(texts, codes)
        # Text of a fixed width sorts fastest, but one long label would widen every row.
        return np.array(texts, dtype=str if max(map(len, texts)) <= 32 else object)[codes]

    @property
    def is_whole(self) -> bool:
        values = self.readable[~np.isnan(self.readable)]
        return bool(np.all((values == np.floor(values)) & (np.abs(values) < 2**53)))

    def _refuse_two_spellings(self, texts: list[str], codes: Array) -> None:
        seen: dict[str, int] = {}
        for code, text in enumerate(texts):
            key = folded(text).rstrip(".")
            first = seen.setdefault(key, code)
            if texts[first] != text and (len(key) >= _SHORTEST_WORD or spelt(key, "yes|no")):
                rare, usual = sorted((first, code), key=lambda one: (codes == one).sum())
                reason = f", but other rows have {quoted(texts[usual])}. {_EXACT}"
                raise self.fault((codes == rare).argmax(), reason)
