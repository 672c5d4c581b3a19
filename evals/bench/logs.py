"""Measures how fast we and drain3 group logs: seeded synthetic ones, and real ones repeated to size.

Each measurement is a fresh process, and counts the CPU time of reading, parsing and grouping one file.
"""

import json
import random
import string
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from rules.text.times import moment

START = 1_772_359_200
LINES = 500_000
TURNS = 3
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
# A real log is from another time, so it is read as `diagnose logs` reads it.
collector = LogCollector(None if sys.argv[1].endswith("real.log") else window, Redactor(), UTC)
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


IDS: dict[str, Callable[[random.Random], object]] = {
    "numbers": lambda rng: rng.randrange(10**12),
    "UUIDs": lambda rng: uuid.UUID(int=rng.getrandbits(128)),
    "ULIDs": lambda rng: "".join(rng.choices("0123456789ABCDEFGHJKMNPQRSTVWXYZ", k=26)),
    "base62": lambda rng: "req_" + "".join(rng.choices(string.ascii_letters + string.digits, k=14)),
    "short base36": lambda rng: "".join(rng.choices(string.ascii_lowercase + string.digits, k=8)),
    "only letters": lambda rng: "".join(rng.choices(string.ascii_letters, k=16)),
}


def _usual(rng: random.Random, ids: str) -> tuple[str, str]:
    """One of 120 harmless messages or, one time in twenty, of 3 failures."""
    failed = rng.random() < 0.05
    harmless = f"{rng.choice(_ACTIONS)} {rng.choice(_THINGS)} {rng.choice(_DETAILS)}"
    message = (rng.choice(_FAILURES) if failed else harmless).format(
        id=IDS[ids](rng),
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


def synthetic_lines(
    count: int, layout: str = "plain", distinct: bool = False, ids: str = "UUIDs"
) -> Iterator[str]:
    rng = random.Random(1)
    for index in range(count):
        time = moment(START + index * _SECONDS / count).isoformat(timespec="milliseconds")
        yield _LAYOUTS[layout](time, *(_distinct(rng) if distinct else _usual(rng, ids))) + "\n"


def write_log(folder: Path, count: int, layout: str, ids: str = "UUIDs") -> Path:
    path = folder / f"{layout}.log"
    with path.open("w", encoding="utf-8") as file:
        file.writelines(synthetic_lines(count, layout, ids=ids))
    return path


def our_seconds(log: Path) -> float:
    return _seconds(sys.executable, _OURS, log)


def _seconds(python: str, program: str, log: Path) -> float:
    return float(subprocess.check_output([python, "-c", program, str(log)]))


class Speed(NamedTuple):
    """In lines a second."""

    name: str
    ours: float
    drain3: float


def _speed(name: str, log: Path, python: str) -> Speed:
    """Each side's best of several turns."""
    turns = [(our_seconds(log), _seconds(python, _DRAIN3, log)) for _ in range(TURNS)]
    return Speed(name, *(LINES / min(seconds) for seconds in zip(*turns, strict=True)))


def speed_by_layout(folder: Path, python: str) -> Iterator[Speed]:
    for layout in LAYOUTS:
        yield _speed(layout, write_log(folder, LINES, layout), python)


def speed_by_ids(folder: Path, python: str) -> Iterator[Speed]:
    """Numbers come first."""
    for ids in IDS:
        yield _speed(ids, write_log(folder, LINES, "plain", ids), python)


def speed_on_real_logs(folder: Path, python: str, logs: Iterable[Path]) -> Iterator[Speed]:
    for log in logs:
        repeated = folder / "real.log"
        repeated.write_bytes(b"\n".join(islice(cycle(log.read_bytes().splitlines()), LINES)))
        yield _speed(log.name, repeated, python)
