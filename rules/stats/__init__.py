"""Change points and significance tests. They know nothing of services."""
