"""The shipped estimators. `make derive` writes every other file here."""
