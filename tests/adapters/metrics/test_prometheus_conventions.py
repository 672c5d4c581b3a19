"""Each naming convention, found with only a URL on one real server of each kind."""

from typing import NamedTuple

import pytest

from adapters.metrics.conventions import CONVENTIONS
from adapters.metrics.prometheus import Prometheus
from tests.support.prometheus import counter, prometheus, victoria_metrics
from tests.support.queries import START, query, read


class Example(NamedTuple):
    metric: str
    latency: str
    labels: dict
    """`*` stands for the service's name."""
    ok: dict
    failed: dict
    rejected: dict | None
    endpoint: str = "POST /pay"
    version: str = ""
    ignored: tuple = ()
    """Changes to the labels, each giving a series that must not be counted."""


def codes(label, ok="200", failed="503", rejected="429"):
    return {label: ok}, {label: failed}, {label: rejected}


def otel(family, *rest, **more):
    return Example(f"{family}_count", family, *rest, **more)


def client(labels, statuses=None, **more):
    statuses = statuses or codes("code")
    return Example("http_requests_total", "http_request_duration_seconds", labels, *statuses, **more)


def spans(metric, latency, label):
    labels = {label: "*", "job": "collector", "span_kind": "SPAN_KIND_SERVER", "span_name": "POST /pay"}
    statuses = {"status_code": "STATUS_CODE_UNSET"}, {"status_code": "STATUS_CODE_ERROR"}, None
    ignored = ({"span_kind": "SPAN_KIND_CLIENT"}, {"span_name": "GET /healthz"})
    return Example(metric, latency, labels, *statuses, ignored=ignored)


def istio(label, statuses):
    labels = {label: "*", "reporter": "destination", "destination_version": "v2", "namespace": "shop"}
    source = {"reporter": "source", "namespace": "web"}
    latency = "istio_request_duration_milliseconds"
    return Example("istio_requests_total", latency, labels, *statuses, "", "v2", (source,))


ROUTE = {"route": "/pay", "method": "POST"}
OTEL = {"http_route": "/pay", "http_request_method": "POST"}
EXAMPLES = {
    "otel": otel(
        "http_server_request_duration_seconds",
        {"job": "shop/*", "service_version": "1.2", **OTEL},
        *codes("http_response_status_code"),
        version="1.2",
        ignored=({"http_route": "/healthz"},),
    ),
    "otel-died-without-status": otel(
        "http_server_request_duration_seconds",
        {"service_name": "*", **OTEL},
        {"http_response_status_code": "200"},
        {"error_type": "TimeoutError"},
        {"http_response_status_code": "404", "error_type": "404"},
    ),
    "otel-old": otel(
        "http_server_duration_milliseconds",
        {"job": "*", "http_route": "/pay", "http_method": "POST"},
        *codes("http_status_code"),
    ),
    "spring": otel(
        "http_server_requests_seconds",
        {"application": "*", "uri": "/pay", "method": "POST"},
        {"status": "UNKNOWN", "outcome": "UNKNOWN"},
        {"status": "500", "outcome": "SERVER_ERROR"},
        {"status": "404", "outcome": "CLIENT_ERROR"},
        ignored=({"uri": "/actuator/health/liveness"},),
    ),
    "go": client({"job": "*", "handler": "/pay", "method": "post"}, ignored=({"handler": "/metrics"},)),
    "fastapi": client({"app": "*", **ROUTE}, codes("status", "2xx", "5xx", "4xx")),
    "operator": client({"service": "*", "job": "pods", "endpoint": "web", "path": "/pay"}, endpoint="/pay"),
    "versioned": client({"app_kubernetes_io_name": "*", "version": "v7", **ROUTE}, version="v7"),
    "bare": client({"job": "*", "method": "GET"}, endpoint=""),
    "histogram-only": otel("http_request_duration_seconds", {"job": "*", **ROUTE}, *codes("status_code")),
    "grpc": Example(
        "grpc_server_handled_total",
        "grpc_server_handling_seconds",
        {"job": "*", "grpc_service": "shop.Till", "grpc_method": "Pay"},
        *codes("grpc_code", "OK", "DeadlineExceeded", "ResourceExhausted"),
        endpoint="Pay",
        ignored=({"grpc_service": "grpc.health.v1.Health", "grpc_method": "Check"},),
    ),
    "rpc-old": otel(
        "rpc_server_duration_milliseconds",
        {"job": "*", "rpc_method": "Pay"},
        *codes("rpc_grpc_status_code", "0", "14", "8"),
        endpoint="Pay",
    ),
    "rpc": otel(
        "rpc_server_call_duration_seconds",
        {"job": "*", "rpc_method": "shop.Till/Pay"},
        {},
        {"error_type": "INTERNAL"},
        {"rpc_response_status_code": "NOT_FOUND"},
        endpoint="shop.Till/Pay",
        ignored=({"rpc_method": "grpc.health.v1.Health/Check"},),
    ),
    "istio": istio("destination_workload", codes("response_code")),
    "istio-grpc": istio(
        "destination_canonical_service",
        [{"response_code": "200", **code} for code in codes("grpc_response_status", "0", "13", "5")],
    ),
    "linkerd": Example(
        "response_total",
        "response_latency_ms",
        {"deployment": "*", "direction": "inbound", "pod_template_hash": "6d4f"},
        {"classification": "success", "status_code": "200"},
        {"classification": "failure", "status_code": "200"},
        {"classification": "success", "status_code": "404"},
        endpoint="",
        version="6d4f",
        ignored=({"direction": "outbound"},),
    ),
    "nginx": Example(
        "nginx_ingress_controller_requests",
        "nginx_ingress_controller_request_duration_seconds",
        {"exported_service": "*", "exported_namespace": "shop", "path": "/pay", "method": "POST"},
        *codes("status"),
    ),
    "spans": spans(
        "traces_span_metrics_calls_total", "traces_span_metrics_duration_milliseconds", "service_name"
    ),
    "spans-old": spans("calls_total", "duration_milliseconds", "service_name"),
    "tempo": spans("traces_spanmetrics_calls_total", "traces_spanmetrics_latency", "service"),
}


def stored(name, example):
    """Each minute: 900 successes, 60 errors and 40 rejections, which take 250 ms each."""
    shared = {label: value.replace("*", name) for label, value in example.labels.items()}
    kinds = [(example.ok, 900), (example.failed, 60), (example.rejected, 40)]
    kinds += [({**example.ok, **change}, 5000) for change in example.ignored]
    each = 250 if example.latency.endswith(("_milliseconds", "_ms")) else 0.25
    factors = {example.metric: 1, f"{example.latency}_count": 1, f"{example.latency}_sum": each}
    return [
        counter(metric, {**shared, **labels}, START, [count * factor] * 15, scrapes=2)
        for labels, count in kinds
        if labels is not None
        for metric, factor in factors.items()
    ]


@pytest.fixture(scope="module", params=[prometheus, victoria_metrics])
def url(request):
    with request.param([each for name, example in EXAMPLES.items() for each in stored(name, example)]) as url:
        yield url


def test_every_convention_has_an_example():
    assert {each.metric for each in CONVENTIONS} == {each.metric for each in EXAMPLES.values()}


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_url_is_enough(url, name):
    example = EXAMPLES[name]
    seen = read(Prometheus(url=url), query(name))
    [traffic] = seen.value
    [series] = traffic.series
    rejected = 40 if example.rejected else 0
    assert (traffic.service, traffic.step, seen.gap) == (name, 60, "")
    assert (series.endpoint, series.version) == (example.endpoint, example.version)
    assert traffic.shows_rejected == bool(example.rejected)
    assert series.points == tuple((START + 60 * n, 960 + rejected, 60, 250, rejected) for n in range(15))
    assert seen.note.startswith(example.metric + "{")


def test_neighbours_may_each_follow_another_convention(url):
    calls = [("go", name) for name in EXAMPLES]
    seen = read(Prometheus(url=url), query("go", calls=calls))
    lasts = {traffic.service: traffic.series[0].points[-1] for traffic in seen.value}
    assert {name: (point.requests - point.rejected, *point[2:4]) for name, point in lasts.items()} == (
        dict.fromkeys(EXAMPLES, (960, 60, 250))
    )
    assert not seen.gap


def test_the_note_says_what_counts_as_an_error(url):
    assert read(Prometheus(url=url), query("istio")).note == (
        'istio_requests_total{destination_workload="istio",reporter="destination"} (Istio), '
        'errors are response_code=~"5.."'
    )


def test_the_selector_can_take_the_callers_side(url):
    [traffic] = read(Prometheus(url=url, selector='reporter="source"'), query("istio")).value
    assert traffic.series[0].points[-1].requests == 5000
