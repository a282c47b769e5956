"""Stable and special functions, linear algebra and extended precision."""
