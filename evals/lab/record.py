"""Staging a scenario, recording the installed command's diagnosis, and labelling the recording."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from evals.lab.lab import open_lab
from evals.lab.scenarios import SCENARIOS, Scenario, ScenarioLabel

_VERDICT_STATUSES = (0, 10, 11)


class RecordingFailed(Exception):
    """The command ended without doing its job."""


def record(name: str, folder: Path) -> ScenarioLabel:
    """Writes `NAME.json.gz` in the folder, and returns what the diagnosis said."""
    scenario = SCENARIOS[name]
    with tempfile.TemporaryDirectory(prefix="lab-") as scratch:
        # The old recording stays until a labelled one can replace it.
        draft = Path(scratch) / f"{name}.json.gz"
        with open_lab(Path(scratch), scenario.rate) as lab:
            scenario.stage(lab)
            assessment = json.loads(
                checked_output(lab.diagnose("--json", "--record", draft), _VERDICT_STATUSES)
            )
        checked_output(lab.run("history", "review", draft, *_review_options(scenario)))
        shutil.copyfile(draft, folder / draft.name)
    return ScenarioLabel(
        assessment["recommended_action"],
        next((suspect["service"] for suspect in assessment["suspects"]), None),
        next((finding["category"] for finding in assessment["log_findings"]), None),
    )


def differences(label: ScenarioLabel, said: ScenarioLabel) -> list[str]:
    return [
        f"{part} is {actual}, labelled {right}"
        for part, right, actual in zip(ScenarioLabel._fields, label, said, strict=True)
        if right and actual != right
    ]


def _review_options(scenario: Scenario) -> list[str]:
    options = {**scenario.label._asdict(), "note": scenario.fault}
    return [f"--{option}={value}" for option, value in options.items() if value]


def checked_output(finished: subprocess.CompletedProcess[str], statuses: tuple[int, ...] = (0,)) -> str:
    if finished.returncode not in statuses:
        raise RecordingFailed(f"diagnose exited with {finished.returncode}: {finished.stderr[-2000:]}")
    return finished.stdout
