"""A real Argo CD on the test cluster, syncing from a Git repository on disk."""

import json
import shlex
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from evals.processes import answers, free_port, running, wait_until
from tests.support.kubernetes import Namespace, next_second, pod_template
from tests.support.programs import program


@dataclass
class ArgoServer:
    url: str
    space: Namespace
    """Argo CD's own."""


class Application:
    """One application with the Deployment `checkout`, in a namespace and a repository of its own."""

    def __init__(self, server, repository: Path):
        self.server, self.repository, self.space = server, repository, server.space.cluster.namespace()
        self.name = self.space.name
        self._git("init", "--initial-branch=main")
        self._commit("v0")
        spec = {
            "project": "default",
            "source": {"repoURL": repository.as_uri(), "path": ".", "targetRevision": "main"},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": self.space.name},
        }
        _create(server.space, "Application", self.name, spec)

    def sync(self, tag, *objects):
        """Commits the image and any other objects, syncs, and returns the commit as Argo CD shows it."""
        commit = self._commit(tag, *objects)
        next_second()
        self.server.space.patch(f"applications/{self.name}", {"operation": {"sync": {"revision": commit}}})

        def finished():
            application = self.server.space.get(f"applications/{self.name}")
            operation = application.get("status", {}).get("operationState", {})
            return "operation" not in application and operation.get("finishedAt")

        wait_until(finished, f"the sync of {tag}")
        return commit[:12]

    def roll_out(self, tag):
        commit = self.sync(tag)
        self.wait_for("Progressing")
        self.space.settle("checkout")
        self.wait_for("Healthy")
        return commit

    def wait_for(self, health):
        def reached():
            status = self.server.space.get(f"applications/{self.name}")["status"]
            return status["health"].get("status") == health

        wait_until(reached, f"the application to be {health}")

    def _commit(self, tag, *objects):
        deployment = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "checkout"},
            "spec": {
                "selector": {"matchLabels": {"app": "checkout"}},
                "template": pod_template("checkout", f"shop/checkout:{tag}"),
            },
        }
        (self.repository / "all.yaml").write_text("\n---\n".join(map(json.dumps, [deployment, *objects])))
        self._git("add", ".")
        self._git(
            "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--no-gpg-sign", "-m", tag
        )
        return self._git("rev-parse", "HEAD").strip()

    def _git(self, *words):
        return subprocess.run(
            ["git", *words], cwd=self.repository, check=True, capture_output=True, text=True
        ).stdout


@contextmanager
def argocd(cluster, folder):
    argo, space = program("argocd"), _prepared_namespace(cluster)
    redis, repos, api = free_port(), free_port(), free_port()
    environment = _environment(cluster, folder)
    backends = f"--redis=127.0.0.1:{redis}", f"--repo-server=127.0.0.1:{repos}"

    def start(name, words, ready):
        own = {"ARGOCD_BINARY_NAME": f"argocd-{name}"}
        return stack.enter_context(running(words, folder / f"{name}.log", ready, environment | own))

    def listening(port):
        return (
            "--address=127.0.0.1",
            f"--port={port}",
            "--metrics-address=127.0.0.1",
            f"--metrics-port={free_port()}",
        )

    def logged(name, text):
        return lambda: text in (folder / f"{name}.log").read_bytes()

    with ExitStack() as stack:
        start(
            "redis",
            [program("redis-server"), "--bind", "127.0.0.1", "--port", redis, "--save", ""],
            logged("redis", b"Ready to accept"),
        )
        start("repo-server", [argo, *listening(repos), backends[0]], logged("repo-server", b"is listening"))
        dex = f"--dex-server=http://127.0.0.1:{free_port()}"
        url = f"http://127.0.0.1:{api}"
        start(
            "server",
            [argo, *listening(api), *backends, dex, "--insecure", "--disable-auth"],
            lambda: answers(f"{url}/healthz"),
        )
        ports = redis, repos, cluster.api.base_url.port
        for port in ports:
            start(
                f"bridge-{port}",
                [program("socat"), f"UNIX-LISTEN:{port}.sock,fork", f"TCP:127.0.0.1:{port},nodelay"],
                (folder / f"{port}.sock").exists,
            )
        controller = [argo, *backends, f"--commit-server=127.0.0.1:{free_port()}"]
        start(
            "application-controller",
            _in_private_network(controller, ports),
            logged("application-controller", b"Application Controller"),
        )
        yield ArgoServer(url, space)


def _in_private_network(words, ports):
    """The controller serves metrics on every interface, so it gets a network with only these ports in it."""
    bridges = (
        f"{program('socat')} TCP-LISTEN:{port},bind=127.0.0.1,fork,nodelay UNIX:{port}.sock &"
        for port in ports
    )
    script = f"{program('ip')} link set lo up; {' '.join(bridges)} exec {shlex.join(map(str, words))}"
    return ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "sh", "-c", script]


def _prepared_namespace(cluster):
    cluster.api.post("/api/v1/namespaces", json={"metadata": {"name": "argocd"}}).raise_for_status()
    space, labels = Namespace(cluster, "argocd"), {"app.kubernetes.io/part-of": "argocd"}
    for kind, name in (
        ("configmaps", "argocd-cm"),
        ("configmaps", "argocd-rbac-cm"),
        ("secrets", "argocd-secret"),
    ):
        space.request("POST", kind, json={"metadata": {"name": name, "labels": labels}})
    everywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    _create(space, "AppProject", "default", everywhere)
    space.grant("operator", ["list"], ["applications"])
    return space


def _create(space, kind, name, spec):
    body = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    space.request("POST", f"{kind.lower()}s", json=body)


def _environment(cluster, folder):
    settings = json.loads((cluster.folder / "admin.kubeconfig").read_text())
    settings["contexts"][0]["context"]["namespace"] = "argocd"
    (folder / "kubeconfig").write_text(json.dumps(settings))
    (scratch := folder / "tmp").mkdir()
    paths = ("HOME", "TMPDIR", "ARGOCD_PLUGINSOCKFILEPATH", "ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH")
    return dict.fromkeys(paths, str(scratch)) | {
        "KUBECONFIG": str(folder / "kubeconfig"),
        "ARGOCD_FAKE_IN_CLUSTER": "true",
        "ARGOCD_GPG_ENABLED": "false",
        "ARGOCD_ASK_PASS_SOCK": str(folder / "ask.sock"),
    }
