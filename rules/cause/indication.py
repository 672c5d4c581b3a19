"""What a ranking signal returns."""

from typing import NamedTuple

from rules.cause.weights import IndicationKind
from rules.domain.citations import EvidenceItem


class Indication(NamedTuple):
    """One observation that speaks against a service."""

    kind: IndicationKind
    service: str
    size: float
    text: str
    cites: tuple[str | EvidenceItem, ...]
    """Ids of log groups and deployments, and new items, which the ranking numbers."""
    explains: tuple[str, ...] = ()
    """The services whose symptoms this would explain."""
    instance: str = ""


def saturating(amount: float, half: float) -> float:
    """A value from 0 to 1, which is one half where `amount` is `half`."""
    return amount / (amount + half) if amount > 0 else 0.0


def between(least: float, share: float) -> float:
    """A value from `least` to 1, as `share` goes from 0 to 1."""
    return least + (1 - least) * min(1.0, max(0.0, share))
