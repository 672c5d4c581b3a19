"""The ways to reach a backend: HTTP, processes, kubectl and files."""
