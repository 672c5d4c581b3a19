"""Two versions that serve side by side: the best control there is."""

from collections.abc import Sequence
from typing import NamedTuple

from rules.measure.baseline import baseline_of
from rules.measure.counts import Comparison, before, between, merged, total
from rules.measure.onset import Spell, latest_rise
from rules.measure.rise import Rise, compare_endpoints, is_clearly_worse, picked
from rules.metrics import Series, Traffic
from rules.thresholds import Thresholds
from rules.window import Window


class Served(NamedTuple):
    first: float
    last: float
    """The starts of the first and last interval in which a version had requests."""


class SideBySide(NamedTuple):
    new: list[Series]
    old: list[Series]
    since: float


def versions_served(traffic: Traffic) -> dict[str, Served]:
    times: dict[str, list[float]] = {}
    for series in traffic.series:
        times.setdefault(series.version, []).extend(p.time for p in series.points if p.requests)
    return {version: Served(min(seen), max(seen)) for version, seen in times.items() if version and seen}


def serving_now(served: dict[str, Served], limits: Thresholds) -> list[str]:
    latest = max((times.last for times in served.values()), default=0.0)
    return sorted(version for version, times in served.items() if latest - times.last < limits.min_rise)


def side_by_side(traffic: Traffic, deployed: Sequence[str], limits: Thresholds) -> SideBySide | None:
    """`deployed`, oldest first, tells which is new where the metrics cannot."""
    served = versions_served(traffic)
    order = {version: place for place, version in enumerate(dict.fromkeys(deployed))}
    serving = serving_now(served, limits)
    known = all(version in order for version in serving)
    ages = sorted((order[v] if known else served[v].first, v) for v in serving)
    if len(ages) < 2 or ages[-1][0] == ages[-2][0]:
        return None
    new, old = ages[-1][1], ages[-2][1]
    return SideBySide(
        new=[series for series in traffic.series if series.version == new],
        old=[series for series in traffic.series if series.version == old],
        since=served[new].first,
    )


def rise_of_new_version(
    traffic: Traffic, pair: SideBySide, window: Window, limits: Thresholds
) -> Rise | None:
    """The new version against the old one, in the same intervals."""
    spell = _spell_of_new(traffic, pair, window, limits)
    if spell is None:
        return None
    usual = baseline_of(before(merged(traffic.series), spell.onset), traffic.step, limits)
    new, old = (picked(side, lambda time: spell.onset <= time < spell.ended) for side in (pair.new, pair.old))
    comparison = Comparison(total(merged(old)), total(merged(new)), usual.dispersion)
    names = pair.new[0].version, pair.old[0].version
    return Rise(spell, comparison, compare_endpoints(old, new, usual.dispersion), usual.burst, names)


def _spell_of_new(traffic: Traffic, pair: SideBySide, window: Window, limits: Thresholds) -> Spell | None:
    """What its users saw: the whole service until the new version came, and only that version since."""
    history = before(merged(traffic.series), pair.since)
    if not history:
        # With no past, the old version's figures stand in for one.
        shift = window.end - pair.since
        history = [point._replace(time=point.time - shift) for point in between(merged(pair.old), pair.since)]
    return latest_rise(history + between(merged(pair.new), pair.since), traffic.step, window, limits)


def old_version_since(traffic: Traffic, pair: SideBySide, onset: float, limits: Thresholds) -> Comparison:
    baseline = baseline_of(before(merged(traffic.series), onset), traffic.step, limits)
    return baseline.compare(between(merged(pair.old), onset))


def got_worse_alike(old: Comparison, rise: Rise, limits: Thresholds) -> bool:
    """`rise` is between versions only if the new one is past the threshold against the old."""
    return rise.versions is None and old.exceeds(limits.raised) and is_clearly_worse(old, limits)
