"""Is there a rise, and is it real?"""

from collections.abc import Callable
from functools import wraps

from rules.figures import against, out_of, times
from rules.measure.counts import Comparison
from rules.measure.facts import Facts
from rules.measure.rise import CLEARLY_WORSE, Rise
from rules.policy.check import Reason, Ruling, failed, not_checked, passed, unknown
from rules.thresholds import Thresholds
from rules.times import clock, span


def past_threshold(facts: Facts, limits: Thresholds) -> Ruling:
    if facts.measured is None:
        return unknown("metrics_incomplete", "no error rate to compare", "", limits.ratio)
    rise = facts.rise
    comparison = rise.comparison if rise else facts.measured.overall
    size = against(comparison, rise.versions[1]) if rise and rise.versions else against(comparison)
    if rise and comparison.exceeds(limits.ratio):
        return passed(size, comparison.ratio, limits.ratio)
    remedy = f"A real rise past {times(limits.ratio)} would change this."
    reason, text = _no_rise(comparison, size, limits)
    return failed(reason, text, remedy, comparison.ratio, limits.ratio)


def _no_rise(comparison: Comparison, size: str, limits: Thresholds) -> tuple[Reason, str]:
    """A hold never reads as health while errors are up."""
    if not comparison.exceeds(limits.ratio) and comparison.lower_bound(limits.confidence) > 1:
        return "below_threshold", f"errors are up: {size}, under the threshold"
    if comparison.exceeds(CLEARLY_WORSE):
        return "usual_noise", f"{out_of(comparison.current)} requests failed, {size}: no clear rise"
    return "healthy", f"errors did not rise: {size}" if comparison.current.errors else "no request failed"


def _of_the_rise(rule: Callable[[Rise, Thresholds], Ruling]) -> Callable[[Facts, Thresholds], Ruling]:
    @wraps(rule)
    def applied(facts: Facts, limits: Thresholds) -> Ruling:
        return rule(facts.rise, limits) if facts.rise else not_checked("there is no rise")

    return applied


@_of_the_rise
def enough_events(rise: Rise, limits: Thresholds) -> Ruling:
    seen, needed = out_of(rise.comparison.current), f"{limits.min_errors:g} of {limits.min_requests:g}"
    if rise.has_enough_events(limits):
        return passed(f"{seen} failed", seen, needed)
    remedy = f"It takes {limits.min_errors:g} errors and {limits.min_requests:g} requests to tell."
    return failed("too_few_events", f"only {seen} failed: too few to tell", remedy, seen, needed)


@_of_the_rise
def beyond_chance(rise: Rise, limits: Thresholds) -> Ruling:
    bound = rise.comparison.lower_bound(limits.confidence)
    if rise.is_beyond_chance(limits):
        return passed(f"at least {times(bound)} with {limits.confidence:.1%} confidence", bound, 1)
    return failed(
        "usual_noise", "errors are up, but within the usual noise", "More errors would tell.", bound, 1
    )


@_of_the_rise
def beyond_bursts(rise: Rise, limits: Thresholds) -> Ruling:
    errors = rise.comparison.current.errors
    if rise.burst is None:
        return passed("no bursts recur in the baseline", errors)
    ceiling = limits.raised * rise.burst.errors
    if rise.is_beyond_bursts(limits):
        return passed("far larger or longer than the usual bursts", errors, ceiling)
    text = f"errors are up, but bursts of up to {rise.burst.errors:,.0f} recur anyway"
    remedy = (
        f"More than {ceiling:,.0f} errors, or {span(limits.ratio * rise.burst.seconds)} of them, would tell."
    )
    return failed("usual_noise", text, remedy, errors, ceiling)


@_of_the_rise
def same_traffic_mix(rise: Rise, limits: Thresholds) -> Ruling:
    ratio = rise.ratio_at_same_mix(limits)
    if ratio is None or not rise.is_mix_shift(limits):
        return passed("no shift of traffic explains it", ratio, limits.ratio)
    grown = max(rise.endpoints.items(), key=lambda item: item[1].current.requests * item[1].baseline.rate)[0]
    text = f"errors are up because traffic moved to {grown}, which always fails more"
    return failed(
        "traffic_mix", text, f"At the same mix they are {times(ratio)} the usual.", ratio, limits.ratio
    )


@_of_the_rise
def still_going_on(rise: Rise, limits: Thresholds) -> Ruling:
    spell = rise.spell
    if not spell.going_on:
        since = "have come down, but are not back to the baseline" if spell.lingers else "have come down"
        text = f"errors were up from {clock(spell.onset)} to {clock(spell.ended)} UTC and {since}"
        return failed("recovered", text, "A new rise would change this.", spell.seconds, limits.min_rise)
    if spell.seconds < limits.min_rise:
        text = f"that has lasted only {span(spell.seconds)}"
        return failed(
            "too_early", text, "Look again in a minute, or use --wait.", spell.seconds, limits.min_rise
        )
    return passed(f"going on for {span(spell.seconds)}", spell.seconds, limits.min_rise)
