"""The ways in which a fit is refused."""


class FitError(ValueError):
    """No estimate is returned. The message names the cause and the next step."""


class DataError(FitError):
    """The data are missing, of the wrong shape, or outside their domain."""


class NoMaximumError(FitError):
    """The likelihood has no regular maximum on these data."""


class NotIdentifiedError(FitError):
    """Many values of the parameters fit equally well."""


class ConvergenceError(FitError):
    """No maximum could be verified."""


class NoSupportError(ConvergenceError):
    """No values were found at which every row has a positive density."""
