"""Speed and memory of log grouping on seeded synthetic logs, with drain3 as the rival.

    python -m evals.bench.logs [PYTHON_WITH_DRAIN3]

Each measurement is a fresh process, and counts the CPU time of reading, parsing and grouping one file.
"""

import json
import random
import string
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rules.times import moment

START = 1_772_359_200
_SECONDS = 3 * 3600
_ACTIONS = ("loaded", "saved", "queued", "sent", "checked", "indexed", "expired", "renewed")
_THINGS = ("invoice", "basket", "profile", "parcel", "report")
_DETAILS = (
    "{id} in {ms} ms",
    "for customer {number} from {ip}",
    "request={id} size={number} attempt={small}",
)
_FAILURES = (
    "connection to {ip}:5432 refused after {small} attempts",
    "GET /api/items/{number} returned 503 in {ms} ms",
    "lock wait timed out after {ms} ms for job {id}",
)

_MEASURE = """
import json, resource, sys, time
{setup}
began = time.process_time()
{work}
seconds = time.process_time() - began
# Linux hands a child its parent's peak in getrusage; VmHWM is the child's own.
try:
    peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 2**10
except OSError:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(json.dumps([seconds, peak]))
"""
_OURS = _MEASURE.format(
    setup="""
from datetime import UTC
from adapters.logs.stream import LogStream
from rules.logs.collector import LogCollector
from rules.redaction import Redactor
from rules.window import Window
""",
    work=f"""
window = Window({START}, {START + _SECONDS - 900}, {START + _SECONDS}, 60)
collector = LogCollector(window, Redactor(), UTC)
collector.add_lines("service", LogStream(open(sys.argv[1], "rb")), "log")
assert collector.logs().groups and not collector.outside
""",
)
_DRAIN3 = _MEASURE.format(
    setup="""
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig
""",
    work="""
miner = TemplateMiner(config=TemplateMinerConfig())
for line in open(sys.argv[1], encoding="utf-8", errors="replace"):
    miner.add_log_message(line.rstrip())
""",
)


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_mib: float


def _usual(rng: random.Random) -> tuple[str, str]:
    """One of 120 harmless messages or, one time in twenty, of 3 failures."""
    failed = rng.random() < 0.05
    harmless = f"{rng.choice(_ACTIONS)} {rng.choice(_THINGS)} {rng.choice(_DETAILS)}"
    message = (rng.choice(_FAILURES) if failed else harmless).format(
        id=uuid.UUID(int=rng.getrandbits(128)),
        ms=int(rng.lognormvariate(4, 1.2)),
        number=rng.randrange(10**6),
        small=rng.randrange(1, 6),
        ip=f"10.0.{rng.randrange(256)}.{rng.randrange(256)}",
    )
    return "ERROR" if failed else "INFO", message


def _distinct(rng: random.Random) -> tuple[str, str]:
    """Random words, so that no two lines share a template."""
    words = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(rng.randint(4, 9))
    ]
    return "INFO", " ".join(words)


_LAYOUTS: dict[str, Callable[[str, str, str], str]] = {
    "plain": lambda time, level, message: f"{time} {level:5} [worker-3] shop.api.Handler - {message}",
    "json": lambda time, level, message: json.dumps({"time": time, "level": level, "msg": message}),
    "logfmt": lambda time, level, message: f'time={time} level={level} msg="{message}"',
}
LAYOUTS = tuple(_LAYOUTS)


def synthetic_lines(count: int, layout: str = "plain", distinct: bool = False) -> Iterator[str]:
    rng = random.Random(1)
    for index in range(count):
        time = moment(START + index * _SECONDS / count).isoformat(timespec="milliseconds")
        yield _LAYOUTS[layout](time, *(_distinct if distinct else _usual)(rng)) + "\n"


def write_log(folder: Path, count: int, layout: str = "plain", distinct: bool = False) -> Path:
    path = folder / f"{layout}-{count}{'-distinct' * distinct}.log"
    with path.open("w", encoding="utf-8") as file:
        file.writelines(synthetic_lines(count, layout, distinct))
    return path


def our_cost(log: Path) -> Cost:
    return _cost(sys.executable, _OURS, log)


def drain3_cost(log: Path, python: str) -> Cost:
    """drain3 pins old packages, so it runs under an interpreter of its own."""
    return _cost(python, _DRAIN3, log)


def _cost(python: str, program: str, log: Path) -> Cost:
    done = subprocess.run([python, "-c", program, str(log)], stdout=subprocess.PIPE, check=True)
    return Cost(*json.loads(done.stdout))


def speed_against_drain3(folder: Path, python: str, count: int = 200_000) -> dict[str, float]:
    """Our lines a second over drain3's, by layout."""
    logs = {layout: write_log(folder, count, layout) for layout in LAYOUTS}
    return {
        name: drain3_cost(log, python).cpu_seconds / our_cost(log).cpu_seconds for name, log in logs.items()
    }


def growth(folder: Path, distinct: bool, count: int = 100_000) -> tuple[Cost, Cost]:
    """The cost of `count` lines, and of ten times as many."""
    small, large = (our_cost(write_log(folder, lines, distinct=distinct)) for lines in (count, 10 * count))
    return small, large


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        for python in sys.argv[1:]:
            for layout, ratio in speed_against_drain3(Path(name), python).items():
                print(f"{layout}: {ratio:.1f} times drain3's lines a second")
        for distinct in (False, True):
            small, large = growth(Path(name), distinct)
            print(
                f"{'every line different' if distinct else 'usual lines'}, 100,000 to a million:",
                f"{small.cpu_seconds:.2f} to {large.cpu_seconds:.2f} s,",
                f"{small.peak_mib:.0f} to {large.peak_mib:.0f} MiB",
            )


if __name__ == "__main__":
    main()
