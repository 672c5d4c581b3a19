"""Findings by rules: the everyday path without a model, and the fallback with one."""

from collections.abc import Sequence

from rules.domain.findings import LogFinding
from rules.domain.logs import LogGroup
from rules.logs.classify.categories import Category
from rules.logs.classify.signatures import signature_of
from rules.logs.classify.unusual import Unusual

_MOST_FINDINGS = 5
_MOST_GROUPS = 20
_SUMMARY_LENGTH = 100
_UNKNOWN_SETBACK = 2.5
"""A group that does not say what failed yields to the next two that do, but not to a faint one far down."""


def findings_by_rules(unusual: Sequence[Unusual]) -> tuple[LogFinding, ...]:
    """The most telling findings. One service's groups that mean the same are one finding."""
    ids: dict[tuple[str, Category, str], list[str]] = {}
    for item in unusual[:_MOST_GROUPS]:
        ids.setdefault((item.group.service, *_meaning(item.group)), []).append(item.group.id)
    findings = [
        LogFinding(category=category, summary=summary, event_ids=tuple(cited), origin="rules")
        for (_, category, summary), cited in ids.items()
    ]
    ranked = sorted(
        enumerate(findings), key=lambda at: at[0] + _UNKNOWN_SETBACK * (at[1].category == "unknown")
    )
    return tuple(finding for _, finding in ranked[:_MOST_FINDINGS])


def example_of(group: LogGroup) -> str:
    """The text that stands for a group. A sample keeps the ports and causes that a template masks."""
    return group.samples[0].text if group.samples else group.template


def _meaning(group: LogGroup) -> tuple[Category, str]:
    if signature := signature_of(example_of(group)):
        return signature.category, signature.meaning
    words = " ".join(group.template.split()) or "an empty message"
    return "unknown", words if len(words) <= _SUMMARY_LENGTH else f"{words[: _SUMMARY_LENGTH - 1]}…"
