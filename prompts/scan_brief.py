"""A scan in few enough words for a model's context."""

from prompts.brief import Brief, brief_of
from rules.domain.base import Frozen
from rules.domain.scan import ScanResult

_MAX_SERVICES = 20


class ScanBrief(Frozen):
    summary: str
    services: dict[str, str]
    """The worst anomaly of each service that has one, the likely origin first."""
    gaps: tuple[str, ...]
    assessment: Brief | None


def scan_brief_of(result: ScanResult) -> ScanBrief:
    return ScanBrief(
        summary=result.summary,
        services={one.service: one.summary for one in result.services[:_MAX_SERVICES]},
        gaps=result.gaps,
        assessment=brief_of(result.assessment) if result.assessment else None,
    )
