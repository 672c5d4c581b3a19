"""A plain or gzip byte stream as lines of bounded length."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, BufferedReader
from itertools import chain

from adapters.transport.gzipped import MAX_UNPACKED_BYTES, TOO_LARGE, is_packed, unpacks_too_large
from rules.logs.parse.events import MAX_LINE_CHARS

_BLOCK_BYTES = 2**16


class LogStream:
    """Iterate it once, then look at `gap`. A stream that breaks off still gives the lines before that."""

    def __init__(self, stream: BufferedReader) -> None:
        self._stream = stream
        self.gap = ""
        """Why the lines ended early, if they did."""

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[str]]:
        unfinished = ""
        for text in codecs.iterdecode(self._blocks(), "utf-8-sig", errors="replace"):
            lines = text.split("\n")
            # One character more than the limit, so that the reader can tell that the line was longer.
            lines[0] = (unfinished + lines[0])[: MAX_LINE_CHARS + 1]
            unfinished = lines.pop()
            yield lines
        # A line that broke off may end in half a secret, which would not be recognized.
        if unfinished and not self.gap:
            yield [unfinished]

    def _blocks(self) -> Iterator[bytes]:
        try:
            if unpacks_too_large(self._stream):
                self.gap = TOO_LARGE
                return
            packed = is_packed(self._stream)
            source: BufferedIOBase = gzip.GzipFile(fileobj=self._stream) if packed else self._stream
            while block := source.read1(_BLOCK_BYTES):
                yield block
                # A pipe cannot be measured beforehand.
                if packed and source.tell() > MAX_UNPACKED_BYTES:
                    self.gap = TOO_LARGE
                    return
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.gap = "the gzip data is cut short or damaged; export it again"
        except OSError as error:
            self.gap = f"reading stopped: {error.strerror or error}"
