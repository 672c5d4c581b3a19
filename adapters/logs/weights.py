"""Gives each line of a sample a weight, so that the sample adds up to the true counts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from rules.domain.window import Window

MAX_BORROWED = 20


class Line(NamedTuple):
    time: float
    text: str
    place: str
    level: str = ""
    stream: str = ""
    """Which process wrote it, where the store knows."""


class WeightedLine(NamedTuple):
    line: Line
    weight: int


def weigh(
    counts: Mapping[float, int], sample: Collection[Line], singles: Collection[Line], window: Window
) -> Iterator[WeightedLine]:
    """Each single line stands for itself, and the sample for the rest of each interval's count."""
    remaining = Counter(counts)
    for line in sorted(singles):
        remaining[window.interval_of(line.time)] -= 1
        yield WeightedLine(line, 1)
    sampled: defaultdict[float, list[Line]] = defaultdict(list)
    for line in sorted(sample):
        sampled[window.interval_of(line.time)].append(line)
    for interval, lines in sampled.items():
        yield from _spread(max(remaining.pop(interval, 0), len(lines)), lines)
    # These come last, so that the examples that are kept are lines at their own times.
    for interval, count in sorted((+remaining).items()):
        if nearest := _nearest_sample(interval, sampled, window):
            thinned = nearest[:: -(-len(nearest) // MAX_BORROWED)]
            yield from _spread(count, [line._replace(time=max(interval, window.since)) for line in thinned])


def _nearest_sample(interval: float, sampled: Mapping[float, list[Line]], window: Window) -> list[Line]:
    """The next sample, since a slice is sampled at its end; never one from across the start time."""
    side = [other for other in sampled if (other < window.start) == (interval < window.start)]
    later = [other for other in side if other > interval]
    return sampled[min(later) if later else max(side)] if side else []


def _spread(count: int, lines: list[Line]) -> Iterator[WeightedLine]:
    """The lines with whole weights that add up to the count."""
    for number, line in enumerate(lines):
        if weight := (number + 1) * count // len(lines) - number * count // len(lines):
            yield WeightedLine(line, weight)
