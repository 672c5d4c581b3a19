"""Recognizes gzip files, and limits them: one can hold a thousand times its size."""

import gzip
import zlib
from contextlib import suppress
from io import BufferedReader

MAX_DECOMPRESSED_BYTES = 2**30
TOO_LARGE = f"it unpacks to over {MAX_DECOMPRESSED_BYTES >> 30} GiB; export a shorter window"


def is_gzipped(file: BufferedReader) -> bool:
    return file.peek(2).startswith(b"\x1f\x8b")


def decompresses_too_large(file: BufferedReader) -> bool:
    """Whether it is gzip data past the limit. This takes seconds, where parsing would take minutes."""
    if not (is_gzipped(file) and file.seekable()):
        return False
    start, size = file.tell(), 0
    # Damage is for the real read to report.
    with suppress(EOFError, zlib.error, gzip.BadGzipFile), gzip.GzipFile(fileobj=file) as source:
        while size <= MAX_DECOMPRESSED_BYTES and (block := source.read(2**20)):
            size += len(block)
    file.seek(start)
    return size > MAX_DECOMPRESSED_BYTES
