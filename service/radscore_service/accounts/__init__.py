"""Who may use the console and the REST API, and how they prove it."""
