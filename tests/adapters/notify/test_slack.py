"""Slack is a stand-in here, written from its documentation."""

import asyncio

import httpx
import pytest

from adapters.notify import slack
from adapters.notify.slack import MaybePostedError, NotPostedError, slack_from
from evals.processes import free_port
from tests.support.fake_http import Response, serve


def post(environment, thread=""):
    async def run():
        async with httpx.AsyncClient(verify=False) as client:
            return await slack_from(environment).post(client, {"text": "hello"}, thread)

    return asyncio.run(run())


def bot(url):
    return {"SLACK_BOT_TOKEN": "made-up", "SLACK_CHANNEL": "C1", "SLACK_API_URL": url}


def test_a_webhook_gets_the_message_as_it_is():
    with serve(lambda request: "ok") as server:
        assert post({"SLACK_WEBHOOK_URL": f"{server.url}/hook\n"}) == ""
    assert [(one.path, one.json()) for one in server.requests] == [("/hook", {"text": "hello"})]


def test_a_bot_keeps_to_the_thread_of_its_first_message():
    ids = iter(["100.000100", "200.000200"])
    with serve(lambda request: {"ok": True, "ts": next(ids)}) as server:
        assert post(bot(server.url), post(bot(server.url))) == "100.000100"
    first, second = server.requests
    assert (first.path, first.headers["Authorization"]) == ("/chat.postMessage", "Bearer made-up")
    assert first.json() == {"text": "hello", "channel": "C1"}
    assert second.json() == first.json() | {"thread_ts": "100.000100", "reply_broadcast": True}


@pytest.mark.parametrize(
    ("response", "kind", "retry_after"),
    [
        (Response("", 429, {"Retry-After": "3"}), NotPostedError, 3),
        (Response("", 429, {"Retry-After": "soon"}), NotPostedError, 10),
        (Response("no such page: /secret-path", 404), NotPostedError, None),
        (Response("", 302, {"Location": "/elsewhere"}), NotPostedError, None),
        (Response({"ok": False, "error": "not_in_channel"}), NotPostedError, None),
        (Response({"ok": False, "error": "internal_error"}), MaybePostedError, None),
        (Response("", 503), MaybePostedError, None),
        (Response("<html>"), MaybePostedError, None),
        (Response({"ok": True, "ts": "1.2"}, cut=True), MaybePostedError, None),
        (Response(hang=True), MaybePostedError, None),
    ],
)
def test_a_failure_says_whether_the_message_may_have_been_posted(response, kind, retry_after, monkeypatch):
    if response.hang:
        monkeypatch.setattr(slack, "TIMEOUT", httpx.Timeout(10, read=0.3))
    with serve(lambda request: response) as server, pytest.raises(kind) as caught:
        post(bot(f"{server.url}/secret-path"))
    assert getattr(caught.value, "retry_after", None) == retry_after
    assert "secret-path" not in str(caught.value)


def test_a_failure_to_connect_may_be_retried():
    with pytest.raises(NotPostedError) as caught:
        post({"SLACK_WEBHOOK_URL": f"http://127.0.0.1:{free_port()}"})
    assert caught.value.retry_after


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"SLACK_WEBHOOK_URL": "hooks/secret"}, "SLACK_WEBHOOK_URL is not a URL"),
        ({"SLACK_CHANNEL": "C1"}, "set both"),
        ({"SLACK_CHANNEL": "C1", "SLACK_BOT_TOKEN": "a\nsecret"}, "SLACK_BOT_TOKEN has"),
    ],
)
def test_a_mistake_is_named_without_its_value(environment, message):
    with pytest.raises(ValueError, match=message) as caught:
        slack_from(environment)
    assert "secret" not in str(caught.value)
