"""Finding the latest unbroken rise of an error rate."""

from bisect import insort
from collections.abc import Sequence
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.domain.window import Window
from rules.measure.counts import between, total
from rules.measure.stretches import Stretch, stretches_of
from rules.measure.traffic import Point


class Spell(NamedTuple):
    """A time of trouble."""

    onset: float
    """The start of its first interval."""
    began: float
    """The best guess within that interval."""
    ended: float
    seconds: float
    """Without the short lulls in it."""
    going_on: bool
    lingers: bool = False
    """It has ended, but the rate is still raised."""


class _Episode(NamedTuple):
    usual: float
    stretches: list[Stretch]

    def past_threshold(self, thresholds: Thresholds) -> list[Stretch]:
        return [s for s in self.stretches if s.above(thresholds.ratio, self.usual, thresholds)]


def latest_rise(points: Sequence[Point], step: float, window: Window, thresholds: Thresholds) -> Spell | None:
    """Leaves out a rise that was over, and recovered from, before the start time."""
    horizon = window.end - thresholds.recovery
    episodes = [
        episode
        for episode in _episodes(stretches_of(points, step), window, thresholds)
        if episode.stretches[-1].end >= min(window.start, horizon)
    ]
    # A mild rise just now must not hide a severe one that has not yet recovered.
    severe = [e for e in episodes if any(s.end >= horizon for s in e.past_threshold(thresholds))]
    return _spell((severe or episodes)[-1], points, step, thresholds) if episodes else None


def _episodes(stretches: list[Stretch], window: Window, thresholds: Thresholds) -> list[_Episode]:
    """Runs of stretches that stand above the median rate of all that came before the run."""
    episodes: list[_Episode] = []
    rates: list[float] = []
    for stretch in stretches:
        latest = episodes[-1] if episodes else None
        unbroken = latest and stretch.start - latest.stretches[-1].end < thresholds.recent
        if latest and unbroken and stretch.above(thresholds.raised, latest.usual, thresholds):
            latest.stretches.append(stretch)
        elif rates and _may_begin(stretch.start, stretches[0].start, window, thresholds):
            usual = rates[(len(rates) - 1) // 2]
            if stretch.above(thresholds.raised, usual, thresholds):
                episodes.append(_Episode(usual, [stretch]))
        for _ in stretch.points:
            insort(rates, stretch.counts.rate)
    return episodes


def _may_begin(time: float, first: float, window: Window, thresholds: Thresholds) -> bool:
    # Further back, only a whole baseline shows that the lower rate was the usual one and no lull.
    return time >= window.start - thresholds.onset_lookback or time - first >= thresholds.baseline


def _spell(episode: _Episode, points: Sequence[Point], step: float, thresholds: Thresholds) -> Spell:
    severe = episode.past_threshold(thresholds)
    onset, last = episode.stretches[0].start, episode.stretches[-1].end
    ended = severe[-1].end if severe else last
    if severe and total(between(points, onset, ended)).rate <= thresholds.ratio * episode.usual:
        onset = severe[0].start  # A long, mild prelude would water the rise down to nothing.
    raised_now = last > max(point.time for point in points if point.requests)
    going_on = raised_now and last - ended < thresholds.recent
    ended = last if going_on else ended
    bad = between((point for stretch in episode.stretches for point in stretch.points), onset, ended)
    began = onset + step * _clean_share(bad, episode.usual)
    return Spell(onset, began, ended, len(bad) * step, going_on, raised_now and not going_on)


def _clean_share(bad: list[Point], usual: float) -> float:
    """A first interval that is half as bad as the next few was probably well for half its length."""
    first, later = total(bad[:1]).rate - usual, total(bad[1:4]).rate - usual
    return min(1.0, max(0.0, 1 - first / later)) if later > 0 else 0.0
