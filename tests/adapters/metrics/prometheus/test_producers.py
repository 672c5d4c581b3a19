"""Real Django, Flask and HAProxy, scraped by a real Prometheus through a release that breaks them."""

import json
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from evals.lab.prometheus import scraping, wait_for
from evals.processes import answers, free_port, running
from tests.support import producers
from tests.support.cli import diagnose
from tests.support.programs import program

HAPROXY = """
defaults
  mode http
  timeout connect 5s
  timeout client 30s
  timeout server 30s
frontend web
  bind 127.0.0.1:{port}
  http-request use-service prometheus-exporter if {{ path /metrics }}
  default_backend basket
backend basket
  server only 127.0.0.1:{upstream}
"""
# Seconds where production has minutes. Only errors are judged: latency depends on what else the machine runs.
POLICY = """
[policy]
baseline = "20s"
onset_lookback = "30s"
deployment_window = "15s"
clock_skew = "2s"
stale_after = "8s"
min_observation = "5s"
recent = "6s"
recovery = "12s"
latency_creep = 1000
latency_jump = 1000
"""


class Incident(NamedTuple):
    urls: dict
    folder: Path
    released: float
    ended: float


def send_requests(client, ports, seconds):
    """For at least so long, and at least twenty requests to each port for each of these seconds."""
    deadline, rounds = time.time() + seconds, 0
    while time.time() < deadline or rounds < 10 * seconds:
        for port in ports * 2:
            client.get(f"http://127.0.0.1:{port}/cart/{rounds % 7}")
        rounds += 1
        time.sleep(0.05)


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    haproxy, _ = program("haproxy"), program("prometheus")
    folder = tmp_path_factory.mktemp("producers")
    ports = {"orders": free_port(), "cart": free_port(), "haproxy": free_port()}
    (folder / "haproxy.cfg").write_text(HAPROXY.format(port=ports["haproxy"], upstream=ports["cart"]))
    (folder / "diagnose.toml").write_text(POLICY)
    commands = {
        "orders": [sys.executable, "-P", producers.__file__, "django", ports["orders"]],
        "cart": [sys.executable, "-P", producers.__file__, "flask", ports["cart"]],
        "haproxy": [haproxy, "-db", "-f", "haproxy.cfg"],
    }
    with ExitStack() as servers, httpx.Client(timeout=30) as client:
        for name, words in commands.items():
            address = f"http://127.0.0.1:{ports[name]}/metrics"
            servers.enter_context(running(words, folder / f"{name}.log", lambda at=address: answers(at)))
        # A server for each, or else the three would look like unrelated services that fail at once.
        urls = {}
        for service, job in ("orders", "orders"), ("cart", "cart"), ("basket", "haproxy"):
            urls[service] = servers.enter_context(
                scraping({job: [ports[job]]}, tmp_path_factory.mktemp(job), {})
            )
        for url in urls.values():
            wait_for(url, "up == 1")
        send_requests(client, [ports["orders"], ports["haproxy"]], 22)
        released = time.time()
        (folder / "broken").touch()
        send_requests(client, [ports["orders"], ports["haproxy"]], 10)
        yield Incident(urls, folder, released, time.time() - 1)


def assess(incident, service, end, *words):
    times = ("--end-time", written(end), "--start-time", written(end - 8))
    done = diagnose(
        "incident",
        service,
        "--prometheus",
        incident.urls[service],
        *times,
        *words,
        "--json",
        cwd=incident.folder,
    )
    return json.loads(done.out)


def written(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@pytest.mark.parametrize("service", ["orders", "cart", "basket"])
def test_before_the_release_it_is_a_hold(incident, service):
    assessment = assess(incident, service, incident.released - 1)
    assert assessment["recommended_action"] == "hold", (assessment["reason"], assessment["summary"])


@pytest.mark.parametrize(
    ("service", "endpoints"), [("orders", ["GET cart"]), ("cart", ["GET /cart/:id"]), ("basket", [])]
)
def test_after_it_is_a_rollback(incident, service, endpoints):
    release = (
        "--deployed-at",
        written(incident.released),
        "--deployed-version",
        "v2",
        "--previous-version",
        "v1",
    )
    assessment = assess(incident, service, incident.ended, *release, "--migration", "none")
    assert assessment["recommended_action"] == "rollback", (assessment["reason"], assessment["summary"])
    assert assessment["affected_endpoints"] == endpoints
