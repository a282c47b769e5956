"""Checked inputs, and passes over blocks of rows from any source."""
