"""Span trees, and the call graph."""
