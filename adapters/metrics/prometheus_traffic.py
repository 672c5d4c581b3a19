"""Asking for the traffic of counters that have been found: of one service in detail, or of many in total."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adapters.metrics import promql
from adapters.metrics.conventions import RPC_SERVICE_LABELS, Convention, milliseconds_per_unit
from adapters.metrics.counters import Split, Sums, Tally, tally
from adapters.metrics.discovery import Counted
from adapters.metrics.prometheus_api import Api, Row, together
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

    @property
    def counter(self) -> str:
        return promql.select(self.convention.metric, self.matchers)


class Detail(NamedTuple):
    tally: Tally
    selection: Selection
    query: str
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
        whole = self._selection([counted], selector, by)
        sizes, spacings = await together(self._sizes(whole), self._spacings([whole]))
        endpoint, size = next(iter(sizes.items()), ("", 0))
        gap = ""
        if size > MAX_SERIES:
            gap = (
                f"not split by endpoint: {endpoint} gives {size:,.0f} series, over the limit of "
                f'{MAX_SERIES:,}; set endpoint_label to a label with fewer values, or to ""'
            )
            endpoint = ""
        selection = whole._replace(by=(*by, endpoint) if endpoint else by)
        step = self._step(spacings.values())
        [sums] = await self._sums([selection], step)
        if len(sums.increments) > MAX_SERIES:
            raise SourceError(f'over {MAX_SERIES:,} series; narrow the selector, or set version_label = ""')
        method = _first_present(convention.method_labels, sums) if endpoint else ""
        split = Split(method, endpoint, _first_present(convention.version_labels, sums))
        query = promql.aggregate("sum", selection.by, promql.increments(selection.counter, step))
        return Detail(_tally(service, counted, sums, split, step), selection, query, gap)

    async def totals(self, services: dict[str, Counted], selector: Matchers) -> list[Tally]:
        """Many services, in as many requests as one."""
        alike = defaultdict(list)
        for service, counted in services.items():
            place = tuple(at for at in counted.place.values() if at.label != counted.label)
            alike[counted.convention, counted.label, place].append(service)
        selections = []
        for (_, label, place), names in alike.items():
            group = [services[name] for name in names]
            selections.append(self._selection(group, (*selector, *place), (label, *_status_labels(group))))
        step = self._step((await self._spacings(selections, by_service=True)).values())
        return [
            _tally(name, services[name], _own(sums, services[name]), Split(), step)
            for names, sums in zip(alike.values(), await self._sums(selections, step), strict=True)
            for name in names
        ]

    def _selection(self, group: list[Counted], selector: Matchers, by: tuple[str, ...]) -> Selection:
        convention = group[0].convention
        named = promql.among(group[0].label, [value for counted in group for value in counted.values])
        # A span's name has the method in front of the route.
        pattern = f"([A-Z]+ )?({promql.any_of(self.excluded)})".replace(r"\*", ".*")
        labels = (*convention.endpoint_labels, *RPC_SERVICE_LABELS) if self.excluded else ()
        kept = [Matcher(label, "!~", pattern) for label in labels]
        return Selection(convention, (named, *convention.only, *selector, *kept), by)

    async def _sizes(self, whole: Selection) -> dict[str, float]:
        """The endpoint labels that the counter has, best first, and how many rows each would give."""
        labels = whole.convention.endpoint_labels
        if not labels:
            return {}
        having = {
            each: whole._replace(matchers=(*whole.matchers, Matcher(each, "!=", ""))) for each in labels
        }
        query = promql.union(
            f"count({promql.series_count(having[label].counter, (label, *whole.by), self.api.span)})"
            for label in labels
        )
        sizes = {sample.labels.get(promql.PART): sample.value for sample in await self.api.instant(query)}
        return {label: sizes[str(n)] for n, label in enumerate(labels) if str(n) in sizes}

    async def _spacings(self, selections: list[Selection], by_service: bool = False) -> dict[str, float]:
        if self.step:
            return {}
        wanted = math.ceil(self.api.window.resolution)
        query = promql.union(
            promql.aggregate(
                "quantile",
                each.by[:1] if by_service else (),
                f"0.5, {promql.sample_spacing(each.counter, wanted)}",
            )
            for each in selections
        )
        return {str(sample.labels): sample.value for sample in await self.api.instant(query)}

    def _step(self, spacings: Iterable[float]) -> int:
        """Wide enough that every step holds a scrape."""
        scrapes = [round(spacing) for spacing in spacings if math.isfinite(spacing)]
        return math.ceil(max(self.step or self.api.window.resolution, self.api.span / MAX_STEPS, *scrapes))

    async def _sums(self, selections: list[Selection], step: int) -> list[Sums]:
        async def ask(expression: Callable[[str, int], str], suffix: str = "") -> list[Row]:
            query = promql.union(
                promql.aggregate("sum", each.by, expression(_selector(each, suffix), step))
                for each in selections
            )
            return await self.api.steps(query, step)

        answers = await together(
            ask(promql.increments),
            ask(promql.first_values),
            ask(promql.steady_increments, "_sum"),
            ask(promql.steady_increments, "_count"),
        )
        return [_having(Sums(*answers), promql.PART, [str(n)]) for n in range(len(selections))]


def _selector(selection: Selection, latency_suffix: str) -> str:
    if not latency_suffix:
        return selection.counter
    return promql.select(selection.convention.latency + latency_suffix, selection.matchers)


def _status_labels(group: list[Counted]) -> list[str]:
    return [matcher.label for counted in group for rule in counted.rules for matcher in rule.matchers]


def _first_present(labels: Sequence[str], sums: Sums) -> str:
    # Istio writes `unknown` where it has no value.
    told = (each for each in labels if any(row.labels.get(each, "unknown") != "unknown" for row in sums[0]))
    return next(told, "")


def _having(sums: Sums, label: str, values: Sequence[str]) -> Sums:
    return Sums(*([row for row in rows if row.labels.get(label) in values] for rows in sums))


def _own(sums: Sums, counted: Counted) -> Sums:
    return _having(sums, counted.label, counted.values)


def _tally(service: str, counted: Counted, sums: Sums, split: Split, step: int) -> Tally:
    return tally(service, sums, counted.rules, split, step, milliseconds_per_unit(counted.convention.latency))
