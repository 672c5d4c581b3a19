"""Request counts from Prometheus, Thanos, Mimir or VictoriaMetrics."""

import asyncio
from dataclasses import dataclass, field
from typing import Annotated, ClassVar
from urllib.parse import urlencode

from pydantic import AfterValidator, Field

from adapters.http.source import HttpSource
from adapters.metrics import promql
from adapters.metrics.conventions import CONVENTIONS, PLACE_LABELS, PROBES, Convention, convention_of
from adapters.metrics.counters import Tally
from adapters.metrics.discovery import Counted, service_names, survey
from adapters.metrics.prometheus_api import Api
from adapters.metrics.prometheus_traffic import Detail, Reader
from adapters.source import Query, SourceError, suggest
from rules.calls import CallGraph
from rules.metrics import Metrics
from rules.readings import Seen
from rules.times import Duration, clock, moment, span

MAX_NEIGHBOURS = 200


def _matchers(text: str) -> str:
    return promql.written(promql.parse_matchers(text))


MatcherText = Annotated[str, AfterValidator(_matchers)]
MetricName = Annotated[str, Field(pattern=r"^([a-zA-Z_:][a-zA-Z0-9_:]*)?$")]
LabelName = Annotated[str, Field(pattern=r"^([a-zA-Z_][a-zA-Z0-9_]*)?$")]


@dataclass
class _Neighbours:
    tallies: list[Tally] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gap: str = ""


class Prometheus(HttpSource[Metrics]):
    """What is not set is found out. An empty label or latency metric means that there is none."""

    token_variable: ClassVar[str] = "PROMETHEUS_TOKEN"

    service: str = Field("{service}", min_length=1)
    selector: MatcherText = ""
    metric: MetricName = ""
    service_label: LabelName = ""
    errors: MatcherText = ""
    endpoint_label: LabelName | None = None
    method_label: LabelName | None = None
    version_label: LabelName | None = None
    latency_metric: MetricName | None = None
    exclude_endpoints: tuple[Annotated[str, Field(min_length=1)], ...] = PROBES
    step: Duration | None = None
    tenant: str = ""

    def backend_headers(self) -> dict[str, str]:
        return dict.fromkeys(["X-Scope-OrgID", "THANOS-TENANT"], self.tenant) if self.tenant else {}

    async def services(self, query: Query) -> list[str]:
        async with self.connect() as client:
            return await service_names(Api(client, query.window), self._conventions(), self._selector())

    async def read(self, query: Query) -> Seen[Metrics]:
        async with self.connect() as client:
            api = Api(client, query.window)
            reader = Reader(api, self.exclude_endpoints, self.step)
            counted = await self._find(api, query.service)
            # The neighbours give up early enough for the service's own figures to be returned.
            asking = asyncio.create_task(self._neighbours(reader, query, counted, 0.9 * client.time_left))
            try:
                detail = await reader.detail(query.service, counted, self._selector())
                return self._seen(api, counted, detail, await asking)
            finally:
                asking.cancel()
                await asyncio.wait([asking])

    def _selector(self) -> promql.Matchers:
        return promql.parse_matchers(self.selector)

    def _conventions(self) -> list[Convention]:
        return [
            self._adjusted(each) for each in ([convention_of(self.metric)] if self.metric else CONVENTIONS)
        ]

    def _adjusted(self, convention: Convention) -> Convention:
        selected = {matcher.label for matcher in self._selector()}
        return convention._replace(
            latency=convention.latency if self.latency_metric is None else self.latency_metric,
            service_labels=_labels(self.service_label or None, convention.service_labels),
            endpoint_labels=_labels(self.endpoint_label, convention.endpoint_labels),
            method_labels=_labels(self.method_label, convention.method_labels),
            version_labels=_labels(self.version_label, convention.version_labels),
            only=tuple(
                next((own for own in self._selector() if own.label == each.label), each)
                if each.label in selected
                else each
                for each in convention.only
            ),
            errors=promql.parse_matchers(self.errors),
        )

    async def _find(self, api: Api, service: str) -> Counted:
        name, selector = self.service.replace("{service}", service), self._selector()
        catalogue = await survey(api, self._conventions(), [name], selector)
        if counted := catalogue.find(name, selector):
            return counted
        missing = f"no {self.metric or 'request metric'} for {name}"
        if api.holes:
            raise SourceError(f"{missing} in a partial reply ({api.holes[0]}); try again")
        known = await service_names(api, self._conventions(), ())
        if name in known:
            advice = f"check the selector {self.selector}" if selector else "check that it is scraped"
            raise SourceError(f"{missing} in the {span(api.span)} to {clock(api.end)} UTC; {advice}")
        if not known:
            raise SourceError(
                f"{missing} or any other service; check the time, or set metric and service_label"
            )
        raise SourceError(f"{missing}; {suggest(name, known)}")

    async def _neighbours(self, reader: Reader, query: Query, own: Counted, seconds: float) -> _Neighbours:
        graph = CallGraph(query.calls)
        dependencies = graph.dependencies(query.service)
        callers = [caller for dependency in dependencies for caller in graph.callers(dependency)]
        services = [each for each in dict.fromkeys(dependencies + callers) if each != query.service]
        if not services:
            return _Neighbours()
        try:
            async with asyncio.timeout(seconds):
                neighbours = await self._totals(reader, services[:MAX_NEIGHBOURS], own)
        except TimeoutError:
            return _Neighbours(gap="the dependencies' metrics did not come in time; raise timeout")
        except SourceError as error:
            return _Neighbours(gap=f"the dependencies' metrics could not be read: {error}")
        if len(services) > MAX_NEIGHBOURS:
            neighbours.gap = (
                f"only the nearest {MAX_NEIGHBOURS} of {len(services):,} related services were read"
            )
        return neighbours

    async def _totals(self, reader: Reader, services: list[str], own: Counted) -> _Neighbours:
        # A dependency may live in another namespace and follow another convention, but it shares the
        # service's clusters and environments.
        shared = PLACE_LABELS["clusters"] + PLACE_LABELS["environments"]
        selector = tuple(matcher for matcher in self._selector() if matcher.label in shared)
        template = self.service if "{service}" in self.service else "{service}"
        names = {service: template.replace("{service}", service) for service in services}
        conventions = list(dict.fromkeys([own.convention, *CONVENTIONS]))
        catalogue = await survey(reader.api, conventions, list(names.values()), selector)
        found, neighbours = {}, _Neighbours()
        for service, name in names.items():
            try:
                if counted := catalogue.find(name, selector, near=own.place):
                    found[service] = counted
            except SourceError as error:
                neighbours.notes.append(f"{service} is left out: {str(error).partition(';')[0]}")
        tallies = await reader.totals(found, selector) if found else []
        neighbours.tallies = [each for each in tallies if each.traffic.series]
        read = {each.traffic.service for each in neighbours.tallies}
        if absent := [service for service in services if service not in read]:
            more = f" and {len(absent) - 5} more" if len(absent) > 5 else ""
            neighbours.notes = [f"no metrics for {', '.join(absent[:5])}{more}", *neighbours.notes[:3]]
        return neighbours

    def _seen(self, api: Api, counted: Counted, detail: Detail, neighbours: _Neighbours) -> Seen[Metrics]:
        tallies = [detail.tally, *neighbours.tallies]
        gaps = [
            f"a partial reply ({api.holes[0]}); try again" if api.holes else "",
            detail.gap,
            neighbours.gap,
        ]
        notes = [_choice(counted), *detail.tally.doubts, *neighbours.notes]
        for each in tallies:
            if each.unreadable:
                words = (
                    f"intervals in which a counter of {each.traffic.service} is NaN or infinite are left out"
                )
                (gaps if each.unreadable[-1] > api.window.start else notes).append(words)
        if not detail.tally.traffic.series and not any(gaps):
            raise SourceError(
                f"{counted.convention.metric} has no finished interval, leaving out exclude_endpoints; "
                "wait for the next scrape, or check that setting",
                detail.query,
            )
        return Seen(
            tuple(each.traffic for each in tallies),
            gap="; ".join(filter(None, gaps)),
            query=detail.query,
            note="; ".join(notes),
            link=self._link(api, detail),
        )

    def _link(self, api: Api, detail: Detail) -> str:
        if not self.web_url:
            return ""
        rate = f"rate({detail.selection.counter}[{2 * detail.tally.traffic.step:.0f}s])"
        graph = {
            "g0.expr": promql.aggregate("sum", detail.selection.by, rate),
            "g0.tab": 0,
            "g0.range_input": f"{api.span}s",
            "g0.end_input": f"{moment(api.end):%Y-%m-%d %H:%M:%S}",
        }
        return f"{self.web_url}/graph?{urlencode(graph)}"


def _labels(setting: str | None, usual: tuple[str, ...]) -> tuple[str, ...]:
    return usual if setting is None else tuple(filter(None, [setting]))


def _choice(counted: Counted) -> str:
    convention = counted.convention
    series = promql.select(convention.metric, (promql.among(counted.label, counted.values), *convention.only))
    errors = " or ".join(promql.written(rule.matchers) for rule in counted.rules if rule.outcome == "errors")
    return f"{series} ({convention.name}), errors are {errors}"
