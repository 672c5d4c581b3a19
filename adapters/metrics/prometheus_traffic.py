"""Asking for the traffic of counters that have been found: of one service in detail, or of many in total."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adapters.metrics import promql
from adapters.metrics.conventions import Convention, milliseconds_per_unit, probe_labels
from adapters.metrics.counters import Split, Sums, Tally, tally
from adapters.metrics.discovery import Counted, batches
from adapters.metrics.prometheus_api import Api, Sample, together
from adapters.metrics.promql import Matcher, Matchers
from adapters.source import SourceError

MAX_SERIES = 2000
"""Of one service, after the server has summed over pods: endpoints × methods × versions × statuses."""
MAX_STEPS = 11_000
"""Prometheus refuses more."""


class Selection(NamedTuple):
    """Series that one expression sums up."""

    convention: Convention
    matchers: Matchers
    by: tuple[str, ...]

    def counter(self, *more: Matcher) -> str:
        return promql.select(self.convention.metric, (*self.matchers, *more))

    def latency(self, suffix: str, step: int) -> str:
        family = self.convention.latency
        return family and promql.summed_rate(promql.select(family + suffix, self.matchers), step, self.by)


class Detail(NamedTuple):
    tally: Tally
    split: Split
    query: str
    """The same series and grouping in a form that a person can read and chart."""
    gap: str


@dataclass(frozen=True)
class Reader:
    api: Api
    excluded: Sequence[str]
    """Endpoints, in which `*` stands for anything."""
    step: float | None

    async def detail(self, service: str, counted: Counted, selector: Matchers) -> Detail:
        """One service by endpoint and version."""
        convention = counted.convention
        by = (*_status_labels([counted]), *convention.method_labels, *convention.version_labels)
        whole = _selection([counted], selector, by)
        labels = probe_labels(convention)
        counts, spacings = await together(self._row_counts(whole, labels), self._spacings([whole], ()))
        sizes = {
            label: sample.value
            for n, label in enumerate(labels)
            for sample in counts
            if sample.labels.get(promql.PART) == str(n)
        }
        endpoint, gap = _endpoint_label(convention, sizes)
        selection = self._without_probes(whole._replace(by=(*by, endpoint) if endpoint else by), sizes)
        step = self._step(spacings)
        [sums] = await self._sums([selection], step)
        if len(sums.increments) > MAX_SERIES:
            raise SourceError(f'over {MAX_SERIES:,} series; narrow the selector, or set version_label = ""')
        method = _first_present(convention.method_labels, sums) if endpoint else ""
        split = Split(method, endpoint, _first_present(convention.version_labels, sums))
        shown = [*_status_labels([counted]), *filter(None, split)]
        query = promql.aggregate("sum", shown, f"rate({selection.counter()}[{2 * step}s]) * {step}")
        return Detail(_tally(service, counted, sums, split, step), split, query, gap)

    async def totals(self, services: dict[str, Counted], selector: Matchers) -> list[Tally]:
        """Many services, in as many requests as one."""
        groups = _groups(services, selector)
        present = await self.api.label_names([selection.counter() for selection, _ in groups])
        selections = [
            self._without_probes(each, [label for label in probe_labels(each.convention) if label in present])
            for each, _ in groups
        ]
        step = self._step(await self._spacings(selections, [each.label for each in services.values()]))
        tallies = {}
        for (_, names), sums in zip(groups, await self._sums(selections, step), strict=True):
            for name in names:
                own = _having(sums, services[name].label, services[name].values)
                tallies[name] = _tally(name, services[name], own, Split(), step)
        return [tallies[name] for name in services]

    def _without_probes(self, selection: Selection, labels: Iterable[str]) -> Selection:
        # A span's name has the method in front of the route.
        pattern = f"([A-Z]+ )?({promql.any_of(self.excluded)})".replace(r"\*", ".*")
        kept = [Matcher(label, "!~", pattern) for label in labels if self.excluded]
        return selection._replace(matchers=(*selection.matchers, *kept))

    async def _row_counts(self, whole: Selection, labels: Sequence[str]) -> list[Sample]:
        """For each of these labels that the counter has, how many rows a split by it would give."""
        rows = (
            promql.series_count([whole.counter(Matcher(label, "!=", ""))], (label, *whole.by), self.api.span)
            for label in labels
        )
        return await self.api.instant(promql.numbered(f"count({each})" for each in rows))

    async def _spacings(self, selections: list[Selection], by: Sequence[str]) -> list[Sample]:
        if self.step:
            return []
        wanted = math.ceil(self.api.window.resolution)
        medians = (
            promql.aggregate("quantile", by, f"0.5, {promql.sample_spacing(each.counter(), wanted)}")
            for each in selections
        )
        return await self.api.instant(promql.numbered(medians))

    def _step(self, spacings: list[Sample]) -> int:
        """Wide enough that every step holds a scrape."""
        scrapes = [round(spacing.value) for spacing in spacings if math.isfinite(spacing.value)]
        return math.ceil(max(self.step or self.api.window.resolution, self.api.span / MAX_STEPS, *scrapes))

    async def _sums(self, selections: list[Selection], step: int) -> list[Sums]:
        def counts(expression: Callable[[str, int], str]) -> list[str]:
            return [promql.aggregate("sum", each.by, expression(each.counter(), step)) for each in selections]

        def latencies(suffix: str) -> list[str]:
            return [each.latency(suffix, step) for each in selections]

        questions = [
            *map(counts, (promql.increments, promql.restarts, promql.arrivals)),
            *map(latencies, ("_sum", "_count")),
        ]
        answers = await together(*(self.api.steps(promql.numbered(each), step) for each in questions))
        return [_having(Sums(*answers), promql.PART, [str(n)]) for n in range(len(selections))]


def _groups(services: dict[str, Counted], selector: Matchers) -> list[tuple[Selection, Sequence[str]]]:
    """Services with the same counter in the same place share an expression."""
    alike = defaultdict(list)
    for service, counted in services.items():
        place = tuple(at for at in counted.place.values() if at.label != counted.label)
        alike[counted.convention, counted.label, place].append(service)
    groups = []
    for (_, label, place), names in alike.items():
        for batch in batches(names):
            group = [services[name] for name in batch]
            groups.append((_selection(group, (*selector, *place), (label, *_status_labels(group))), batch))
    return groups


def _selection(group: list[Counted], selector: Matchers, by: tuple[str, ...]) -> Selection:
    convention = group[0].convention
    named = promql.among(group[0].label, [value for counted in group for value in counted.values])
    return Selection(convention, tuple(dict.fromkeys((named, *convention.only, *selector))), by)


def _endpoint_label(convention: Convention, sizes: dict[str, float]) -> tuple[str, str]:
    """The label to split by, or else the gap that is left because it has too many values."""
    label = next((label for label in convention.endpoint_labels if label in sizes), "")
    if label and sizes[label] > MAX_SERIES:
        return "", (
            f"not split by endpoint: {label} gives {sizes[label]:,.0f} series, over the limit of "
            f'{MAX_SERIES:,}; set endpoint_label to a label with fewer values, or to ""'
        )
    return label, ""


def _status_labels(group: list[Counted]) -> list[str]:
    return [matcher.label for counted in group for rule in counted.rules for matcher in rule.matchers]


def _first_present(labels: Sequence[str], sums: Sums) -> str:
    # Istio writes `unknown` where it has no value.
    told = {label for row in sums.increments for label, value in row.labels.items() if value != "unknown"}
    return next((label for label in labels if label in told), "")


def _having(sums: Sums, label: str, values: Sequence[str]) -> Sums:
    return Sums(*([row for row in rows if row.labels.get(label) in values] for rows in sums))


def _tally(service: str, counted: Counted, sums: Sums, split: Split, step: int) -> Tally:
    return tally(service, sums, counted.rules, split, step, milliseconds_per_unit(counted.convention.latency))
