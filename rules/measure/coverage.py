from rules.policy.coverage import Coverage, coverage_of

__all__ = ["Coverage", "coverage_of"]
