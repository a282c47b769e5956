"""The plan as a derivation that a person can read."""
