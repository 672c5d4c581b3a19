"""Cutting a history into stretches in which the error rate is level: bottom-up segmentation."""

import heapq
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.measure.counts import Counts, total
from rules.measure.traffic import Point

MIN_GAIN = 6.0
"""The log-likelihood that a cut must gain. Chance gives this much about once in 2,000 cuts."""


class Stretch(NamedTuple):
    points: Sequence[Point]
    start: float
    end: float
    counts: Counts

    def above(self, factor: float, usual: float, thresholds: Thresholds) -> bool:
        """Whether its rate is over `factor` times the usual one, by more than chance or strays."""
        expected = usual * self.counts.requests
        floor = max(factor * expected, expected + 3 * math.sqrt(expected))
        return self.counts.errors > floor and self.counts.errors >= thresholds.few_errors


def stretches_of(points: Sequence[Point], step: float) -> list[Stretch]:
    served = [point for point in points if point.requests]
    sums = _Sums(served)
    parts = [served[left:right] for left, right in pairwise(_polished(_cuts(sums, len(served)), sums))]
    return [Stretch(part, part[0].time, part[-1].time + step, total(part)) for part in parts]


class _Sums:
    """Running totals, so that any candidate cut is weighed in constant time."""

    def __init__(self, points: Sequence[Point]) -> None:
        self._requests = [0.0, *accumulate(point.requests for point in points)]
        self._errors = [0.0, *accumulate(point.errors for point in points)]

    def gain(self, left: int, cut: int, right: int) -> float:
        """How much better two Poisson rates fit than one."""
        return self._fit(left, cut) + self._fit(cut, right) - self._fit(left, right)

    def _fit(self, left: int, right: int) -> float:
        errors = self._errors[right] - self._errors[left]
        requests = self._requests[right] - self._requests[left]
        return errors * (math.log(errors) - math.log(requests)) if errors > 0 and requests > 0 else 0.0


def _cuts(sums: _Sums, size: int) -> list[int]:
    """Start with a cut after every interval, and drop the least useful until all that remain earn a place."""
    neighbours = {cut: (cut - 1, cut + 1) for cut in range(size + 1)}
    queue = sorted((sums.gain(cut - 1, cut, cut + 1), cut, cut - 1, cut + 1) for cut in range(1, size))
    while queue and queue[0][0] < MIN_GAIN:
        _, cut, left, right = heapq.heappop(queue)
        if neighbours.get(cut) != (left, right):
            continue
        del neighbours[cut]
        neighbours[left] = (neighbours[left][0], right)
        neighbours[right] = (left, neighbours[right][1])
        for changed in {left, right} - {0, size}:
            low, high = neighbours[changed]
            heapq.heappush(queue, (sums.gain(low, changed, high), changed, low, high))
    return list(neighbours)


def _polished(cuts: list[int], sums: _Sums) -> list[int]:
    """Dropping greedily can leave a cut a little off its best place between its neighbours."""
    for index in range(1, len(cuts) - 1):
        left, right = cuts[index - 1], cuts[index + 1]
        cuts[index] = max((sums.gain(left, cut, right), cut) for cut in range(left + 1, right))[1]
    return cuts
