"""The installed commands, run as a user runs them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.folders import TIMES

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
    done = subprocess.run(
        [DIAGNOSE, *map(str, words)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"COLUMNS": "80"} | (env or {}),
        cwd=cwd or os.environ["DIAGNOSE_HOME"],
        timeout=300,
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return Done(done.returncode, done.stdout, done.stderr)


def incident(folder, *words, **how):
    return diagnose("incident", "checkout", "--from", folder, *TIMES, *words, **how)
