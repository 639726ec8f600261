"""Built-in recipes and versioned bundles."""
