"""From raw lines to log events."""
