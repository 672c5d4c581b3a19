"""All that one service's own metrics show."""

from collections.abc import Sequence
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.domain.window import Window
from rules.measure.baseline import baseline_of
from rules.measure.counts import Comparison, before, between, merged, total
from rules.measure.latency import latency_regression
from rules.measure.onset import Spell
from rules.measure.rise import Rise, endpoints_against, rise_in, worse_endpoints
from rules.measure.traffic import Point, Traffic
from rules.measure.trouble import Trouble, Watch
from rules.measure.versions import (
    OldVersion,
    Served,
    old_versions,
    rise_of_new_version,
    side_by_side,
    versions_served,
)


class Troubles(NamedTuple):
    high_error_rate: Trouble | None
    dead_endpoint: Trouble | None
    traffic_vanished: Trouble | None
    requests_rejected: Trouble | None
    latency_regression: Trouble | None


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
    old_versions: list[OldVersion]
    shows_rejected: bool


def measure_traffic(
    traffic: Traffic, deployed: Sequence[str], window: Window, thresholds: Thresholds
) -> Measured:
    points = merged(traffic.series)
    rise, old = _rise(traffic, deployed, window, thresholds)
    troubles = troubles_of(traffic, points, Watch(traffic.step, window, thresholds))
    rise = _ended_by_silence(rise, troubles.traffic_vanished, points, thresholds)
    spell = _telling_spell(rise, troubles, points, window, thresholds)
    # The interval that holds the start time belongs to the incident.
    split = spell.onset if spell else min(window.start - traffic.step + 0.001, points[-1].time)
    baseline = baseline_of(before(points, split), traffic.step, thresholds)
    overall = baseline.compare(between(points, split))
    if rise and rise.spell is spell:
        endpoints = worse_endpoints(rise.endpoints, rise.comparison, thresholds)
    else:
        endpoints = worse_endpoints(
            endpoints_against(baseline, traffic.series, split, window.end), overall, thresholds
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
        old,
        traffic.shows_rejected,
    )


def _rise(
    traffic: Traffic, deployed: Sequence[str], window: Window, thresholds: Thresholds
) -> tuple[Rise | None, list[OldVersion]]:
    """A version against the one beside it tells more than the service against its past, unless it is over."""
    rise = rise_in(traffic, window, thresholds)
    pairs = sorted(side_by_side(traffic, deployed, thresholds), key=lambda pair: pair.withdrawn)
    pair = next((one for one in pairs if not one.withdrawn), None)
    for one in pairs:
        direct = rise_of_new_version(traffic, one, window, thresholds)
        # A withdrawn version must be more urgent to take its place, and a serving one only as urgent.
        needed = max(1, _urgency(rise, window, thresholds) + one.withdrawn)
        if direct and _urgency(direct, window, thresholds) >= needed:
            rise, pair = direct, one
            if direct.spell.going_on:
                break
    return rise, old_versions(traffic, pair, rise, thresholds) if rise else []


def _urgency(rise: Rise | None, window: Window, thresholds: Thresholds) -> int:
    """0 for no real rise, 1 for one that has recovered, 2 if it has not yet, and 3 if it is going on."""
    if rise is None or not rise.is_real(thresholds):
        return 0
    return 3 if rise.spell.going_on else 2 if window.end - rise.spell.ended <= thresholds.recovery else 1


def _ended_by_silence(
    rise: Rise | None, silence: Trouble | None, points: Sequence[Point], thresholds: Thresholds
) -> Rise | None:
    """Once the traffic has gone, only further errors can show that a rise goes on."""
    if not (rise and silence and silence.spell.going_on and rise.spell.onset < silence.spell.onset):
        return rise
    if total(between(points, silence.spell.onset)).errors >= thresholds.few_errors:
        return rise
    ended = min(rise.spell.ended, silence.spell.onset)
    return rise._replace(spell=rise.spell._replace(ended=ended, going_on=False))


def troubles_of(traffic: Traffic, points: Sequence[Point], watch: Watch) -> Troubles:
    return Troubles(
        high_error_rate=watch.high_error_rate(points),
        dead_endpoint=next(iter(watch.dead_endpoints(traffic)), None),
        traffic_vanished=watch.vanished_traffic(points),
        requests_rejected=watch.rejections(points),
        latency_regression=latency_regression(points, watch),
    )


def _telling_spell(
    rise: Rise | None, troubles: Troubles, points: Sequence[Point], window: Window, thresholds: Thresholds
) -> Spell | None:
    if rise and rise.is_real(thresholds) and window.end - rise.spell.ended <= thresholds.recovery:
        return rise.spell
    spells = [trouble.spell for trouble in troubles if trouble]
    # Trouble that is as old as the data has no onset in it.
    dated: list[Spell] = [spell for spell in spells if spell.onset - points[0].time >= thresholds.recent]
    if dated:
        return dated[0]
    return rise.spell if rise and rise.comparison.current.errors >= thresholds.min_errors else None
