"""The one HTTP layer: credentials, limits, retries and what each failure means."""
