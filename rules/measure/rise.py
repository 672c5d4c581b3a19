"""A rise in errors, with all that is needed to judge whether it is real."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.domain.window import Window
from rules.measure.baseline import Baseline, Burst, baseline_of
from rules.measure.counts import Comparison, before, between, by_endpoint, merged, total
from rules.measure.onset import Spell, latest_rise
from rules.measure.traffic import Point, Series, Traffic

CLEARLY_WORSE = 1.5


class Rise(NamedTuple):
    spell: Spell
    comparison: Comparison
    endpoints: dict[str, Comparison]
    burst: Burst | None
    versions: tuple[str, str] | None = None
    """New and old, if the comparison is between two versions rather than with the past."""

    def ratio_at_same_mix(self, thresholds: Thresholds) -> float | None:
        """Errors over those that each endpoint's own usual rate would give on today's traffic."""
        overall = self.comparison.baseline.rate
        expected = math.fsum(
            one.current.requests
            * (one.baseline.rate if one.baseline.requests >= thresholds.min_errors else overall)
            for one in self.endpoints.values()
        )
        return self.comparison.current.errors / expected if expected else None

    def has_enough_events(self, thresholds: Thresholds) -> bool:
        current = self.comparison.current
        return current.errors >= thresholds.min_errors and current.requests >= thresholds.min_requests

    def is_beyond_chance(self, thresholds: Thresholds) -> bool:
        return self.comparison.lower_bound(thresholds.confidence) > 1

    def is_beyond_bursts(self, thresholds: Thresholds) -> bool:
        return (
            self.burst is None
            or self.comparison.current.errors > thresholds.raised * self.burst.errors
            or self.spell.seconds > thresholds.ratio * self.burst.seconds
        )

    def is_mix_shift(self, thresholds: Thresholds) -> bool:
        adjusted = self.ratio_at_same_mix(thresholds)
        # The margin keeps rounding from turning a rise just past the threshold into a shift.
        return (
            adjusted is not None and adjusted <= thresholds.ratio and self.comparison.exceeds(1.1 * adjusted)
        )

    def is_real(self, thresholds: Thresholds) -> bool:
        """Past the threshold and not to be explained away. It may be over."""
        return (
            self.comparison.exceeds(thresholds.ratio)
            and self.has_enough_events(thresholds)
            and self.is_beyond_chance(thresholds)
            and self.is_beyond_bursts(thresholds)
            and not self.is_mix_shift(thresholds)
        )


def rise_in(traffic: Traffic, window: Window, thresholds: Thresholds) -> Rise | None:
    """The service against its own past."""
    points = merged(traffic.series)
    spell = latest_rise(points, traffic.step, window, thresholds)
    if spell is None:
        return None
    baseline = baseline_of(before(points, spell.onset), traffic.step, thresholds)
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
    endpoints: dict[str, Comparison], overall: Comparison, thresholds: Thresholds
) -> dict[str, Comparison]:
    """Those that clearly got worse, most excess errors first. A new one is held to the service's rate."""
    judged = {
        name: one if one.baseline.requests else Comparison(overall.baseline, one.current, one.dispersion)
        for name, one in endpoints.items()
    }
    ranked = sorted(judged.items(), key=lambda item: -item[1].excess)
    return {name: one for name, one in ranked if name and is_clearly_worse(one, thresholds)}


def is_clearly_worse(comparison: Comparison, thresholds: Thresholds) -> bool:
    return (
        comparison.current.errors >= thresholds.few_errors
        and comparison.exceeds(CLEARLY_WORSE)
        and comparison.lower_bound(thresholds.confidence) > 1
    )
