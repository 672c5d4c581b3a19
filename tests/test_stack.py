"""The installed command against real Prometheus, Kubernetes, Unleash, OpenSearch and Jaeger together.

Kubernetes and Unleash stamp changes with their own clocks. So the changes are made first, the synthetic
metrics, logs and traces are laid around them, and a diagnosis ends 15 minutes after them, in the future.
"""

import math
import os
import shlex
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
import tomli_w

from rules.text.times import rfc3339
from tests.support.cli import diagnose
from tests.support.jaeger import jaeger, trace
from tests.support.kubernetes import kubernetes
from tests.support.opensearch import document, opensearch
from tests.support.programs import program
from tests.support.prometheus import prometheus, traffic
from tests.support.unleash import TOKEN, unleash

FAILING = {"checkout": 0, "orders": 5, "search": 10}
"""The minute in which each begins to fail. All at once would be a rival cause."""
SERVICES = (*FAILING, "payments")
MINUTES = range(-200, 60)
FAULT = "KeyError: 'currency' while pricing the basket"
POLICY = {"min_observation": "10ms"}
"""The versions follow one another in seconds, and a rollback target must have served for this long."""
LIVE = ("metrics", "deployments", "flags", "logs", "traces")


@dataclass
class Stack:
    tables: dict
    onset: float
    folder: Path

    def assess(self, service, callers=()):
        settings = self.folder / "diagnose.toml"
        patient = {role: table | {"timeout": "2m"} for role, table in self.tables.items()}
        (self.folder / "calls").mkdir(exist_ok=True)
        calls = ["caller,callee", *(f"{caller},{service}" for caller in callers)]
        (self.folder / "calls" / "dependencies.csv").write_text("\n".join(calls))
        settings.write_text(
            tomli_w.dumps({"unused": ["runbooks"], "from": "calls", "policy": POLICY, **patient})
        )
        times = ["--start-time", rfc3339(self.onset), "--end-time", rfc3339(self.onset + 900)]
        return diagnose("incident", service, *times, "--config", settings, "--json")


def make_changes(space, flags):
    """Every service has had a rollout, so only the Job or the flag can stand in a rollback's way."""
    for version in ("v1", "v2", "v3"):
        space.roll_out("checkout", f"shop/checkout:{version}", {"diagnose/migration": "none"})
    for service in SERVICES[1:]:
        for version in ("v1", "v2"):
            space.roll_out(service, f"shop/{service}:{version}", {"diagnose/migration": "none"})
    space.job("orders-migrate")
    flags.create_flag("search-ranking", 10)
    flags.roll_out("search-ranking", 100)


def series(onset):
    for service in SERVICES:
        errors = [60 if minute >= FAILING.get(service, math.inf) else 2 for minute in MINUTES]
        requests = [1000] * len(MINUTES)
        yield from traffic(service, onset + MINUTES[0] * 60, requests, errors, route="/pay")


def log_events(onset):
    for minute in MINUTES:
        at = onset + minute * 60
        yield from (document(at, f"served request {minute + 500}", name, "INFO") for name in SERVICES)
        yield document(at + 1, "cannot reach the newsletter list")
        if minute >= 0:
            yield from (document(at + second, FAULT) for second in range(5, 10))


def traces(onset):
    """Checkout's own span fails, and its call to payments does not."""
    for second in range(-3600, 900, 10):
        spans = trace(onset + second)
        spans[0]["tags"] = {"error": "true"} if second >= 0 and second % 30 == 0 else {}
        yield spans
    yield from (
        trace(onset + second, name) for second in range(-600, 900, 60) for name in ("orders", "search")
    )


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    with ExitStack() as servers:
        with ThreadPoolExecutor() as pool:
            starters = [kubernetes(folder), unleash(), opensearch(), jaeger()]
            cluster, flags, logs, spans = pool.map(servers.enter_context, starters)
        space = cluster.namespace()
        make_changes(space, flags)
        onset = math.ceil(time.time())
        logs.load("logs", log_events(onset))
        spans.load(traces(onset))
        tables = {
            "metrics": {"backend": "prometheus", "url": servers.enter_context(prometheus(series(onset)))},
            "deployments": {"backend": "kubernetes", **space.settings()},
            "flags": {"backend": "unleash", "url": flags.url, "flags": ["{service}-*"]},
            "logs": {"backend": "opensearch", "url": logs.url},
            "traces": {"backend": "jaeger", "url": spans.url},
        }
        yield Stack(tables, onset, folder)


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("UNLEASH_TOKEN", TOKEN)


def verdict(done):
    assert done.json["incomplete_sources"] == [], done.json["sources"]
    return done.status, done.json["recommended_action"], done.json["reason"]


def test_a_bad_rollout_is_rolled_back_to_the_revision_before_it(stack):
    done = stack.assess("checkout")
    assessment = done.json
    assert verdict(done) == (10, "rollback", "bad_deployment")
    assert (assessment["related_deployment_id"], assessment["rollback_target"]) == ("checkout-rev3", "v2")
    step = shlex.split(assessment["next_steps"][0])
    assert step[1:5] == ["rollout", "undo", "deployment/checkout", "--to-revision=2"]
    assert assessment["error_rate_ratio"] == pytest.approx(30, rel=0.05)
    assert assessment["affected_endpoints"] == ["/pay"]
    assert assessment["suspects"][0]["service"] == "checkout"
    (finding,) = assessment["log_findings"]
    assert finding["category"] == "application"
    assert FAULT in assessment["evidence"][finding["event_ids"][0]]["text"]
    checks = {check["rule"]: check["status"] for check in assessment["policy"]}
    assert checks["no_flag_change"] == checks["no_dependency_outage"] == "pass"


def test_an_unfinished_migration_job_escalates(stack):
    done = stack.assess("orders")
    assert verdict(done) == (11, "escalate", "migration_running")
    assert "orders-migrate" in done.json["summary"]
    assert not done.json["rollback_allowed"]


def test_a_flag_raised_to_everyone_escalates_and_is_named(stack):
    done = stack.assess("search")
    assert verdict(done) == (11, "escalate", "flag_changed")
    assert done.json["related_flags"] == ["search-ranking"]
    assert done.json["active_flags"] == {"search-ranking": "100%"}
    assert "search-ranking back to 10%" in done.json["what_would_change"]


def test_a_good_rollout_holds_though_its_callers_fail_at_their_own(stack):
    assert verdict(stack.assess("payments", callers=FAILING))[:2] == (0, "hold")


def test_init_finds_the_services_and_doctor_finds_that_all_works(stack, tmp_path):
    cluster = stack.tables["deployments"]
    path = f"{program('kubectl').parent}{os.pathsep}{os.environ['PATH']}"
    how = {"cwd": tmp_path, "env": {"KUBECONFIG": cluster["kubeconfig"], "PATH": path}}
    options = [f"--{one['backend']}={one.get('url') or one['namespace']}" for one in stack.tables.values()]

    written = diagnose("init", *options, "--annotation", "--json", **how).json
    assert (written["problems"], written["trusted"]) == ({}, True)
    text = (tmp_path / "diagnose.toml").read_text()
    assert tomllib.loads(text)["services"] == {service: {} for service in SERVICES}
    assert TOKEN not in text

    checkup = diagnose("doctor", "--json", **how).json
    states = {name: check["status"] for name, check in checkup["checks"].items()}
    assert {states[name] for name in (*LIVE, "migrations", "settings")} == {"ok"}, checkup
    assert all(checkup["checks"][role]["query"] for role in LIVE)
    screen = diagnose("doctor", "checkout", **how)
    assert (screen.status, screen.out.split()[:2]) == (0, ["READY", "checkout"])
    assert len(screen.out.splitlines()) < 24, screen.out

    how["env"]["UNLEASH_TOKEN"] = ""
    broken = diagnose("doctor", "orders", "--json", **how)
    assert (broken.status, broken.json["checks"]["flags"]["status"]) == (1, "failed")
    assert "UNLEASH_TOKEN" in broken.json["checks"]["flags"]["text"]
    assert "orders-migrate is running" in broken.json["checks"]["migrations"]["text"]
