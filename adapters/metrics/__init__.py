"""Sources of metrics: Prometheus, and tables that were exported to files."""
