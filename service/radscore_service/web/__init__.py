"""The console, the REST API, the health check and the metrics."""
