"""Ranks the commits of a release against errors. It has no part in the verdict."""
