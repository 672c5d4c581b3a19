"""Sends a request to the Messages API, with a deadline and one retry, and validates the reply."""
