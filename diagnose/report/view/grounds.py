"""What the verdict rests on: the suspects, the rules that were checked, and what could not be read."""

from diagnose.report.view.model import CheckSummary
from rules.domain.assessment import IncidentAssessment
from rules.domain.verdict import Check, CheckGroup

_WORST_FIRST = ("fail", "unknown", "pass")


def cause_lines(a: IncidentAssessment) -> list[str]:
    if not a.suspects:
        return []
    first, *others = a.suspects
    name = f"{first.service} itself" if first.service == a.service_id else first.service
    name += f", on {first.instance}" if first.instance else ""
    lines = [f"{name}: {first.reasons[0].text}", *(reason.text for reason in first.reasons[1:2])]
    return [*lines, f"less likely: {', '.join(one.service for one in others)}"] if others else lines


def worse_neighbour(a: IncidentAssessment) -> list[str]:
    others = [one for one in a.suspects[:1] if one.service != a.service_id]
    return [f"watch {one.service}: {one.reasons[0].text}" for one in others]


def check_summaries(a: IncidentAssessment) -> tuple[CheckSummary, ...]:
    """Return the rules that bear on the verdict, by label, with those that did not pass first."""
    doubted = _doubted_groups(a)
    worst: dict[str, str] = {}
    for check in a.policy:
        if check.shown and not (check.status == "pass" and check.group in doubted):
            worst[check.label] = min(worst.get(check.label, "pass"), check.status, key=_WORST_FIRST.index)
    summaries = (CheckSummary(status, label) for label, status in worst.items())
    return tuple(sorted(summaries, key=lambda one: _WORST_FIRST.index(one.status)))


def _doubted_groups(a: IncidentAssessment) -> set[CheckGroup]:
    """Return the groups of rules whose ticks would contradict the rest of the report."""
    groups: set[CheckGroup] = set()
    if a.suspects and a.suspects[0].service != a.service_id:
        groups.add("rival")
    if "metrics" in a.incomplete_sources:
        groups.add("hold")
    return groups


def checks_by_action(a: IncidentAssessment) -> dict[str, tuple[Check, ...]]:
    actions = ("hold", "rollback") if a.recommended_action == "hold" else ("rollback", "hold")
    return {action: tuple(check for check in a.policy if check.guards == action) for action in actions}


def missing_lines(a: IncidentAssessment) -> list[str]:
    broken = {name: one for name, one in a.sources.items() if one.status in ("failed", "partial", "stale")}
    absent = [name for name in a.incomplete_sources if name not in broken]
    names_by_cause: dict[str, list[str]] = {}
    for name, one in broken.items():
        label = name if one.status == "failed" else f"{name} ({one.status})"
        names_by_cause.setdefault(one.cause, []).append(label)
    lines = [f"{', '.join(names)}: {cause}" for cause, names in names_by_cause.items()]
    return [*lines, f"not set up: {', '.join(absent)}"] if absent else lines
