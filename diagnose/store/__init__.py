"""Recordings, the history of runs, replay and scoring."""
