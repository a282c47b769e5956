"""Checking a hand derivation, line by line."""
