"""The symbols of a page: names as letters, and a letter for each index, none of them twice."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from sympy import Expr

from derive.algebra import typeset as ts
from derive.algebra.ir import Axis, Index, Kind, Tensor
from derive.algebra.typeset import Math

Accent = Callable[[Math], Math]


class Symbols:
    """`vectors` are the axes that matrix notation hides; by default, those subscripted by j."""

    def __init__(self, vectors: Iterable[Axis] | None = None) -> None:
        self._vectors = None if vectors is None else set(vectors)
        self.taken: set[str] = set()  # the model's own names, as spelt and as printed
        self._spelt: set[str] = set()
        self.from_zero: set[Axis] = set()  # axes whose entries the model picks out by number
        self._depth = 0
        self.letters: dict[Index, str] = {}
        self.accents: dict[Tensor, Accent] = {}

    def declare(self, names: Iterable[str]) -> None:
        for name in names:
            self._spelt.add(name)
            self.taken |= {name, ts.letter_of(name)[0]}

    def is_vector(self, axis: Axis) -> bool:
        return axis.letter == "j" if self._vectors is None else axis in self._vectors

    def spare(self, *candidates: str) -> str:
        """The first of `candidates` that the model does not use."""
        numbered = (f"{candidates[0]}{number}" for number in range(1, len(self.taken) + 2))
        return next(name for name in (*candidates, *numbered) if name not in self.taken)

    @property
    def row(self) -> Math:
        letters = [letter for letter in "isot" if letter not in self.taken] or [self.spare("i")]
        return ts.word(letters[max(self._depth - 1, 0) % len(letters)])

    @contextmanager
    def over_rows(self) -> Iterator[None]:
        """The inside of a sum over rows, which within another such sum takes another letter."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def index(self, index: Index) -> Math:
        if index.label:
            return self.name(index.label, [self.row])
        if index.position:
            return ts.verbatim(str(index.number))
        if index not in self.letters:
            used = {*self.letters.values(), self.row.text}
            preferred = "jlmrtuvabc" if self.is_vector(index.axis) else "khcmtuvabg"
            self.letters[index] = self.spare(*(c for c in preferred if c not in used), "ι")
        return ts.word(self.letters[index])

    def count(self, *classes: Index) -> Math:
        return self.name(self.spare("n", "N", "m"), [self.index(k) for k in classes])

    def leaf(self, tensor: Tensor, indices: Sequence[Index], power: Expr = 1) -> Math:
        """An entry of a parameter or of data. A row of the matrix X is the vector x."""
        name = tensor.name
        is_matrix = tensor.kind is Kind.DATA and len(tensor.axes) == 1 and len(name) == 1
        if is_matrix and name.lower() not in self._spelt:
            name = name.lower()
        subscripts = [self.row] * tensor.per_row + [self.index(index) for index in indices]
        return self.name(name, subscripts, power, self.accents.get(tensor))

    def is_square(self, name: str) -> bool:
        """Whether `name` is σ², and not the second of several σ."""
        others = (ts.letter_of(other) for other in self._spelt if other != name)
        return name in ("sigma2", "σ2") and {("σ", ""), ("σ", "1"), ("σ", "2")}.isdisjoint(others)

    def name(
        self,
        name: str,
        subscripts: Sequence[Math] = (),
        power: Expr = 1,
        accent: Accent | None = None,
    ) -> Math:
        letter, suffix = ts.letter_of(name)
        if any(other != name and ts.letter_of(other) == (letter, suffix) for other in self._spelt):
            letter, suffix = name, ""
        if self.is_square(name):
            suffix, power = "", 2 * power
        base = accent(ts.word(letter)) if accent else ts.word(letter)
        own = (
            [ts.verbatim(d) for d in suffix]
            if suffix.isdigit()
            else [ts.word(suffix)] * bool(suffix)
        )
        entry = ts.subscripted(base, [*own, *subscripts])
        if suffix and not suffix.isdigit():  # Unicode has too few subscripts for V_max
            spelt = ts.subscripted(ts.verbatim(f"{base.text}_{suffix}"), subscripts)
            entry = Math(spelt.text, entry.latex)
        return entry if power == 1 else ts.raised(entry, ts.verbatim(str(power)))
