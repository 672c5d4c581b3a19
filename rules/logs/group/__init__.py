"""From log events to groups with one template each."""
