"""What a signal gives."""

from typing import NamedTuple

from rules.domain.citations import EvidenceItem


class Clue(NamedTuple):
    service: str
    strength: float
    """From 0 to 1. It orders the suspects, and is not a probability."""
    text: str
    cites: tuple[str | EvidenceItem, ...]
    """Ids of log groups and deployments, and new items, which the ranking numbers."""
    victims: tuple[str, ...] = ()
    """The callers whose trouble this would explain."""


def saturating(amount: float, half: float) -> float:
    """From 0 to 1, and one half at `half`: ten events say much more than one, a thousand little more."""
    return amount / (amount + half) if amount > 0 else 0.0


def clearness(deviations: float) -> float:
    """0 up to two standard deviations, which is noise, one half at three, and towards 1 beyond."""
    return saturating(deviations - 2, 1)


def short(name: str, width: int = 30) -> str:
    return name if len(name) <= width else name[: width - 1] + "…"
