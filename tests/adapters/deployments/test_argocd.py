"""Against a fake, for what takes a real Argo CD long to reach. See also test_argocd_server.py."""

import asyncio

import pytest

from adapters.deployments.argocd import ArgoCD
from adapters.source import SourceError
from rules.text.times import rfc3339
from tests.support.fake_http import Response, serve
from tests.support.queries import START, query, read

DAY = 86400
SOURCE = {"repoURL": "https://git.example/shop.git", "path": "checkout"}
WORKLOAD = {"kind": "Deployment", "name": "checkout", "hookPhase": "Running"}


def entry(number, revision, began, **more):
    times = {"deployStartedAt": rfc3339(began), "deployedAt": rfc3339(began + 120)}
    return {"id": number, "revision": revision, "source": SOURCE, **times, **more}


def hook(phase, name="migrate"):
    return {"kind": "Job", "name": name, "hookType": "PreSync", "hookPhase": phase}


def operation(phase, *resources, revision="b", **sync):
    ended = {} if phase in ("Running", "Terminating") else {"finishedAt": rfc3339(START + 120)}
    result = {"revision": revision, "source": SOURCE, "resources": resources}
    return {
        "operation": {"sync": sync},
        "phase": phase,
        "startedAt": rfc3339(START),
        "syncResult": result,
        **ended,
    }


FIRST = entry(0, "a", START - DAY)


def argo(*history, latest=None, policy=None, health=None, transitions=()):
    """Argo CD with the application `checkout` in the project `shop`."""
    status = {**({"history": history} if history else {}), **({"operationState": latest} if latest else {})}
    if health:
        status["health"] = {"status": health[0], "lastTransitionTime": rfc3339(health[1])}
    events = [
        {"message": f"Updated health status: {change}", "lastTimestamp": rfc3339(time)}
        for time, change in transitions
    ]
    application = {
        "metadata": {"name": "checkout"},
        "spec": {"syncPolicy": policy} if policy else {},
        "status": status,
    }

    def answer(request):
        project = request.params.get("project")
        if request.path == "/api/v1/applications":
            return {"items": [{"metadata": application["metadata"]}]}
        if request.path == "/api/v1/applications/checkout" and project in (None, "shop"):
            return application
        if request.path == "/api/v1/applications/checkout/events":
            return {"items": events or None}
        if project == "shop":
            return Response({"error": "not found", "code": 5, "message": "not found"}, 404)
        return Response({"error": "permission denied", "code": 7, "message": "permission denied"}, 403)

    return answer


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("ARGOCD_AUTH_TOKEN", "made-up-token")


def read_rollouts(answer, **settings):
    with serve(answer) as server:
        return read(ArgoCD(url=server.url, **settings))


def statuses(result):
    return [(each.version, each.status) for each in result.value.deployments]


def test_syncs_span_from_their_start_and_the_first_has_id_zero():
    result = read_rollouts(argo(FIRST, entry(1, "b" * 40, START), latest=operation("Succeeded", WORKLOAD)))
    old, new = result.value.deployments
    assert (new.version, new.time, new.finished, new.migration) == ("b" * 12, START, START + 120, "unknown")
    assert (old.rollback_command, old.revision, result.gap) == ("argocd app rollback checkout 0", "0", "")


def test_it_never_asks_for_a_refresh():
    with serve(argo(FIRST)) as server:
        source = ArgoCD(url=server.url, project="shop", app_namespace="team")
        assert read(source).value.deployments[0].rollback_command == "argocd app rollback team/checkout 0"
        requests = list(server.requests)
        assert asyncio.run(source.services(query())) == ["checkout"]
    assert [(each.method, each.params) for each in requests] == [
        ("GET", {"project": "shop", "appNamespace": "team"})
    ] * 2
    assert requests[0].headers["Authorization"] == "Bearer made-up-token"


@pytest.mark.parametrize(
    ("automated", "start"),
    [
        ({}, "revert in Git"),
        ({"prune": True}, "revert in Git"),
        ({"enabled": False}, "argocd"),
        (None, "argocd"),
    ],
)
def test_under_auto_sync_the_rollback_is_through_git(automated, start):
    assert (
        read_rollouts(argo(FIRST, policy={"automated": automated}))
        .value.deployments[0]
        .rollback_command.startswith(start)
    )


def test_a_revision_that_returns_is_a_rollback_and_a_resync_is_nothing():
    result = read_rollouts(
        argo(FIRST, entry(1, "b", START - 600), entry(2, "b", START - 300), entry(3, "a", START))
    )
    assert statuses(result) == [("a", "succeeded"), ("b", "rolled_back"), ("a", "succeeded")]


def test_an_image_override_and_several_sources_make_distinct_versions():
    override = entry(1, "a", START - 300, source=SOURCE | {"kustomize": {"images": ["shop/checkout:2"]}})
    several = {"id": 2, "revisions": ["1.4.0", "c" * 40], "sources": [{}, {}], "deployedAt": rfc3339(START)}
    first, second, third = read_rollouts(argo(FIRST, override, several)).value.deployments
    assert (first.version, second.version[:9], third.version) == ("a", "a+config.", "1.4.0," + "c" * 12)
    assert third.time == START


@pytest.mark.parametrize(
    ("latest", "after"),
    [
        (operation("Running", WORKLOAD), [("b", "in_progress")]),
        (operation("Failed", WORKLOAD), [("b", "in_progress")]),
        (operation("Succeeded", WORKLOAD), [("b", "in_progress")]),
        (operation("Succeeded", WORKLOAD, revision="a"), []),
        (operation("Succeeded", WORKLOAD, dryRun=True), []),
        (operation("Running", hook("Running")), []),
        (operation("Failed", hook("Failed")), [("b", "failed")]),
    ],
    ids=["running", "failed", "selective", "self-heal", "dry run", "in its hook", "failed in its hook"],
)
def test_a_sync_that_the_history_lacks_counts_if_it_may_have_changed_what_serves(latest, after):
    assert statuses(read_rollouts(argo(FIRST, latest=latest))) == [("a", "succeeded"), *after]


@pytest.mark.parametrize(
    ("health", "status", "finished", "stuck"),
    [
        (("Healthy", START + 400), "succeeded", START + 400, False),
        (("Healthy", START - DAY), "succeeded", START + 120, False),
        (("Progressing", START + 121), "in_progress", None, False),
        (("Degraded", START + 720), "in_progress", None, True),
        (("Degraded", START - 600), "in_progress", None, True),
    ],
)
def test_a_rollout_ends_when_the_application_is_healthy(health, status, finished, stuck):
    latest = read_rollouts(argo(FIRST, entry(1, "b", START), health=health)).value.deployments[-1]
    assert (latest.status, latest.finished, bool(latest.stuck)) == (status, finished, stuck)


def test_scaling_long_after_a_sync_is_not_its_rollout():
    for health in ("Healthy", "Progressing"):
        (only,) = read_rollouts(argo(FIRST, health=(health, START))).value.deployments
        assert (only.status, only.finished) == ("succeeded", START - DAY + 120)


@pytest.mark.parametrize(("before", "status"), [("Degraded", "rolled_back"), ("Healthy", "succeeded")])
def test_one_event_gives_the_health_of_a_sync_whose_own_events_have_expired(before, status):
    history = FIRST, entry(1, "b", START - 7200), entry(2, "c", START)
    transitions = [(START + 5, f"{before} -> Progressing"), (START + 200, "Progressing -> Healthy")]
    result = read_rollouts(argo(*history, health=("Healthy", START + 200), transitions=transitions))
    assert statuses(result) == [("a", "succeeded"), ("b", status), ("c", "succeeded")]


def test_hooks_that_are_named_like_migrations_are_migrations():
    assert (
        read_rollouts(argo(FIRST, latest=operation("Running", hook("Running")))).value.running_migration
        == "hook migrate"
    )
    assert not read_rollouts(
        argo(FIRST, latest=operation("Running", hook("Running", "notify")))
    ).value.running_migration
    done = argo(FIRST, entry(1, "b", START), latest=operation("Succeeded", hook("Succeeded"), WORKLOAD))
    assert [each.migration for each in read_rollouts(done).value.deployments] == ["unknown", "unclassified"]
    assert read_rollouts(done, hooks="unfinished").value.deployments[-1].migration == "unknown"


def test_a_history_that_begins_inside_the_window_is_a_gap_unless_it_is_whole():
    assert "no longer kept" in read_rollouts(argo(entry(40, "a", START - 600), entry(41, "b", START))).gap
    assert read_rollouts(argo(entry(0, "a", START - 600), entry(1, "b", START))).gap == ""


def test_what_follows_the_end_time_is_ignored():
    result = read_rollouts(argo(FIRST, entry(1, "b", START + 850), entry(2, "a", START + DAY)))
    assert statuses(result) == [("a", "succeeded"), ("b", "in_progress")]


def test_an_application_that_was_never_synced_is_not_a_wrong_name():
    result = read_rollouts(argo())
    assert (result.value.deployments, "never been synced" in result.note) == ((), True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"application": "chekout"}, "HTTP 403.*that chekout exists"),
        ({"application": "chekout", "project": "shop"}, "no application chekout"),
        ({"application": "x/../checkout?refresh=hard", "project": "shop"}, "no application"),
        ({"project": "other"}, "also check project"),
    ],
)
def test_a_wrong_name_says_what_to_check(settings, cause):
    with pytest.raises(SourceError, match=cause):
        read_rollouts(argo(FIRST), **settings)
