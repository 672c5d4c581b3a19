"""Measures how much of the model SDK's import time is hidden behind slow sources.

python -m evals.bench.sdk
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import NamedTuple

from evals.bench.folders import ARGUMENTS, ONSET, write_folder
from evals.bench.processes import COMMAND, Argv
from rules.text.times import rfc3339

SOURCE_SECONDS = 4.0


class SdkWait(NamedTuple):
    added: float
    """Seconds that `--use-model` adds to a diagnosis with a slow source, if the model answers at once."""
    importing: float
    """Seconds that a process takes to import the SDK."""


class _Handler(BaseHTTPRequestHandler):
    """A slow source, and a model that answers at once. Both refuse, since only the timing matters."""

    def do_GET(self) -> None:
        time.sleep(SOURCE_SECONDS)
        self.do_POST()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_error(401)

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the benchmark's output clean."""


@contextmanager
def _server() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def sdk_wait(scratch: Path, rounds: int = 3) -> SdkWait:
    """Return the medians over `rounds`."""
    with _server() as url:
        environment = os.environ | {"ANTHROPIC_API_KEY": "made-up", "ANTHROPIC_BASE_URL": url}

        def timed(words: Argv) -> tuple[float, bytes]:
            began = time.perf_counter()
            done = subprocess.run(words, cwd=scratch, env=environment, stdout=subprocess.PIPE, check=True)
            return time.perf_counter() - began, done.stdout

        folder = write_folder(scratch / "sdk")
        (folder / "logs" / "s0.log").write_text(f"{rfc3339(ONSET + 60)} ERROR connection refused\n" * 50)
        sources = ("--from", folder, "--unleash", url)
        diagnosis = (COMMAND, *ARGUMENTS, *sources, "--json", "--no-store", "--exit-zero")
        added, importing = [], []
        for _ in range(rounds):
            seconds, printed = timed((*diagnosis, "--use-model"))
            if not json.loads(printed)["model_calls"]:
                raise RuntimeError("the diagnosis did not call the model")
            added.append(seconds - timed((*diagnosis, "--no-model"))[0])
            importing.append(timed((sys.executable, "-c", "import prompts.client.sdk"))[0])
    return SdkWait(median(added), median(importing))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        wait = sdk_wait(Path(folder))
    print(f"The model adds {wait.added:.1f} s; importing its SDK takes {wait.importing:.1f} s.")
