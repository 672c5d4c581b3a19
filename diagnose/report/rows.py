"""What the screen and the Markdown say about an assessment, as labelled rows of plain text."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from rules.changes.stated import OPERATOR
from rules.domain.assessment import IncidentAssessment
from rules.domain.findings import LogFinding
from rules.domain.verdict import Check
from rules.stats.comparison import Counts
from rules.text.figures import out_of, percent
from rules.text.times import clock, span

MARKS = {"pass": "✓", "fail": "✗", "unknown": "?"}
NO_BREAK = "\N{NO-BREAK SPACE}"
NEXT = "next"
BARS = "▁▂▃▄▅▆▇█"


class Row(NamedTuple):
    label: str
    lines: Sequence[str]
    clip: bool = False
    """A long line is cut, not wrapped: it is an excerpt, and the JSON has all of it."""


def headline(a: IncidentAssessment) -> str:
    versions = (
        f"{a.current_version} → {a.rollback_target}"
        if a.recommended_action == "rollback"
        else a.current_version
    )
    return "  ".join(filter(None, [a.service_id, versions]))


def verdict_rows(a: IncidentAssessment, now: float, narrow: bool = False) -> list[Row]:
    """All that is known before the model has answered."""
    rows = [
        Row("errors", _errors(a, narrow), clip=True),
        Row("worst", _worst(a), clip=True),
        Row("policy", ["  ".join(_policy(a))]),
        Row("cause", _suspects(a), clip=True),
        Row("changes", _changes(a), clip=True),
        Row(
            "before",
            [f"{one.time:%Y-%m-%d} {one.run_id}: {one.ended}" for one in a.similar_incidents],
            clip=True,
        ),
        Row("notes", _notes(a)),
        Row("MISSING", _missing(a)),
        Row(NEXT, a.next_steps),
        Row("runbook", _runbook(a), clip=True),
        Row("window", [_window(a, now)]),
    ]
    if a.reason.endswith("_incomplete"):
        rows.sort(key=lambda row: row.label != "MISSING")
    return [row for row in rows if row.lines]


def log_rows(a: IncidentAssessment, most: int) -> list[Row]:
    if not a.log_findings:
        quiet = a.sources["logs"].status == "complete"
        return [Row("logs", ["nothing new or surging"])] if quiet else []
    shown = a.log_findings[:most]
    more = a.log_groups_left_out + sum(len(finding.event_ids) for finding in a.log_findings[most:])
    heading = f"{_reader(a)}; not used for the verdict" + (f"; {more} more left out" if more else "")
    return [Row("logs", [heading, *(line for one in shown for line in _finding(a, one))], clip=True)]


def detail_rows(a: IncidentAssessment) -> list[Row]:
    """Enough to check the verdict by hand."""
    rows = [Row("rules", [f"{MARKS[check.status]} {check.rule}: {check.text}" for check in a.policy])]
    for name, source in a.sources.items():
        state = f"{source.status.replace('_', ' ')}" + (
            f", {source.backend}, {source.seconds:.2f} s" * bool(source.backend)
        )
        rows.append(Row(name[:9], list(filter(None, [state, source.note, source.query, source.link]))))
    reasons = [f"{s.service}: {r.text} [{', '.join(r.evidence_ids)}]" for s in a.suspects for r in s.reasons]
    items = [
        f"{name}: {item.text}" + (f" ({item.place})" if item.place else "")
        for name, item in a.evidence.items()
    ]
    rows += [Row("suspects", reasons), Row("evidence", items)]
    rows += [Row("runbook", [a.runbook.place, *a.runbook.text.split("\n")])] if a.runbook else []
    return [row for row in rows if row.lines]


def _clock(time: datetime) -> str:
    return clock(time.timestamp())


def _errors(a: IncidentAssessment, narrow: bool) -> list[str]:
    if not (a.counts and a.chart):
        return []
    now, usual = (
        Counts(a.counts.errors, a.counts.requests),
        Counts(a.counts.baseline_errors, a.counts.baseline_requests),
    )
    # The scale reaches well past the threshold, so that noise looks flat.
    top = max([rate or 0.0 for rate in a.chart.rates] + [12 * usual.rate, 0.001])
    bars = "".join(
        " " if rate is None else BARS[int(rate / top * (len(BARS) - 0.5))] for rate in a.chart.rates
    )
    before = f"{percent(usual.rate)} → " if usual.exposure else ""
    figures = f"{before}{percent(now.rate)} ({out_of(now)})"
    lines = [figures, bars] if narrow else [f"{bars}  {figures}"]
    marked = a.evidence.get(a.related_deployment_id or "")
    if marked and marked.time and marked.time >= a.chart.since:
        place = min(len(bars) - 1, int((marked.time - a.chart.since).total_seconds() / a.chart.step_seconds))
        lines.append(f"{' ' * place}▲ {marked.values['version']} at {_clock(marked.time)}")
    return lines


def _worst(a: IncidentAssessment) -> list[str]:
    parts = []
    for number, endpoint in enumerate(a.affected_endpoints[:2], 1):
        if f"endpoint-{number}" not in a.evidence:
            break
        values = a.evidence[f"endpoint-{number}"].values
        counts = Counts(float(values["errors"] or 0), float(values["requests"] or 0))
        parts.append(f"{endpoint} {percent(counts.rate)} ({counts.events:,.0f})")
    more = len(a.affected_endpoints) - len(parts)
    return [" · ".join([*parts, *([f"{more} more"] if more else [])])] if parts else []


def _policy(a: IncidentAssessment) -> Iterator[str]:
    shown = [check for check in a.policy if check.shown]
    for label in dict.fromkeys(check.label for check in shown):
        status = _worst_status([check for check in shown if check.label == label])
        yield f"{MARKS[status]} {label}".replace(" ", NO_BREAK)


def _worst_status(checks: list[Check]) -> str:
    return min((check.status for check in checks), key=["fail", "unknown", "pass"].index)


def _suspects(a: IncidentAssessment) -> list[str]:
    if not a.suspects:
        return []
    first, *others = a.suspects
    name = f"{first.service} itself" if first.service == a.service_id else first.service
    lines = [f"{name}: {first.reasons[0].text}", *(reason.text for reason in first.reasons[1:2])]
    return [*lines, f"less likely: {', '.join(one.service for one in others)}"] if others else lines


def _changes(a: IncidentAssessment) -> list[str]:
    if a.recommended_action != "escalate":
        return []
    pivot = a.onset or a.window.end
    nearest = sorted(a.nearby_changes, key=lambda change: abs(change.time - pivot))[:3]
    lines = [f"{change.time:%H:%M:%S} {change.text}" for change in a.nearby_changes if change in nearest]
    more = len(a.nearby_changes) - len(lines)
    return [*lines, f"and {more} more; -v lists them"] if more else lines


def _notes(a: IncidentAssessment) -> list[str]:
    """Those that bear on the verdict. `--verbose` has the rest."""
    migration = next(check for check in a.policy if check.rule == "no_migration")
    stated = [migration.text] if migration.status == "pass" and OPERATOR in migration.text else []
    return [
        *(f"{name}: {a.sources[name].note}" for name in ("metrics", "deployments") if a.sources[name].note),
        *stated,
    ]


def _missing(a: IncidentAssessment) -> list[str]:
    broken = {name: one for name, one in a.sources.items() if one.status in ("failed", "partial", "stale")}
    absent = [name for name in a.incomplete_sources if name not in broken]
    lines = [
        f"{name}{'' if one.status == 'failed' else f' ({one.status})'}: {one.cause}"
        for name, one in broken.items()
    ]
    return [*lines, f"not set up: {', '.join(absent)}"] if absent else lines


def _runbook(a: IncidentAssessment) -> list[str]:
    return [a.runbook.place, " ".join(a.runbook.text.split())] if a.runbook else []


def _window(a: IncidentAssessment, now: float) -> str:
    start, end = a.window.start, a.window.end
    time = "%H:%M:%S" if (end - start).total_seconds() < 300 else "%H:%M"
    until = end.strftime(time if start.date() == end.date() else f"%Y-%m-%d {time}")
    age = now - end.timestamp()
    ago = f", {span(age)} ago" if age >= 60 else ", in the future: see --timezone" * (age < -60)
    return f"{start:%Y-%m-%d {time}} to {until} UTC{ago} · run {a.run_id}"


def _reader(a: IncidentAssessment) -> str:
    if a.log_findings[0].origin == "model":
        return f"read by {a.model_calls[-1].model}"
    return (
        f"by rules (model: {a.model_calls[-1].validation.replace('_', ' ')})" if a.model_calls else "by rules"
    )


def _finding(a: IncidentAssessment, finding: LogFinding) -> Iterator[str]:
    """With the line that it cites, because a valid id does not prove a summary."""
    items = [a.evidence[name] for name in finding.event_ids]
    count = sum(float(item.values.get("during") or 0) for item in items)
    change = {"new": "new", "surging": "surging"}.get(str(items[0].values.get("change")), "(no baseline)")
    where = "" if items[0].service == a.service_id else f" in {items[0].service}"
    yield f"{finding.category}: {count:,.0f} {change}{where} · {finding.summary}"
    yield f"  {finding.event_ids[0]}  {items[0].text}"
