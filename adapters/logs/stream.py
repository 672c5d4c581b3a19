"""Reads a log, plain or gzipped, as numbered lines of bounded length."""

import codecs
import gzip
import math
import time
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, BufferedReader, IncrementalNewlineDecoder
from itertools import chain
from typing import NamedTuple

from adapters.logs.downloads import download_reader, lines_of
from adapters.logs.json_downloads import DownloadError
from adapters.transport.gzipped import is_gzipped
from rules.logs.parse.events import NumberedLines

BLOCK_BYTES = 2**16
MAX_COUNTED_BYTES = 256 * 2**20
"""Lines are numbered from the start of a plain file if no more than this must be passed over for that."""
GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


class Extent(NamedTuple):
    """The bytes of a log from the start of one line to the start of another, after decompression."""

    start: int = 0
    stop: float = math.inf


WHOLE = Extent()


class LimitReachedError(Exception):
    """The deadline or the limit on size ended a read. The event that it cut in two is dropped."""


class LogStream:
    """Iterate it once, then check `gap`. A log that breaks off still gives what came before."""

    def __init__(
        self,
        file: BufferedReader,
        extent: Extent = WHOLE,
        deadline: float = math.inf,
        max_decompressed: float = math.inf,
    ) -> None:
        """Past `deadline`, on the monotonic clock, or `max_decompressed`, it raises `LimitReachedError`."""
        self._extent, self._deadline = extent, deadline
        self._source: BufferedIOBase = file
        self._max_bytes, self._first_line = math.inf, 1
        if is_gzipped(file):
            self._source, self._max_bytes = gzip.GzipFile(fileobj=file), max_decompressed
        self.origin = extent.start if extent.start > MAX_COUNTED_BYTES and self._source is file else 0
        """The byte that lines are numbered from."""
        self.gap = ""
        """What was wrong with the log, if its lines ended early."""
        self.is_download = False
        """Whether it is a download, whose records need not be in order."""

    def __iter__(self) -> NumberedLines:
        try:
            yield from self._lines()
        except DownloadError as error:
            self.gap = str(error)
        except GZIP_ERRORS:
            self.gap = "the gzip data is cut short or damaged; export it again"
        except OSError as error:
            self.gap = f"reading stopped: {error.strerror or error}"

    def _lines(self) -> NumberedLines:
        texts = self._texts()
        head = next(texts, "")
        # A log that was truncated while it was written begins with zeros.
        if (text := head.strip("\0")).count("\0") > len(text) / 3:
            raise DownloadError("it is binary or UTF-16; save it as UTF-8 text")
        reader = None if self._extent.start else download_reader(head)
        self.is_download = reader is not None
        texts = chain([head], texts)
        return reader(texts) if reader else enumerate(lines_of(texts), self._first_line)

    def _texts(self) -> Iterator[str]:
        """Every kind of line ending becomes a newline."""
        decoder = IncrementalNewlineDecoder(
            codecs.getincrementaldecoder("utf-8-sig")("replace"), translate=True
        )
        for block in self._blocks():
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)

    def _blocks(self) -> Iterator[bytes]:
        """The bytes in blocks. All but the last are full, so the first is enough to recognize the format."""
        start, stop = self._extent
        position = self._source.seek(self.origin) if self.origin else 0
        while position < start and (passed := self._read(position, start)):
            position += len(passed)
            self._first_line += passed.count(b"\n")
        block = b""
        try:
            while position < stop and (more := self._read(position, stop)):
                position += len(more)
                block += more
                if len(block) >= BLOCK_BYTES:
                    yield block
                    block = b""
        except (*GZIP_ERRORS, LimitReachedError):
            yield block
            raise
        yield block

    def _read(self, position: int, stop: float) -> bytes:
        if time.monotonic() > self._deadline or position > self._max_bytes:
            raise LimitReachedError
        return self._source.read1(int(min(BLOCK_BYTES, stop - position)))
