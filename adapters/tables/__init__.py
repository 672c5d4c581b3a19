"""Reads tables as people export them: CSV, TSV and JSON, in any locale."""
