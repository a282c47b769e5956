"""The error for a model that cannot be compiled."""

import textwrap


class ModelError(ValueError):
    """The likelihood, as stated, cannot be compiled. The message quotes the cause."""


def quoted(term: object) -> str:
    return textwrap.shorten(str(term), 200, placeholder=" ...")


def unsupported(term: object, reason: str = "") -> ModelError:
    reason = reason or f"{type(term).__name__} is not supported."
    return ModelError(f"The term {quoted(term)} cannot be compiled: {reason}")
