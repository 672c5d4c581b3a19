"""From what the server summed up for each step to a service's traffic."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adapters.metrics.conventions import Rule
from adapters.metrics.prometheus_api import Row
from adapters.metrics.promql import MEMORY, Labels
from rules.metrics import Point, Series, Traffic

PLAUSIBLE_BIRTHS = 2
"""New counters may start with this many times the requests of the busiest step. More, and they are old."""
FEW_REQUESTS = 10


class Sums(NamedTuple):
    """The answers to the queries of the same names in `promql`."""

    increments: list[Row]
    first_values: list[Row]
    latency_sums: list[Row]
    latency_counts: list[Row]


class Split(NamedTuple):
    """The labels that tell a service's series apart. Each may be empty."""

    method: str = ""
    endpoint: str = ""
    version: str = ""


@dataclass(frozen=True)
class Tally:
    traffic: Traffic
    unreadable: list[float]
    """The ends of the steps that were left out because a counter was NaN or infinite."""
    doubts: list[str]


def tally(service: str, sums: Sums, rules: Sequence[Rule], split: Split, step: int, unit_ms: float) -> Tally:
    unreadable = _unreadable(sums, step)
    increments = [Row(row.labels, _without_dips(row.values, unreadable)) for row in sums.increments]
    totals = _totals(increments)
    births, too_large = _births(sums.first_values, rules, totals, step)
    # Just after a silence a counter has nothing to be compared with, so its step is only partly counted.
    whole = {end for end in totals if end in births or _follows(end, totals, step, 2)}
    born = [
        Row(row.labels, {end: row.values[end] for end in births & row.values.keys()})
        for row in sums.first_values
    ]
    latencies = _Latencies(sums, split, unit_ms)
    series = [
        _series(key, rows, rules, whole, step, latencies.of(key))
        for key, rows in sorted(_grouped(increments + born, split).items())
    ]
    doubts = []
    if any(value < 0 for row in sums.increments for value in row.values.values()):
        doubts.append(
            "a counter stepped back a little, as merged replicas do, and was not taken as restarted"
        )
    if too_large:
        doubts.append("counters that appeared with large values were taken as old, so those are not counted")
    traffic = Traffic(service, step, tuple(each for each in series if each.points))
    return Tally(traffic, sorted(unreadable), doubts)


def _unreadable(sums: Sums, step: int) -> set[float]:
    """Such a step goes for the whole service: without its error series it would look healthy."""
    rows = sums.increments + sums.first_values
    ends = {end for row in rows for end, value in row.values.items() if not math.isfinite(value)}
    return ends | {end + step for end in ends}


def _without_dips(values: dict[float, float], unreadable: set[float]) -> dict[float, float]:
    """A counter that stepped back has gained nothing until it passes its old value."""
    gains, owed = {}, 0.0
    for end, value in values.items():
        if end not in unreadable:
            gains[end], owed = max(0.0, value - owed), max(0.0, owed - value)
    return gains


def _totals(rows: Sequence[Row]) -> dict[float, float]:
    totals: defaultdict[float, float] = defaultdict(float)
    for row in rows:
        for end, value in row.values.items():
            totals[end] += value
    return dict(totals)


def _follows(end: float, measured: dict[float, float], step: int, steps: int) -> bool:
    return any(end - back * step in measured for back in range(1, steps + 1))


def _births(
    rows: list[Row], rules: Sequence[Rule], totals: dict[float, float], step: int
) -> tuple[set[float], set[float]]:
    """The steps whose first values were gained in them, and those where they are too large for that.

    A counter also looks new where the history begins, after a long outage of scraping and after
    relabelling. An old one brings all its past successes along, which gives it away.
    """
    ends = {end for end in _totals(rows) if end in totals and _follows(end, totals, step, MEMORY)}
    successes = _totals([row for row in rows if not _outcome(row.labels, rules)])
    most = PLAUSIBLE_BIRTHS * max([FEW_REQUESTS, *totals.values()])
    too_large = {end for end in ends if successes.get(end, 0) > most}
    return ends - too_large, too_large


def _outcome(labels: Labels, rules: Sequence[Rule]) -> str:
    return next((rule.outcome for rule in rules if all(each.holds(labels) for each in rule.matchers)), "")


def _grouped(rows: list[Row], split: Split) -> dict[Split, list[Row]]:
    """The rows by their values for the labels of `split`."""
    groups = defaultdict(list)
    for row in rows:
        method, endpoint, version = (row.labels.get(label, "") for label in split)
        groups[Split(method.upper(), endpoint, version)].append(row)
    return groups


class _Latencies:
    """Mean latency by those of the labels that the histogram has, which may be fewer than the counter's."""

    def __init__(self, sums: Sums, split: Split, unit_ms: float) -> None:
        present = {label for row in sums.latency_counts for label in row.labels}
        self._split = Split(*(label if label in present else "" for label in split))
        self._sums = _grouped(sums.latency_sums, self._split)
        self._counts = _grouped(sums.latency_counts, self._split)
        self._unit_ms = unit_ms

    def of(self, key: Split) -> dict[float, float]:
        shared = Split(*(value if label else "" for label, value in zip(self._split, key, strict=True)))
        spent, counts = _totals(self._sums.get(shared, [])), _totals(self._counts.get(shared, []))
        means = {end: spent[end] / counts[end] * self._unit_ms for end in spent if counts.get(end)}
        return {end: mean for end, mean in means.items() if math.isfinite(mean)}


def _series(
    key: Split,
    rows: list[Row],
    rules: Sequence[Rule],
    whole: set[float],
    step: int,
    latency: dict[float, float],
) -> Series:
    errors, rejected = (
        _totals([row for row in rows if _outcome(row.labels, rules) == outcome])
        for outcome in ("errors", "rejected")
    )
    points = tuple(
        Point(end - step, requests, errors.get(end, 0.0), latency.get(end), rejected.get(end, 0.0))
        for end, requests in sorted(_totals(rows).items())
        if end in whole
    )
    return Series(points, f"{key.method} {key.endpoint}".strip(), key.version)
