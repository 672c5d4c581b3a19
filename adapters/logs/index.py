"""Finds where in a log each time is, by probing a few places rather than parsing it all."""

import gzip
import os
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import islice, pairwise
from typing import NamedTuple

from adapters.logs.downloads import download_reader
from adapters.logs.stream import BLOCK_BYTES, GZIP_ERRORS, LimitReachedError, LogStream
from adapters.transport.gzipped import is_gzipped
from rules.logs.parse.lines import parse_line
from rules.logs.parse.stamps import Clock
from rules.logs.parse.wrappers import without_colour

DISORDER_SECONDS = 120
"""How far a line may be out of order in a log that counts as sorted."""
STRIDE_BYTES = 2**20
_MAX_PROBES = 500
_PROBE_BYTES = 2**15
_TAIL_BYTES = 2**18
_LINES_TRIED = 20
_DOWNLOAD_STRIDE = 100
_MAY_HAVE_TIME = re.compile(rb"\d[:.]\d\d?[:.]\d|\d{6}")


class Mark(NamedTuple):
    offset: int
    """The start of a line, after decompression."""
    time: float


class TimeIndex(NamedTuple):
    marks: tuple[Mark, ...] = ()
    last: float | None = None
    """The time at the end of the log, if the end was reached and has one."""
    is_gzipped: bool = False

    @property
    def is_sorted(self) -> bool:
        times = [mark.time for mark in self.marks] + ([self.last] if self.last else [])
        return all(later >= earlier - DISORDER_SECONDS for earlier, later in pairwise(times))


def index_of(file: BufferedReader, clock: Clock, deadline: float) -> TimeIndex:
    """As much of the index as can be made by the deadline. A download has none."""
    marks: list[Mark] = []
    compressed = is_gzipped(file)
    with suppress(*GZIP_ERRORS):
        for offset, data, is_tail in _probes(file):
            if time.monotonic() > deadline or (not offset and _is_download(data)):
                break
            if is_tail:
                return TimeIndex(tuple(marks), _last_time(data, clock), compressed)
            if mark := _first_mark(offset, data, clock):
                marks.append(mark)
    return TimeIndex(tuple(marks), None, compressed)


def newest_time(file: BufferedReader, clock: Clock, deadline: float) -> float | None:
    """The latest time in a log, or in as much of it as can be decompressed by the deadline."""
    tail = b""
    with suppress(*GZIP_ERRORS):
        for offset, data, _ in _probes(file, max_probes=1):
            if not offset and _is_download(data):
                file.seek(0)
                return _newest_in_download(LogStream(file, deadline=deadline), clock)
            tail = data
            if time.monotonic() > deadline:
                break
    return _last_time(tail, clock)


def _newest_in_download(stream: LogStream, clock: Clock) -> float | None:
    """The latest time in a download. Its records may be in any order, so all of it is sampled."""
    newest: list[float] = []
    batch: deque[tuple[int, str]] = deque(maxlen=_DOWNLOAD_STRIDE)
    try:
        for count, record in enumerate(stream):
            batch.append(record)
            if count % _DOWNLOAD_STRIDE == 0:
                newest = sorted([*newest, *_times([record[1]], clock)])[-1:]
    except LimitReachedError:
        is_newest_first = batch and batch[0] > batch[-1]
        if not is_newest_first:
            return None
    return max([*newest, *_times((line for _, line in batch), clock)], default=None)


def _probes(file: BufferedReader, max_probes: int = _MAX_PROBES) -> Iterator[tuple[int, bytes, bool]]:
    """Pieces from all along the log and last its tail, each with its offset and whether it is the tail."""
    if is_gzipped(file):
        offset, tail = 0, b""
        with gzip.GzipFile(fileobj=file) as source:
            while block := source.read(STRIDE_BYTES):
                yield offset, block[:BLOCK_BYTES], False
                offset, tail = offset + len(block), (tail + block[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        yield offset - len(tail), tail, True
        return
    size = file.seek(0, os.SEEK_END)
    for offset in range(0, size, max(STRIDE_BYTES, -(-size // max_probes))):
        file.seek(offset)
        yield offset, file.read(_PROBE_BYTES if offset else BLOCK_BYTES), False
    yield file.seek(max(size - _TAIL_BYTES, 0)), file.read(_TAIL_BYTES), True


def _is_download(head: bytes) -> bool:
    return download_reader("\n".join(head.decode("utf-8-sig", "replace").splitlines())) is not None


def _first_mark(offset: int, data: bytes, clock: Clock) -> Mark | None:
    tried = 0
    # The first line may have begun before the probe, and the last may go on after it.
    for index, line in enumerate(data.splitlines(keepends=True)[:-1]):
        if (index or not offset) and _MAY_HAVE_TIME.search(line):
            tried += 1
            for found in _times([line.decode("utf-8-sig", "replace")], clock):
                return Mark(offset, found)
        if tried >= _LINES_TRIED:
            break
        offset += len(line)
    return None


def _last_time(tail: bytes, clock: Clock) -> float | None:
    candidates = islice(filter(_MAY_HAVE_TIME.search, reversed(tail.splitlines())), 10 * _LINES_TRIED)
    times = _times((line.decode("utf-8-sig", "replace") for line in candidates), clock)
    return max(islice(times, _LINES_TRIED), default=None)


def _times(lines: Iterable[str], clock: Clock) -> Iterator[float]:
    """The lines' times, without those that have no date."""
    for text in map(without_colour, lines):
        stamp = parse_line(text).stamp
        if stamp and stamp.has_date and (found := clock.read(text, stamp)) is not None:
            yield found
