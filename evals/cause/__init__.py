"""Scores the ranking of suspects, and what each of its signals adds."""
