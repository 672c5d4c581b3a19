"""An assessment cut down for a model's context, ours or an MCP client's. Its size has a bound."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice

from prompts.client.tokens import truncate
from rules.domain.assessment import IncidentAssessment
from rules.domain.base import Frozen
from rules.policy.check import Action

_MOST = 3
_MOST_ITEMS = 12
_TEXT_TOKENS = 180


class Brief(Frozen):
    service_id: str
    recommended_action: Action
    summary: str
    what_would_change: str
    rollback_allowed: bool
    rollback_target: str | None
    error_rate_ratio: float | None
    onset: datetime | None
    evidence_until: datetime
    suspects: tuple[str, ...]
    log_findings: tuple[str, ...]
    incomplete_sources: dict[str, str]
    evidence: dict[str, str]


def brief_of(a: IncidentAssessment) -> Brief:
    suspects, findings = a.suspects[:_MOST], a.log_findings[:_MOST]
    # What each claim rests on comes before the rest, which may be twenty endpoints.
    cited = [
        *a.evidence_ids[:2],
        *([a.related_deployment_id] if a.related_deployment_id else []),
        *(name for one in suspects for name in one.reasons[0].evidence_ids[:1]),
        *(one.event_ids[0] for one in findings),
        *(change.evidence_id for change in a.nearby_changes if change.kind == "flag"),
        *a.evidence,
    ]
    return Brief(
        service_id=a.service_id,
        recommended_action=a.recommended_action,
        summary=_short(a.summary),
        what_would_change=_short(a.what_would_change),
        rollback_allowed=a.rollback_allowed,
        rollback_target=a.rollback_target and _short(a.rollback_target),
        error_rate_ratio=a.error_rate_ratio,
        onset=a.onset,
        evidence_until=a.window.end,
        suspects=tuple(_short(f"{one.service}: {one.reasons[0].text}") for one in suspects),
        log_findings=tuple(_short(f"{one.category}: {one.summary} [{one.event_ids[0]}]") for one in findings),
        incomplete_sources={name: _short(a.sources[name].cause) for name in a.incomplete_sources},
        evidence=_items(a, cited),
    )


def _items(a: IncidentAssessment, names: Iterable[str]) -> dict[str, str]:
    known = (name for name in dict.fromkeys(names) if name in a.evidence and len(name) <= _TEXT_TOKENS)
    return {name: _short(a.evidence[name].text) for name in islice(known, _MOST_ITEMS)}


def _short(text: str) -> str:
    return truncate(" ".join(text.split()), _TEXT_TOKENS)
