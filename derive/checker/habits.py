"""What a section's letters are used for, as far as parsing needs to know."""

from __future__ import annotations

import re
from dataclasses import dataclass

from derive.checker import vocabulary as words
from derive.checker.lexer import Token

_SCRIPTS = r"(?: [_^] \{[^{}]*\}| ')*"
_LETTER = r"(?<!\S)([^\W\d]+)"


@dataclass(frozen=True)
class Habits:
    indices: frozenset[str] = frozenset("ijklcCnNK")  # other subscripts are part of a name
    counters: frozenset[str] = frozenset()  # the t of θ^(t+1)
    functions: frozenset[str] = frozenset()  # defined with arguments
    values: frozenset[str] = frozenset()  # seen with no bracket after them


def habits_of(clauses: list[list[Token]], earlier: Habits) -> Habits:
    """The habits of a section. Indices and functions carry over from earlier ones."""
    spelt = [" ".join(token.text for token in clause) for clause in clauses]
    equations = [text for text in spelt if re.search(r" (:?=|∝|←) ", " " + text)]
    everything = "\n".join(spelt)
    counters = set(re.findall(r"[_^] \{ (?:\( )?(\w) \+ 1 (?:\) )?\} :?[=←]", everything))
    counters |= set(re.findall(r"\^ \{ \( ([t]) - 1 \) \}", everything))
    indices = set()
    for lower, upper in re.findall(r"(?:sum|prod) _ \{ ([^{}]*)\}(?: \^ \{ (\w) \})?", everything):
        indices |= {*re.findall(r"(?:^|, )([^\W\d]) ", lower), upper}
    for letter in "abdhmprstuvqDM":
        bases = re.findall(
            rf"(\w) (?:\}} )?_ \{{ (?:\w (?:, )?)?{letter} (?:, )?(?:\w )?\}}", everything
        )
        paired = re.search(rf"_ \{{ [ijk] (?:, )?{letter} \}}", everything)
        indices |= {letter} if len(set(bases)) > 1 or paired else set()
    head = (
        rf"^(?:hat \{{ )?{_LETTER}(?: \}})?{_SCRIPTS} \( (?:[^\W\d]+{_SCRIPTS} (?:[,;|] )?)+\) :?="
    )
    functions = {name for text in equations for name in re.findall(head, text)}
    values = {
        match[1]
        for text in equations
        for match in re.finditer(rf"{_LETTER}({_SCRIPTS})( \(| \[)?", text)
        if not match[3] or (match[1] in words.FUNCTION_LETTERS and "^ { 2" in match[2])
    }
    return Habits(
        earlier.indices | indices,
        frozenset(counters) | (earlier.counters - indices),
        earlier.functions | functions,
        frozenset(values),
    )
