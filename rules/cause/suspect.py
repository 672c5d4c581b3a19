"""What the ranking gives."""

from rules.domain.base import Frozen


class Reason(Frozen):
    text: str
    """One short line in plain words."""
    evidence_ids: tuple[str, ...]


class Suspect(Frozen):
    """A service in which the fault may lie."""

    service: str
    reasons: tuple[Reason, ...]
    """Strongest first."""
