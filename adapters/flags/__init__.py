"""Sources of feature flag changes."""
