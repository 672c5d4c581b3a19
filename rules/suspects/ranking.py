"""Suspects, best first."""

from collections.abc import Sequence
from dataclasses import dataclass

from rules.citations import EvidenceItem
from rules.evidence import Evidence
from rules.suspects.suspect import Suspect


@dataclass(frozen=True)
class Ranking:
    suspects: tuple[Suspect, ...]
    items: dict[str, EvidenceItem]
    """Everything cited, except log groups and deployments, which have ids of their own."""


def rank_suspects(evidence: Evidence, onset: float | None, unusual: Sequence[object]) -> Ranking:
    return Ranking((), {})
