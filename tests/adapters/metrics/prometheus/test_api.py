"""Settings, credentials and the replies of Thanos, Mimir and clustered VictoriaMetrics, from a fake."""

import ssl

import pytest
import trustme
from pydantic import ValidationError

from adapters.metrics.prometheus import Prometheus
from adapters.source import SourceError
from tests.support.fake_http import Response, serve
from tests.support.queries import START, query, read

LABELS = {"job": "checkout", "code": "200", "diagnose_part": "0"}


def healthy(request, **more):
    """A service with 100 requests a step, behind a query frontend that moves steps onto their multiples."""
    asked = request.params
    if "/label" in request.path:
        data = {"__name__": ["http_requests_total"], "v1": list(LABELS)}.get(request.path.split("/")[-2], [])
    elif request.path.endswith("/query"):
        data = {"result": [{"metric": LABELS, "value": [START, "20"]}]}
    else:
        step = int(asked["step"])
        end = int(asked["end"]) // step * step
        levels = [[end - 2 * step, "0"], [end - step, "100"], [end, "200"]]
        is_level = "last_over_time" in asked["query"] and "offset" not in asked["query"]
        data = {"result": [{"metric": LABELS, "values": levels}] if is_level else []}
    return {"status": "success", "data": data, **more}


def headers_sent(**settings):
    with serve(healthy) as server:
        read(Prometheus(url=server.url, **settings))
    return [request.headers for request in server.requests]


@pytest.mark.parametrize(
    ("variable", "settings", "header", "value"),
    [
        ("PROMETHEUS_TOKEN", {}, "Authorization", "Bearer sesame"),
        (
            "PASSWORD",
            {"username": "ali", "password_env": "PASSWORD"},
            "Authorization",
            "Basic YWxpOnNlc2FtZQ==",
        ),
        ("KEY", {"headers_env": {"X-Key": "KEY"}}, "X-Key", "sesame"),
        ("UNUSED", {"headers": {"X-Team": "till"}}, "X-Team", "till"),
        ("UNUSED", {"tenant": "a|b"}, "X-Scope-OrgID", "a|b"),
        ("UNUSED", {"tenant": "a"}, "THANOS-TENANT", "a"),
    ],
)
def test_every_request_carries_the_credentials_and_tenant(monkeypatch, variable, settings, header, value):
    monkeypatch.setenv(variable, "sesame")
    assert {headers[header] for headers in headers_sent(**settings)} == {value}


def test_a_private_authority_is_trusted_only_when_named(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serve(healthy, tls) as server:
        assert read(Prometheus(url=server.url, ca_file=tmp_path / "ca.pem")).value.services[0].series
        with pytest.raises(SourceError, match="ca_file"):
            read(Prometheus(url=server.url))


def test_a_path_prefix_is_kept():
    with serve(healthy) as server:
        read(Prometheus(url=f"{server.url}/select/0/prometheus/"))
    assert all(request.path.startswith("/select/0/prometheus/api/v1/") for request in server.requests)


@pytest.mark.parametrize("path", ["/api/v1/query", "/api/v1/query_range"])
@pytest.mark.parametrize(
    ("more", "gap"),
    [({"warnings": ["store eu-2 did not answer"]}, "store eu-2"), ({"isPartial": True}, "a storage node")],
)
def test_healthy_numbers_in_a_partial_reply_leave_a_gap(path, more, gap):
    with serve(lambda request: healthy(request, **(more if request.path == path else {}))) as server:
        result = read(Prometheus(url=server.url))
    assert gap in result.gap
    assert result.value.services[0].series


def test_remarks_on_the_query_are_no_gap():
    remarks = {"warnings": ["PromQL warning: odd quantile"], "infos": ["not a counter"], "isPartial": False}
    with serve(lambda request: healthy(request, **remarks)) as server:
        assert not read(Prometheus(url=server.url)).gap


def test_steps_that_a_frontend_moved_keep_their_true_times():
    with serve(healthy) as server:
        result = read(Prometheus(url=server.url), query(minutes=15.5))
    assert result.value.services[0].series[0].times == (START + 780, START + 840)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (
            Response({"status": "error", "error": "err-mimir-store-consistency-check-failed"}, 500),
            "err-mimir",
        ),
        (Response({"status": "error", "errorType": "422", "error": "cannot parse"}, 422), "cannot parse"),
        (Response({"status": "error", "errorType": "timeout", "error": "query timed out"}, 503), "timed out"),
        (Response("no org id", 401), "no org id"),
        (Response("404 page not found", 404), "check the URL"),
        ({"status": "error", "error": "storage is closed"}, "storage is closed"),
        ({"status": "success", "data": {"result": []}, "warnings": ["no store answered"]}, "partial reply"),
        ({"status": "success", "data": {"result": [{"metric": {}, "value": [1, "x"]}]}}, "unexpected reply"),
        ({"message": "hello"}, "unexpected reply"),
    ],
)
def test_a_failure_gives_its_cause(response, cause):
    def answer(request):
        return response if request.path.endswith("/query") else healthy(request)

    with serve(answer) as server, pytest.raises(SourceError, match=cause):
        read(Prometheus(url=server.url))


def test_a_failure_after_the_metric_was_found_is_still_a_failure():
    def answer(request):
        return Response("too many samples", 422) if "unless" in str(request.params) else healthy(request)

    with serve(answer) as server, pytest.raises(SourceError, match="too many samples"):
        read(Prometheus(url=server.url), query(calls=[("checkout", "ledger")]))


@pytest.mark.parametrize(
    "settings",
    [
        {"selector": "namespace=prod"},
        {"selector": 'a="b"} or up{c="d"'},
        {"errors": 'code=~"5("'},
        {"errors": r'code=~"5\."'},
        {"metric": "up or down"},
        {"latency_metric": "a{"},
        {"endpoint_label": "a) (b"},
        {"exclude_endpoints": [""]},
    ],
)
def test_a_setting_cannot_break_out_of_its_place_in_a_query(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        Prometheus(url="http://127.0.0.1", **settings)
