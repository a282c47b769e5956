"""What a user writes: domains, the statement of a model, and its translation to the IR."""
