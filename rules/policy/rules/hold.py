"""Has a hold been earned? Nothing may have got worse, and the release must have been seen to serve."""

from rules.detect.anomaly import Anomaly
from rules.domain.anomaly import AnomalySignal
from rules.domain.changes import Deployment, release_of
from rules.domain.series import Signal
from rules.domain.verdict import Reason
from rules.policy import neighbours
from rules.policy.facts import Facts
from rules.policy.rule import RuleGroup, RuleResult, failed, not_checked, passed, unknown, unsettled
from rules.policy.rules.rollback_target import FIX_THE_SOURCE
from rules.policy.wording import describe, describe_with_time
from rules.text.times import clock, span

HOLD = RuleGroup("hold")
_REASONS: dict[AnomalySignal, Reason] = {
    "errors": "high_error_rate",
    "latency": "latency_regression",
    "latency_p99": "latency_regression",
    "rejections": "requests_rejected",
    "successes": "traffic_vanished",
    "restarts": "crash_loop",
    "reporting": "not_reporting",
}


@HOLD.rule("metrics_complete", "fresh metrics")
def metrics_complete(facts: Facts) -> RuleResult:
    source, step, longest = (
        facts.sources["metrics"],
        facts.detector.traffic.step,
        facts.thresholds.deployment_window,
    )
    if not source.complete:
        state = {"failed": "could not be read", "partial": "are partial", "stale": "are stale"}
        text = f"metrics {state.get(source.status, 'were not given')}, so health cannot be told"
        remedy = FIX_THE_SOURCE if source.broken else "Give --prometheus URL, or a metrics.csv."
        result = failed("metrics_incomplete", text, remedy, source.status, "complete")
        return result._replace(settled=source.status != "stale")
    if step > max(longest, facts.thresholds.baseline / 4):
        text = f"the metrics come in steps of {span(step)}, too coarse to judge a release by"
        return failed("steps_too_coarse", text, f"Give steps of {span(longest)} or less.", step, longest)
    return passed("metrics are complete and fresh", source.status, "complete")


def objection(anomaly: Anomaly, facts: Facts) -> RuleResult:
    """How an anomaly stands in the way of a hold."""
    t, text = facts.thresholds, describe_with_time(anomaly, facts.window.end)
    figures = anomaly.factor, anomaly.criteria.least_factor
    if not anomaly.going_on:
        remedy = f"It counts as recovered at {clock(anomaly.recovers_at)} UTC, if it does not come back."
        return unsettled("not_recovered", f"not yet recovered: {text}", remedy, *figures)
    if anomaly.doubt:
        return unsettled("too_early", f"too early to be sure: {text}", "Ask again, or use --wait.", *figures)
    reason = _REASONS[anomaly.signal]
    if anomaly.signal == "errors" and anomaly.labels:
        dead = "endpoint" in anomaly.labels and anomaly.current >= t.dead_endpoint_rate
        reason = "instance_failing" if anomaly.is_local else "dead_endpoint" if dead else reason
    return failed(reason, text, f"It counts as recovered after {span(t.recovery)} of usual values.", *figures)


def _without(facts: Facts, signals: tuple[AnomalySignal, ...], needs: Signal | None, well: str) -> RuleResult:
    if anomaly := next((one for one in facts.anomalies if one.signal in signals), None):
        return objection(anomaly, facts)
    if needs and not facts.detector.traffic.has(needs):
        return not_checked(f"the metrics do not show {signals[0]}")
    return passed(well)


@HOLD.rule("errors_are_usual", "errors")
def errors_are_usual(facts: Facts) -> RuleResult:
    return _without(facts, ("errors",), "requests", "no slice fails more than usual")


@HOLD.rule("latency_is_usual", "latency")
def latency_is_usual(facts: Facts) -> RuleResult:
    return _without(facts, ("latency", "latency_p99"), "latency", "no slice is slower than usual")


@HOLD.rule("requests_are_accepted", "4xx")
def requests_are_accepted(facts: Facts) -> RuleResult:
    return _without(facts, ("rejections",), "rejected", "rejections have not replaced successes")


@HOLD.rule("traffic_flows", "traffic")
def traffic_flows(facts: Facts) -> RuleResult:
    traffic = facts.detector.traffic
    if traffic.times and not any(traffic.whole.column(lambda cell: cell.requests)):
        return failed(
            "traffic_vanished", "no request was served in the whole window", "Only traffic can show health."
        )
    return _without(facts, ("successes",), "requests", "successful requests have not fallen away")


@HOLD.rule("stays_up", "stays up", quiet=True)
def stays_up(facts: Facts) -> RuleResult:
    return _without(facts, ("restarts", "reporting"), None, "it is not seen to restart or fall silent")


@HOLD.rule("callers_are_well", "callers", quiet=True)
def callers_are_well(facts: Facts) -> RuleResult:
    theirs, latest = next(neighbours.failing_callers(facts), None), facts.timeline.latest
    if not (theirs and latest):
        return passed("no caller began to fail at the release")
    text = f"its caller {theirs.service} began to fail at {latest.version}: {describe(theirs)}"
    result = failed("callers_failing", text, "Check what the release answers to that caller.", theirs.service)
    return result._replace(settled=theirs.going_on and theirs.seconds > facts.thresholds.recent)


@HOLD.rule("release_started", "release started", quiet=True)
def release_started(facts: Facts) -> RuleResult:
    history, gate = facts.timeline.history, facts.thresholds.gate
    last = history[-1] if history else None
    wanted = facts.system.evidence.gate.version
    if gate and facts.sources["deployments"].broken:
        text = "without the deployment history, these figures may describe the old version"
        return unknown("deployments_incomplete", text, FIX_THE_SOURCE)
    if (
        gate
        and wanted
        and not (last and _is_named(last.version, wanted))
        and wanted not in facts.detector.versions.serving
    ):
        return unsettled(
            "too_early", f"too early to say: no source shows {wanted} yet", "Wait for its rollout."
        )
    if last and last.stuck and last.status != "rolled_back":
        return failed(
            "release_failed",
            f"the release of {last.version} is stuck: {last.stuck}",
            "Fix or undo that release.",
        )
    if gate and last and last.status in ("failed", "rolled_back"):
        state = "failed" if last.status == "failed" else "was rolled back"
        return failed(
            "release_failed", f"the release of {last.version} {state}", "Fix it, and release again."
        )
    if gate and not (last or wanted or facts.system.evidence.gate.waiting_since):
        remedy = "Connect a source of deployments, state it with --deployed-at, or use --wait."
        return failed("no_release", "there is no release to judge", remedy)
    return passed("no release is known to have failed")


def _is_named(version: str, wanted: str) -> bool:
    """Whether a version is the one that a pipeline names, perhaps by its image or a longer commit id."""
    version, tag = release_of(version), wanted.rpartition(":")[2]
    shorter, longer = sorted((version.removeprefix("v"), tag.removeprefix("v")), key=len)
    return (
        wanted == version
        or shorter == longer
        or (len(shorter) >= 7 and shorter.isalnum() and longer.startswith(shorter))
    )


@HOLD.rule("observed_long_enough", "seen long enough")
def observed_long_enough(facts: Facts) -> RuleResult:
    traffic, latest, t = facts.detector.traffic, facts.timeline.latest, facts.thresholds
    if not traffic.times:
        return not_checked("there are no metrics", t.min_observation)

    def too_early(why: str, seconds: float) -> RuleResult:
        advice = "wait longer" if t.gate else "ask again, or use --wait"
        remedy = f"It takes {span(t.min_observation)} of finished intervals: {advice}."
        return unsettled("too_early", f"too early to say: {why}", remedy, seconds, t.min_observation)

    if (covered := traffic.end - traffic.times[0]) < t.min_observation:
        return too_early(f"the metrics cover only {span(covered)}", covered)
    name, since, version = _observed(facts)
    if not name:
        return not_checked("no deployment is known", t.min_observation)
    if since is None:
        return too_early(f"{name} has not yet been seen serving", 0)
    rates = traffic.rates("errors", traffic.select({"version": version} if version else {}))
    requests = rates.unweighted_total(rates.between(since)).exposure
    first = next((time for time in traffic.times if time >= since), traffic.end)
    seconds = traffic.end - first if requests else 0.0
    if seconds < t.min_observation:
        return too_early(
            f"{name} has been seen for only {span(seconds)}"
            if seconds
            else f"{name} has not yet been seen serving",
            seconds,
        )
    if t.gate and requests < t.min_gate_requests:
        return too_early(f"{name} has served only {requests:,.0f} requests", seconds)
    if t.gate and latest and not version and facts.timeline.releases.rollout(latest).until > facts.window.end:
        return too_early(f"{name} is still rolling out", seconds)
    return passed(f"{name} has been seen for {span(seconds)}", seconds, t.min_observation)


def _observed(facts: Facts) -> tuple[str, float | None, str]:
    """What is judged, since when it has served, and the version label that shows it apart, if one does."""
    latest, gate, versions = facts.timeline.latest, facts.system.evidence.gate, facts.detector.versions
    if gate.version in versions.serving and not (latest and _is_named(latest.version, gate.version)):
        return gate.version, versions.served[gate.version].since, gate.version
    # The pipeline's release may not have reached the source yet, so an old one does not vouch for it.
    old = latest is None or latest.time < facts.detector.context.earliest_onset
    if gate.waiting_since and old and not gate.version:
        return "the service", gate.waiting_since, ""
    return (latest.version, *_began_to_serve(latest, facts)) if latest else ("", None, "")


def _began_to_serve(latest: Deployment, facts: Facts) -> tuple[float | None, str]:
    versions = facts.detector.versions
    if served := versions.served.get(latest.version):
        return max(latest.time, served.since), latest.version
    # If the metrics name versions as the history does, this one would show among them.
    older = {one.version for one in facts.timeline.history} - {release_of(latest.version)}
    absent = versions.served and versions.served.keys() <= older and latest.time >= facts.window.since
    if absent and latest.status != "rolled_back":
        return None, ""
    # Under another name, such as a pod template's hash, it is the one that came with the rollout.
    newest = versions.serving[-1] if versions.serving else ""
    if (
        newest
        and versions.served[newest].since >= latest.time - facts.thresholds.clock_skew >= facts.window.since
    ):
        return max(latest.time, versions.served[newest].since), newest
    crashes = (one for one in facts.system.rollouts.crashes if one.service == facts.service)
    crashing = latest.status == "in_progress" and any(one.time >= latest.time for one in crashes)
    return None if crashing else latest.finished or latest.time, ""


@HOLD.rule("has_baseline", "fresh metrics", quiet=True)
def has_baseline(facts: Facts) -> RuleResult:
    if not facts.detector.traffic.times:
        return not_checked("there are no metrics")
    latest, window, t = facts.timeline.latest, facts.window, facts.thresholds
    rates = facts.detector.traffic.whole_rates("errors")
    # What followed a recent deployment cannot vouch for it.
    recent = latest and latest.time >= window.start - t.deployment_window
    requests = rates.total(rates.between(until=latest.time if latest and recent else window.start)).exposure
    compared = facts.onset is not None or len(facts.detector.versions.serving) > 1
    if requests or compared or rates.total(rates.between()).events < t.min_errors:
        return passed("there is a baseline, or no errors that need one", requests)
    text = f"there are errors, and no metrics before {clock(rates.times[0])} UTC to compare with"
    result = unknown("no_baseline", text, "Give earlier metrics, or a later --start-time.")
    return result._replace(settled=rates.end - rates.times[0] >= t.min_observation)
