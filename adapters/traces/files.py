"""`traces.jsonl[.gz]` in an evidence folder."""

import gzip
import re
import zlib
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path

from adapters.source import Query, SourceError
from adapters.traces.otlp import MAX_DOCUMENT, read_otlp
from adapters.transport.folder import FolderSource
from adapters.transport.gzipped import TOO_LARGE, unpacks_too_large
from rules.domain.results import Available
from rules.traces.summary import Traces

MAX_CHARACTERS = 2**30
"""In a file, once decompressed."""
MAX_LINES = 5_000_000
_START = r'"startTimeUnixNano" ?: ?"?(\d{1,19})\b'


class TraceFiles(FolderSource[Traces]):
    def files(self) -> list[Path]:
        return [path for name in ("traces.jsonl", "traces.jsonl.gz") if (path := self.folder / name).exists()]

    def read_files(self, query: Query) -> Available[Traces]:
        return read_otlp(self._lines(), " and ".join(path.name for path in self.files()), query)

    def newest(self, zone: tzinfo) -> float | None:
        # Nothing is ordered, so all must be looked at. This is far quicker than parsing it twice.
        times = (int(digits) / 1e9 for line in self._lines() for digits in re.findall(_START, line))
        try:
            return max(times, default=None)
        except (OSError, SourceError):
            return None

    def _lines(self) -> Iterator[str]:
        for path in self.files():
            try:
                yield from _bounded_lines(path)
            except EOFError:
                # A file that is still being written. What is left of it counts as one unreadable line.
                yield "cut short"
            except (gzip.BadGzipFile, zlib.error) as error:
                raise SourceError(f"{path.name} is not a sound gzip file; export it again") from error


def _bounded_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as raw:
        if unpacks_too_large(raw):
            raise SourceError(f"{path.name}: {TOO_LARGE}")
    opener = gzip.open if path.suffix == ".gz" else open
    size = lines = 0
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        while line := file.readline(MAX_DOCUMENT + 1):
            size, lines = size + len(line), lines + 1
            if len(line) > MAX_DOCUMENT:
                raise SourceError(
                    f"a line of {path.name} is over {MAX_DOCUMENT >> 20} MiB; write smaller batches"
                )
            if size > MAX_CHARACTERS or lines > MAX_LINES:
                limit = f"{MAX_CHARACTERS >> 30} GiB or {MAX_LINES:,} lines"
                raise SourceError(f"{path.name} holds over {limit}; export a shorter time")
            yield line
