"""Exact counts for the service that is diagnosed.

While no counter starts, stops or falls, a step's requests are the difference of two sums, which costs the
server one pass. Only the other steps, such as those of a rollout, need arithmetic on each series.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from adapters.metrics.prometheus import labels, promql
from adapters.metrics.prometheus.api import Api, RangeSeries, Steps, Values, summed, together
from adapters.metrics.prometheus.breakdown import Counts
from adapters.metrics.prometheus.counter import RequestCounter
from adapters.metrics.prometheus.promql import MEMORY
from adapters.metrics.prometheus.selection import Grid, Selection

MAX_RUNS = 4
"""The irregular steps are read in at most this many ranges."""
MOST_ARRIVING = 2
"""Counters that arrive in one step may bring this many times the requests of the busiest step."""
FEW_REQUESTS = 10


@dataclass
class ExactReader:
    api: Api
    counter: RequestCounter
    selection: Selection
    grid: Grid
    unreadable: set[float] = field(default_factory=set)
    """The ends of the steps that were left out because a counter was NaN or infinite."""
    doubts: set[str] = field(default_factory=set)

    async def processes(self) -> tuple[list[RangeSeries], list[RangeSeries]]:
        """For each process and step: the number of its series, and how often they fell."""
        series, step = self.selection.series(), self.grid.step
        by = (*labels.INSTANCE, *self.counter.convention.copy_labels, *self.counter.convention.version_labels)
        sizes = promql.aggregate("count", by, promql.level(series, step))
        falls = promql.aggregate("sum", by, promql.over("resets", series, 2 * step))
        [counts], [resets] = await together(
            *(self.api.range([q], self._steps()) for q in (sizes, f"{falls} > 0"))
        )
        return counts, resets

    async def counts(self, by: Sequence[str], irregular: set[float]) -> Counts:
        """`irregular` has the ends of the steps in which processes start, stop or restart."""
        step, statuses = self.grid.step, self.counter.outcomes.labels
        levels = await self._levels(by)
        last = max(summed(levels[0]), default=0)
        irregular = irregular.union(
            *(_falls_and_gaps(row.values, last, step) for rows in levels for row in rows)
        )
        runs = _runs(sorted(end for end in irregular if self._steps().start < end <= self.api.end), step)
        series = self.selection.series()
        per_series = (promql.increments, promql.lost_in_resets, promql.arrivals)
        queries = [self.selection.sum(each(series, step), (*by, *statuses)) for each in per_series]
        latency = self.selection.mean_latency_parts(by, self.grid.rate_window)
        parts = await together(*(self.api.range([*queries, *latency], run) for run in runs))
        gained, lost, arrived, spent, timed = ([row for part in parts for row in part[n]] for n in range(5))
        regular = [_differences(rows, runs, self._steps()) for rows in levels]
        requests = self._requests(_merged([*regular[0], *gained, *lost]), _merged(arrived))
        if self.counter.convention.latency_gauge:
            return Counts(requests, *await self.api.range(latency, self.api.steps(step)))
        return Counts(requests, regular[1] + spent, regular[2] + timed)

    def _steps(self) -> Steps:
        """One more than the window holds, for the first difference."""
        steps = self.api.steps(self.grid.step)
        return steps._replace(start=steps.start - steps.step)

    async def _levels(self, by: Sequence[str]) -> list[list[RangeSeries]]:
        """The sums of the counter, of the histogram's `_sum` and of its `_count`."""

        async def read(metric: str, by: Sequence[str]) -> list[RangeSeries]:
            query = self.selection.sum(promql.level(self.selection.series(metric), self.grid.step), by)
            return (await self.api.range([query], self._steps()))[0]

        convention = self.counter.convention
        family = (
            convention.latency if convention.latency and self.api.has(f"{convention.latency}_sum") else ""
        )
        metrics = dict.fromkeys(
            [convention.metric, *([f"{family}_sum", f"{family}_count"] if family else [])]
        )
        by_status = (*by, *self.counter.outcomes.labels)
        rows = await together(
            *(read(each, by_status if each == convention.metric else by) for each in metrics)
        )
        found = dict(zip(metrics, rows, strict=True))
        return [rows[0], found.get(f"{family}_sum", []), found.get(f"{family}_count", [])]

    def _requests(self, gains: list[RangeSeries], arrivals: list[RangeSeries]) -> list[RangeSeries]:
        # Such a step goes for the whole service: without its error series it would look healthy.
        ends = {
            end for row in gains + arrivals for end, value in row.values.items() if not math.isfinite(value)
        }
        self.unreadable |= ends | {end + self.grid.step for end in ends}
        if any(value < 0 for row in gains for value in row.values.values()):
            self.doubts.add(
                "a counter stepped back a little, as merged replicas do, and was not taken as reset"
            )
        gains = [RangeSeries(row.labels, _without_dips(row.values, self.unreadable)) for row in gains]
        return gains + self._believable(arrivals, summed(gains))

    def _believable(self, arrivals: list[RangeSeries], totals: Values) -> list[RangeSeries]:
        """The arrivals that were gained in their own step.

        Counters also arrive where the history begins, after an outage of scraping and after relabelling.
        An old one brings its past successes along, which gives it away; errors alone are always believed.
        """
        step = self.grid.step
        ends = {end for end in summed(arrivals) if any(end - n * step in totals for n in range(MEMORY + 1))}
        successes = summed(row for row in arrivals if self.counter.outcomes.of(row.labels) == "succeeded")
        most = MOST_ARRIVING * max([FEW_REQUESTS, *totals.values()])
        if too_large := {end for end in ends if successes.get(end, 0) > most}:
            self.doubts.add("what counters gained while they were not scraped is left out")
        kept = ends - too_large - self.unreadable
        return [
            RangeSeries(row.labels, {end: row.values[end] for end in row.values.keys() & kept})
            for row in arrivals
        ]


def irregular_steps(sizes: Sequence[RangeSeries], resets: Sequence[RangeSeries], step: int) -> set[float]:
    """The ends of the steps in which a process starts, stops or restarts, or its series go or return."""
    ends = {end for row in resets for end in row.values}
    last = max((end for row in sizes for end in row.values), default=0)
    for _, values in sizes:
        falls = _falls_and_gaps(values, last, step)
        first_fall = min(falls, default=math.inf)
        rises = (end for end, size in values.items() if end > first_fall and size > values.get(end - step, 0))
        ends.update(falls, rises, [min(values)])
    return ends


def _falls_and_gaps(values: Values, last: float, step: int) -> set[float]:
    """Where a sum fell, stopped or came back, and the step before: a renamed series overlaps its old self."""
    fell = {end for end, value in values.items() if value < values.get(end - step, -math.inf)}
    stopped = {end + step for end in values if end + step not in values and end < last}
    back = {later for earlier, later in pairwise(values) if later - earlier > step}
    return back | fell | stopped | {end - step for end in fell | stopped}


def _runs(ends: Sequence[float], step: int) -> list[Steps]:
    """A few ranges that cover these times, split at the widest gaps between them."""
    gaps = sorted(
        (pair for pair in pairwise(ends) if pair[1] - pair[0] > step), key=lambda pair: pair[0] - pair[1]
    )
    edges = sorted([*ends[:1], *(end for gap in gaps[: MAX_RUNS - 1] for end in gap), *ends[-1:]])
    return [Steps(start, end, step) for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _differences(levels: Sequence[RangeSeries], runs: Sequence[Steps], steps: Steps) -> list[RangeSeries]:
    """Outside the runs. A sum that is new there began at 0, as its processes were already being scraped."""
    measured = summed(levels).keys()
    regular = {
        end
        for end in measured
        if end - steps.step in measured and not any(r.start <= end <= r.end for r in runs)
    }
    return [
        RangeSeries(
            labels,
            {end: value - values.get(end - steps.step, 0) for end, value in values.items() if end in regular},
        )
        for labels, values in levels
    ]


def _merged(rows: Iterable[RangeSeries]) -> list[RangeSeries]:
    groups: dict[frozenset[tuple[str, str]], list[RangeSeries]] = {}
    for row in rows:
        groups.setdefault(frozenset(row.labels.items()), []).append(row)
    # Rounded, because the difference of two large sums has noise that would pass for a dip.
    return [
        RangeSeries(group[0].labels, {end: round(value, 6) for end, value in sorted(summed(group).items())})
        for group in groups.values()
    ]


def _without_dips(values: Values, unreadable: set[float]) -> Values:
    """A counter that stepped back has gained nothing until it passes its old value."""
    gains, owed = {}, 0.0
    for end, value in values.items():
        if end not in unreadable:
            gains[end], owed = max(0.0, value - owed), max(0.0, owed - value)
    return gains
