"""What a signal is given, and what it gives."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rules.calls import CallGraph
from rules.citations import EvidenceItem
from rules.evidence import Evidence
from rules.logs.unusual import Unusual

WIDTH = 70


@dataclass(frozen=True)
class Scene:
    evidence: Evidence
    onset: float
    """As measured, or else the start time."""
    graph: CallGraph
    services: Collection[str]
    """Every service that metrics, traces or the call graph know."""
    unusual: Sequence[Unusual]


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
    """0 up to two standard deviations, which is noise, and towards 1 beyond."""
    return saturating(deviations - 2, 2)


def short(name: str, width: int = 30) -> str:
    return name if len(name) <= width else name[: width - 1] + "…"


def percent(part: float, whole: float) -> str:
    share = 100 * part / whole if whole else 0
    return f"{share:.0f}%" if share >= 10 or not share else f"{share:.1f}%"
