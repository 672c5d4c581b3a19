"""What a signal gives."""

from typing import NamedTuple

from rules.citations import EvidenceItem


class Clue(NamedTuple):
    service: str
    strength: float
    """From 0 to 1. It orders the suspects, and is not a probability."""
    text: str
    cites: tuple[str | EvidenceItem, ...]
    """Ids of log groups and deployments, and new items, which the ranking numbers."""
