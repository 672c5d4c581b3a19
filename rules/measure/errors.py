"""All that one service's own metrics show."""

from collections.abc import Sequence
from typing import NamedTuple

from rules.measure.baseline import baseline_of
from rules.measure.counts import Comparison, before, between, merged
from rules.measure.latency import latency_regression
from rules.measure.onset import Spell
from rules.measure.rise import Rise, endpoints_against, rise_in, worse_endpoints
from rules.measure.trouble import Trouble, Watch
from rules.measure.versions import (
    Served,
    got_worse_alike,
    old_version_since,
    rise_of_new_version,
    side_by_side,
    versions_served,
)
from rules.metrics import Point, Traffic
from rules.thresholds import Thresholds
from rules.window import Window


class Troubles(NamedTuple):
    high_error_rate: Trouble | None
    dead_endpoint: Trouble | None
    traffic_vanished: Trouble | None
    requests_rejected: Trouble | None
    latency_regression: Trouble | None


class OldVersion(NamedTuple):
    name: str
    comparison: Comparison
    worse_alike: bool


class Measured(NamedTuple):
    points: Sequence[Point]
    """The whole service, in finished intervals."""
    step: float
    rise: Rise | None
    troubles: Troubles
    spell: Spell | None
    """That of the rise, or else of other trouble. Its onset is the assessment's."""
    overall: Comparison
    """Since the onset, or the start time if there is none, against the baseline."""
    worse_endpoints: dict[str, Comparison]
    versions: dict[str, Served]
    old_version: OldVersion | None
    shows_rejected: bool


def measure_traffic(
    traffic: Traffic, deployed: Sequence[str], window: Window, limits: Thresholds
) -> Measured:
    points = merged(traffic.series)
    rise, old_version = _rise(traffic, deployed, window, limits)
    troubles = _troubles(traffic, points, Watch(traffic.step, window, limits))
    spell = _telling_spell(rise, troubles, points, window, limits)
    # The interval that holds the start time belongs to the incident.
    split = spell.onset if spell else min(window.start - traffic.step + 0.001, points[-1].time)
    baseline = baseline_of(before(points, split), traffic.step, limits)
    overall = baseline.compare(between(points, split))
    if rise and rise.spell is spell:
        endpoints = worse_endpoints(rise.endpoints, rise.comparison, limits)
    else:
        endpoints = worse_endpoints(
            endpoints_against(baseline, traffic.series, split, window.end), overall, limits
        )
    versions = versions_served(traffic)
    return Measured(
        points,
        traffic.step,
        rise,
        troubles,
        spell,
        overall,
        endpoints,
        versions,
        old_version,
        traffic.shows_rejected,
    )


def _rise(
    traffic: Traffic, deployed: Sequence[str], window: Window, limits: Thresholds
) -> tuple[Rise | None, OldVersion | None]:
    rise = rise_in(traffic, window, limits)
    pair = side_by_side(traffic, deployed, limits)
    if pair is None:
        return rise, None
    direct = rise_of_new_version(traffic, pair, window, limits)
    overall_is_current = rise is not None and rise.is_real(limits) and rise.spell.going_on
    if direct and direct.is_real(limits) and (direct.spell.going_on or not overall_is_current):
        rise = direct
    if rise is None:
        return None, None
    old = old_version_since(traffic, pair, rise.spell.onset, limits)
    return rise, OldVersion(pair.old[0].version, old, got_worse_alike(old, rise, limits))


def _troubles(traffic: Traffic, points: Sequence[Point], watch: Watch) -> Troubles:
    return Troubles(
        high_error_rate=watch.high_error_rate(points),
        dead_endpoint=next(iter(watch.dead_endpoints(traffic)), None),
        traffic_vanished=watch.vanished_traffic(points),
        requests_rejected=watch.rejections(points),
        latency_regression=latency_regression(points, watch),
    )


def _telling_spell(
    rise: Rise | None, troubles: Troubles, points: Sequence[Point], window: Window, limits: Thresholds
) -> Spell | None:
    if rise and rise.is_real(limits) and window.end - rise.spell.ended <= limits.recovery:
        return rise.spell
    spells = [trouble.spell for trouble in troubles if trouble]
    # Trouble that is as old as the data has no onset in it.
    dated: list[Spell] = [spell for spell in spells if spell.onset - points[0].time >= limits.recent]
    if dated:
        return dated[0]
    return rise.spell if rise and rise.comparison.current.errors >= limits.min_errors else None
