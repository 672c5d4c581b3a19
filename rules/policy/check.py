from rules.domain.verdict import Action

__all__ = ["Action"]
