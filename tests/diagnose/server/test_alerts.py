"""From accepted alerts to messages, with scripted diagnoses and a stand-in for Slack."""

import asyncio
import time
from dataclasses import replace

import httpx
import pytest

from adapters.notify.slack import Slack
from diagnose.config.loader import load_config
from diagnose.errors import SettingsError
from diagnose.pipeline.alert import Webhook
from diagnose.server import alerts, state
from diagnose.server.announcer import Announcer
from diagnose.server.jobs import JobResult, Jobs, no_verdict
from tests.support.fake_http import Response, serve
from tests.support.server import alert, webhook


def result(service, verdict="rollback", settled=True, **more):
    return JobResult(service, verdict, settled, "", "run", message={"text": f"{service} {verdict}"}, **more)


class Desk:
    """The real queue and announcer. `results` holds each service's next results; the last one stays."""

    def __init__(self, path, slack):
        self.path, self.slack = path, slack
        self.results, self.diagnosed, self.replies = {}, [], []

    def answer(self, request):
        return self.replies.pop(0) if self.replies else {"ok": True, "ts": f"{len(self.slack.requests)}.0"}

    @property
    def messages(self):
        return [request.json()["text"] for request in self.slack.requests]

    def send(self, *alerts, work=True, **more):
        """Starts a server, sends it the alerts, lets it finish and stops it. So each call is a restart."""
        asyncio.run(self._send(Webhook.model_validate(webhook(*alerts, **more)), work))

    async def _send(self, body, work):
        saved = state.ServerState(self.path)
        async with httpx.AsyncClient(verify=False) as client:
            announcer = Announcer(saved, Slack(self.slack.url, "made-up", "C1"), client)
            queue = alerts.AlertQueue(saved, self._jobs(), announcer)
            queue.accept(queue.alerts_in(body))
            task = asyncio.create_task(queue.run())
            async with asyncio.timeout(60):
                while work and saved.queue_length() and not task.done():
                    await asyncio.sleep(0.002)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        saved.close()

    def _jobs(desk):
        class Scripted(Jobs):
            async def services(self):
                return ["checkout", "cart", "shop/pay"]

            async def alert(self, service, start):
                desk.diagnosed.append(service)
                desk.start = start
                script = desk.results.get(service, [result(service)])
                return script.pop(0) if len(script) > 1 else script[0]

        return Scripted(load_config(), None)


@pytest.fixture
def desk(home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setattr(state, "MIN_INTERVAL", 0)
    monkeypatch.setattr(alerts, "POLL_SECONDS", 0.002)
    with serve(lambda request: made.answer(request)) as slack:
        made = Desk(home / "state.sqlite", slack)
        yield made


def test_a_storm_and_its_repeats_give_one_message(desk):
    storm = [alert(minute=n % 10, pod=f"checkout-{n}") for n in range(40)]
    desk.send(*storm)
    desk.send(*storm)
    assert (desk.diagnosed, desk.messages) == (["checkout"] * 2, ["checkout rollback"])


def test_each_firing_service_is_diagnosed(desk):
    desk.send(
        alert(service="checkout"), alert(exported_service="pay"), alert(status="resolved", service="cart")
    )
    assert sorted(desk.messages) == ["checkout rollback", "shop/pay rollback"]


def test_a_changed_verdict_gives_one_more_message_in_the_same_thread(desk):
    desk.results["cart"] = [
        result("cart", "escalate"),
        result("cart"),
        result("cart"),
        result("cart", "hold"),
    ]
    for _ in range(5):
        desk.send(alert(service="cart"))
    assert desk.messages == ["cart escalate", "cart rollback", "cart hold"]
    assert [one.json().get("thread_ts") for one in desk.slack.requests] == [None, "1.0", "1.0"]


def test_a_second_bad_release_is_news(desk):
    desk.results["cart"] = [result("cart", version="v2"), result("cart", version="v3")]
    desk.send(alert(service="cart"))
    desk.send(alert(service="cart"))
    assert len(desk.messages) == 2


def test_a_later_incident_gets_its_own_message_while_an_old_alert_still_fires(desk):
    desk.send(alert(0, service="cart"))
    first = desk.start
    for _ in range(2):
        desk.send(alert(0, service="cart"), alert(60, service="cart"))
    assert [one.json().get("thread_ts") for one in desk.slack.requests] == [None, None]
    assert desk.start == first + 3600


def test_an_unsettled_verdict_is_checked_again_with_no_new_alert(desk):
    desk.results["cart"] = [result("cart", "escalate", False, recheck_after=0)] * 3 + [result("cart")]
    desk.send(alert(service="cart"))
    assert (len(desk.diagnosed), desk.messages) == (4, ["cart escalate", "cart rollback"])


def test_services_that_fail_for_one_cause_give_one_message(desk):
    names = ["a", "b", "c"]
    desk.results = {name: [result(name, "escalate", suspect="database")] for name in names}
    desk.send(*(alert(service=name) for name in names))
    assert (sorted(desk.diagnosed), len(desk.messages)) == (names, 1)
    desk.send(alert(service="database"))
    assert (desk.messages[1], desk.slack.requests[1].json()["thread_ts"]) == ("database rollback", "1.0")


def test_a_hold_hides_no_other_services_escalation(desk):
    desk.results = {"a": [result("a", "hold")], "b": [result("b", "escalate", suspect="a")]}
    desk.send(alert(service="a"))
    desk.send(alert(service="b"))
    assert desk.messages == ["a hold", "b escalate"]


@pytest.mark.parametrize(
    "labels", [{}, {"service": "../../etc"}, {"service": 'a"} or up{a="'}, {"job": "-x"}]
)
def test_an_alert_that_names_no_service_starts_a_scan(desk, labels):
    desk.results["*"] = [result("cart")]
    desk.send(alert(**labels))
    desk.send(alert(service="cart"))
    assert (desk.diagnosed, desk.messages) == (["*", "cart"], ["cart rollback"])


def test_a_truncated_body_starts_a_scan_too(desk):
    desk.results["*"] = [result("cart")]
    desk.send(alert(service="checkout"), truncatedAlerts=3)
    assert sorted(desk.messages) == ["cart rollback", "checkout rollback"]


def test_a_failed_diagnosis_is_reported_once_and_tried_again(desk):
    failed = replace(no_verdict("cart", "it ran out of time"), recheck_after=0)
    desk.results["cart"] = [failed, failed, result("cart")]
    desk.send(alert(service="cart"))
    assert desk.messages == ["Could not diagnose cart: it ran out of time", "cart rollback"]


@pytest.mark.parametrize(("verdict", "messages"), [("rollback", 1), ("escalate", 1), ("hold", 3)])
def test_a_source_that_fails_for_a_moment_is_news_only_after_a_hold(desk, verdict, messages):
    blind = result("cart", "escalate", lacks_evidence=True, recheck_after=0)
    desk.results["cart"] = [result("cart", verdict), blind, result("cart", verdict)]
    desk.send(alert(service="cart"))
    desk.send(alert(service="cart"))
    assert (len(desk.diagnosed), len(desk.messages)) == (3, messages)


def test_a_rise_that_shows_once_the_metrics_are_back_is_news(desk):
    reasons = ["metrics_incomplete", "deployments_incomplete"]
    lacking = [
        result("cart", "escalate", lacks_evidence=True, reason=one, recheck_after=0) for one in reasons
    ]
    desk.results["cart"] = [*lacking, result("cart")]
    desk.send(alert(service="cart"))
    assert desk.messages == ["cart escalate", "cart escalate", "cart rollback"]


def test_an_accepted_alert_survives_a_restart(desk):
    desk.send(alert(service="cart"), work=False)
    assert desk.messages == []
    desk.send()
    assert desk.messages == ["cart rollback"]


@pytest.mark.parametrize(
    ("reply", "after_one_alert", "after_two"),
    [(Response("", 429, {"Retry-After": "0"}), 2, 2), (Response("", 500), 1, 1), (Response("", 404), 1, 2)],
    ids=["rate limit", "unclear", "refused"],
)
def test_a_post_is_repeated_only_if_it_certainly_failed(desk, reply, after_one_alert, after_two):
    desk.replies = [reply]
    desk.send(alert(service="cart"))
    assert len(desk.messages) == after_one_alert
    desk.send(alert(service="cart"))
    assert len(desk.messages) == after_two


def test_an_alert_during_a_diagnosis_makes_another_due_after_a_pause(home):
    saved, now = state.ServerState(home / "state.sqlite"), time.time()
    saved.assign([(state.QueuedAlert({}, now), "cart")], now)
    (incident,) = saved.due(now, 9)
    saved.assign([(state.QueuedAlert({}, now), "cart")], now + 1)
    saved.finish(incident, now + 2, None)
    assert [len(saved.due(now + later, 9)) for later in (3, 2 + state.MIN_INTERVAL)] == [0, 1]


def test_two_servers_cannot_share_their_state(home):
    first = state.ServerState(home / "state.sqlite")
    with pytest.raises(SettingsError, match="another server uses it"):
        state.ServerState(home / "state.sqlite")
    first.close()
