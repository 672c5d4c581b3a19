"""Seeded synthetic logs, and how fast we and drain3 group them.

Each measurement is a fresh process, and counts the CPU time of reading, parsing and grouping one file.
"""

import json
import random
import string
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from rules.text.times import moment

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
import sys, time
{setup}
began = time.process_time()
{work}
print(time.process_time() - began)
"""
_OURS = _MEASURE.format(
    setup="""
from datetime import UTC
from adapters.logs.stream import LogStream
from rules.logs.group.collector import LogCollector
from rules.text.redaction import Redactor
from rules.domain.window import Window
""",
    work=f"""
window = Window({START}, {START + _SECONDS - 900}, {START + _SECONDS}, 60)
collector = LogCollector(window, Redactor(), UTC)
collector.add_numbered("service", iter(LogStream(open(sys.argv[1], "rb"))), "log")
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


def write_log(folder: Path, count: int, layout: str) -> Path:
    path = folder / f"{layout}.log"
    with path.open("w", encoding="utf-8") as file:
        file.writelines(synthetic_lines(count, layout))
    return path


def our_seconds(log: Path) -> float:
    return _seconds(sys.executable, _OURS, log)


def _seconds(python: str, program: str, log: Path) -> float:
    return float(subprocess.check_output([python, "-c", program, str(log)]))


def speed_against_drain3(
    folder: Path, python: str, count: int = 500_000
) -> Iterator[tuple[str, float, float]]:
    """By layout, our lines a second and drain3's. Each is its best of five turns."""
    for layout in LAYOUTS:
        log = write_log(folder, count, layout)
        turns = [(our_seconds(log), _seconds(python, _DRAIN3, log)) for _ in range(5)]
        ours, theirs = (count / min(seconds) for seconds in zip(*turns, strict=True))
        yield layout, ours, theirs
