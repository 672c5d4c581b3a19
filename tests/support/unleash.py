"""A real Unleash, with its Postgres, on loopback."""

import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import httpx
import pytest

from evals.processes import SERVERS, answers, free_port, running
from tests.support.accounts import unprivileged
from tests.support.programs import program

TOKEN = "*:*.made-up-for-tests"
FEATURES = "/projects/default/features"


def rollout(percent, **more):
    parameters = {"rollout": str(percent), "stickiness": "default", "groupId": "all"}
    return {"name": "flexibleRollout", "parameters": parameters, **more}


@dataclass
class UnleashServer:
    url: str
    token: str = TOKEN

    def call(self, method, path, body=None):
        headers = {"Authorization": self.token}
        reply = httpx.request(method, f"{self.url}/api/admin{path}", json=body, headers=headers, timeout=60)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def create_flag(self, flag, percent, environment="production"):
        """A flag that is on for `percent` of users."""
        self.call("POST", FEATURES, {"name": flag})
        self.call("POST", f"{FEATURES}/{flag}/environments/{environment}/strategies", rollout(percent))
        self.call("POST", f"{FEATURES}/{flag}/environments/{environment}/on", {})

    def roll_out(self, flag, percent, environment="production", **more):
        """Changes the flag's strategy, and returns the time that the server gave the change."""
        strategies = f"{FEATURES}/{flag}/environments/{environment}/strategies"
        self.call("PUT", f"{strategies}/{self.call('GET', strategies)[0]['id']}", rollout(percent, **more))
        newest = self.call("GET", f"/search/events?feature=IS:{flag}&limit=1")["events"][0]
        return datetime.fromisoformat(newest["createdAt"]).timestamp()


@contextmanager
def unleash():
    entry = SERVERS / "unleash/node_modules/unleash-server/dist/lib/server-impl.js"
    if not entry.exists():
        pytest.skip("unleash is not installed; run `make servers`")
    url = f"http://127.0.0.1:{(port := free_port())}"
    script = f"import {{start}} from '{entry.as_uri()}'; await start();"
    words = [program("node"), "--input-type=module", "--eval", script]
    with unprivileged() as (folder, as_owner), _postgres(folder, as_owner) as database:
        environment = {
            "CHECK_VERSION": "false",
            "SEND_TELEMETRY": "false",
            "HTTP_HOST": "127.0.0.1",
            "HTTP_PORT": str(port),
            "INIT_ADMIN_API_TOKENS": TOKEN,
            "DATABASE_URL": database,
            "DATABASE_SSL": "false",
        }
        with running(words, folder / "unleash.log", lambda: _accepts_token(url), environment):
            yield UnleashServer(url)


def _accepts_token(url):
    # The first token is stored a moment after the server begins to answer.
    headers = {"Authorization": TOKEN}
    return answers(f"{url}/health") and httpx.get(f"{url}/api/admin/projects", headers=headers).is_success


@contextmanager
def _postgres(folder, as_owner):
    # Debian keeps these programs off the PATH.
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or program("initdb")
    data, address = folder / "postgres", ["-h", "127.0.0.1", "-p", str(port := free_port())]
    create = [
        *as_owner,
        initdb,
        "-D",
        data,
        "-U",
        "unleash",
        "-A",
        "trust",
        "-E",
        "UTF8",
        "--no-locale",
        "-N",
    ]
    subprocess.run(create, cwd=folder, check=True, capture_output=True)

    def ready():
        return subprocess.run([initdb.with_name("pg_isready"), "-q", *address]).returncode == 0

    words = [*as_owner, initdb.with_name("postgres"), "-D", data, *address, "-k", folder, "-F"]
    with running(words, folder / "postgres.log", ready):
        yield f"postgres://unleash@127.0.0.1:{port}/postgres"
