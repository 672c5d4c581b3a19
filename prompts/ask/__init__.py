"""The agent behind `diagnose ask`: its prompt, its input and its reply."""
