"""Is it safe to leave the service alone?"""

from collections.abc import Callable
from functools import wraps

from rules.domain.changes import Deployment, release_of
from rules.domain.thresholds import Thresholds
from rules.measure.counts import before, between, total
from rules.measure.errors import Measured
from rules.measure.facts import Facts
from rules.measure.onset import Spell
from rules.policy.check import Figure, Reason, RuleResult, failed, not_checked, passed, unknown
from rules.text.figures import against, percent
from rules.text.times import clock, span


def metrics_complete(facts: Facts, _: Thresholds) -> RuleResult:
    source = facts.sources["metrics"]
    if source.complete:
        return passed("metrics are complete and fresh", source.status, "complete")
    state = {"failed": "could not be read", "partial": "are partial", "stale": "are stale"}
    text = f"metrics {state.get(source.status, 'were not given')}, so health cannot be told"
    remedy = (
        "Mend that source and look again." if source.broken else "Give --prometheus URL, or a metrics.csv."
    )
    return failed("metrics_incomplete", text, remedy, source.status, "complete")


def _of_the_metrics(
    rule: Callable[[Measured, Facts, Thresholds], RuleResult],
) -> Callable[[Facts, Thresholds], RuleResult]:
    @wraps(rule)
    def applied(facts: Facts, thresholds: Thresholds) -> RuleResult:
        return (
            rule(facts.measured, facts, thresholds) if facts.measured else not_checked("there are no metrics")
        )

    return applied


def _trouble(
    reason: Reason, text: str, spell: Spell, thresholds: Thresholds, value: Figure, limit: Figure
) -> RuleResult:
    remedy = f"It counts as recovered after {span(thresholds.recovery)} without that."
    if spell.going_on:
        return failed(reason, text, remedy, value, limit)
    return failed(
        "not_recovered", f"not yet recovered: until {clock(spell.ended)} UTC, {text}", remedy, value, limit
    )


@_of_the_metrics
def no_recent_rise(measured: Measured, facts: Facts, thresholds: Thresholds) -> RuleResult:
    rise = measured.rise
    if rise is None or not rise.is_real(thresholds):
        return passed("no real rise past the threshold", None, thresholds.recovery)
    quiet = facts.window.end - rise.spell.ended
    if quiet > thresholds.recovery and not rise.spell.going_on:
        return passed(f"the rise ended {span(quiet)} ago", quiet, thresholds.recovery)
    text = f"errors {'are' if rise.spell.going_on else 'were'} {against(rise.comparison)}"
    return _trouble("not_recovered", text, rise.spell, thresholds, quiet, thresholds.recovery)


@_of_the_metrics
def error_rate_is_low(measured: Measured, _: Facts, thresholds: Thresholds) -> RuleResult:
    if trouble := measured.troubles.high_error_rate:
        text = f"{percent(trouble.value)} of requests failed, which is high in itself"
        return _trouble(
            "high_error_rate", text, trouble.spell, thresholds, trouble.value, thresholds.high_error_rate
        )
    lately = total(between(measured.points, measured.points[-1].time - thresholds.recent + 0.001))
    return passed("the error rate is not high in itself", lately.rate, thresholds.high_error_rate)


@_of_the_metrics
def no_dead_endpoint(measured: Measured, _: Facts, thresholds: Thresholds) -> RuleResult:
    if trouble := measured.troubles.dead_endpoint:
        text = f"{trouble.endpoint} failed {percent(trouble.value)} of its requests"
        return _trouble(
            "dead_endpoint", text, trouble.spell, thresholds, trouble.value, thresholds.dead_endpoint_rate
        )
    return passed("no endpoint fails outright", None, thresholds.dead_endpoint_rate)


@_of_the_metrics
def traffic_flows(measured: Measured, _: Facts, thresholds: Thresholds) -> RuleResult:
    if (trouble := measured.troubles.traffic_vanished) and trouble.usual:
        usual, now = (requests * 60 / measured.step for requests in (trouble.usual, trouble.value))
        text = f"traffic fell from {usual:,.0f} to {now:,.0f} requests a minute"
        return _trouble(
            "traffic_vanished", text, trouble.spell, thresholds, now / usual, thresholds.vanished_traffic
        )
    if not total(measured.points).requests:
        text = "no request was served in the whole window"
        return failed(
            "traffic_vanished", text, "Only traffic can show health.", 0, thresholds.vanished_traffic
        )
    return passed("traffic has not vanished", None, thresholds.vanished_traffic)


@_of_the_metrics
def requests_are_accepted(measured: Measured, _: Facts, thresholds: Thresholds) -> RuleResult:
    if trouble := measured.troubles.requests_rejected:
        usual = trouble.usual or 0.0
        text = f"{percent(trouble.value)} of requests got a 4xx, usually {percent(usual)}"
        return _trouble(
            "requests_rejected",
            text,
            trouble.spell,
            thresholds,
            trouble.value - usual,
            thresholds.rejected_share,
        )
    if not measured.shows_rejected:
        return not_checked("the metrics do not count 4xx answers", thresholds.rejected_share)
    return passed("4xx answers have not replaced successes", None, thresholds.rejected_share)


@_of_the_metrics
def latency_is_usual(measured: Measured, _: Facts, thresholds: Thresholds) -> RuleResult:
    if (trouble := measured.troubles.latency_regression) and trouble.usual:
        ratio = trouble.value / trouble.usual
        text = f"latency rose from {trouble.usual:,.0f} to {trouble.value:,.0f} ms"
        limit = thresholds.latency_jump if ratio >= thresholds.latency_jump else thresholds.latency_creep
        return _trouble("latency_regression", text, trouble.spell, thresholds, ratio, limit)
    if all(point.latency_ms is None for point in measured.points):
        return not_checked("the metrics have no latency", thresholds.latency_jump)
    return passed("latency is within its usual range", None, thresholds.latency_jump)


@_of_the_metrics
def observed_long_enough(measured: Measured, facts: Facts, thresholds: Thresholds) -> RuleResult:
    latest, needed = facts.timeline.latest, thresholds.min_observation
    if thresholds.gate and facts.sources["deployments"].broken:
        text = "without the deployment history, these figures may describe the old version"
        return unknown("deployments_incomplete", text, "Mend that source and look again.", needed)
    advice = "wait longer" if thresholds.gate else "look again, or use --wait"
    remedy = f"It takes {span(needed)} of finished intervals: {advice}."
    if (covered := measured.points[-1].time + measured.step - measured.points[0].time) < needed:
        text = f"too early to say: the metrics cover only {span(covered)}"
        return failed("too_early", text, remedy, covered, needed)
    if latest is None:
        return not_checked("no deployment is known", needed)
    since = _began_to_serve(latest, measured, facts)
    if since is not None and since < measured.points[0].time:
        return passed(f"{latest.version} has served all along", len(measured.points) * measured.step, needed)
    seen = between(measured.points, since) if since is not None else []
    seconds = len(seen) * measured.step if total(seen).requests else 0.0
    if seconds >= needed:
        return passed(f"{latest.version} has been seen for {span(seconds)}", seconds, needed)
    how_long = f"has been seen for only {span(seconds)}" if seconds else "has not yet been seen serving"
    return failed("too_early", f"too early to say: {latest.version} {how_long}", remedy, seconds, needed)


def _began_to_serve(latest: Deployment, measured: Measured, facts: Facts) -> float | None:
    if served := measured.versions.get(latest.version):
        return max(latest.time, served.first)
    # If the metrics name versions as the history does, this one would show among them.
    older = {one.version for one in facts.timeline.history} - {release_of(latest.version)}
    absent = measured.versions and measured.versions.keys() <= older and latest.time >= facts.window.since
    stuck = latest.status == "in_progress" and any(crash.time >= latest.time for crash in facts.crashes)
    return None if stuck or (absent and latest.status != "rolled_back") else latest.finished or latest.time


@_of_the_metrics
def has_baseline(measured: Measured, facts: Facts, thresholds: Thresholds) -> RuleResult:
    latest, window = facts.timeline.latest, facts.window
    # What followed a recent deployment cannot vouch for it.
    recent = latest and latest.time >= window.start - thresholds.deployment_window
    requests = total(before(measured.points, latest.time if latest and recent else window.start)).requests
    if requests or measured.rise or total(measured.points).errors < thresholds.min_errors:
        return passed("there is a baseline, or no errors that need one", requests)
    text = f"there are errors, and no metrics before {clock(measured.points[0].time)} UTC to compare with"
    return unknown("no_baseline", text, "Give earlier metrics, or a later --start-time.")
