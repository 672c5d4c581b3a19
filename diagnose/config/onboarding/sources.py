"""Each source, in the words of `diagnose doctor`."""

from typing import Any

from diagnose.config.onboarding.probe import Probe
from rules.domain.evidence import Evidence
from rules.domain.results import ROLES, Available, Role, SourceResult, value_of
from rules.measure.counts import total
from rules.measure.coverage import Coverage, coverage_of
from rules.measure.facts import Facts
from rules.text.times import span

_ABSENT = {
    "metrics": Probe(status="warning", text="not set up, so every run escalates; give --prometheus URL"),
    "deployments": Probe(
        status="warning",
        text="not set up, so a rollback needs --deployed-at; give --kubernetes, --github or --argocd",
    ),
    "flags": Probe(status="off", text="not set up; --unleash or --launchdarkly"),
    "logs": Probe(status="off", text="not set up; --opensearch, --elasticsearch, --loki or --pod-logs"),
    "traces": Probe(status="off", text="not set up; --jaeger or --tempo"),
    "runbooks": Probe(status="off", text="not set up; --from DIR, with runbooks/*.md in it"),
}


def source_probes(evidence: Evidence, facts: Facts) -> dict[str, Probe]:
    found = _found(evidence, facts)
    # The call graph is optional, and worth a line only when its file is broken.
    names = [*ROLES, *(["dependencies"] if facts.sources["dependencies"].broken else [])]
    return {
        name: _probe(name, getattr(evidence, name), facts.sources[name], found.get(name, ""))
        for name in names
    }


def listing_probe(role: Role, reading: SourceResult[Any]) -> Probe:
    """With no service to ask about, all that was tried is the listing."""
    if isinstance(reading, Available):
        return Probe(status="warning", text="not tried: it lists no service")
    return _probe(role, reading, coverage_of(reading), "")


def _probe(name: str, reading: SourceResult[Any], coverage: Coverage, found: str) -> Probe:
    if coverage.status == "not_set_up":
        return _ABSENT[name]
    if coverage.status == "unused":
        return Probe(status="off", text=coverage.cause)
    kind = "" if coverage.status == "failed" else f"{coverage.status}: "
    return Probe(
        status="ok" if coverage.complete else "failed",
        text=found if coverage.complete else kind + coverage.cause,
        backend=reading.backend,
        seconds=reading.seconds,
        query=reading.query,
        note=reading.note if isinstance(reading, Available) else "",
        link=reading.link if isinstance(reading, Available) else "",
    )


def _found(evidence: Evidence, facts: Facts) -> dict[str, str]:
    """Enough for the user to see whether it is the right service's data."""
    window, latest = f"in {span(facts.window.end - facts.window.since)}", facts.timeline.latest
    counts = total(facts.measured.points if facts.measured else ())
    logs, traces = value_of(evidence.logs), value_of(evidence.traces)
    groups = [group for group in (logs.groups if logs else ()) if group.service == facts.service]
    events = sum(group.untimed + sum(count for _, count in group.counts) for group in groups)
    calls = sum(point.calls for call in (traces.calls if traces else ()) for point in call.points)
    return {
        "metrics": f"{_count(counts.requests, 'request')}, {_count(counts.errors, 'error')} {window}",
        "deployments": f"the latest is {latest.version}" if latest else "none of this service",
        "flags": f"{_count(len(facts.flags), 'change')} {window}",
        "logs": f"{_count(events, 'event')} {window}",
        "traces": f"{_count(calls, 'call')} sampled {window}",
        "runbooks": _count(len(value_of(evidence.runbooks) or ()), "section"),
    }


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"
