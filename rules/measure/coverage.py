"""How much of the window the metrics really cover."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from rules.domain.results import Available, SourceResult
from rules.domain.thresholds import Thresholds
from rules.domain.window import Window
from rules.measure.traffic import Point, Series, Traffic
from rules.text.times import clock, span

Status = Literal["complete", "partial", "stale", "failed", "not_set_up", "unused"]

BUSY = 10
"""With this many requests an interval, a missing row is a hole and no quiet spell."""


class Coverage(NamedTuple):
    status: Status
    cause: str = ""

    @property
    def complete(self) -> bool:
        return self.status == "complete"

    @property
    def broken(self) -> bool:
        """Set up, and yet not all there."""
        return self.status in ("partial", "stale", "failed")


def coverage_of(reading: SourceResult[object]) -> Coverage:
    if isinstance(reading, Available):
        return Coverage("partial" if reading.gap else "complete", reading.gap)
    return Coverage(reading.status, reading.cause)


def finished(traffic: Traffic, window: Window) -> Traffic:
    """Without the interval that was still filling up at the end time."""
    last = window.end - traffic.step + 0.001
    series = (
        Series(tuple(p for p in one.points if window.since <= p.time <= last), one.endpoint, one.version)
        for one in traffic.series
    )
    return replace(traffic, series=tuple(one for one in series if one.points))


def metrics_coverage(
    points: Sequence[Point], step: float, since: float, end: float, thresholds: Thresholds
) -> Coverage:
    """`since` is where a hole would begin to matter."""
    if not points:
        return Coverage("stale", "no finished interval in the window; check --end-time and --timezone")
    allowed, newest = max(thresholds.stale_after, 2 * step), points[-1].time + step
    if end - newest > allowed:
        return Coverage("stale", f"they stop at {clock(newest)} UTC, {span(end - newest)} before the end")
    if median(point.requests for point in points) >= BUSY:
        for left, right in pairwise(points):
            if right.time >= since and right.time - left.time - step > allowed:
                return Coverage(
                    "partial", f"nothing from {clock(left.time + step)} to {clock(right.time)} UTC"
                )
    return Coverage("complete")
