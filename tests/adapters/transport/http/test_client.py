import asyncio
import base64
import gzip
import json
import ssl
import time
import tracemalloc
from email.utils import formatdate
from typing import ClassVar

import httpx
import pytest
import trustme
from pydantic import ValidationError

from adapters.source import SourceError
from adapters.transport.http import reply as replies
from adapters.transport.http.batch import read_each
from adapters.transport.http.client import StatusError
from adapters.transport.http.reply import Reply
from adapters.transport.http.source import HttpSource
from rules.domain.results import Available
from tests.support.fake_http import Response, serve
from tests.support.queries import read

SECRET = "made-up/secret-0123456789"


class Pages(HttpSource[list]):
    """The least backend: it collects JSON pages."""

    token_variable: ClassVar[str] = "PAGES_TOKEN"

    async def read(self, query):
        pages, address = [], "/first"
        async with self.connect() as client:
            while address:
                reply = await client.get(address)
                pages.append(reply.json())
                address = reply.next_page
        return Available(pages)


def in_order(*responses):
    remaining = iter(responses)
    return serve(lambda _: next(remaining, responses[-1]))


def failure(url, **settings):
    with pytest.raises(SourceError) as caught:
        read(Pages(url=url, **settings))
    return str(caught.value)


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("PAGES_TOKEN", SECRET)


@pytest.fixture
def pauses(monkeypatch):
    """The waits between attempts, which are noted and not sat out."""
    noted, sleep = [], asyncio.sleep

    async def note(seconds):
        if seconds:
            noted.append(seconds)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", note)
    return noted


@pytest.mark.parametrize(
    "passing", [*(Response(status=code) for code in (429, 500, 502, 503, 504)), Response("[12]", cut=True)]
)
def test_a_passing_failure_is_retried(passing, pauses):
    with in_order(passing, [1]) as server:
        assert read(Pages(url=server.url)).value == [[1]]


def test_retries_end(pauses):
    with in_order(Response("busy", 503)) as server:
        assert failure(server.url) == "HTTP 503: busy; check the server and try again"
    assert len(server.requests) == 3


@pytest.mark.parametrize("status", [400, 401, 403, 404, 410, 422])
def test_a_refusal_is_not_retried(status):
    with in_order(Response(status=status)) as server, pytest.raises(StatusError) as caught:
        read(Pages(url=server.url))
    assert (caught.value.reply.status, len(server.requests)) == (status, 1)


@pytest.mark.parametrize("status", [429, 403, 503])
def test_retry_after_is_honoured_inside_the_deadline(status, pauses):
    with in_order(Response(status=status, headers={"Retry-After": "4"}), [1]) as server:
        assert read(Pages(url=server.url)).value == [[1]]
    assert pauses == [4]


def test_a_wait_beyond_the_deadline_is_reported_at_once(pauses):
    with in_order(Response(status=429, headers={"Retry-After": "120"})) as server:
        assert "try again in 120 s" in failure(server.url)
    assert (pauses, len(server.requests)) == ([], 1)


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": formatdate(1_800_000_030, usegmt=True)}, 30),
        (429, {"Retry-After": formatdate(1_700_000_000, usegmt=True)}, 0),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1800000030"}, 30),
        (403, {"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": "1800000030"}, 0),
        (429, {"X-Ratelimit-Reset": "1800000007000"}, 7),
        (429, {"Retry-After": "soon"}, 0),
        (429, {"Retry-After": "9" * 400}, 0),
    ],
)
def test_each_way_of_asking_for_a_wait(status, headers, seconds, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    assert Reply(status, httpx.Headers(headers), "").retry_after() == seconds


def test_a_server_that_is_down_is_named(pauses):
    with in_order([]) as server:
        pass
    assert failure(server.url) == f"cannot connect to {server.url}; check the URL and that it is up"


@pytest.mark.parametrize(
    "sending_on",
    [
        lambda url: Response(status=302, headers={"Location": url}),
        lambda url: Response(status=307, headers={"Location": url.removeprefix("http:")}),
        lambda url: Response([], headers={"Link": f'<{url}>; rel="next"'}),
    ],
)
def test_no_request_goes_to_another_origin(sending_on, token):
    with in_order([]) as other, in_order(sending_on(f"{other.url}/next")) as server:
        assert f"redirected to {other.url}, which is not followed" in failure(server.url)
    assert other.requests == []


def test_credentials_follow_redirects_and_pages_of_the_same_origin(token):
    def answer(request):
        return {
            "/base/first": Response(status=302, headers={"Location": "/moved"}),
            "/moved": Response([1], headers={"Link": f'<{server.url}/last?page=2>; rel="next"'}),
            "/last": [request.params],
        }[request.path]

    with serve(answer) as server:
        assert read(Pages(url=f"{server.url}/base/")).value == [[1], [{"page": "2"}]]
    assert [request.headers["Authorization"] for request in server.requests] == [f"Bearer {SECRET}"] * 3


@pytest.mark.parametrize(
    "headers",
    [{"Location": "/first"}, {"Location": "http://127.0.0.1:port/"}, {"Link": '<http://[>; rel="next"'}],
)
def test_a_way_that_leads_nowhere_is_a_failure(headers, pauses):
    with in_order(Response([], 302 if "Location" in headers else 200, headers)) as server:
        assert "check the URL" in failure(server.url)


@pytest.mark.parametrize("status", [400, 401, 429, 503])
@pytest.mark.parametrize(
    "settings",
    [
        {"token_env": "HIDDEN"},
        {"username": "me", "password_env": "HIDDEN"},
        {"headers_env": {"Key": "HIDDEN"}},
    ],
)
def test_echoed_credentials_are_in_no_message(status, settings, monkeypatch, pauses):
    monkeypatch.setenv("HIDDEN", SECRET)

    def echo(request):
        said = {"error": f"bad {request.headers['Authorization']} {request.headers['Key']} {SECRET}"}
        return Response(json.dumps(said).replace("/", "\\/"), status)

    with serve(echo) as server:
        message = failure(server.url, **settings)
    assert "bad" in message
    assert "0123456789" not in message
    assert base64.b64encode(f"me:{SECRET}".encode()).decode() not in message


def test_a_token_in_a_good_reply_is_masked_but_a_password_that_is_a_word_is_not(token, monkeypatch):
    monkeypatch.setenv("PASSWORD", "admin")
    with in_order([SECRET, "admin"]) as server:
        assert read(Pages(url=server.url)).value == [["[redacted]", "admin"]]
        assert read(Pages(url=server.url, username="me", password_env="PASSWORD")).value[0][1] == "admin"


def test_a_token_that_would_add_a_header_is_refused_unseen(monkeypatch):
    monkeypatch.setenv("PAGES_TOKEN", f"{SECRET}\r\nMore: 1")
    with in_order([]) as server:
        assert (
            failure(server.url) == "the header Authorization holds a line break or a character outside ASCII"
        )
    assert server.requests == []


def test_a_variable_that_is_not_set_is_named():
    with in_order([]) as server:
        assert "NOT_EXPORTED is not set" in failure(server.url, token_env="NOT_EXPORTED")


def test_only_sending_a_secret_needs_trust(monkeypatch):
    url = "http://127.0.0.1"
    assert not Pages(url=url, headers={"Team": "shop"}).needs_trust()
    assert Pages(url=url, headers_env={"Key": "KEY"}).needs_trust()
    assert Pages(url=url, username="me", password_env="PASSWORD").needs_trust()
    monkeypatch.setenv("PAGES_TOKEN", SECRET)
    assert Pages(url=url).needs_trust()


@pytest.mark.parametrize(
    "url", ["localhost:9090", "ftp://host", "http://me:word@host", "http://host/?q=1", "http://host:99999"]
)
def test_an_unusable_address_is_a_settings_error(url):
    with pytest.raises(ValidationError):
        Pages(url=url)


def test_an_unusable_proxy_is_reported_without_its_password(monkeypatch):
    monkeypatch.setenv("all_proxy", "gopher://me:hidden@127.0.0.1")
    with in_order([]) as server:
        assert failure(server.url) == "cannot use the proxy; check HTTP_PROXY, HTTPS_PROXY and ALL_PROXY"


def test_a_private_authority_is_trusted_only_when_named(tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serve(lambda _: [1], tls) as server:
        assert "set ca_file" in failure(server.url)
        assert "cannot load the certificates" in failure(server.url, ca_file=tmp_path / "absent.pem")
        assert read(Pages(url=server.url, ca_file=tmp_path / "ca.pem")).value == [[1]]


def gzipped(body):
    return Response(body, headers={"Content-Encoding": "gzip"})


def test_a_compressed_reply_is_read_and_a_damaged_one_is_not():
    with in_order(gzipped(gzip.compress(b"[1]")), gzipped(gzip.compress(b"[1]")[:-6])) as server:
        assert read(Pages(url=server.url)).value == [[1]]
        assert "cut short or damaged" in failure(server.url)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response, "over 1 MiB"),
        (lambda body: gzipped(gzip.compress(body)), "over 1 MiB"),
        (
            lambda body: Response(
                gzip.compress(gzip.compress(body)), headers={"Content-Encoding": "gzip, gzip"}
            ),
            "not JSON",
        ),
    ],
)
def test_a_huge_reply_is_refused_in_bounded_memory(response, cause, monkeypatch):
    monkeypatch.setattr(replies, "MAX_REPLY_BYTES", 2**20)
    with in_order([], response(b" " * 50 * 2**20)) as server:
        read(Pages(url=server.url))  # so that imports are not counted
        tracemalloc.start()
        try:
            message = failure(server.url)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert cause in message
    assert peak < 8 * 2**20


@pytest.mark.parametrize(("status", "cause"), [(200, "nested too deeply"), (400, "HTTP 400; check")])
def test_deep_nesting_is_refused(status, cause):
    with in_order(Response("[" * 200_000 + "]" * 200_000, status)) as server:
        assert cause in failure(server.url)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"error": {"reason": "all shards failed", "root_cause": [{"reason": "no field"}]}}, ": no field"),
        ({"error": "no handler"}, ": no handler"),
        ({"errors": [{"msg": "bad tag"}]}, ": bad tag"),
        ("no org id\nmore", ": no org id"),
        ("<html>Bad request</html>", ""),
        ("long " * 1000, ""),
    ],
)
def test_the_servers_own_words_are_shown(body, said):
    with in_order(Response(body, 400)) as server:
        assert failure(server.url).startswith(f"HTTP 400{said}; ")


@pytest.mark.parametrize(
    ("bad", "cause"), [(Response(status=404), "HTTP 404"), (Response(hang=True), "no answer in time")]
)
def test_one_bad_read_of_many_loses_only_itself(bad, cause):
    async def read_three(url):
        async with Pages(url=url, timeout="2s").connect() as client:
            return await read_each(client, client.get, ["/a", "/bad", "/c"])

    with serve(lambda request: bad if request.path == "/bad" else []) as server:
        found, failed = asyncio.run(read_three(server.url))
    assert list(found) == ["/a", "/c"]
    assert cause in failed
