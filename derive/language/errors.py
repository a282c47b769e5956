"""The error for a model that cannot be compiled."""


class ModelError(ValueError):
    """The likelihood, as stated, cannot be compiled. The message quotes the cause."""
