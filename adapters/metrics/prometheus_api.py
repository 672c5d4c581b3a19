"""The HTTP API of Prometheus, which Thanos, Mimir and VictoriaMetrics speak too."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from adapters.metrics.promql import Labels
from adapters.source import SourceError, parse_as
from adapters.transport.http.client import Client, Fields
from rules.domain.window import Window

T = TypeVar("T")

MAX_QUERY_BYTES = 16_000
"""VictoriaMetrics refuses longer queries unless it is told otherwise."""

# VictoriaMetrics would move the steps and hold back the newest 30 s. Servers that lack these ignore them.
_AS_ASKED = {"nocache": "1", "latency_offset": "1ms"}


class Sample(NamedTuple):
    labels: Labels
    value: float


class Row(NamedTuple):
    labels: Labels
    values: dict[float, float]
    """By the time at which each step ends, as the server gave it: a query frontend may move the steps."""


@dataclass
class _Envelope:
    status: str
    data: object = None
    error: str = ""
    warnings: list[str] | None = None
    isPartial: bool = False


@dataclass
class _Result:
    metric: dict[str, str]
    value: tuple[float, float] = (0, 0)
    values: list[tuple[float, float]] = field(default_factory=list)


@dataclass
class _Results:
    result: list[_Result] | None


class Api:
    """Queries about one window. `holes` gathers what the server said was missing from its replies."""

    def __init__(self, client: Client, window: Window) -> None:
        self.client = client
        self.window = window
        self.end = int(window.end)
        self.span = max(1, self.end - int(window.since))
        self.holes: list[str] = []

    async def instant(self, queries: Sequence[str]) -> list[Sample]:
        results = await self._results("query", queries, time=self.end)
        return [Sample(result.metric, result.value[1]) for result in results]

    async def steps(self, queries: Sequence[str], step: int) -> list[Row]:
        """The steps are counted back from the window's end, so the last is both finished and fresh."""
        start = self.end - max(0, self.span // step - 1) * step
        results = await self._results("query_range", queries, start=start, end=self.end, step=step)
        return [Row(result.metric, dict(result.values)) for result in results]

    async def label_values(self, label: str, selector: str) -> list[str]:
        params = {"match[]": selector, "start": str(self.end - self.span), "end": str(self.end)}
        reply = await self.client.get(f"/api/v1/label/{label}/values", params)
        return parse_as(list[str], self._data(reply.json()) or [])

    async def label_names(self, selectors: Sequence[str]) -> list[str]:
        form: Fields = {"match[]": selectors, "start": self.end - self.span, "end": self.end}
        reply = await self.client.post("/api/v1/labels", form=form)
        return parse_as(list[str], self._data(reply.json()) or [])

    async def _results(self, path: str, queries: Sequence[str], **times: int) -> list[_Result]:
        async def ask(query: str) -> list[_Result]:
            reply = await self.client.post(f"/api/v1/{path}", form={"query": query, **times, **_AS_ASKED})
            return parse_as(_Results, self._data(reply.json())).result or []

        return [result for results in await together(*map(ask, _packed(queries))) for result in results]

    def _data(self, body: object) -> object:
        envelope = parse_as(_Envelope, body)
        if envelope.status != "success":
            raise SourceError(f"the query failed ({envelope.error}); check the server and try again")
        # Those that begin with "PromQL" are remarks on the query, not on missing data.
        self.holes += [warning for warning in envelope.warnings or [] if not warning.startswith("PromQL")]
        if envelope.isPartial:
            self.holes.append("a storage node did not answer")
        return envelope.data


def _packed(queries: Sequence[str]) -> list[str]:
    """As few queries as will fit, with the same rows."""
    packs: list[str] = []
    for query in queries:
        if packs and len((joined := f"{packs[-1]} or {query}").encode()) <= MAX_QUERY_BYTES:
            packs[-1] = joined
        else:
            packs.append(query)
    return packs


async def together(*requests: Awaitable[T]) -> list[T]:
    """Like `asyncio.gather`, but the first failure ends the other requests."""
    tasks = [asyncio.ensure_future(request) for request in requests]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
