"""Index notation with symbolic sizes: normal form, stable rewrites and derivatives."""
