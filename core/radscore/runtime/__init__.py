"""The executor and the step cache."""
