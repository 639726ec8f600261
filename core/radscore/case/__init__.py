"""Which stacks and segments a model takes, or why it does not apply."""
