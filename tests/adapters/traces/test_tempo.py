import asyncio
import json
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

import pytest

from adapters.source import SourceError
from adapters.traces.tempo import Tempo
from tests.support.fake_http import Response, serve
from tests.support.queries import START, query, read
from tests.support.trace_stores import otlp_batches, sides

TIMES = [int(START) + seconds for seconds in range(-3 * 3600 + 5, 900, 15)]


@dataclass
class Fake:
    """Tempo as it is documented. A trace's id is its time, so ids start with zeros."""

    times: list = field(default_factory=lambda: TIMES)
    service: str = "checkout"
    has_v2: bool = True
    unfinished: bool = False
    first_trace: object = None
    """A reply in place of the first trace after the start."""

    def __call__(self, request):
        if request.headers["X-Scope-OrgID"] != "shop":
            return Response("no org id", 401)
        if request.path == "/api/search":
            return self.search(request.params)
        if request.path == "/api/search/tag/service.name/values":
            return {"tagValues": [self.service, "payments"]}
        v2, trace_id = re.fullmatch(r"/api(/v2)?/traces/(\w+)", request.path).groups()
        time = int(trace_id, 16)
        if time == START + 5 and self.first_trace is not None:
            return self.first_trace
        batches = otlp_batches(trace_id.zfill(32), time, time >= START, self.service, protobuf=True)
        if not v2:
            return {"batches": batches}
        return {"trace": {"resourceSpans": batches}} if self.has_v2 else Response("404 page not found", 404)

    def search(self, asked):
        traceql = re.fullmatch(r'\{ resource\.service\.name = ("(?:[^"\\]|\\.)*") \}', asked["q"])
        start, end, limit = int(asked["start"]), int(asked["end"]), int(asked.get("limit", 20))
        if not traceql or not 0 < end - start <= 168 * 3600:
            return Response("invalid query or range", 400)
        found = [
            time for time in self.times if start <= time < end and json.loads(traceql[1]) == self.service
        ]
        traces = [{"traceID": f"{time:x}", "rootServiceName": "web"} for time in found[:limit]]
        completed = 1 if self.unfinished or len(found) > limit else 4
        return {
            **({"traces": traces} if traces else {}),
            "metrics": {"completedJobs": completed, "totalJobs": 4},
        }


def read_from(fake, service="checkout", **settings):
    with serve(fake) as server:
        return read(Tempo(url=server.url, tenant="shop", limit=20, **settings), query(service))


@pytest.mark.parametrize("has_v2", [True, False])
def test_the_sample_is_alike_on_both_sides(has_v2):
    result = read_from(Fake(has_v2=has_v2))
    assert (sides(result.value, START), result.gap) == ([(10, 0), (10, 10)], "")
    assert {len(call.slowest_trace) for call in result.value.calls} == {32}


def test_a_misspelt_service_is_not_a_quiet_one():
    with pytest.raises(SourceError, match="did you mean checkout"):
        read_from(Fake(), "chekout")
    assert "the service is known" in read_from(Fake(times=[])).note


def test_a_name_cannot_change_the_query():
    name = 'a" || true } \\ é'
    assert sides(read_from(Fake(service=name), name).value, START) == [(10, 0), (10, 10)]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Response("not found", 404), "HTTP 404"),
        ({"trace": {}}, "came back empty"),
        ({"trace": {"resourceSpans": otlp_batches("01" * 16, START)}, "status": "PARTIAL"}, "too large"),
        ({"trace": {"resourceSpans": [7]}}, "not OTLP"),
    ],
)
def test_a_trace_that_cannot_be_read_is_a_gap_and_the_rest_are_kept(reply, cause):
    result = read_from(Fake(first_trace=reply))
    assert sides(result.value, START) == [(10, 0), (9, 9)]
    assert result.gap.startswith("1 of 20 traces were not read")
    assert cause in result.gap


def test_a_search_that_stopped_short_of_its_limit_is_a_gap():
    assert "before it had looked everywhere" in read_from(Fake(times=[int(START)], unfinished=True)).gap


def test_services_are_listed():
    with serve(Fake()) as server:
        assert asyncio.run(Tempo(url=server.url, tenant="shop").services(query())) == ["checkout", "payments"]


def test_the_link_opens_the_query_in_grafana():
    result = read_from(Fake(), web_url="https://grafana.example.com", datasource="traces")
    (pane,) = json.loads(parse_qs(urlsplit(result.link).query)["panes"][0]).values()
    assert (pane["datasource"], pane["queries"][0]["query"]) == ("traces", result.query)
    assert pane["range"]["to"] == "1772360100000"
