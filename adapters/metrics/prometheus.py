"""Request counts from Prometheus, Thanos, Mimir or VictoriaMetrics."""

import asyncio
import re
from typing import Annotated, ClassVar
from urllib.parse import quote, urlencode

from pydantic import AfterValidator, Field

from adapters.metrics import promql
from adapters.metrics.conventions import CONVENTIONS, PROBES, Convention, convention_of
from adapters.metrics.discovery import Counted, service_names, survey
from adapters.metrics.prometheus_api import Api
from adapters.metrics.prometheus_neighbours import Neighbours, read_neighbours
from adapters.metrics.prometheus_traffic import Detail, Reader
from adapters.source import Query, SourceError, suggest
from adapters.transport.http.source import HttpSource
from rules.domain.results import Available
from rules.measure.traffic import Traffic, Traffics
from rules.text.times import Duration, clock, moment, span


def _matchers(text: str) -> str:
    return promql.written(promql.parse_matchers(text))


def _family(metric: str) -> str:
    return re.sub(r"_(bucket|sum|count)$", "", metric)


MatcherText = Annotated[str, AfterValidator(_matchers)]
MetricName = Annotated[str, Field(pattern=r"^([a-zA-Z_:][a-zA-Z0-9_:]*)?$")]
LabelName = Annotated[str, Field(pattern=r"^([a-zA-Z_][a-zA-Z0-9_]*)?$")]


class Prometheus(HttpSource[Traffics]):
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
    latency_metric: Annotated[MetricName, AfterValidator(_family)] | None = None
    exclude_endpoints: tuple[Annotated[str, Field(min_length=1)], ...] = PROBES
    step: Duration | None = None
    tenant: str = ""

    def backend_headers(self) -> dict[str, str]:
        return dict.fromkeys(["X-Scope-OrgID", "THANOS-TENANT"], self.tenant) if self.tenant else {}

    async def services(self, query: Query) -> list[str]:
        async with self.connect() as client:
            return await service_names(Api(client, query.window), self._conventions(), self._selector())

    async def read(self, query: Query) -> Available[Traffics]:
        async with self.connect() as client:
            api = Api(client, query.window)
            reader = Reader(api, self.exclude_endpoints, self.step)
            counted = await self._find(api, query.service)
            asking = asyncio.create_task(
                read_neighbours(reader, query, counted, self.service, self._selector())
            )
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
        selected = {matcher.label: matcher for matcher in self._selector()}
        return convention._replace(
            latency=convention.latency if self.latency_metric is None else self.latency_metric,
            service_labels=_labels(self.service_label or None, convention.service_labels),
            endpoint_labels=_labels(self.endpoint_label, convention.endpoint_labels),
            method_labels=_labels(self.method_label, convention.method_labels),
            version_labels=_labels(self.version_label, convention.version_labels),
            only=tuple(selected.get(each.label, each) for each in convention.only),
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

    def _seen(
        self, api: Api, counted: Counted, detail: Detail, neighbours: Neighbours
    ) -> Available[Traffics]:
        tallies = [detail.tally, *neighbours.tallies]
        partial = [f"a partial reply ({hole}); try again" for hole in api.holes[:1]]
        gaps = [*partial, *filter(None, [detail.gap, neighbours.gap])]
        notes = [_choice(counted, detail.tally.traffic), *detail.tally.doubts, *neighbours.notes]
        asked = (self.method_label, self.endpoint_label, self.version_label)
        notes += [
            f"found no label {label} to split by" for label in asked if label and label not in detail.split
        ]
        for each in tallies:
            if each.unreadable:
                words = f"intervals with a NaN or infinite counter of {each.traffic.service} are left out"
                (gaps if each.unreadable[-1] > api.window.start else notes).append(words)
        if not detail.tally.traffic.series and not gaps:
            raise SourceError(
                f"{counted.convention.metric} has no finished interval outside exclude_endpoints; "
                "wait for the next scrape, or check that setting",
                detail.query,
            )
        return Available(
            tuple(each.traffic for each in tallies),
            gap="; ".join(gaps),
            query=detail.query,
            note="; ".join(notes),
            link=self._link(api, detail.query),
        )

    def _link(self, api: Api, query: str) -> str:
        graph = {
            "g0.expr": query,
            "g0.tab": 0,
            "g0.range_input": f"{api.span}s",
            "g0.end_input": f"{moment(api.end):%Y-%m-%d %H:%M:%S}",
        }
        return f"{self.web_url}/graph?{urlencode(graph, quote_via=quote)}" if self.web_url else ""


def _labels(setting: str | None, usual: tuple[str, ...]) -> tuple[str, ...]:
    return usual if setting is None else tuple(filter(None, [setting]))


def _choice(counted: Counted, traffic: Traffic) -> str:
    convention = counted.convention
    series = promql.select(convention.metric, (promql.among(counted.label, counted.values), *convention.only))
    errors = " or ".join(promql.written(rule.matchers) for rule in counted.rules if rule.outcome == "errors")
    timed = any(point.latency_ms is not None for each in traffic.series for point in each.points)
    return f"{series} ({convention.name}), errors are {errors}{'' if timed else ', no latency'}"
