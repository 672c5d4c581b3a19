"""The GitHub Actions workflow in the docs."""

import os
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path
from textwrap import dedent

import pytest

from rules.text.times import rfc3339
from tests.support.cli import DIAGNOSE, diagnose
from tests.support.folders import END, deployments_csv, healthy_folder, write_folder
from tests.support.programs import program

WORKFLOW = Path(__file__).parent.parent / "docs/examples/gate.yml"


def test_actionlint_accepts_it():
    done = subprocess.run([program("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def breaking_folder(folder):
    return write_folder(folder, deployments=deployments_csv("breaking"))


def move_to_now(folder):
    """A gate uses the real clock, so the evidence must end at this moment."""
    shift = int(time.time()) - END

    def moved(found):
        return rfc3339(datetime.fromisoformat(found[0]).timestamp() + shift)

    for file in (path for path in folder.rglob("*") if path.is_file()):
        file.write_text(re.sub(r"[\d-]{10}T[\d:]{8}Z", moved, file.read_text()))


@pytest.mark.parametrize(
    ("write", "status", "verdict"),
    [(healthy_folder, 0, "HOLD"), (write_folder, 10, "ROLLBACK"), (breaking_folder, 11, "ESCALATE")],
)
def test_the_gate_step_writes_the_summary_and_keeps_the_status(tmp_path, write, status, verdict):
    move_to_now(write(tmp_path))
    (tmp_path / "diagnose.toml").write_text('from = "."\n')
    (script,) = re.findall(r"run: \|\n((?: {10}.*\n)+)", WORKFLOW.read_text())
    runner = {
        "PATH": f"{DIAGNOSE.parent}{os.pathsep}{os.environ['PATH']}",
        "SERVICE": "checkout",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": "summary",
        "GITHUB_OUTPUT": "output",
    }
    done = subprocess.run(["bash", "-ec", dedent(script)], cwd=tmp_path, env=os.environ | runner, timeout=60)
    assert done.returncode == status
    assert (tmp_path / "summary").read_text(encoding="utf-8").startswith(f"## {verdict}: checkout")
    assert (tmp_path / "output").read_text() == f"status={status}\n"
    assert diagnose("replay", tmp_path / "run.json").status == status
