"""Logs in an evidence folder: `logs/SERVICE[.anything].log[.gz]`."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Collection
from datetime import tzinfo
from pathlib import Path

from adapters.logs.stream import LogStream
from adapters.source import Query, SourceError, suggest
from adapters.transport.folder import FolderSource
from adapters.transport.gzipped import is_packed
from rules.domain.logs import Logs
from rules.domain.results import Available
from rules.logs.group.collector import LogCollector
from rules.logs.parse.lines import parse_line, without_colour
from rules.logs.parse.stamps import Clock

_NAME = re.compile(r"([^.].*?)\.log(?:\.\d+)?(?:\.gz)?", re.IGNORECASE)
_TAIL_BYTES = 2**18
_TAIL_LINES = 2_000
_TAIL_TIMES = 20
_MAX_NAMED = 3


class LogFiles(FolderSource[Logs]):
    def files(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("logs/*") if _NAME.fullmatch(path.name))

    async def services(self, query: Query) -> list[str]:
        return sorted({_service_of(path, _known_services(query)) for path in self.files()})

    def read_files(self, query: Query) -> Available[Logs]:
        collector = LogCollector(query.window, query.redact, query.zone)
        known = _known_services(query)
        problems = [_add(collector, path, _service_of(path, known)) for path in self.files()]
        gaps = [problem for problem in problems if problem]
        if len(gaps) > _MAX_NAMED:
            gaps[_MAX_NAMED:] = [f"and {len(gaps) - _MAX_NAMED} more files"]
        logs = collector.logs()
        if not logs.services:
            raise SourceError("; ".join(gaps) or f"no SERVICE.log in {self.folder / 'logs'}")
        if query.service not in logs.services:
            gaps.append(f"no log of {query.service} in the folder; {suggest(query.service, logs.services)}")
        if collector.outside and not any(group.counts for group in logs.groups):
            gaps.append("no line's time is within the window; check the times and --timezone")
        return Available(
            logs, gap="; ".join(filter(None, [*gaps, collector.gap])), query=str(self.folder / "logs")
        )

    def newest(self, zone: tzinfo) -> float | None:
        times: list[float] = []
        for path in self.files():
            with contextlib.suppress(OSError):
                times += _last_times(path, zone)
        return max(times, default=None)


def _known_services(query: Query) -> set[str]:
    return {query.service, *(name for call in query.calls for name in (call.caller, call.callee))}


def _service_of(path: Path, known: Collection[str]) -> str:
    """The name up to its first dot, unless a known service has a longer one."""
    fitting = [name for name in known if path.name.startswith(f"{name}.")]
    return max(fitting, key=len, default=path.name.partition(".")[0])


def _add(collector: LogCollector, path: Path, service: str) -> str:
    """Reads one file, and tells what went wrong with it, if anything."""
    place = f"logs/{path.name}"
    try:
        with path.open("rb") as file:
            lines = LogStream(file)
            collector.add_lines(service, lines, place)
    except OSError as error:
        return f"cannot read {place}: {error.strerror}"
    return lines.gap and f"{place}: {lines.gap}"


def _last_times(path: Path, zone: tzinfo) -> list[float]:
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size > _TAIL_BYTES and not is_packed(file):
            file.seek(-_TAIL_BYTES, os.SEEK_END)
            file.readline()
        tail = deque(LogStream(file), maxlen=_TAIL_LINES)
    clock = Clock(zone, near=status.st_mtime)
    times: list[float] = []
    while tail and len(times) < _TAIL_TIMES:
        text = without_colour(tail.pop())
        stamp = parse_line(text).stamp
        if stamp and (time := clock.read(text, stamp)) is not None:
            times.append(time)
    return times
