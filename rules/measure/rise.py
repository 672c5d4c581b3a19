"""A rise in errors, with all that is needed to judge whether it is real."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rules.measure.baseline import Baseline, Burst, baseline_of
from rules.measure.counts import Comparison, before, between, by_endpoint, merged, total
from rules.measure.onset import Spell, latest_rise
from rules.metrics import Point, Series, Traffic
from rules.thresholds import Thresholds
from rules.window import Window

CLEARLY_WORSE = 1.5


class Rise(NamedTuple):
    spell: Spell
    comparison: Comparison
    endpoints: dict[str, Comparison]
    burst: Burst | None
    versions: tuple[str, str] | None = None
    """New and old, if the comparison is between two versions rather than with the past."""

    def ratio_at_same_mix(self, limits: Thresholds) -> float | None:
        """Errors over those that each endpoint's own usual rate would give on today's traffic."""
        overall = self.comparison.baseline.rate
        expected = math.fsum(
            one.current.requests
            * (one.baseline.rate if one.baseline.requests >= limits.min_errors else overall)
            for one in self.endpoints.values()
        )
        return self.comparison.current.errors / expected if expected else None

    def has_enough_events(self, limits: Thresholds) -> bool:
        current = self.comparison.current
        return current.errors >= limits.min_errors and current.requests >= limits.min_requests

    def is_beyond_chance(self, limits: Thresholds) -> bool:
        return self.comparison.lower_bound(limits.confidence) > 1

    def is_beyond_bursts(self, limits: Thresholds) -> bool:
        return (
            self.burst is None
            or self.comparison.current.errors > limits.raised * self.burst.errors
            or self.spell.seconds > limits.ratio * self.burst.seconds
        )

    def is_mix_shift(self, limits: Thresholds) -> bool:
        adjusted = self.ratio_at_same_mix(limits)
        # The margin keeps rounding from turning a rise just past the threshold into a shift.
        return adjusted is not None and adjusted <= limits.ratio and self.comparison.exceeds(1.1 * adjusted)

    def is_real(self, limits: Thresholds) -> bool:
        """Past the threshold and not to be explained away. It may be over."""
        return (
            self.comparison.exceeds(limits.ratio)
            and self.has_enough_events(limits)
            and self.is_beyond_chance(limits)
            and self.is_beyond_bursts(limits)
            and not self.is_mix_shift(limits)
        )


def rise_in(traffic: Traffic, window: Window, limits: Thresholds) -> Rise | None:
    """The service against its own past."""
    points = merged(traffic.series)
    spell = latest_rise(points, traffic.step, window, limits)
    if spell is None:
        return None
    baseline = baseline_of(before(points, spell.onset), traffic.step, limits)
    endpoints = endpoints_against(baseline, traffic.series, spell.onset, spell.ended)
    return Rise(spell, baseline.compare(between(points, spell.onset, spell.ended)), endpoints, baseline.burst)


def endpoints_against(
    baseline: Baseline, series: Sequence[Series], since: float, until: float
) -> dict[str, Comparison]:
    usual = {point.time for point in baseline.points}
    then = picked(series, lambda time: time in usual)
    return compare_endpoints(then, picked(series, lambda time: since <= time < until), baseline.dispersion)


def picked(series: Sequence[Series], wanted: Callable[[float], bool]) -> list[Series]:
    return [
        Series(tuple(p for p in one.points if wanted(p.time)), one.endpoint, one.version) for one in series
    ]


def compare_endpoints(
    usual: Sequence[Series], current: Sequence[Series], dispersion: float
) -> dict[str, Comparison]:
    then: dict[str, list[Point]] = by_endpoint(usual)
    return {
        endpoint: Comparison(total(then.get(endpoint, [])), total(points), dispersion)
        for endpoint, points in by_endpoint(current).items()
    }


def worse_endpoints(
    endpoints: dict[str, Comparison], overall: Comparison, limits: Thresholds
) -> dict[str, Comparison]:
    """Those that clearly got worse, most excess errors first. A new one is held to the service's rate."""
    judged = {
        name: one if one.baseline.requests else Comparison(overall.baseline, one.current, one.dispersion)
        for name, one in endpoints.items()
    }
    ranked = sorted(judged.items(), key=lambda item: -item[1].excess)
    return {name: one for name, one in ranked if name and is_clearly_worse(one, limits)}


def is_clearly_worse(comparison: Comparison, limits: Thresholds) -> bool:
    return (
        comparison.current.errors >= limits.few_errors
        and comparison.exceeds(CLEARLY_WORSE)
        and comparison.lower_bound(limits.confidence) > 1
    )
