"""What a service's rollouts and migrations say about an onset."""
