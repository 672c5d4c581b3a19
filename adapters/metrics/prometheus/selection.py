"""The series that a query reads, and how the server is to sum them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from adapters.metrics.prometheus import promql
from adapters.metrics.prometheus.api import Api
from adapters.metrics.prometheus.conventions import Convention
from adapters.metrics.prometheus.counter import RequestCounter
from adapters.metrics.prometheus.endpoints import Endpoints
from adapters.metrics.prometheus.promql import Matchers

MAX_STEPS = 10_000
"""Prometheus refuses over 11,000."""


class Grid(NamedTuple):
    step: int
    scrape: int
    """The scrape interval, or more."""

    @property
    def rate_window(self) -> int:
        """Holds a step's samples and the one before."""
        return self.step + min(self.scrape, self.step)


@dataclass(frozen=True)
class Selection:
    convention: Convention
    matchers: Matchers
    process_label: str
    copies: tuple[str, ...]
    endpoints: Endpoints | None

    @classmethod
    def of(
        cls, group: Sequence[RequestCounter], selector: Matchers, endpoints: Endpoints | None = None
    ) -> "Selection":
        """For counters that share their convention, label, side, scope and copies."""
        first = group[0]
        named = promql.among(first.label, [value for counter in group for value in counter.values])
        not_probes = (matcher for counter in group for matcher in counter.not_probes)
        return cls(
            first.convention,
            (named, *first.side, *first.scope, *selector, *not_probes),
            first.process_label,
            first.copies,
            endpoints,
        )

    def narrowed(self, matchers: Matchers) -> "Selection":
        return replace(self, matchers=(*self.matchers, *matchers))

    def series(self, metric: str = "") -> str:
        return promql.select(metric or self.convention.metric, self.matchers)

    def sum(self, expression: str, by: Sequence[str]) -> str:
        if self.copies:
            kept = (*by, self.process_label)
            each_copy = promql.aggregate("sum", (*kept, *self.copies), expression)
            expression = promql.aggregate(
                "max", (label for label in kept if label not in self.copies), each_copy
            )
        total = promql.aggregate("sum", by, expression)
        return self.endpoints.merged(total, by) if self.endpoints and self.endpoints.label in by else total

    def request_rate(self, by: Sequence[str], window: int) -> str:
        rate = promql.over("rate", self.series(), window)
        return self.sum(f"histogram_count({rate})" if self.convention.native else rate, by)

    def mean_latency_parts(self, by: Sequence[str], window: int) -> list[str]:
        """Two queries whose ratio is the mean. Both are empty if the convention has no latency."""
        if self.convention.native:
            rate = promql.over("rate", self.series(), window)
            return [self.sum(f"histogram_{part}({rate})", by) for part in ("sum", "count")]
        if gauge := self.convention.latency_gauge:
            return [
                promql.aggregate(part, by, promql.level(self.series(gauge), window))
                for part in ("sum", "count")
            ]
        family = self.convention.latency
        return [
            family and self.sum(promql.over("rate", self.series(family + part), window), by)
            for part in ("_sum", "_count")
        ]

    def p99(self, by: Sequence[str], window: int) -> str:
        suffix, le = ("", "") if self.convention.native else ("_bucket", "le")
        rate = promql.over("rate", self.series(self.convention.latency + suffix), window)
        return f"histogram_quantile(0.99, {self.sum(rate, (*by, le))})"


async def grids(api: Api, groups: Sequence[Sequence[RequestCounter]], step: float | None) -> list[list[Grid]]:
    """For each counter, the step that was set, or else one so wide that every step holds a scrape."""
    wanted = math.ceil(max(step or api.window.resolution, api.span / MAX_STEPS))

    def measure(group: Sequence[RequestCounter]) -> str:
        if step or not (slow := [each for each in group if each.scrape_interval > 0.6 * wanted]):
            return ""
        intervals = promql.scrape_interval(Selection.of(slow, ()).series(), wanted)
        return promql.aggregate("quantile", [group[0].label], f"0.5, {intervals}")

    def grid(counter: RequestCounter, measured: dict[str, float]) -> Grid:
        widest = max([wanted, *(round(measured[value]) for value in counter.values if value in measured)])
        return Grid(widest, min(widest, math.ceil(counter.scrape_interval)))

    return [
        [
            grid(
                counter, {s.labels.get(counter.label, ""): s.value for s in samples if math.isfinite(s.value)}
            )
            for counter in group
        ]
        for group, samples in zip(groups, await api.instant(list(map(measure, groups))), strict=True)
    ]
