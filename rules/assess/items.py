"""Evidence items: each thing that a claim cites, in a form that can be checked by hand."""

from collections.abc import Iterable

from rules.domain.changes import Crash, Deployment, FlagChange
from rules.domain.citations import EvidenceItem
from rules.domain.logs import LogGroup
from rules.logs.classify.explain import example_of
from rules.logs.classify.unusual import Unusual
from rules.measure.counts import Comparison
from rules.measure.facts import Facts
from rules.text.figures import against, out_of
from rules.text.times import moment

MOST_ENDPOINTS = 20


def metric_items(facts: Facts) -> dict[str, EvidenceItem]:
    measured, rise = facts.measured, facts.rise
    if measured is None:
        return {}
    items = {"errors": _compared(facts, "all requests", measured.overall)}
    if rise and rise.versions:
        items["versions"] = _compared(facts, " against ".join(rise.versions), rise.comparison)
    elif rise and rise.comparison != measured.overall:
        items["rise"] = _compared(facts, "while it lasted", rise.comparison)
    for number, name in enumerate(list(measured.worse_endpoints)[:MOST_ENDPOINTS], 1):
        items[f"endpoint-{number}"] = _compared(facts, name, measured.worse_endpoints[name])
    return items


def _compared(facts: Facts, what: str, comparison: Comparison) -> EvidenceItem:
    now, usual = comparison.current, comparison.baseline
    return EvidenceItem(
        source="metrics",
        service=facts.service,
        text=f"{what}: {out_of(now)} failed, {against(comparison)} of {out_of(usual)}",
        time=moment(facts.onset or facts.window.start),
        values={
            "errors": now.errors,
            "requests": now.requests,
            "baseline_errors": usual.errors,
            "baseline_requests": usual.requests,
        },
    )


def deployment_item(one: Deployment) -> EvidenceItem:
    state = "" if one.status == "succeeded" else f" ({one.status.replace('_', ' ')})"
    return EvidenceItem(
        source="deployments",
        service=one.service,
        text=f"{one.service} deployed {one.version}{state}"
        + (", by the operator's word" if one.provenance == "option" else ""),
        time=moment(one.time) if one.time else None,
        values={"version": one.version, "status": one.status, "migration": one.migration}
        | ({"migration_note": one.migration_note} if one.migration_note else {}),
    )


def flag_item(change: FlagChange) -> EvidenceItem:
    how = f"{change.old or '?'} → {change.new}" if change.new else "changed"
    return EvidenceItem(
        source="flags",
        service=change.service,
        text=f"flag {change.flag} {how}",
        time=moment(change.time),
        values={"flag": change.flag, "old": change.old, "new": change.new},
    )


def crash_item(crash: Crash) -> EvidenceItem:
    text = f"{crash.service} crashed: {crash.reason}" + (f" ({crash.detail})" if crash.detail else "")
    return EvidenceItem(source="deployments", service=crash.service, text=text, time=moment(crash.time))


def log_items(groups: Iterable[LogGroup], unusual: Iterable[Unusual]) -> dict[str, EvidenceItem]:
    changes = {item.group.id: item for item in unusual}
    return {group.id: _log_item(group, changes.get(group.id)) for group in groups}


def _log_item(group: LogGroup, unusual: Unusual | None) -> EvidenceItem:
    sample = group.samples[0] if group.samples else None
    values: dict[str, float | str | None] = {"template": group.template, "level": group.level}
    if unusual:
        values |= {"before": unusual.before, "during": unusual.during, "change": unusual.change}
    return EvidenceItem(
        source="logs",
        service=group.service,
        text=example_of(group),
        time=moment(sample.time) if sample and sample.time else None,
        place=sample.place if sample else "",
        values=values,
        exception=group.exception,
    )
