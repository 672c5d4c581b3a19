"""From log lines to groups, and from groups to what is unusual."""
