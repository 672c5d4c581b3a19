"""Readers of a repository: the commits of a release, and whether it holds a migration."""
