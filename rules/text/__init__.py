"""Redaction, and reading and writing times and figures."""
