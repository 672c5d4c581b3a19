"""The one way out to a terminal or a pipe. Outside text stays text."""

import json
import os
import shutil
import sys
import textwrap
from typing import TextIO

from diagnose.errors import OutputError

_IN_ASCII = str.maketrans(
    {"×": "x", "→": ">", "·": "-", "…": "~", "–": "-", "✓": "+", "✗": "x", "▲": "^"}
    | dict(zip("▁▂▃▄▅▆▇█", "_.:-=+*#", strict=True))
)


def printable(text: str) -> str:
    """One line, in which control codes and marks that reorder text are spelt out and so do nothing."""
    if text.isprintable():
        return text
    spaced = " ".join(text.replace("\t", " ").split("\n"))
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in spaced)


def emit(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    """A closed pipe is not an error: the exit status still tells the verdict."""
    stream = stream or sys.stdout
    encoding = (stream.encoding or "ascii").lower()
    if not encoding.startswith("utf"):
        text = text.translate(_IN_ASCII)
    try:
        stream.write(text.encode(encoding, "replace").decode(encoding) + end)
        stream.flush()
    except OSError as error:
        # Or Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise OutputError(f"cannot write the result: {error.strerror}") from error


def emit_json(document: object, indent: int | None = 2) -> None:
    emit(json.dumps(document, indent=indent, allow_nan=False))


def warn(message: str) -> None:
    tell(f"diagnose: {message}")


def tell(text: str, stream: TextIO | None = None) -> None:
    """By default to standard error. On a terminal, lines break between words."""
    stream = stream or sys.stderr
    lines = [printable(line) for line in text.split("\n")]
    if stream.isatty():
        columns = shutil.get_terminal_size().columns
        lines = [
            textwrap.fill(line, columns, break_long_words=False, break_on_hyphens=False) for line in lines
        ]
    emit("\n".join(lines), stream)
