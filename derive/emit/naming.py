"""Python names for whatever the user has named."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def identifier(name: str) -> str:
    """A plain ASCII identifier for any name: β gives beta, and lambda gives lambda_."""
    spelt = "".join(map(_spelt, unicodedata.normalize("NFKD", name)))
    spelt = re.sub(r"[^A-Za-z0-9]+", "_", spelt).strip("_") or "value"
    spelt = f"value_{spelt}" if spelt[0].isdigit() else spelt
    return spelt + "_" * (keyword.iskeyword(spelt) or spelt in ("l", "O", "I"))


def _spelt(character: str) -> str:
    words = unicodedata.name(character, "").split()
    if words[:1] != ["GREEK"]:
        return character
    letter = words[-1].lower().replace("lamda", "lambda")
    return letter.capitalize() if "CAPITAL" in words else letter


class Names:
    """The names that hold throughout a module: the user's own symbols, and its functions."""

    def __init__(self, reserved: Iterable[str], runtime_functions: Collection[str]) -> None:
        self.taken = {*reserved, *keyword.kwlist}
        self._runtime_functions = runtime_functions
        self._variables: dict[str, str] = {}

    def declared(self, name: str) -> str:
        """The variable for one of the user's own symbols."""
        if name not in self._variables:
            self._variables[name] = self._claim(identifier(name))
        return self._variables[name]

    def stem(self, name: str) -> str:
        """A user's symbol as part of a longer name."""
        return self.declared(name).rstrip("_")

    def function(self, wanted: str) -> str:
        """A top-level name, which the runtime below it in a standalone file must not have."""
        return self._claim(wanted + "_" * (wanted in self._runtime_functions))

    def _claim(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name
