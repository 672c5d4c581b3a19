"""Sources of request and error counts."""
