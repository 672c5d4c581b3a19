"""Is there a rise, and is it real?"""

from collections.abc import Callable
from functools import wraps

from rules.domain.thresholds import Thresholds
from rules.measure.counts import Comparison
from rules.measure.facts import Facts
from rules.measure.rise import CLEARLY_WORSE, Rise
from rules.policy.check import Reason, RuleResult, failed, not_checked, passed, unknown
from rules.text.figures import against, out_of, times
from rules.text.times import clock, span


def past_threshold(facts: Facts, thresholds: Thresholds) -> RuleResult:
    if facts.measured is None:
        return unknown("metrics_incomplete", "no error rate to compare", "", thresholds.ratio)
    rise = facts.rise
    comparison = rise.comparison if rise else facts.measured.overall
    size = against(comparison, rise.versions[1]) if rise and rise.versions else against(comparison)
    if rise and comparison.exceeds(thresholds.ratio):
        return passed(size, comparison.ratio, thresholds.ratio)
    remedy = f"A real rise past {times(thresholds.ratio)} would change this."
    reason, text = _no_rise(comparison, size, thresholds)
    return failed(reason, text, remedy, comparison.ratio, thresholds.ratio)


def _no_rise(comparison: Comparison, size: str, thresholds: Thresholds) -> tuple[Reason, str]:
    """A hold never reads as health while errors are up."""
    if not comparison.exceeds(thresholds.ratio) and comparison.lower_bound(thresholds.confidence) > 1:
        return "below_threshold", f"errors are up: {size}, under the threshold"
    if comparison.exceeds(CLEARLY_WORSE):
        return "usual_noise", f"{out_of(comparison.current)} requests failed, {size}: no clear rise"
    return "healthy", f"errors did not rise: {size}" if comparison.current.errors else "no request failed"


def _of_the_rise(rule: Callable[[Rise, Thresholds], RuleResult]) -> Callable[[Facts, Thresholds], RuleResult]:
    @wraps(rule)
    def applied(facts: Facts, thresholds: Thresholds) -> RuleResult:
        return rule(facts.rise, thresholds) if facts.rise else not_checked("there is no rise")

    return applied


@_of_the_rise
def enough_events(rise: Rise, thresholds: Thresholds) -> RuleResult:
    seen, needed = (
        out_of(rise.comparison.current),
        f"{thresholds.min_errors:g} of {thresholds.min_requests:g}",
    )
    if rise.has_enough_events(thresholds):
        return passed(f"{seen} failed", seen, needed)
    remedy = f"It takes {thresholds.min_errors:g} errors and {thresholds.min_requests:g} requests to tell."
    return failed("too_few_events", f"only {seen} failed: too few to tell", remedy, seen, needed)


@_of_the_rise
def beyond_chance(rise: Rise, thresholds: Thresholds) -> RuleResult:
    bound = rise.comparison.lower_bound(thresholds.confidence)
    if rise.is_beyond_chance(thresholds):
        return passed(f"at least {times(bound)} with {thresholds.confidence:.1%} confidence", bound, 1)
    return failed(
        "usual_noise", "errors are up, but within the usual noise", "More errors would tell.", bound, 1
    )


@_of_the_rise
def beyond_bursts(rise: Rise, thresholds: Thresholds) -> RuleResult:
    errors = rise.comparison.current.errors
    if rise.burst is None:
        return passed("no bursts recur in the baseline", errors)
    ceiling = thresholds.raised * rise.burst.errors
    if rise.is_beyond_bursts(thresholds):
        return passed("far larger or longer than the usual bursts", errors, ceiling)
    text = f"errors are up, but bursts of up to {rise.burst.errors:,.0f} recur anyway"
    remedy = f"More than {ceiling:,.0f} errors would tell."
    return failed("usual_noise", text, remedy, errors, ceiling)


@_of_the_rise
def same_traffic_mix(rise: Rise, thresholds: Thresholds) -> RuleResult:
    ratio = rise.ratio_at_same_mix(thresholds)
    if ratio is None or not rise.is_mix_shift(thresholds):
        return passed("no shift of traffic explains it", ratio, thresholds.ratio)
    grown = max(rise.endpoints.items(), key=lambda item: item[1].current.requests * item[1].baseline.rate)[0]
    text = f"errors are up because traffic moved to {grown}, which always fails more"
    return failed(
        "traffic_mix", text, f"At the same mix they are {times(ratio)} the usual.", ratio, thresholds.ratio
    )


@_of_the_rise
def still_going_on(rise: Rise, thresholds: Thresholds) -> RuleResult:
    spell = rise.spell
    if not spell.going_on:
        since = "have come down, but are not back to the baseline" if spell.lingers else "have come down"
        text = f"errors were up from {clock(spell.onset)} to {clock(spell.ended)} UTC and {since}"
        return failed("recovered", text, "A new rise would change this.", spell.seconds, thresholds.min_rise)
    if spell.seconds < thresholds.min_rise:
        text = f"that has lasted only {span(spell.seconds)}"
        return failed(
            "too_early", text, "Look again in a minute, or use --wait.", spell.seconds, thresholds.min_rise
        )
    return passed(f"going on for {span(spell.seconds)}", spell.seconds, thresholds.min_rise)
