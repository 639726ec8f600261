"""The tests and regressions of a study."""
