"""Measurements of speed, accuracy and coverage, which the docs report."""
