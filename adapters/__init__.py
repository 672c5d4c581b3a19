"""The outside world, read into the types of `rules`. Adapters decide nothing."""
