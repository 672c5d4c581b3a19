"""Sources of rollout history and migration state."""
