"""Runs the commands as a user does, each in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.folders import TIMES
from tests.support.forked import run_forked

DIAGNOSE = Path(sys.executable).with_name("diagnose")


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def diagnose(*words, env=None, cwd=None, stdin=""):
    """Runs in the test's own home unless told otherwise, so that no diagnose.toml is found by chance."""
    words, cwd = list(map(str, words)), cwd or os.environ["DIAGNOSE_HOME"]
    environment = os.environ | {"COLUMNS": "80"} | (env or {})
    # Python reads these as it starts, so they need a new interpreter.
    is_fresh = any(name.startswith(("PYTHON", "LC_", "LANG")) for name in env or ())
    done = Done(*(_run_installed if is_fresh else run_forked)(words, environment, cwd, stdin, timeout=300))
    assert "Traceback (most recent call last)" not in done.err, done.err
    return done


def _run_installed(words, environment, cwd, stdin, timeout):
    done = subprocess.run(
        [DIAGNOSE, *words],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=environment,
        cwd=cwd,
        timeout=timeout,
    )
    return done.returncode, done.stdout, done.stderr


def incident(folder, *words, **how):
    return diagnose("incident", "checkout", "--from", folder, *TIMES, *words, **how)
