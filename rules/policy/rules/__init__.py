"""The rules, one module for each group. A new rule is one definition in its group's module."""
