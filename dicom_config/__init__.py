"""Site configuration, sequence rules and codes."""
