"""Releases from synthetic series in the shape of kube-state-metrics, on real servers."""

import json
from datetime import UTC, datetime

import pytest

from adapters.deployments.prometheus import KubeStateMetrics
from adapters.source import NotSetUpError, SourceError
from tests.support.cli import diagnose
from tests.support.prometheus import pod, prometheus, traffic, victoria_metrics
from tests.support.queries import START, query, read

OLD, NEW = "6d5f7c9b8", "84bc5f6d7"


def rollout(name, old=(-60, 6), new=(5, 15), **more):
    return [*pod(f"{name}-{OLD}-k2x7q", "v1", *old), *pod(f"{name}-{NEW}-w9m4z", "v2", *new, **more)]


SERIES = [
    *rollout("checkout"),
    *pod(f"checkout-worker-{NEW}-bcdfg", "w9", 8, 15),
    *pod("checkout-x7k2p", "migrate", 4, 5, owner=("Job", "checkout")),
    *traffic("checkout", START - 3600, [1000] * 75, [2] * 66 + [300] * 9),
    *rollout("ledger", (-60, 3), (2, 15)),
    *rollout("canary", (-60, 15)),
    *rollout("aborted", (-60, 15), (2, 7)),
    *rollout("undone", (-60, 3), (2, 10)),
    *pod(f"undone-{OLD}-bcdfg", "v1", 9, 15),
    *pod(f"scaled-{OLD}-k2x7q", "v1", -60, 15),
    *pod(f"scaled-{OLD}-bcdfg", "v1", 5, 15),
    *pod(f"settings-{OLD}-k2x7q", "v1", -60, 6),
    *pod(f"settings-{NEW}-w9m4z", "v1", 5, 15),
    *pod("store-0", "v1", -60, 4, owner=("StatefulSet", "store")),
    *pod("store-0", "v2", 5, 15, owner=("StatefulSet", "store")),
    *pod(f"flagged-primary-{OLD}-k2x7q", "v1", -60, 10),
    *pod(f"flagged-{NEW}-w9m4z", "v2", 5, 12),
    *pod("flagged-primary-77c9d8f5b-bcdfg", "v2", 9, 15),
    *rollout("unpulled", (-60, 15), waiting="ImagePullBackOff"),
    *rollout("hungry", restarts=[0, 0, 1, 2, 2, 3, 3, 3, 4, 4, 4], terminated="OOMKilled"),
    *pod(f"twice-{OLD}-k2x7q", "v1", -60, 15),
    *pod(f"twice-{OLD}-k2x7q", "v7", -60, 15, namespace="staging"),
    *pod(f"unscraped-{OLD}-k2x7q", "v1", -60, 2),
]


@pytest.fixture(scope="module", params=[prometheus, victoria_metrics])
def url(request):
    with request.param(SERIES) as url:
        yield url


def rollouts(url, service, calls=(), **settings):
    return read(KubeStateMetrics(url=url, timeout="1m", **settings), query(service, calls=calls))


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        ("checkout", [("v1", -60, "succeeded"), ("v2", 5, "succeeded")]),
        ("store", [("v1", -60, "succeeded"), ("v2", 5, "succeeded")]),
        ("flagged", [("v1", -60, "succeeded"), ("v2", 5, "succeeded")]),
        ("scaled", [("v1", -60, "succeeded")]),
        ("canary", [("v1", -60, "succeeded"), ("v2", 5, "in_progress")]),
        ("aborted", [("v1", -60, "succeeded"), ("v2", 2, "rolled_back"), ("v1", 7, "succeeded")]),
        ("undone", [("v1", -60, "succeeded"), ("v2", 2, "rolled_back"), ("v1", 9, "succeeded")]),
    ],
)
def test_rollouts_are_told_from_the_lives_of_pods(url, service, expected):
    result = rollouts(url, service)
    assert [(d.version, (d.time - START) / 60, d.status) for d in result.value.deployments] == expected
    assert not result.gap


def test_a_new_template_with_the_same_image_is_a_release_of_configuration(url):
    assert rollouts(url, "settings").value.deployments[-1].version.startswith("v1+config.")


def test_a_release_whose_image_cannot_be_pulled_is_stuck(url):
    assert [each.stuck for each in rollouts(url, "unpulled").value.deployments] == ["", "ImagePullBackOff"]


def test_restarts_have_their_reason_and_version(url):
    [crash] = rollouts(url, "hungry").value.crashes
    assert (crash.reason, crash.restarts, crash.version) == ("OOMKilled", 4, "v2")
    assert (crash.since, crash.time) == (START + 300, START + 780)


@pytest.mark.parametrize("call", [("checkout", "ledger"), ("ledger", "checkout")])
def test_the_release_of_a_dependency_or_a_caller_is_read_too(url, call):
    last = rollouts(url, "checkout", [call]).value.deployments[-1]
    assert (last.service, last.version, last.time) == ("ledger", "v2", START + 120)


def test_several_namespaces_need_a_selector(url):
    with pytest.raises(SourceError, match=r"several namespaces \(shop, staging\)"):
        rollouts(url, "twice")
    [only] = rollouts(url, "twice", selector='exported_namespace="staging",code!="404"').value.deployments
    assert only.version == "v7"


def test_series_that_stopped_leave_a_gap(url):
    assert "no pod of unscraped after 10:02" in rollouts(url, "unscraped").gap


def test_a_service_outside_kubernetes_has_no_such_source(url):
    with pytest.raises(NotSetUpError, match="no workload called mainframe"):
        rollouts(url, "mainframe")


def test_one_url_gives_the_metrics_and_the_release(url):
    end = datetime.fromtimestamp(START + 900, UTC).isoformat()
    done = diagnose(
        "incident", "checkout", "--prometheus", url, "--end-time", end, "--migration", "none", "--json"
    )
    assessment = json.loads(done.out)
    assert (assessment["recommended_action"], assessment["rollback_target"]) == ("rollback", "v1")
