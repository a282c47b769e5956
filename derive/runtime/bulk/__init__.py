"""Many groups at once, and statistics gathered a batch at a time."""
