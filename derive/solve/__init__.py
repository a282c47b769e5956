"""From a problem to its plan: derivatives, closed forms, and what is left to iteration."""
