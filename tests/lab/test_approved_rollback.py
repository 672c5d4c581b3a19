"""The whole way: a bad deployment, the advice, a person's approval, and a service that is well again."""

import json
from concurrent.futures import ThreadPoolExecutor

from evals.lab.lab import open_lab
from evals.processes import wait_until
from tests.support.programs import program

EXECUTOR = "\n[rollback]\ncommand = ['mkdir', 'deploy-{version}']\n"


def test_after_an_approved_rollback_the_next_diagnosis_says_hold(tmp_path):
    program("prometheus")
    with open_lab(tmp_path) as lab, ThreadPoolExecutor() as background:
        settings = tmp_path / "diagnose.toml"
        settings.write_text(settings.read_text() + EXECUTOR)
        advised = json.loads(lab.deploy("coupon-bug").wait_for_requests(320).diagnose("--json").stdout)
        assert advised["recommended_action"] == "rollback"

        run = advised["run_id"]
        words = "rollback", run, "--approve", run, "--config", settings, "--watch", "2m", "--json"
        rollback = background.submit(lab.run, *words)
        # The lab is the deployment system here: it acts on what the executor asks for.
        wait_until((tmp_path / "deploy-v2.40.0").exists, "the executor")
        lab.roll_back()
        assert json.loads(rollback.result().stdout)["helped"] is True

        wait_until(lambda: lab.diagnose().returncode == 0, "a hold")
        assert json.loads(lab.diagnose("--json").stdout)["current_version"] == "v2.40.0"
