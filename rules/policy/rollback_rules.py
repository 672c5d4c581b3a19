"""Would going back be safe, and would it help?"""

from rules.domain.changes import release_of
from rules.domain.thresholds import Thresholds
from rules.measure.facts import Facts
from rules.measure.versions import serving_now
from rules.policy.check import RuleResult, failed, not_checked, passed, unknown
from rules.text.figures import against
from rules.text.times import clock, span


def deployments_complete(facts: Facts, _: Thresholds) -> RuleResult:
    source = facts.sources["deployments"]
    if source.complete:
        return passed("the deployment history is complete", source.status, "complete")
    if source.broken:
        text, remedy = "the deployment history could not be read in full", "Mend that source and look again."
    else:
        text = "no deployment history was given"
        remedy = "State it with --deployed-at, --deployed-version, --previous-version and --migration."
    return failed("deployments_incomplete", text, remedy, source.status, "complete")


def follows_deployment(facts: Facts, thresholds: Thresholds) -> RuleResult:
    related, onset = facts.timeline.related, facts.onset
    if onset is None or not (related or facts.sources["deployments"].complete):
        return not_checked("no onset and history to compare", thresholds.deployment_window)
    if related is None:
        text = f"no rollout was under way, or ended in the {span(thresholds.deployment_window)} before"
        remedy = "A rollback is unlikely to help: look at the suspects and nearby changes."
        return failed("no_related_deployment", text, remedy, None, thresholds.deployment_window)
    delay = onset - (related.finished or related.time)
    when = f"{span(delay)} after" if delay >= 1 else "during" if related.finished else "right at"
    what = (
        f"the stated deployment of {related.version}"
        if related.provenance == "option"
        else f"deployment {related.id}"
    )
    return passed(f"{when} {what}", delay, thresholds.deployment_window)


def has_good_version(facts: Facts, thresholds: Thresholds) -> RuleResult:
    timeline = facts.timeline
    if timeline.related is None:
        return not_checked("no deployment to undo")
    if timeline.target is None:
        stated = "Name one with --previous-version."
        remedy = (
            stated if timeline.related.provenance == "option" else "Fix forward, or pick a version by hand."
        )
        return failed(
            "no_rollback_target", f"no good version is known before {timeline.related.version}", remedy
        )
    version = timeline.target.version
    if stranger := _unlisted_predecessor(facts, thresholds):
        text = f"{stranger} served before {timeline.related.version}, and the deployment history lacks it"
        return failed("no_rollback_target", text, "Mend the history, or pick a version by hand.", stranger)
    if _is_back_on(version, facts, thresholds):
        text = f"the service is already on {version}, the last good version"
        fresh = timeline.latest and facts.window.end - timeline.latest.time < thresholds.min_observation
        remedy = "It has only just gone back: look again." if fresh else "Look for another cause."
        return failed("already_rolled_back", text, remedy, version)
    return passed(f"{version} served before and was not rolled back", version)


def _unlisted_predecessor(facts: Facts, thresholds: Thresholds) -> str | None:
    """It can be told only where the metrics name versions as the history does."""
    measured, related = facts.measured, facts.timeline.related
    if not (measured and related and release_of(related.version) in measured.versions):
        return None
    just_before = related.time - thresholds.recent
    listed = {release_of(one.version) for one in facts.timeline.history}
    then = {
        name
        for name, seen in measured.versions.items()
        if seen.first < just_before < seen.last + measured.step
    }
    return min(then) if then and not then & listed else None


def _is_back_on(version: str, facts: Facts, thresholds: Thresholds) -> bool:
    """By the history, unless metrics by version show otherwise."""
    timeline = facts.timeline
    by_history = timeline.serving is not None and timeline.serving.version == version
    served = facts.measured.versions if facts.measured else {}
    undone = {release_of(one.version) for one in timeline.since_target if one.version != version}
    if version not in served or release_of(version) in undone or not timeline.latest:
        return by_history
    serving = set(serving_now(served, thresholds))
    if not by_history:
        return serving == {version}
    settled = timeline.latest.status != "in_progress"
    lingering = any(
        served[bad].last > timeline.latest.time + thresholds.min_observation for bad in serving & undone
    )
    return not (settled and lingering)


def no_migration(facts: Facts, _: Thresholds) -> RuleResult:
    timeline, allowed = facts.timeline, "none or compatible"
    if running := timeline.running_migration:
        remedy = "Let it finish, then ask whether old code runs on the new schema."
        return failed("migration_running", f"a migration is running ({running})", remedy, "running", allowed)
    if timeline.target is None:
        return not_checked("no version to go back to", allowed)
    states = {one.migration: one for one in timeline.since_target}
    if one := states.get("breaking"):
        text = f"{one.version} has a migration that breaks {timeline.target.version}"
        return failed(
            "migration_breaking", text, "Fix forward, or undo the migration first.", "breaking", allowed
        )
    if one := states.get("unclassified"):
        remedy = f"If {timeline.target.version} runs on the new schema, add --migration compatible."
        return unknown(
            "migration_unknown", f"{one.version} has a migration: {one.migration_note}", remedy, allowed
        )
    if one := states.get("unknown"):
        text = f"nothing says whether {one.version} has a migration"
        remedy = "If it has none, add --migration none (or compatible)."
        return unknown("migration_unknown", text, remedy, allowed)
    state = "compatible" if "compatible" in states else "none"
    notes = "; ".join(sorted({one.migration_note for one in timeline.since_target} - {""}))
    return passed(f"migrations: {state}" + (f" ({notes})" if notes else ""), state, allowed)


def no_flag_change(facts: Facts, thresholds: Thresholds) -> RuleResult:
    if facts.related_flags:
        last = facts.related_flags[-1]
        text = f"flag {last.flag} changed at {clock(last.time)} UTC"
        remedy = (
            f"Setting {last.flag} back{f' to {last.old}' if last.old else ''} would show if it is the cause."
        )
        return failed("flag_changed", text, remedy, last.flag, thresholds.flag_window)
    if not facts.sources["flags"].complete or facts.onset is None:
        return not_checked("flags were not checked", thresholds.flag_window)
    return passed("no flag changed just before the onset", None, thresholds.flag_window)


def no_dependency_outage(facts: Facts, _: Thresholds) -> RuleResult:
    if facts.outages is None:
        return not_checked("dependencies were not checked")
    if not facts.outages:
        return passed("no dependency began to fail for other callers")
    name, sign = facts.outages[0].dependency, facts.outages[0].sign
    return failed("dependency_failing", f"its dependency {name} {sign}", f"Diagnose {name} first.", name)


def old_version_is_well(facts: Facts, thresholds: Thresholds) -> RuleResult:
    target = facts.timeline.target and release_of(facts.timeline.target.version)
    olds = facts.measured.old_versions if facts.measured else []
    # A replaced version that failed may simply be an earlier bad one. It matters only as the target.
    old = next((one for one in olds if one.serves or one.name == target), None)
    if old is None:
        return not_checked("no old version to compare with", thresholds.raised)
    if not old.worse_alike:
        return passed(f"{old.name} did not get worse alike", old.comparison.ratio, thresholds.raised)
    text = f"the old version {old.name} fails alike ({against(old.comparison)})"
    remedy = "Look for a cause that both versions share."
    return failed("old_version_failing", text, remedy, old.comparison.ratio, thresholds.raised)


def other_sources_answered(facts: Facts, thresholds: Thresholds) -> RuleResult:
    broken = [name for name in ("flags", "dependencies") if facts.sources[name].broken]
    missing = ", ".join(broken + [name for name in thresholds.require if not facts.sources[name].complete])
    if not missing:
        return passed("no source that could show a rival cause is missing")
    text = f"without {missing}, a rival cause cannot be ruled out"
    return failed("source_incomplete", text, f"Mend {missing}, or rule that out by hand.", missing)
