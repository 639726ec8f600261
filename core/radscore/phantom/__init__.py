"""Synthetic studies for the demo, tests and self-checks."""
