import asyncio

import httpx
import pytest

from adapters.logs.opensearch import OpenSearch
from adapters.source import SourceError
from tests.support.fake_http import Response, serve
from tests.support.log_stores import assert_flood_is_understood, counts, flood, varied_errors
from tests.support.opensearch import document, opensearch
from tests.support.queries import START, query, read

ECS = {"@timestamp": "date", "service.name": "keyword", "log.level": "keyword", "message": "match_only_text"}


def documents(lines):
    return [document(time, text, level=level.upper()) for time, level, text in lines]


@pytest.fixture(scope="module")
def server():
    with opensearch() as started:
        started.load("flood", documents(flood()), ECS)
        started.load("both-ecs", [document(START, "strict checkout")], ECS)
        names = ("checkout", "checkout-api", 'odd" OR *')
        started.load("both-dynamic", [document(START, f"loose {name}", name) for name in names])
        yield started


def read_from(server, index, asked=None, **settings):
    return read(OpenSearch(url=server.url, index=index, timeout="120s", **settings), asked)


def texts(result):
    return sorted(group.samples[0].text for group in result.value.groups)


def relayed(server, change=lambda request, reply: reply):
    def relay(request):
        body = request.json() if request.body else None
        url = server.url + request.path
        reply = httpx.request(request.method, url, params=request.params, json=body, timeout=60)
        return Response(change(request, reply.json()), reply.status_code)

    return serve(relay)


def test_a_flood_has_true_counts_its_onset_its_baseline_and_its_rare_lines(server):
    with relayed(server) as relay:
        assert_flood_is_understood(read_from(relay, "flood"))
    assert len(relay.requests) == 7


def test_counts_pass_ten_thousand_with_tied_times_and_off_the_whole_minute(server):
    server.load("ties", [document(START + 17 + n % 3 * 30, "no seat") for n in range(12_000)], ECS)
    result = read_from(server, "ties", query(start=START + 17))
    assert counts(result.value, "no seat") == {START + 17: 8000, START + 77: 4000}


def test_start_up_noise_that_fills_the_limit_does_not_hide_the_crash(server):
    noise = [document(START + n / 10, f"loading module {n}", level="INFO") for n in range(100)]
    server.load("noise", [*noise, document(START + 5.05, "out of memory", level="Fatal")], ECS)
    result = read_from(server, "noise", limit=100)
    assert {group.level: group.counts for group in result.value.groups} == {
        "info": ((START, 100),),
        "fatal": ((START, 1),),
    }
    assert "sampled" in result.note


def test_errors_too_varied_to_be_read_are_a_gap(server):
    server.load("varied", documents(varied_errors()))
    assert "a rare one before 10:08" in read_from(server, "varied", limit=100).gap


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        ("checkout", ["loose checkout", "strict checkout"]),
        ("checkout-api", ["loose checkout-api"]),
        ('odd" OR *', ['loose odd" OR *']),
    ],
)
def test_a_name_matches_exactly_however_each_index_maps_it(server, service, expected):
    result = read_from(server, "both-*", query(service))
    found = [each for each in expected if counts(result.value, each)]
    assert (found, sum(counts(result.value, "").values()), result.gap) == (expected, len(expected), "")


def test_the_url_is_the_only_key_needed(server):
    result = read(OpenSearch(url=server.url, timeout="120s"), query("checkout-api"))
    assert texts(result) == ["loose checkout-api"]
    assert result.value.groups[0].samples[0].place.startswith("both-dynamic/")


def test_dotted_keys_epoch_times_and_stack_traces_are_read(server):
    flat = {
        "@timestamp": int(START * 1000),
        "service.name": "checkout",
        "log.level": "WARN",
        "message": "failed",
    }
    server.load(
        "flat",
        [{**flat, "error": {"stack_trace": "ValueError: no cart"}}],
        ECS | {"@timestamp": "date_nanos"},
    )
    (group,) = read_from(server, "flat").value.groups
    assert (group.level, group.counts) == ("warning", ((START, 1),))
    assert group.samples[0].text == "failed\nValueError: no cart"


def test_other_fields_and_filters_are_settings(server):
    lines = [
        {"at": "2026-03-01T10:00:00Z", "who": "shop-cart", "said": env, "env": env} for env in ("prod", "qa")
    ]
    server.load("custom", lines)
    fields = {"time_field": "at", "service_field": "who", "message_field": "said", "name": "shop-{service}"}
    assert texts(read_from(server, "custom", query("cart"), filters={"env": "prod"}, **fields)) == ["prod"]


def test_a_quiet_service_is_read_and_empty(server):
    result = read_from(server, "both-*", query(start=START + 8 * 3600))
    assert (result.value.groups, result.value.services, result.gap) == ((), ("checkout",), "")


@pytest.mark.parametrize(
    ("index", "settings", "cause"),
    [
        ("both-*", {"name": "chekout"}, "did you mean checkout"),
        ("absent", {}, "no such index"),
        ("absent-*", {}, "no such index"),
        ("both-*", {"time_field": "message"}, "no date field message; set time_field"),
        ("both-*", {"service_field": "servce"}, "no keyword field servce; set service_field"),
        ("both-*", {"message_field": "text"}, "set message_field"),
        ("both-*", {"filters": {"zone": "a"}}, "set filters"),
    ],
)
def test_a_wrong_name_is_not_a_quiet_service(server, index, settings, cause):
    with pytest.raises(SourceError, match=cause):
        read_from(server, index, **settings)


def test_a_failed_shard_is_a_gap_and_the_rest_is_kept(server):
    server.load("split-good", [document(START, "kept")], ECS)
    server.load("split-bad", [{**document(START, "lost"), "@timestamp": int(START * 1000)}])
    result = read_from(server, "split-*")
    assert texts(result) == ["kept"]
    assert result.gap.startswith("1 of 2 shards failed (")


@pytest.mark.parametrize(
    ("sign", "gap"),
    [
        ({"timed_out": True}, "stopped early"),
        ({"terminated_early": True}, "stopped early"),
        ({"_clusters": {"total": 2, "successful": 1, "skipped": 1}}, "a remote cluster"),
    ],
)
def test_a_200_is_no_proof_of_a_whole_answer(server, sign, gap):
    with relayed(server, lambda _, reply: reply | sign) as relay:
        assert gap in read_from(relay, "both-ecs").gap


def test_an_api_key_is_sent_as_elasticsearch_takes_it(server, monkeypatch):
    monkeypatch.setenv("OPENSEARCH_TOKEN", "made-up")
    with relayed(server) as relay:
        read_from(relay, "both-ecs", token_scheme="ApiKey")
    assert {request.headers["Authorization"] for request in relay.requests} == {"ApiKey made-up"}


def test_services_are_listed(server):
    names = asyncio.run(OpenSearch(url=server.url, index="both-*").services(query()))
    assert names == ["checkout", "checkout-api", 'odd" OR *']


def test_the_link_opens_the_window_in_discover(server):
    link = read_from(server, "both-ecs", web_url="https://logs.example.com").link
    assert link.startswith("https://logs.example.com/app/discover#/?_g=(time:(from:'2026-03-01T07:00:00Z'")
    assert link.endswith("query:'service.name%3A%22checkout%22'))")
