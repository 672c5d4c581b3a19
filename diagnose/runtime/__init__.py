"""The transitions, grants and budgets that every run follows."""
