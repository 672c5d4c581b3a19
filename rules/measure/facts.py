from rules.policy.facts import Facts
from rules.policy.facts import facts_of as measure

__all__ = ["Facts", "measure"]
