"""Cutting a series where its rate changes, by bottom-up segmentation."""

import heapq
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise

from rules.stats.comparison import log_likelihood

MIN_GAIN = 6.0
"""The log-likelihood that a cut must gain. Chance gives this much about once in 2,000 cuts."""

_Gain = Callable[[int, int, int], float]


def level_ranges(events: Sequence[float], exposure: Sequence[float], dispersion: float) -> list[range]:
    """Consecutive ranges of indexes, in each of which the rate is level."""
    events_before, exposure_before = [0.0, *accumulate(events)], [0.0, *accumulate(exposure)]

    @cache
    def fit(left: int, right: int) -> float:
        return log_likelihood(
            events_before[right] - events_before[left], exposure_before[right] - exposure_before[left]
        )

    def gain(left: int, cut: int, right: int) -> float:
        return (fit(left, cut) + fit(cut, right) - fit(left, right)) / dispersion

    cuts = _useful_cuts(gain, len(events))
    # Dropping cuts greedily can leave one a little off its best place between its neighbours.
    for index in range(1, len(cuts) - 1):
        left, right = cuts[index - 1], cuts[index + 1]
        cuts[index] = max((gain(left, cut, right), cut) for cut in range(left + 1, right))[1]
    return [range(left, right) for left, right in pairwise(cuts)]


def _useful_cuts(gain: _Gain, size: int) -> list[int]:
    """Start with a cut after every interval, and drop the least useful until all that remain gain enough."""
    neighbours = {cut: (cut - 1, cut + 1) for cut in range(size + 1)}
    queue = sorted((gain(cut - 1, cut, cut + 1), cut, cut - 1, cut + 1) for cut in range(1, size))
    while queue and queue[0][0] < MIN_GAIN:
        _, cut, left, right = heapq.heappop(queue)
        if neighbours.get(cut) != (left, right):
            continue
        del neighbours[cut]
        neighbours[left] = (neighbours[left][0], right)
        neighbours[right] = (left, neighbours[right][1])
        for changed in {left, right} - {0, size}:
            low, high = neighbours[changed]
            heapq.heappush(queue, (gain(low, changed, high), changed, low, high))
    return list(neighbours)
