"""From what the server summed up for each step to a service's traffic."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adapters.metrics.conventions import Rule
from adapters.metrics.prometheus_api import Row
from adapters.metrics.promql import MEMORY, Labels
from rules.measure.traffic import LARGEST, Point, Series, Traffic

MOST_ARRIVING = 2
"""Counters that arrive in one step may bring this many times the requests of the busiest step."""
FEW_REQUESTS = 10


class Sums(NamedTuple):
    """The answers to the queries that `promql` writes."""

    increments: list[Row]
    restarts: list[Row]
    arrivals: list[Row]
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
    gains = _with_restarts(sums)
    increments = [Row(row.labels, _without_dips(row.values, unreadable)) for row in gains]
    arrivals, left_out = _believable(sums.arrivals, rules, _totals(increments), unreadable, step)
    latencies = _Latencies(sums, split, unit_ms)
    series = tuple(
        _series(key, rows, rules, step, latencies.of(key))
        for key, rows in sorted(_grouped(increments + arrivals, split).items())
    )
    doubts = []
    if any(value < 0 for row in gains for value in row.values.values()):
        doubts.append("a counter stepped back a little, as merged replicas do, and was not taken as reset")
    if left_out:
        doubts.append("what counters gained while they were not scraped is left out")
    shows_rejected = any(rule.outcome == "rejected" for rule in rules)
    return Tally(Traffic(service, step, series, shows_rejected), sorted(unreadable), doubts)


def _unreadable(sums: Sums, step: int) -> set[float]:
    """Such a step goes for the whole service: without its error series it would look healthy."""
    rows = sums.increments + sums.restarts + sums.arrivals
    ends = {end for row in rows for end, value in row.values.items() if not math.isfinite(value)}
    return ends | {end + step for end in ends}


def _with_restarts(sums: Sums) -> list[Row]:
    held = {frozenset(row.labels.items()): row.values for row in sums.restarts}
    rows = []
    for labels, values in sums.increments:
        lost = held.get(frozenset(labels.items()), {})
        # Rounded, because the difference of two large sums has noise that would pass for a dip.
        rows.append(Row(labels, {end: round(value + lost.get(end, 0), 6) for end, value in values.items()}))
    return rows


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


def _believable(
    arrivals: list[Row], rules: Sequence[Rule], totals: dict[float, float], unreadable: set[float], step: int
) -> tuple[list[Row], bool]:
    """The arrivals that were gained in their own step, and whether any were too large for that.

    Counters also arrive where the history begins, after an outage of scraping and after relabelling.
    An old one brings its past successes along, which gives it away; errors alone are always believed.
    """
    ends = {end for end in _totals(arrivals) if any(end - n * step in totals for n in range(MEMORY + 1))}
    successes = _totals([row for row in arrivals if not _outcome(row.labels, rules)])
    most = MOST_ARRIVING * max([FEW_REQUESTS, *totals.values()])
    too_large = {end for end in ends if successes.get(end, 0) > most}
    kept = ends - too_large - unreadable
    rows = [Row(row.labels, {end: row.values[end] for end in row.values.keys() & kept}) for row in arrivals]
    return rows, bool(too_large)


def _outcome(labels: Labels, rules: Sequence[Rule]) -> str:
    return next((rule.outcome for rule in rules if all(each.holds(labels) for each in rule.matchers)), "")


def _grouped(rows: list[Row], split: Split) -> dict[Split, list[Row]]:
    """The rows by their values for the labels of `split`."""
    groups = defaultdict(list)
    for row in rows:
        method, endpoint, version = (row.labels.get(label, "") for label in split)
        if row.values:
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
        return {end: round(mean, 6) for end, mean in means.items() if 0 <= mean <= LARGEST}


def _series(
    key: Split, rows: list[Row], rules: Sequence[Rule], step: int, latency: dict[float, float]
) -> Series:
    errors, rejected = (
        _totals([row for row in rows if _outcome(row.labels, rules) == outcome])
        for outcome in ("errors", "rejected")
    )
    points = tuple(
        Point(
            end - step,
            count,
            errors.get(end, 0.0),
            latency.get(end) if count else None,
            rejected.get(end, 0.0),
        )
        for end, count in sorted(_totals(rows).items())
    )
    return Series(points, f"{key.method} {key.endpoint}".strip(), key.version)
