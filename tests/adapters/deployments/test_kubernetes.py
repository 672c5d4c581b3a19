"""Against a real API server and real controllers."""

import asyncio
import shlex
import subprocess
import time
from dataclasses import replace

import pytest
from pydantic import ValidationError

from adapters.deployments.kubernetes import Kubernetes
from adapters.source import SourceError
from evals.processes import free_port, wait_until
from rules.text.times import rfc3339
from rules.traces.call_graph import Call
from tests.support.kubernetes import kubernetes, next_second, pod_template, write_kubeconfig
from tests.support.queries import query, read

MIGRATION = "diagnose/migration"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with kubernetes(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


@pytest.fixture
def space(cluster):
    space = cluster.namespace()
    space.roll_out("checkout", "registry.test:5000/shop/checkout:v1")
    return space


def now(service="checkout", calls=(), **window):
    asked = query(service, start=time.time() - 900, calls=calls)
    return replace(asked, window=replace(asked.window, **window))


def look(space, asked=None, **settings):
    return read(Kubernetes(**space.settings() | settings), asked or now())


def story(seen):
    return [(each.version, each.status) for each in seen.value.deployments]


def migrations(seen):
    return [each.migration for each in seen.value.deployments]


def ship(space, tag, annotations=None, **more):
    space.roll_out("checkout", f"registry.test:5000/shop/checkout:{tag}", annotations, **more)


def undo(space):
    next_second()
    began = int(time.time())
    words = Kubernetes(**space.settings("operator")).words("rollout", "undo", "deployment/checkout")
    subprocess.run(words, check=True, capture_output=True)
    space.settle("checkout")
    return began


def expire_events(space):
    def scaled_down_last():
        events = space.get("events", fieldSelector="reason=ScalingReplicaSet")["items"]
        return sum(each["count"] for each in events) >= 2 * space.revision("checkout") - 1

    wait_until(scaled_down_last, "the rollout's events", 60)
    space.request("DELETE", "events")


def test_revisions_are_deployments_and_the_way_back_works_as_printed(space):
    ship(space, "v2", env=[{"name": "PASSWORD", "value": "made-up-secret"}])
    seen = look(space)
    old, new = seen.value.deployments
    assert story(seen) == [("v1", "succeeded"), ("v2", "succeeded")]
    assert (seen.gap, seen.note, seen.value.running_migration) == ("", "", "")
    assert (new.id, new.revision, new.migration) == ("checkout-rev2", "2", "unknown")
    assert old.time < new.time <= new.finished <= time.time()
    assert "made-up-secret" not in repr(seen)

    assert " rollout undo deployment/checkout --to-revision=1 --namespace=" in old.rollback_command
    rollback_command = look(space, **space.settings("operator")).value.deployments[0].rollback_command
    subprocess.run(shlex.split(rollback_command), check=True, capture_output=True)
    assert space.image("checkout").endswith(":v1")


def test_an_undo_is_dated_by_when_it_happened_and_withdraws_what_it_replaced(space):
    ship(space, "v2")
    began = undo(space)
    seen = look(space)
    first, _, again = seen.value.deployments
    assert story(seen) == [("v1", "succeeded"), ("v2", "rolled_back"), ("v1", "succeeded")]
    assert (seen.gap, again.time >= began) == ("", True)
    assert (first.revision, again.revision) == ("3", "3")

    began = undo(space)
    seen = look(space)
    assert story(seen)[1:] == [("v2", "rolled_back"), ("v1", "succeeded"), ("v2", "succeeded")]
    assert (seen.gap, seen.value.deployments[-1].time >= began) == ("", True)

    undo(space)
    assert "cannot tell when revision 3 " in look(space).gap


def test_an_undo_whose_events_expired_is_dated_by_its_pods_or_is_a_gap(space):
    ship(space, "v2")
    began = undo(space)
    expire_events(space)
    seen = look(space)
    assert (seen.gap, seen.value.deployments[-1].time >= began) == ("", True)

    space.forbid("pods")
    seen = look(space)
    assert "cannot tell when revision 3 " in seen.gap
    assert story(seen) == [("v1", "succeeded"), ("v2", "rolled_back")]


def test_an_undo_from_before_the_window_is_no_gap_and_can_be_returned_to(space):
    ship(space, "v2")
    undo(space)
    next_second()
    since = int(time.time())
    ship(space, "v3")
    expire_events(space)
    seen = look(space, now(since=since))
    assert (seen.gap, story(seen)) == ("", [("v1", "succeeded"), ("v3", "succeeded")])
    assert "--to-revision=3" in seen.value.deployments[0].rollback_command


def test_scaling_to_nothing_and_back_does_not_move_an_undo(space):
    ship(space, "v2")
    undo(space)
    before = look(space).value.deployments[-1]
    next_second()
    for replicas in (0, 1):
        space.patch("deployments/checkout", {"spec": {"replicas": replicas}})
        space.settle("checkout")
    after = look(space).value.deployments[-1]
    assert after.id == before.id
    assert before.time <= after.time <= before.finished


def test_a_restart_is_no_new_version_but_new_settings_are(space):
    ship(space, "v1", {"kubectl.kubernetes.io/restartedAt": rfc3339(time.time())})
    seen = look(space)
    assert [(each.version, each.revision) for each in seen.value.deployments] == [("v1", "2")]
    assert "restarted at" in seen.note

    ship(space, "v1", env=[{"name": "POOL", "value": "1"}])
    old, new = look(space).value.deployments
    assert (old.version, new.version[:10]) == ("v1", "v1+config.")


def test_a_stuck_rollout_is_in_progress_and_never_becomes_a_good_version(space):
    space.patch("deployments/checkout", {"spec": {"progressDeadlineSeconds": 1}})
    ship(space, "v2", ready=False)
    wait_until(
        lambda: "ProgressDeadlineExceeded" in str(space.get("deployments/checkout")), "the deadline", 60
    )
    seen = look(space)
    assert story(seen) == [("v1", "succeeded"), ("v2", "in_progress")]
    assert seen.value.deployments[1].finished is None
    assert "stuck" in seen.note

    ship(space, "v3")
    assert story(look(space)) == [("v1", "succeeded"), ("v2", "rolled_back"), ("v3", "succeeded")]


def test_undoing_a_stuck_rollout_is_dated_although_nothing_scales_up(space):
    ship(space, "v2", ready=False)
    began = undo(space)
    wait_until(lambda: not look(space).gap, "the undo's event", 60)
    seen = look(space)
    assert story(seen) == [("v1", "succeeded"), ("v2", "rolled_back"), ("v1", "succeeded")]
    assert seen.value.deployments[-1].time >= began


def test_what_happened_after_the_end_time_is_ignored(space):
    end = time.time()
    ship(space, "v2")
    undo(space)
    space.job("checkout-migrate")
    seen = look(space, now(end=end))
    assert (story(seen), seen.gap, seen.value.running_migration) == ([("v1", "succeeded")], "", "")


def test_revisions_that_are_not_kept_are_noted(space):
    space.patch("deployments/checkout", {"spec": {"revisionHistoryLimit": 0}})
    ship(space, "v2")
    wait_until(lambda: len(space.get("replicasets")["items"]) == 1, "the clean-up", 60)
    seen = look(space)
    assert story(seen) == [("v2", "succeeded")]
    assert "revisionHistoryLimit" in seen.note


def test_a_paused_deployment_is_noted_and_its_pending_change_is_no_rollout(space):
    template = pod_template("checkout", "shop/checkout:v2")
    space.patch("deployments/checkout", {"spec": {"paused": True, "template": template}})
    wait_until(lambda: "DeploymentPaused" in str(space.get("deployments/checkout")), "the pause", 60)
    seen = look(space)
    assert (story(seen), seen.gap) == ([("v1", "succeeded")], "")
    assert "paused" in seen.note


def test_the_annotation_declares_a_migration_and_a_job_that_ran_overrides_none(space):
    ship(space, "v2", {MIGRATION: "compatible"})
    ship(space, "v3", {MIGRATION: "none"})
    assert migrations(look(space)) == ["unknown", "compatible", "none"]

    space.job("checkout-migrate")
    space.end_job("checkout-migrate")
    wait_until(lambda: not look(space).value.running_migration, "the Job to end", 60)
    seen = look(space)
    assert migrations(seen) == ["unknown", "compatible", "unclassified"]
    assert seen.value.deployments[-1].migration_note == "Job checkout-migrate ran"
    assert migrations(look(space, jobs="unfinished"))[-1] == "none"


def test_a_job_is_running_between_tries_and_while_suspended(space):
    space.job("checkout-migrate")
    space.end_job("checkout-migrate", "Failed")
    assert look(space).value.running_migration == "Job checkout-migrate"
    space.request("DELETE", "jobs/checkout-migrate", params={"propagationPolicy": "Background"})
    space.job("checkout-flyway", suspend=True)
    assert look(space).value.running_migration == "Job checkout-flyway"


def test_a_job_that_failed_for_good_may_have_migrated_in_part(space):
    space.job("checkout-migrate", backoffLimit=0)
    space.end_job("checkout-migrate", "Failed")
    wait_until(lambda: not look(space).value.running_migration, "the Job to end", 60)
    (only,) = look(space, jobs="unfinished").value.deployments
    assert (only.migration, only.migration_note) == ("unclassified", "Job checkout-migrate failed")


def test_which_jobs_are_the_services_migrations(space):
    def running(**settings):
        return look(space, **settings).value.running_migration

    space.roll_out("billing", "shop/billing:7")
    space.roll_out("db", "postgres:16")
    space.job("billing-migrate")
    space.job("checkout-report")
    space.job("upgrade", labels={"step": "checkout"})
    assert running() == ""
    assert running(job_selector="step={service}") == "Job upgrade"
    assert running(job_pattern="{service}-rep*") == "Job checkout-report"
    space.job("db-migrate")
    assert running() == "Job db-migrate"


def test_unreadable_jobs_make_the_migration_unknown_whatever_is_declared(space):
    ship(space, "v2", {MIGRATION: "none"})
    space.forbid("jobs")
    seen = look(space)
    assert migrations(seen) == ["unknown", "unknown"]
    assert 'cannot list resource "jobs"' in seen.gap
    seen = look(space, jobs="ignore")
    assert (migrations(seen), seen.gap) == (["unknown", "none"], "")


def test_memory_kills_and_crash_loops_are_crashes(space):
    ended = int(time.time())

    def status(name, reason, waiting, at=ended):
        end = {"terminated": {"reason": reason, "exitCode": 137, "finishedAt": rfc3339(at)}}
        state = {"waiting": {"reason": "CrashLoopBackOff"}} if waiting else {"running": {}}
        return {"name": name, "restartCount": 1, "state": state, "lastState": end}

    statuses = [
        status("app", "OOMKilled", waiting=False),
        status("proxy", "Error", waiting=True),
        status("once", "Error", waiting=False),
        status("long-ago", "OOMKilled", waiting=False, at=ended - 86400),
    ]
    (pod,) = space.pods("checkout")
    space.set_status(pod, containerStatuses=statuses)
    crashes = look(space).value.crashes
    assert [(each.reason, each.time) for each in crashes] == [
        ("OOMKilled", ended),
        ("CrashLoopBackOff", ended),
    ]
    assert crashes[0].detail == f"{pod['metadata']['name']}/app: exit code 137, restarts 1"


def test_recent_rollouts_of_dependencies_come_along(space):
    for name in ("billing", "stock", "stranger"):
        space.roll_out(name, f"shop/{name}:1")
    next_second()
    since = int(time.time())
    space.roll_out("stock", "shop/stock:2")
    space.roll_out("stranger", "shop/stranger:2")
    calls = [Call("checkout", "billing"), Call("billing", "stock"), Call("checkout", "elsewhere")]
    seen = look(space, now(calls=calls, since=since))
    assert [(each.service, each.version) for each in seen.value.deployments] == [
        ("checkout", "v1"),
        ("stock", "2"),
    ]


def test_the_version_is_the_own_containers_and_an_overlapping_selector_adds_nothing(space):
    template = pod_template("checkout", "mesh/proxy:9")
    template["metadata"]["labels"]["track"] = "canary"
    template["spec"]["containers"].append({"name": "checkout-canary", "image": "shop/checkout:v7"})
    spec = {"selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}
    space.request("POST", "deployments", json={"metadata": {"name": "checkout-canary"}, "spec": spec})
    space.settle("checkout-canary", ready=False)
    assert story(look(space)) == [("v1", "succeeded")]
    assert story(look(space, deployment="{service}-canary")) == [("v7", "in_progress")]
    assert story(look(space, deployment="{service}-canary", container="app")) == [("9", "in_progress")]
    canaries = Kubernetes(**space.settings(), deployment="{service}-canary")
    assert asyncio.run(canaries.services(now())) == ["checkout"]


def test_a_wrong_name_is_an_error_that_says_what_to_mend(space, tmp_path):
    def cause(asked=None, **settings):
        with pytest.raises(SourceError) as raised:
            look(space, asked, **settings)
        return str(raised.value)

    assert "did you mean checkout?" in cause(now("chekout"))
    assert "no Deployment --all-namespaces" in cause(now("--all-namespaces"))
    assert "check namespace" in cause(**space.settings("admin") | {"namespace": "nowhere"})
    assert "ask for that right" in cause(namespace="default")
    assert "no container ap; did you mean app?" in cause(container="ap")
    assert "other" in cause(context="other")
    assert "is it installed" in cause(kubectl=str(tmp_path / "kubectl"))
    url, authority = str(space.cluster.api.base_url), space.cluster.folder / "ca.pem"
    assert "log in" in cause(kubeconfig=write_kubeconfig(tmp_path / "expired", url, "expired", authority))
    down = write_kubeconfig(tmp_path / "down", f"https://127.0.0.1:{free_port()}", "any")
    assert cause(kubeconfig=down).startswith("The connection to the server")


def test_a_namespace_cannot_be_an_option():
    with pytest.raises(ValidationError):
        Kubernetes(namespace="--all-namespaces")
