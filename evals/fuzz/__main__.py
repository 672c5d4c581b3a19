"""`make fuzz`: atheris on each parser. An input that breaks one is saved as `crash-...` or `timeout-...`.

python -m evals.fuzz [TARGET [SECONDS]]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["adapters", "diagnose", "rules"]):
    from evals.fuzz.targets import TARGETS


def fuzz(name: str, seconds: str = "120") -> None:
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(TARGETS[name].seeds):
            (Path(corpus) / str(number)).write_text(seed, encoding="utf-8")
        atheris.ConfigLoader([name, corpus, f"-max_total_time={seconds}", "-timeout=10"], TARGETS[name].run)
        atheris.Fuzz()


if sys.argv[1:]:
    fuzz(*sys.argv[1:])
else:
    # libFuzzer ends the process, so each target needs its own.
    sys.exit(any([subprocess.call([sys.executable, "-m", "evals.fuzz", name]) for name in TARGETS]))  # noqa: C419
