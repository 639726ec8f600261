"""All state of the service other than the received objects, in SQLite."""
