"""Adding counts up, and comparing two error rates."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

from rules.measure.traffic import Point, Series


class Counts(NamedTuple):
    requests: float
    errors: float

    @property
    def rate(self) -> float:
        return self.errors / self.requests if self.requests else 0.0


def total(points: Sequence[Point]) -> Counts:
    # Rounded, so that floating-point dust can never become the divisor of a ratio.
    requests, errors = math.fsum(p.requests for p in points), math.fsum(p.errors for p in points)
    return Counts(round(requests, 6), round(errors, 6))


def between(points: Iterable[Point], since: float, until: float = math.inf) -> list[Point]:
    return [point for point in points if since <= point.time < until]


def before(points: Iterable[Point], time: float) -> list[Point]:
    return between(points, -math.inf, time)


def merged(series: Sequence[Series]) -> list[Point]:
    """One point per interval, with latency weighted by requests."""
    if len(series) == 1:
        return list(series[0].points)
    intervals: defaultdict[float, list[Point]] = defaultdict(list)
    for one in series:
        for point in one.points:
            intervals[point.time].append(point)
    return [_added(intervals[time]) for time in sorted(intervals)]


def _added(points: list[Point]) -> Point:
    times, requests, errors, _, rejected = zip(*points, strict=True)
    return Point(times[0], math.fsum(requests), math.fsum(errors), mean_latency(points), math.fsum(rejected))


def mean_latency(points: Iterable[Point]) -> float | None:
    timed = [(p.latency_ms, p.requests) for p in points if p.latency_ms is not None and p.requests]
    weight = math.fsum(requests for _, requests in timed)
    return math.fsum(latency * requests for latency, requests in timed) / weight if timed else None


def by_endpoint(series: Iterable[Series]) -> dict[str, list[Point]]:
    groups: defaultdict[str, list[Series]] = defaultdict(list)
    for one in series:
        groups[one.endpoint].append(one)
    return {endpoint: merged(groups[endpoint]) for endpoint in sorted(groups)}


class Comparison(NamedTuple):
    """An error rate against the one that it should have."""

    baseline: Counts
    current: Counts
    dispersion: float = 1.0
    """How many errors tend to come together. Counts are divided by it before they count as proof."""

    @property
    def ratio(self) -> float | None:
        measured = self.baseline.errors and self.baseline.requests and self.current.requests
        return self.current.rate / self.baseline.rate if measured else None

    @property
    def excess(self) -> float:
        """Errors beyond what the baseline's rate would have given."""
        return self.current.errors - self.current.requests * self.baseline.rate

    def exceeds(self, factor: float) -> bool:
        return self.baseline.requests > 0 and self.current.rate > factor * self.baseline.rate

    def lower_bound(self, confidence: float) -> float:
        """Of the ratio: Wilson's bound on the share of all errors that are current, turned into rates."""
        if not (self.current.errors and self.current.requests):
            return 0.0
        z = NormalDist().inv_cdf(confidence)
        errors = self.current.errors / self.dispersion
        others = self.baseline.errors / self.dispersion
        spread = z * math.sqrt(errors * others / (errors + others) + z * z / 4)
        odds = (errors + z * z / 2 - spread) / (others + z * z / 2 + spread)
        return max(0.0, odds) * self.baseline.requests / self.current.requests
