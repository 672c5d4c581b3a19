"""Text: redaction, names, and reading and writing times and figures."""
