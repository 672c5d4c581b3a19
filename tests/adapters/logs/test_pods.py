"""The real kubectl against a fake API server, since logs need a kubelet."""

from dataclasses import dataclass, field

import pytest

from adapters.logs import pods
from adapters.logs.pods import PodLogs
from adapters.source import SourceError
from rules.text.times import rfc3339
from tests.support.fake_http import Response, serve
from tests.support.kubernetes import isolated_kubectl, pod_template, write_kubeconfig
from tests.support.programs import program
from tests.support.queries import START, query, read

RUNNING, WAITING = {"running": {}}, {"waiting": {"reason": "CrashLoopBackOff"}}
CRASHED = {"terminated": {"exitCode": 1}}
APPS = {"groupVersion": "apps/v1", "version": "v1"}
DEPLOYMENT = {
    "metadata": {"name": "checkout"},
    "spec": {
        "selector": {"matchLabels": {"app": "checkout"}},
        "template": pod_template("checkout", "checkout:1"),
    },
}


def resources(version, kind):
    resource = {"name": f"{kind.lower()}s", "singularName": kind.lower(), "namespaced": True, "kind": kind}
    return {"kind": "APIResourceList", "groupVersion": version, "resources": [resource | {"verbs": ["list"]}]}


def refusal(code, reason):
    return Response(
        {
            "kind": "Status",
            "apiVersion": "v1",
            "status": "Failure",
            "code": code,
            "reason": reason,
            "message": "no",
        },
        code,
    )


@dataclass
class FakeCluster:
    pods: dict = field(default_factory=dict)
    logs: dict = field(default_factory=dict)

    def add(
        self, name, log=(), previous=None, state=RUNNING, created=START - 86400, init=False, owner="checkout"
    ):
        container = "setup" if init else "app"
        status = {"name": container, "state": state, "lastState": CRASHED if previous else {}}
        self.pods[name] = {
            "kind": "Pod",
            "apiVersion": "v1",
            "metadata": {
                "name": name,
                "namespace": "shop",
                "creationTimestamp": rfc3339(created),
                "labels": {"app": "checkout", "pod-template-hash": "5f4"},
                "ownerReferences": [{"name": f"{owner}-5f4"}],
            },
            "spec": {"containers": [{"name": "app"}], "initContainers": [{"name": "setup"}]},
            "status": {
                "initContainerStatuses" if init else "containerStatuses": [
                    status | {"restartCount": int(bool(previous))}
                ]
            },
        }
        self.logs[name, container, None] = previous if state == WAITING else log
        self.logs[name, container, "true"] = previous

    def __call__(self, request):
        match request.path.strip("/").split("/"):
            case ["api"]:
                return {"kind": "APIVersions", "versions": ["v1"]}
            case ["apis"]:
                return {
                    "kind": "APIGroupList",
                    "groups": [{"name": "apps", "versions": [APPS], "preferredVersion": APPS}],
                }
            case ["api", "v1"]:
                return resources("v1", "Pod")
            case ["apis", "apps", "v1"]:
                return resources("apps/v1", "Deployment")
            case [*_, "shop", "deployments"]:
                return {"kind": "DeploymentList", "apiVersion": "apps/v1", "items": [DEPLOYMENT]}
            case [*_, "shop", "pods"]:
                return {"kind": "PodList", "apiVersion": "v1", "items": list(self.pods.values())}
            case [*_, "shop", "pods", name]:
                return self.pods[name]
            case [*_, "shop", "pods", name, "log"]:
                return self.log(name, request.params)
        return refusal(404, "NotFound")

    def log(self, name, params):
        log = self.logs[name, params["container"], params.get("previous")]
        if isinstance(log, Response):
            return log
        lines = [f"{rfc3339(time)} {text}\n" for time, text in log if rfc3339(time) >= params["sinceTime"]]
        return "".join(lines[-int(params["tailLines"]) :])[: int(params["limitBytes"])]


@pytest.fixture
def cluster():
    return FakeCluster()


@pytest.fixture
def look(cluster, tmp_path):
    with serve(cluster) as server, isolated_kubectl(tmp_path):
        kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", server.url)
        connection = {"namespace": "shop", "kubeconfig": kubeconfig, "kubectl": str(program("kubectl"))}
        yield lambda asked=None, **settings: read(PodLogs(**connection, **settings), asked)
        assert {request.method for request in server.requests} == {"GET"}


def counts(seen):
    return {group.template: sum(count for _, count in group.counts) for group in seen.value.groups}


def test_it_reads_every_pod_and_the_container_that_crashed(cluster, look):
    cluster.add("one", [(START, "ready")], previous=[(START - 60, "out of memory")])
    cluster.add("two", [(START - 86400, "long ago"), (START, "ready"), (START + 86400, "later")])
    cluster.add("canary", [(START, "not ours")], owner="checkout-canary")
    seen = look()
    assert (counts(seen), seen.gap, seen.note) == ({"ready": 2, "out of memory": 1}, "", "")
    assert "pod/one/app/previous:1" in [group.samples[0].place for group in seen.value.groups]


def test_a_crash_loop_is_counted_once_and_a_failing_init_container_is_read(cluster, look):
    cluster.add("one", previous=[(START, "cannot bind")], state=WAITING)
    cluster.add("two", previous=[(START, "no database")], state=WAITING, init=True)
    assert counts(look()) == {"cannot bind": 1, "no database": 1}


def test_a_stack_trace_is_one_event_and_secrets_are_redacted(cluster, look):
    trace = [
        "Traceback (most recent call last):",
        '  File "app.py", line 3, in pay',
        "OSError: db://a:made-up@db",
    ]
    cluster.add("one", [(START, line) for line in trace])
    seen = look()
    assert list(counts(seen).values()) == [1]
    assert "made-up" not in repr(seen)


def test_too_many_lines_are_a_gap_and_the_last_are_kept(cluster, look):
    cluster.add("one", [(START, "starting")] * 100 + [(START, "giving up")])
    assert look(max_lines=101).gap == ""
    seen = look(max_lines=100)
    assert counts(seen) == {"starting": 99, "giving up": 1}
    assert "last 100 lines" in seen.gap


def test_too_many_bytes_are_a_gap_and_half_a_line_is_dropped(cluster, look, monkeypatch):
    monkeypatch.setattr(pods, "MAX_LOG_BYTES", 62)
    cluster.add("one", [(START, "ready"), (START, "using db://user:made-up@db")])
    seen = look()
    assert (counts(seen), "cut off" in seen.gap) == ({"ready": 1}, True)


def test_of_too_many_pods_the_restarted_and_the_new_are_read(cluster, look):
    cluster.add("old", [(START, "old")])
    cluster.add("new", [(START, "new")], created=START - 60)
    cluster.add("restarted", previous=[(START, "restarted")])
    seen = look(max_pods=2)
    assert (set(counts(seen)), seen.gap) == (
        {"new", "restarted"},
        "only 2 of 3 pods were read; raise max_pods",
    )


def test_a_log_that_cannot_be_read_is_a_gap_and_none_at_all_is_a_failure(cluster, look):
    cluster.add("one", refusal(403, "Forbidden"))
    with pytest.raises(SourceError, match="ask for that right"):
        look()
    cluster.add(
        "two", [(START, "ready")], previous=Response("unable to retrieve container logs for cri-o://1")
    )
    seen = look()
    assert counts(seen) == {"ready": 1}
    assert "1 of 3 logs were not read" in seen.gap
    assert "no longer has the log of pod/two/app/previous" in seen.gap


def test_a_quiet_pod_is_seen_and_a_young_one_has_no_past(cluster, look):
    cluster.add("one", created=START)
    seen = look()
    assert (seen.value.groups, seen.value.services, seen.gap) == ((), ("checkout",), "")
    assert "date from 10:00 UTC" in seen.note


def test_no_started_container_and_a_wrong_name_are_failures(cluster, look):
    cluster.add("one", state={"waiting": {"reason": "ImagePullBackOff"}})
    with pytest.raises(SourceError, match="has started"):
        look()
    with pytest.raises(SourceError, match="did you mean checkout"):
        look(query("chekout"))
