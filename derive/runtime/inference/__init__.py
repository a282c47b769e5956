"""The result of a fit, and all that can be asked of it."""
