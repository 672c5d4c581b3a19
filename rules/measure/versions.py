"""Two versions that serve side by side: the best control there is."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.domain.window import Window
from rules.measure.baseline import baseline_of
from rules.measure.counts import Comparison, before, between, merged, total
from rules.measure.onset import Spell, latest_rise
from rules.measure.rise import Rise, compare_endpoints, is_clearly_worse, picked
from rules.measure.traffic import Series, Traffic

MOST_VERSIONS = 5


class Served(NamedTuple):
    first: float
    last: float
    """The starts of the first and last interval in which a version had requests."""


class SideBySide(NamedTuple):
    new: list[Series]
    old: list[Series]
    since: float
    withdrawn: bool
    """The new one serves no longer."""


class OldVersion(NamedTuple):
    name: str
    comparison: Comparison
    worse_alike: bool
    serves: bool


def versions_served(traffic: Traffic) -> dict[str, Served]:
    times: dict[str, list[float]] = {}
    for series in traffic.series:
        times.setdefault(series.version, []).extend(p.time for p in series.points if p.requests)
    return {version: Served(min(seen), max(seen)) for version, seen in times.items() if version and seen}


def serving_now(served: dict[str, Served], thresholds: Thresholds) -> list[str]:
    latest = max((times.last for times in served.values()), default=0.0)
    return sorted(version for version, times in served.items() if latest - times.last < thresholds.min_rise)


def side_by_side(traffic: Traffic, deployed: Sequence[str], thresholds: Thresholds) -> Iterator[SideBySide]:
    """Each version that served lately, newest first, with the next older one that served until as late.

    `deployed`, oldest first, tells which is new where the metrics cannot.
    """
    served = versions_served(traffic)
    order = {version: place for place, version in enumerate(dict.fromkeys(deployed))}
    serving = serving_now(served, thresholds)
    latest = max((times.last for times in served.values()), default=0.0)
    lately = [version for version in served if latest - served[version].last <= thresholds.recovery]
    known = all(version in order for version in serving)
    ages = {v: order.get(v, math.inf) if known else served[v].first for v in lately}
    newest_first = sorted(lately, key=lambda version: (ages[version], version), reverse=True)
    for new in newest_first[:MOST_VERSIONS]:
        beside = (v for v in newest_first if served[new].last - served[v].last < thresholds.min_rise)
        if old := next((version for version in beside if ages[version] < ages[new]), None):
            yield SideBySide(_of(traffic, new), _of(traffic, old), served[new].first, new not in serving)


def _of(traffic: Traffic, version: str) -> list[Series]:
    return [series for series in traffic.series if series.version == version]


def rise_of_new_version(
    traffic: Traffic, pair: SideBySide, window: Window, thresholds: Thresholds
) -> Rise | None:
    """The new version against the old one, in the same intervals."""
    spell = _spell_of_new(traffic, pair, window, thresholds)
    if spell is None:
        return None
    if pair.withdrawn:
        spell = spell._replace(going_on=False, lingers=False)
    usual = baseline_of(before(merged(traffic.series), spell.onset), traffic.step, thresholds)
    new, old = (picked(side, lambda time: spell.onset <= time < spell.ended) for side in (pair.new, pair.old))
    comparison = Comparison(total(merged(old)), total(merged(new)), usual.dispersion)
    names = pair.new[0].version, pair.old[0].version
    return Rise(spell, comparison, compare_endpoints(old, new, usual.dispersion), usual.burst, names)


def _spell_of_new(traffic: Traffic, pair: SideBySide, window: Window, thresholds: Thresholds) -> Spell | None:
    """What its users saw: the whole service until the new version came, and only that version since."""
    history = before(merged(traffic.series), pair.since)
    if not history:
        # With no past, the old version's figures stand in for one.
        shift = window.end - pair.since
        history = [point._replace(time=point.time - shift) for point in between(merged(pair.old), pair.since)]
    return latest_rise(history + between(merged(pair.new), pair.since), traffic.step, window, thresholds)


def old_versions(
    traffic: Traffic, pair: SideBySide | None, rise: Rise, thresholds: Thresholds
) -> list[OldVersion]:
    """How the old one of the pair has fared since the onset, and those that were replaced well after it."""
    served, onset = versions_served(traffic), rise.spell.onset
    # The last minutes of a version have errors of their own, as it is shut down.
    stayed = {version for version in served if served[version].last - onset >= thresholds.recent}
    replaced = sorted(stayed - set(serving_now(served, thresholds)))
    names = [pair.old[0].version, *replaced] if pair else replaced
    if not names:
        return []
    baseline = baseline_of(before(merged(traffic.series), onset), traffic.step, thresholds)
    compared = {name: baseline.compare(between(merged(_of(traffic, name)), onset)) for name in names}
    return [
        OldVersion(name, old, _got_worse_alike(old, rise, thresholds, name in replaced), name not in replaced)
        for name, old in compared.items()
    ]


def _got_worse_alike(old: Comparison, rise: Rise, thresholds: Thresholds, replaced: bool) -> bool:
    """`rise` is between versions only if the new one is past the threshold against the old."""
    far_better = replaced and rise.comparison.current.rate > thresholds.ratio * old.current.rate
    return (
        not (rise.versions or far_better)
        and old.exceeds(thresholds.raised)
        and is_clearly_worse(old, thresholds)
    )
