"""Sources of runbooks."""
