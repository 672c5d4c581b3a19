"""Everything that the policy may know."""

from typing import NamedTuple

from rules.domain.changes import Crash, FlagChange, Rollouts
from rules.domain.evidence import Evidence
from rules.domain.results import ROLES, Available, value_of
from rules.domain.thresholds import Thresholds
from rules.domain.window import Window
from rules.measure.coverage import Coverage, coverage_of, finished, metrics_coverage
from rules.measure.errors import Measured, measure_traffic
from rules.measure.neighbours import Neighbourhood, Outage
from rules.measure.rise import Rise
from rules.measure.timeline import Timeline, flags_before, flags_of, history_of, timeline_of
from rules.measure.traffic import Traffic, traffic_of
from rules.traces.call_graph import CallGraph
from rules.traces.summary import began_to_fail, call_graph


class Facts(NamedTuple):
    service: str
    window: Window
    sources: dict[str, Coverage]
    measured: Measured | None
    timeline: Timeline
    crashes: list[Crash]
    flags: list[FlagChange]
    related_flags: list[FlagChange]
    dependencies: list[str]
    outages: list[Outage] | None
    """None where there was nothing to tell by."""

    @property
    def rise(self) -> Rise | None:
        return self.measured.rise if self.measured else None

    @property
    def onset(self) -> float | None:
        return self.measured.spell.onset if self.measured and self.measured.spell else None


def measure(evidence: Evidence, thresholds: Thresholds) -> Facts:
    service, window = evidence.service, evidence.window
    rollouts = value_of(evidence.deployments) or Rollouts(())
    history = history_of(rollouts, service, window.end)
    traffic = {one.service: finished(one, window) for one in traffic_of(value_of(evidence.metrics))}
    traffic = {name: one for name, one in traffic.items() if one.series}
    deployed = [one.version for one in history if one.status != "failed"]
    measured = measure_traffic(traffic[service], deployed, window, thresholds) if service in traffic else None
    spell = measured.spell if measured else None
    timeline = timeline_of(history, rollouts.running_migration, spell, thresholds)
    flags = flags_of(value_of(evidence.flags) or (), service, window.end)
    traces = value_of(evidence.traces)
    graph = CallGraph([*(value_of(evidence.dependencies) or ()), *(call_graph(traces) if traces else ())])
    return Facts(
        service=service,
        window=window,
        sources=_sources(evidence, measured, thresholds),
        measured=measured,
        timeline=timeline,
        crashes=[
            crash for crash in rollouts.crashes if crash.service == service and crash.time <= window.end
        ],
        flags=flags,
        related_flags=flags_before(flags, spell, thresholds) if spell else [],
        dependencies=graph.dependencies(service),
        outages=_outages(evidence, graph, traffic, measured.rise if measured else None, timeline, thresholds),
    )


def _sources(evidence: Evidence, measured: Measured | None, thresholds: Thresholds) -> dict[str, Coverage]:
    sources = {name: coverage_of(getattr(evidence, name)) for name in (*ROLES, "dependencies")}
    if sources["metrics"].complete:
        window = evidence.window
        points, step = (measured.points, measured.step) if measured else ((), window.resolution)
        since = measured.spell.onset if measured and measured.spell else window.start
        sources["metrics"] = metrics_coverage(points, step, since, window.end, thresholds)
    return sources


def _outages(
    evidence: Evidence,
    graph: CallGraph,
    traffic: dict[str, Traffic],
    rise: Rise | None,
    timeline: Timeline,
    thresholds: Thresholds,
) -> list[Outage] | None:
    if rise is None:
        return None
    traces = value_of(evidence.traces)
    failing = set(began_to_fail(traces, rise.spell.onset)) if traces else set()
    rollout = timeline.related.time if timeline.related else rise.spell.onset
    around = Neighbourhood(evidence.service, graph, traffic, failing)
    outages = around.outages(rise, rollout, evidence.window, thresholds)
    dependencies = graph.dependencies(evidence.service)
    could_tell = any(name in traffic for name in dependencies) or (
        isinstance(evidence.traces, Available) and dependencies
    )
    return outages if outages or could_tell else None
