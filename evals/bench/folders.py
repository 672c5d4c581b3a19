"""Seeded synthetic evidence folders of any size: a bad deployment of the service `s0`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

from evals.bench.logs import START, synthetic_lines
from evals.synthetic import poisson
from rules.text.times import rfc3339

MINUTES = 180
ONSET = START + (MINUTES - 15) * 60
ARGUMENTS = ("incident", "s0", "--start-time", rfc3339(ONSET), "--end-time", rfc3339(START + MINUTES * 60))


def write_folder(
    folder: Path,
    *,
    endpoints: int = 3,
    services: int = 3,
    spans: int = 0,
    lines: int = 1000,
    distinct: bool = False,
) -> Path:
    (folder / "logs").mkdir(parents=True)
    _write(folder / "metrics.csv", _metrics(endpoints, services))
    _write(
        folder / "dependencies.csv", ["caller,callee", *(f"s{(n - 1) // 3},s{n}" for n in range(1, services))]
    )
    rollouts = [f"{rfc3339(START - 86400)},s0,v1,none", f"{rfc3339(ONSET - 30)},s0,v2,none"]
    _write(folder / "deployments.csv", ["time,service,version,migration", *rollouts])
    _write(folder / "flags.csv", ["time,flag"])
    _write(folder / "logs" / "s0.log", (line.rstrip() for line in synthetic_lines(lines, distinct=distinct)))
    if spans:
        _write(folder / "traces.jsonl", traces(spans // 2))
    return folder


def _write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def _metrics(endpoints: int, services: int) -> Iterator[str]:
    random = Random(1)
    series = [("s0", number) for number in range(endpoints)] + [(f"s{n}", 0) for n in range(1, services)]
    yield "time,service,endpoint,requests,errors,latency_ms"
    for time in range(START, START + MINUTES * 60, 60):
        for service, endpoint in series:
            errors = poisson(random, 40 if service == "s0" and time >= ONSET else 4)
            yield f"{rfc3339(time)},{service},GET /e{endpoint},1000,{errors},{random.uniform(95, 105):.1f}"


def traces(count: int) -> Iterator[str]:
    for number in range(count):
        began = int((START + number * MINUTES * 60 / count) * 1e9)
        root = {"traceId": f"{number + 1:032x}", "spanId": f"{2 * number + 1:016x}", "name": "GET /e0"}
        root |= {"startTimeUnixNano": str(began), "endTimeUnixNano": str(began + 9_000_000)}
        child = root | {"spanId": f"{2 * number + 2:016x}", "parentSpanId": root["spanId"]}
        yield json.dumps({"resourceSpans": [_batch("s0", root), _batch("s1", child)]})


def _batch(service: str, span: dict[str, str]) -> dict[str, object]:
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    return {"resource": resource, "scopeSpans": [{"spans": [span]}]}
