"""The installed `diagnose rollback` against a real API server and real controllers.

The cluster stamps a rollout with its own clock, so the synthetic metrics and the assessment reach into the
future. `kubectl` is the real one, behind a script that counts the patches and runs a test's step at each.
"""

import math
import shlex
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import tomli_w

from evals.processes import wait_until
from rules.text.times import rfc3339
from tests.support.cli import diagnose
from tests.support.programs import program

NO_MIGRATION = {"diagnose/migration": "none"}
UNTOUCHED, ROLLED_BACK = ("shop/checkout:v2", 2), ("shop/checkout:v1", 3)


class Incident:
    """v2 has replaced v1, errors rose, and a stored run advises a rollback."""

    def __init__(self, space, folder):
        self.space, self.folder = space, folder
        for version in ("v1", "v2"):
            space.roll_out("checkout", f"shop/checkout:{version}", NO_MIGRATION)
        self.onset = math.ceil(time.time())
        rows = (f"{self.onset + n * 60},checkout,1000,{60 if n >= 0 else 2}\n" for n in range(-120, 10))
        (folder / "metrics.csv").write_text("time,service,requests,errors\n" + "".join(rows))
        (folder / "patches").touch()
        self.at_patch("")
        self.run = self.assess()

    def settings(self, user="operator"):
        executor = self.space.settings(user) | {"kubectl": str(self.folder / "kubectl")}
        tables = {
            "from": ".",
            "deadline": "2m",
            "policy": {"min_observation": "100ms"},  # v1 serves for a second only.
            "deployments": {"backend": "kubernetes", "timeout": "2m", **self.space.settings()},
            "rollback": {"backend": "kubernetes", "timeout": "2m", **executor},
        }
        path = self.folder / f"{user}.toml"
        if not path.exists():
            path.write_text(tomli_w.dumps(tables))
        return path

    def assess(self, **how):
        times = ["--start-time", rfc3339(self.onset), "--end-time", rfc3339(self.onset + 600)]
        done = diagnose("incident", "checkout", *times, "--config", self.settings(), "--json", **how)
        assert done.status == 10, done.out + done.err
        return done.json["run_id"]

    def at_patch(self, step):
        """`step` runs before the patch is sent. In it, `send` sends it and $PPID is the rollback."""
        script = self.folder / "kubectl"
        script.write_text(
            f"#!/bin/sh\ncd {shlex.quote(str(self.folder))}\n"
            f'real() {{ {shlex.quote(str(program("kubectl")))} "$@"; }}\n'
            'send() { echo >> patches; real "$@"; }\n'
            '[ "$1" = patch ] || { real "$@"; exit; }\n'
            f'{step}\nsend "$@"\n'
        )
        script.chmod(0o755)

    def roll_back(self, *words, run=None, user="operator", **how):
        run = run or self.run
        approval = words or ["--approve", run]
        return diagnose("rollback", run, *approval, "--config", self.settings(user), "--json", **how)

    def state(self):
        self.space.settle("checkout")
        return self.space.image("checkout"), self.space.revision("checkout")

    def patches(self):
        return (self.folder / "patches").read_text().count("\n")

    def assert_refused(self, done, rule, state=UNTOUCHED):
        assert (done.status, done.json["message"].partition(":")[0]) == (12, rule), done.out
        assert (self.state(), self.patches()) == (state, 0)


@pytest.fixture
def incident(cluster, tmp_path):
    return Incident(cluster.namespace(), tmp_path)


def outcome(done):
    return done.status, done.json["executed"]


def test_an_approved_rollback_moves_to_the_named_revision_once(incident):
    second_opinion = incident.assess()
    dry = incident.roll_back("--dry-run")
    assert outcome(dry) == (0, False)
    assert "--to-revision=1" in dry.json["action"]
    incident.assert_refused(incident.roll_back("--approve", second_opinion), "not_approved")

    done = incident.roll_back()
    assert outcome(done) == (0, True)
    assert done.json["approval"]["approved_by"] == "operator"
    assert incident.state() == ROLLED_BACK
    for run in (incident.run, second_opinion):
        assert outcome(incident.roll_back(run=run)) == (0, False)
    assert (incident.state(), incident.patches()) == (ROLLED_BACK, 1)


@pytest.mark.parametrize(
    ("first", "left"), [("", UNTOUCHED), ('send "$@";', ROLLED_BACK)], ids=["before", "after"]
)
def test_killed_at_the_patch_and_run_again_it_moves_once(incident, first, left):
    incident.at_patch(f"{first} kill -9 $PPID; exit")
    assert incident.roll_back().status == -signal.SIGKILL
    assert incident.state() == left

    incident.at_patch("")
    again = incident.roll_back()
    assert outcome(again) == (0, left == UNTOUCHED)
    assert again.json["approval"]["state"] == "done"
    assert (incident.state(), incident.patches()) == (ROLLED_BACK, 1)


@contextmanager
def held_at_the_patch(incident):
    """A rollback that has checked everything, and sends its patch when the block ends."""
    incident.at_patch("mkdir held 2>/dev/null && until [ -e go ]; do sleep 0.1; done")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(incident.roll_back)
        try:
            wait_until(lambda: (incident.folder / "held").exists() or first.done(), "the first patch")
            yield first
        finally:
            (incident.folder / "go").touch()


def test_of_two_at_once_the_second_is_refused(incident):
    with held_at_the_patch(incident) as first:
        incident.assert_refused(incident.roll_back(), "in_progress")
    assert outcome(first.result()) == (0, True)
    assert (incident.state(), incident.patches()) == (ROLLED_BACK, 1)


def test_of_two_at_once_on_different_machines_the_cluster_takes_one(incident, tmp_path):
    elsewhere = {"env": {"DIAGNOSE_HOME": str(tmp_path / "another-home")}}
    run = incident.assess(**elsewhere)
    with held_at_the_patch(incident) as first:
        assert outcome(incident.roll_back(run=run, **elsewhere)) == (0, True)
        assert incident.state() == ROLLED_BACK
        generation = incident.space.get("deployments/checkout")["metadata"]["generation"]
    assert first.result().status == 0
    assert incident.patches() == 2
    assert incident.space.get("deployments/checkout")["metadata"]["generation"] == generation


def test_a_user_without_the_right_is_refused_and_doctor_foresees_it(incident):
    done = incident.roll_back(user="reader")
    incident.assert_refused(done, "not_authorized")
    assert "does not let reader patch" in done.json["message"]
    for user, status in {"reader": "failed", "operator": "ok"}.items():
        checks = diagnose("doctor", "checkout", "--config", incident.settings(user), "--json").json["checks"]
        assert checks["rollback"]["status"] == status


def test_a_stale_assessment_is_refused(incident, tmp_path):
    (clock := tmp_path / "clock").mkdir()
    (clock / "sitecustomize.py").write_text("import time\nnow = time.time\ntime.time = lambda: now() + 601\n")
    incident.assert_refused(incident.roll_back(env={"PYTHONPATH": str(clock)}), "stale_assessment")


def test_a_migration_job_or_a_rollout_that_came_since_is_refused(incident):
    incident.space.job("checkout-migrate")
    incident.assert_refused(incident.roll_back(), "migration_running")
    incident.space.end_job("checkout-migrate")
    incident.assert_refused(incident.roll_back(), "migration_unknown")
    incident.space.roll_out("checkout", "shop/checkout:v3", NO_MIGRATION)
    incident.assert_refused(incident.roll_back(), "version_changed", ("shop/checkout:v3", 3))
