"""Measures `diagnose serve` under 1,000 alerts in a minute for 50 services, and pruning 10,000 runs.

python -m evals.bench.server
"""

import json
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

from evals.bench.folders import ARGUMENTS, ONSET, write_folder
from evals.bench.processes import COMMAND, cost_of
from evals.processes import answers, free_port, running, wait_until
from rules.text.times import rfc3339

ALERTS, SERVICES, SECONDS = 1000, 50, 60


class Storm(NamedTuple):
    first_verdict_seconds: float
    """From the first webhook."""
    slowest_healthz_ms: float
    early_mib: float
    """The server's memory after a tenth of the alerts."""
    late_mib: float
    """And after the last diagnosis."""
    services_diagnosed: int


def alert_storm(scratch: Path) -> Storm:
    folder = write_folder(scratch / "storm", services=SERVICES)
    address, token, log = f"127.0.0.1:{free_port()}", secrets.token_hex(), scratch / "server.log"
    # The server must post nowhere and ask no model, whatever the developer's shell holds.
    environment = dict.fromkeys(["SLACK_WEBHOOK_URL", "SLACK_BOT_TOKEN", "SLACK_CHANNEL"], "")
    environment |= {"DIAGNOSE_SERVE_TOKEN": token, "DIAGNOSE_HOME": str(scratch / "storm-home")}
    words = [COMMAND, "serve", "--listen", address, "--from", folder, "--no-model"]
    with (
        running(words, log, lambda: answers(f"http://{address}/healthz"), environment),
        httpx.Client(base_url=f"http://{address}", headers={"Authorization": f"Bearer {token}"}) as client,
        _probing(client) as probes,
    ):
        began, memory = time.monotonic(), []
        for number in range(ALERTS):
            time.sleep(max(0.0, began + number * SECONDS / ALERTS - time.monotonic()))
            labels = {"service": f"s{number % SERVICES}", "pod": f"pod-{number}"}
            body = {"alerts": [{"labels": labels, "startsAt": rfc3339(ONSET + 300)}]}
            client.post("/alerts", json=body).raise_for_status()
            if number == ALERTS // 10:
                memory.append(_metric(client, "process_resident_memory_bytes"))
        wait_until(lambda: not _metric(client, "diagnose_queue_length"), "an empty queue", 900)
        memory.append(_metric(client, "process_resident_memory_bytes"))
    events = [json.loads(line) for line in log.read_text().splitlines()]
    diagnosed = {event["service"] for event in events if event["event"] == "diagnosed"}
    first = {event["event"]: datetime.fromisoformat(event["time"]) for event in reversed(events)}
    delay = (first["diagnosed"] - first["accepted"]).total_seconds()
    return Storm(delay, max(probes) * 1000, memory[0] / 2**20, memory[1] / 2**20, len(diagnosed))


@contextmanager
def _probing(client: httpx.Client) -> Iterator[list[float]]:
    """Asks `/healthz` ten times a second, and collects the seconds that each answer took."""
    probes: list[float] = []
    done = threading.Event()

    def probe() -> None:
        while not done.wait(0.1):
            probes.append(client.get("/healthz").raise_for_status().elapsed.total_seconds())

    with ThreadPoolExecutor() as pool:
        prober = pool.submit(probe)
        try:
            yield probes
        finally:
            done.set()
        prober.result()


def _metric(client: httpx.Client, name: str) -> float:
    families = text_string_to_metric_families(client.get("/metrics").text)
    return next(family.samples[0].value for family in families if family.name == name)


def prune_seconds(scratch: Path, runs: int = 10_000) -> float:
    """Returns how long pruning takes when all runs are old and none is indexed yet."""
    folder = scratch / "prune"
    (folder / "home" / "runs").mkdir(parents=True)
    cost_of([COMMAND, *ARGUMENTS, "--from", write_folder(folder / "evidence")], folder)
    (stored,) = (folder / "home" / "runs").iterdir()
    for number in range(runs - 1):
        stored.with_name(f"{number:08x}.json.gz").hardlink_to(stored)
    seconds = cost_of([COMMAND, "history", "prune", "--older-than", "1ms"], folder).seconds
    if any(stored.parent.iterdir()):
        raise RuntimeError("pruning left runs behind")
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(alert_storm(Path(name)), f"Pruning: {prune_seconds(Path(name)):.1f} s", sep="\n")
