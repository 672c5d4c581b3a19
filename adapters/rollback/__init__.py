"""Executors: the only code with an effect. No reader imports this package."""
