"""`diagnose serve`: alerts and rollout gates over HTTP."""
