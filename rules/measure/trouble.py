"""What a ratio misses: a high rate, a dead endpoint, rejected requests and vanished traffic."""

import math
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.domain.window import Window
from rules.measure.counts import before, by_endpoint, total
from rules.measure.onset import Spell
from rules.measure.traffic import Point, Traffic

SILENCE_NEEDS = 20
"""Requests that should have come before their absence means anything."""


class Trouble(NamedTuple):
    spell: Spell
    value: float
    usual: float | None = None
    endpoint: str = ""


class Watch(NamedTuple):
    """Looks back from the end for trouble that is going on or has not yet recovered."""

    step: float
    window: Window
    thresholds: Thresholds

    def high_error_rate(self, points: Sequence[Point]) -> Trouble | None:
        return self._high_share(points, lambda point: point.errors, self.thresholds.high_error_rate)

    def dead_endpoints(self, traffic: Traffic) -> list[Trouble]:
        found = {
            name: self._high_share(points, lambda point: point.errors, self.thresholds.dead_endpoint_rate)
            for name, points in by_endpoint(traffic.series).items()
        }
        dead = [Trouble(one.spell, one.value, endpoint=name) for name, one in found.items() if name and one]
        return sorted(dead, key=lambda one: (-one.spell.ended, -one.value))

    def rejections(self, points: Sequence[Point]) -> Trouble | None:
        usual = median([p.rejected / p.requests for p in self.history(points) if p.requests] or [0.0])
        found = self._high_share(points, lambda point: point.rejected, usual + self.thresholds.rejected_share)
        return Trouble(found.spell, found.value, usual) if found else None

    def vanished_traffic(self, points: Sequence[Point]) -> Trouble | None:
        """Its value and its usual value are requests per interval."""
        usual = median([point.requests for point in self.history(points)] or [0.0])
        if not usual:
            return None
        floor = usual * self.thresholds.vanished_traffic
        size = math.ceil(max(self.thresholds.recent / self.step, min(len(points), SILENCE_NEEDS / usual)))
        for index in self._unrecovered(points):
            mean = total(points[max(0, index + 1 - size) : index + 1]).requests / size
            if points[index].requests < floor and mean < floor and size * usual >= SILENCE_NEEDS:
                return Trouble(
                    self.spell(points[: index + 1], points, lambda p: p.requests < floor), mean, usual
                )
        return None

    def history(self, points: Sequence[Point]) -> Sequence[Point]:
        """Intervals that mostly show the usual state, even if trouble began well before the start time."""
        earlier = before(points, self.window.start) or points
        plenty = len(earlier) * self.step >= 2 * self.thresholds.onset_lookback
        return earlier if plenty else earlier[: math.ceil(len(earlier) / 2)]

    def spell(self, upto: Sequence[Point], points: Sequence[Point], bad: Callable[[Point], bool]) -> Spell:
        """The run of bad intervals that ends with the last of `upto`."""
        onset, intervals = upto[-1].time, 0
        for point in reversed(upto):
            if bad(point):
                onset, intervals = point.time, intervals + 1
            elif onset - point.time >= self.thresholds.recent:
                break
        return Spell(onset, onset, upto[-1].time + self.step, intervals * self.step, len(upto) == len(points))

    def _high_share(
        self, points: Sequence[Point], count: Callable[[Point], float], limit: float
    ) -> Trouble | None:
        def bad(point: Point) -> bool:
            return count(point) >= limit * point.requests

        served = [point for point in points if point.requests]
        for index in self._unrecovered(served):
            if bad(served[index]):
                lately = self._lately(served, index)
                events, requests = math.fsum(map(count, lately)), math.fsum(p.requests for p in lately)
                if events >= max(self.thresholds.few_errors, limit * requests):
                    return Trouble(self.spell(served[: index + 1], served, bad), events / requests)
        return None

    def _lately(self, points: Sequence[Point], index: int) -> Sequence[Point]:
        """The last few minutes up to `index`; on a quiet service, longer, to hold a handful of requests."""
        first, requests = index, points[index].requests
        while first:
            length = points[index].time - points[first - 1].time
            sparse = requests < self.thresholds.min_errors or (
                requests < self.thresholds.min_requests and length < self.thresholds.recovery
            )
            if length >= self.thresholds.recent and not sparse:
                break
            first -= 1
            requests += points[first].requests
        return points[first : index + 1]

    def _unrecovered(self, points: Sequence[Point]) -> list[int]:
        horizon = self.window.end - self.thresholds.recovery - self.step
        return [index for index in reversed(range(len(points))) if points[index].time >= horizon]
