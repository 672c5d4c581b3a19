"""A service's releases, migrations and flag changes, and which of them an onset follows."""
