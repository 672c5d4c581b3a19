"""What is usual for a service: its rate, its noise and the bursts that it has anyway."""

import math
from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.measure.counts import Comparison, total
from rules.measure.stretches import Stretch, stretches_of
from rules.measure.traffic import Point


class Burst(NamedTuple):
    errors: float
    seconds: float


class Baseline(NamedTuple):
    points: Sequence[Point]
    """With recurring bursts, and without earlier incidents."""
    dispersion: float
    burst: Burst | None
    """The largest and longest of the bursts that recur."""

    def compare(self, current: Sequence[Point]) -> Comparison:
        return Comparison(total(self.points), total(current), self.dispersion)


def baseline_of(history: Sequence[Point], step: float, thresholds: Thresholds) -> Baseline:
    stretches = stretches_of(history, step)
    usual = median_low([s.counts.rate for s in stretches for _ in s.points] or [0.0])
    episodes = _episodes(
        (s for s in stretches if s.above(thresholds.raised, usual, thresholds)), step, thresholds
    )
    bursts = _recurring(episodes, step, thresholds)
    raised = {point.time for episode in episodes for point in episode}
    quiet = [point for point in history if point.time not in raised]
    points = sorted([*quiet, *(point for burst in bursts for point in burst)], key=lambda p: p.time)
    # A lone hiccup is no part of the baseline, but a rise like it would be its recurrence.
    peers = bursts or [episode for episode in episodes if len(episode) * step < thresholds.min_rise]
    largest = Burst(max(total(b).errors for b in peers), max(map(len, peers)) * step) if peers else None
    return Baseline(points, _dispersion(quiet), largest)


def _episodes(raised: Iterable[Stretch], step: float, thresholds: Thresholds) -> list[list[Point]]:
    episodes: list[list[Point]] = []
    for stretch in raised:
        if episodes and stretch.start - (episodes[-1][-1].time + step) < thresholds.recent:
            episodes[-1].extend(stretch.points)
        else:
            episodes.append(list(stretch.points))
    return episodes


def _recurring(episodes: list[list[Point]], step: float, thresholds: Thresholds) -> list[list[Point]]:
    """A burst is short and has a peer of about its size. Any other episode was an incident."""
    short = sorted(
        (e for e in episodes if len(e) * step <= thresholds.recovery), key=lambda e: total(e).errors
    )
    while len(short) > 1 and total(short[-1]).errors > thresholds.ratio * total(short[-2]).errors:
        short.pop()
    return short if len(short) > 1 else []


def _dispersion(points: Sequence[Point]) -> float:
    """Variance over mean of the errors per interval: 1 if errors come one by one."""
    counts = total(points)
    variance = math.fsum((point.errors - point.requests * counts.rate) ** 2 for point in points)
    return max(1.0, variance / counts.errors) if counts.errors else 1.0
