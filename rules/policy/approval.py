"""Whether an assessment still justifies a rollback. Each function gives the rule that refuses, or nothing."""

from rules.domain.changes import Rollouts
from rules.domain.results import SourceResult, value_of
from rules.domain.thresholds import Thresholds
from rules.measure.coverage import coverage_of
from rules.measure.facts import Facts
from rules.measure.timeline import history_of, timeline_of
from rules.policy.rollback_rules import no_migration
from rules.text.times import span

FRESH_SECONDS = 600


def too_old(evidence_end: float, now: float) -> str:
    if now - evidence_end < FRESH_SECONDS:
        return ""
    return (
        f"stale_assessment: it is {span(now - evidence_end)} old, over {span(FRESH_SECONDS)}; diagnose again"
    )


def changed_since(facts: Facts, new_look: SourceResult[Rollouts], now: float, thresholds: Thresholds) -> str:
    rollouts, coverage = value_of(new_look), coverage_of(new_look)
    if rollouts is None or not coverage.complete:
        return f"no_new_look: the deployments cannot be checked again ({coverage.cause})"
    history = history_of(rollouts, facts.service, now + thresholds.clock_skew)
    spell = facts.measured.spell if facts.measured else None
    was, timeline = facts.timeline, timeline_of(history, rollouts.running_migration, spell, thresholds)
    serving = timeline.serving
    if not (
        serving and was.serving and (serving.id, serving.version) == (was.serving.id, was.serving.version)
    ):
        return (
            f"version_changed: {serving.version if serving else 'nothing'} was deployed since; diagnose again"
        )
    if not (timeline.target and was.target and timeline.target.version == was.target.version):
        return "target_changed: the version to go back to is no longer the same; diagnose again"
    ruling = no_migration(facts._replace(timeline=timeline), thresholds)
    return f"{ruling.reason}: {ruling.text}" if ruling.reason else ""
