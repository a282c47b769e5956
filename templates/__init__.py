"""The Jinja templates, each named after its output."""
