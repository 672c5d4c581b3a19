"""From `diagnose.toml` and options to the sources and thresholds of one service."""
