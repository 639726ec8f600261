"""The one imaging path: case to features, case to result."""
